import copy
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal
from stable_baselines3 import PPO

from bots_env import Pool, UsageError, evaluate, gatherers_v0
from bots_env.adapters.sb3 import SB3Policy, SB3VecEnv
from bots_env.adapters.torch import torch_policy
from tests.released.golden import QUICK_WINS, actions, play_batch


class Remembers(torch.nn.GRUCell):
    def forward(self, observations, hidden):
        hidden = super().forward(observations, hidden)
        return hidden[:, :3], hidden


class Greedy(torch.nn.Linear):
    def forward(self, observations):
        return super().forward(observations).argmax(-1)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("kind", ["plain", "recurrent", "discrete"])
def test_a_module_in_a_seat_plays_as_it_does_by_hand_through_restarts(kind):
    module = {
        "plain": torch.nn.Linear(93, 3),
        "recurrent": Remembers(93, 8),
        "discrete": Greedy(93, 18),
    }[kind]
    policy = torch_policy(module, 8 if kind == "recurrent" else None)
    settings = {"max_cycles": 7, "n_red": 0, "continuous_actions": kind != "discrete"}
    env = gatherers_v0.batch_env(3, bots={"blue": policy}, **settings)
    by_hand = gatherers_v0.batch_env(3, **settings)
    env.reset(seed=0)
    seen, hidden = by_hand.reset(seed=0)[0], torch.zeros(15, 8)
    for k in range(20):
        rows = torch.tensor(seen).flatten(0, 1)
        chosen, hidden = module(rows, hidden) if kind == "recurrent" else (module(rows), hidden)
        seen, _, _, over, _ = by_hand.step(chosen.detach().unflatten(0, (3, 5)).numpy())
        hidden = hidden * (not over.any())
        env = pickle.loads(pickle.dumps(env)) if k == 10 else env
        env.step()
        assert_equal(env.state(), by_hand.state())


def test_a_torch_policy_repeats_its_episodes_at_the_same_batch_size():
    policy = torch_policy(torch.nn.Linear(93, 3))
    first, second = (
        evaluate("gatherers", {"red": policy}, episodes=9, batch_size=4, threads=n, **QUICK_WINS)
        for n in (1, 2)
    )
    assert first.averages["reward"].any()
    assert first.to_dict() == second.to_dict()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: torch_policy(len), "torch.nn.Module"),
        (lambda: torch_policy(torch.nn.Linear(92, 3)), "Linear"),
        (lambda: torch_policy(torch.nn.Linear(93, 2)), "shape"),
        (lambda: torch_policy(torch.nn.GRUCell(93, 3), 3), r"\(actions, hidden\)"),
        (lambda: torch.nn.Linear(93, 3), "torch_policy"),
        (lambda: SB3Policy("model.zip"), "PPO.load"),
        (lambda: PPO("MlpPolicy", SB3VecEnv(gatherers_v0.batch_env(1))), "SB3Policy"),
    ],
)
def test_a_network_that_cannot_play_is_refused_with_the_cause(make, cause):
    with pytest.raises(UsageError, match=cause):
        evaluate("gatherers", {"red": make()}, episodes=2)


@pytest.mark.parametrize("continuous", [True, False])
def test_an_sb3_model_plays_with_its_present_weights_and_a_copy_is_frozen(continuous):
    pool = Pool(["gatherer"])
    batch = gatherers_v0.batch_env(
        4, bots={"blue": pool}, max_cycles=6, continuous_actions=continuous
    )
    model = PPO("MlpPolicy", SB3VecEnv(batch), 0.05, n_steps=16, batch_size=320, seed=0).learn(1)
    live = SB3Policy(model, deterministic=True)
    frozen, seen = copy.deepcopy(live), batch.reset(seed=0)[0]
    before = live(seen)
    assert_allclose(before[2], model.predict(seen[2], deterministic=True)[0], atol=1e-5)
    pool.add("live", live)
    pool.add("frozen", frozen)
    model.learn(1, reset_num_timesteps=False)
    assert_equal(frozen(seen), before)
    assert not np.array_equal(live(seen), before)
    twin = copy.deepcopy(batch)
    assert play_batch(twin, 20) == play_batch(batch, 20)
    assert batch.step(actions(0, (4, 5), continuous))[-1]["pool_blue"].max() > 0


def test_a_module_that_is_told_its_size_plays_among_obstacles():
    policy = torch_policy(torch.nn.Linear(93, 3), observation_size=93)
    env = gatherers_v0.parallel_env(bots={"red": policy, "blue": "idle"}, n_obstacles=2)
    env.reset(seed=0)
    env.step({})
    assert env.world.velocities[:5].all()
