import copy
import dataclasses
import logging
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal
from stable_baselines3 import DQN, PPO

from bots_env import GatherersGame, GatherersSettings, Pool, UsageError, evaluate, gatherers_v0
from bots_env.adapters.sb3 import SB3Policy, SB3VecEnv
from bots_env.adapters.torch import torch_policy
from bots_env.authoring import ActionLayout, Entries
from tests.released.golden import QUICK_WINS, actions, play_batch


class Remembers(torch.nn.GRUCell):
    def forward(self, observations, hidden):
        hidden = super().forward(observations, hidden)
        return hidden[:, :3], hidden


class Greedy(torch.nn.Linear):
    def forward(self, observations):
        return super().forward(observations).argmax(-1)


class Applies(torch.nn.Module):
    """A function of the observations and of any layers, which may be none."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, torch.nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*self.layers, *inputs)


class Counts(torch.nn.Linear):
    def __init__(self):
        super().__init__(93, 3)
        self.register_buffer("seen", torch.zeros(()))

    def forward(self, observations):
        self.seen = self.seen + len(observations)
        return super().forward(observations)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShoutingSettings(GatherersSettings):
    @property
    def action_layout(self):
        return ActionLayout(("shout",))


class Shouting(GatherersGame):
    settings_type = ShoutingSettings


def remember(lstm, observations, hidden):
    hidden = lstm(observations, hidden)
    return hidden[0][:, :3], hidden


def in_training():
    layers = (
        torch.nn.Linear(93, 8),
        torch.nn.BatchNorm1d(8),
        torch.nn.Dropout(),
        torch.nn.Linear(8, 3),
    )
    network = torch.nn.Sequential(*layers)
    network(torch.randn(20, 93) + 1)
    return network


def assert_plays_as(policy, function, hold=1):
    """`function` has the rows and what it returned last, which is None at an episode's start."""
    settings = {"max_cycles": 6, "n_red": 0}
    seated = gatherers_v0.batch_env(3, bots={"blue": policy}, **settings)
    by_hand = gatherers_v0.batch_env(3, hold=hold, **settings)
    seated.reset(seed=0)
    seen, last = by_hand.reset(seed=0)[0], None
    for _ in range(12 // hold):
        with torch.no_grad():
            last = function(torch.tensor(seen).flatten(0, 1), last)
        chosen = last[0] if isinstance(last, tuple) else last
        seen, _, _, over, _ = by_hand.step(chosen.float().unflatten(0, (3, 5)).numpy())
        last = None if over.any() else last
        for _ in range(hold):
            seated.step()
        assert_allclose(seated.state(), by_hand.state(), atol=1e-6)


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


ROWS = torch.zeros(15, 93)
FORMS = {
    "plain": lambda network: network,
    "float64": lambda network: network.double(),
    "half": lambda network: network.half(),
    "bfloat16": lambda network: network.bfloat16(),
    "scripted": torch.jit.script,
    "traced": lambda network: torch.jit.trace(network.eval(), ROWS).train(),
    "frozen": lambda network: torch.jit.freeze(torch.jit.script(network.eval())),
    "compiled": lambda network: torch.compile(network, backend="eager"),
    "exported": lambda network: torch.export.export(network.eval(), (ROWS,)).module(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_module_straight_from_training_plays_as_in_eval_and_is_left_as_it_was(form):
    network = in_training()
    network[0].eval()
    module = FORMS[form](network)
    twin, dtype = copy.deepcopy(network).eval(), network[0].weight.dtype

    def condition():
        return [getattr(part, "training", None) for part in module.modules()]

    modes, weights = condition(), copy.deepcopy(module.state_dict())
    assert_plays_as(torch_policy(module), lambda rows, _: twin(rows.to(dtype)))
    assert condition() == modes
    torch.testing.assert_close(module.state_dict(), weights, rtol=0, atol=0)


def test_a_module_without_parameters_plays():
    module = Applies(lambda rows: rows[:, 2:5] - 0.5)
    assert_plays_as(torch_policy(module), lambda rows, _: module(rows))


@pytest.mark.parametrize("hold", [1, 3])
def test_a_module_plays_with_the_hold_that_it_is_given(hold):
    plain, gru = torch.nn.Linear(93, 3), Remembers(93, 8)
    lstm = Applies(remember, torch.nn.LSTMCell(93, 8))
    for policy, function in (
        (torch_policy(plain, hold=hold), lambda rows, _: plain(rows)),
        (torch_policy(gru, 8, hold=hold), lambda rows, last: gru(rows, last and last[1])),
        (torch_policy(lstm, (8, 8), hold=hold), lambda rows, last: lstm(rows, last and last[1])),
    ):
        assert_plays_as(copy.deepcopy(policy), function, hold)


def test_a_recurrent_module_without_a_hold_says_which_it_plays_with(caplog):
    with caplog.at_level(logging.WARNING, "bots_env"):
        torch_policy(Remembers(93, 8), 8, hold=1)
        assert not caplog.records
        assert torch_policy(Remembers(93, 8), memory_size=8).hold == 1
    assert "as if trained with hold=1" in caplog.text


DISTRIBUTIONS = torch.distributions


@pytest.mark.parametrize(
    ("width", "make"),
    [
        (3, lambda mean: DISTRIBUTIONS.Normal(mean, 1)),
        (18, lambda x: DISTRIBUTIONS.Categorical(logits=x)),
    ],
)
def test_samples_follow_from_the_seed_and_leave_torchs_generator_alone(width, make):
    def play(policy):
        batch = gatherers_v0.batch_env(2, bots={"red": policy, "blue": "idle"})
        batch.reset(seed=0)
        before = torch.get_rng_state()
        for _ in range(5):
            batch.step()
        assert torch.equal(torch.get_rng_state(), before)
        torch.rand(1)
        return batch.state()

    layer = torch.nn.Linear(93, width)
    sampled = play(torch_policy(Applies(lambda net, rows: make(net(rows)).sample(), layer)))
    assert_equal(play(torch_policy(Applies(lambda net, rows: make(net(rows)), layer))), sampled)
    likeliest = play(torch_policy(Applies(lambda net, rows: make(net(rows)).mode, layer)))
    assert not np.array_equal(likeliest, sampled)


@pytest.mark.parametrize(
    ("make", "buffer"),
    [
        (Counts, "seen"),
        (lambda: torch.jit.trace(in_training(), ROWS, check_trace=False), "running_mean"),
    ],
)
def test_a_module_that_changes_itself_even_in_eval_is_put_back_and_refused(make, buffer):
    module = make()
    before = copy.deepcopy(module.state_dict())
    with pytest.raises(UsageError, match=f"changes .*{buffer}"):
        evaluate("gatherers", {"red": torch_policy(module)}, episodes=2)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)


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
        (lambda: torch_policy(torch.nn.Linear(93, 18)), "logits"),
        (lambda: torch_policy(Applies(lambda rows: {"action": rows})), "gave a dict"),
        (lambda: torch_policy(torch.nn.LSTM(93, 3)), "memory_size.*gave a tuple"),
        (lambda: torch_policy(Applies(remember, torch.nn.LSTMCell(93, 8)), 8), "lstm_cell.*tuple"),
        (lambda: torch_policy(Applies(lambda rows, h: (rows[:, :3], (h, h))), 8), "tuple of sizes"),
        (lambda: torch_policy(torch.nn.BatchNorm1d(93, track_running_stats=False)), "BatchNorm1d"),
        (lambda: torch_policy(Remembers(93, 8), (8, 0)), "memory_size"),
        (lambda: torch_policy(torch.nn.Linear(93, 3), hold=0), "hold"),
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
    model = PPO("MlpPolicy", SB3VecEnv(batch), 3e-3, n_steps=16, batch_size=320, seed=0).learn(1)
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


@pytest.mark.parametrize("kind", ["module", "PPO", "DQN"])
def test_a_network_plays_a_game_with_a_wider_action(kind):
    def batch(**bots):
        return Entries(Shouting).batch_env(
            40, n_blue=0, bots=bots, continuous_actions=kind != "DQN"
        )

    if kind == "module":
        policy = torch_policy(torch.nn.Linear(93, 4))
    else:
        model = {"PPO": PPO, "DQN": DQN}[kind]("MlpPolicy", SB3VecEnv(batch()), seed=0)
        policy = SB3Policy(model, deterministic=True)
    seated, by_hand = batch(red=policy), batch()
    seated.reset(0)
    seen = by_hand.reset(0)[0]
    seated.step()
    by_hand.step(policy(seen))
    assert_equal(seated.state(), by_hand.state())
    if kind == "DQN":
        model.exploration_rate = 1
        assert SB3Policy(model, deterministic=False)(seen).max() == 35
    else:
        assert policy(seen).shape == (40, 5, 4)
