"""Messages through the adapters of the training libraries."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_equal
from stable_baselines3 import PPO

from bots_baselines.cli import main
from bots_env import UsageError, couriers_v0, gatherers_v0
from bots_env.adapters.sb3 import SB3Policy, SB3VecEnv
from bots_env.adapters.skrl import SkrlEnv
from bots_env.adapters.torchrl import TorchRLEnv

either_kind = pytest.mark.parametrize("continuous", [True, False])
both_games = pytest.mark.parametrize("game", [couriers_v0, gatherers_v0], ids=["couriers", "gath"])


def batch_of(game, continuous, **more):
    given = {"message_bits": 2, "sight": 999, "continuous_actions": continuous} | more
    return game.batch_env(2, **given)


def assert_heard(batch, observations):
    """They are (worlds, some seats, D), in the order of the seats."""
    expected = batch.observe_all()[:, : observations.shape[1]]
    assert_equal(np.asarray(observations), expected)
    assert (np.abs(batch.layout.unpack(expected).heard) == 1).all()


@both_games
@either_kind
def test_sb3_trains_a_speaker_that_plays_as_a_bot_as_it_predicts(game, continuous):
    batch = batch_of(game, continuous)
    rows = SB3VecEnv(batch, grouped=True)
    model = PPO("MlpPolicy", rows, n_steps=4, batch_size=8, seed=0).learn(8)
    seen = rows.step(model.predict(rows.reset(), deterministic=True)[0])[0]
    assert_heard(batch, seen.reshape(2, -1, batch.layout.size))

    bots = dict.fromkeys(batch.settings.teams, SB3Policy(model, deterministic=True))
    seated = batch_of(game, continuous, bots=bots)
    seated.reset(0)
    seated.step()
    chosen, _ = model.predict(np.vstack(batch.reset(0)[0]), deterministic=True)
    batch.step(chosen.reshape(2, -1, *batch.settings.action_shape))
    assert_equal(seated.state(), batch.state())


@either_kind
def test_a_model_without_messages_is_silent_and_one_with_others_is_refused(continuous):
    def policy(bits):
        rows = SB3VecEnv(batch_of(gatherers_v0, continuous, message_bits=bits))
        return SB3Policy(PPO("MlpPolicy", rows, seed=0))

    env = batch_of(gatherers_v0, continuous, bots={"red": policy(0), "blue": policy(2)})
    env.reset(0)
    env.step()
    assert (env.world.said[:, :5].any(), env.world.said[:, 5:].all()) == (False, True)
    with pytest.raises(UsageError, match="heard in another size"):
        batch_of(gatherers_v0, continuous, bots={"red": policy(1)})


@both_games
@either_kind
def test_torchrl_carries_them(game, continuous):
    env = TorchRLEnv(batch_of(game, continuous))
    data = env.rand_step(env.reset())
    assert_heard(env.batch, data["next", next(iter(env.group_map)), "observation"])


@both_games
@either_kind
def test_skrl_carries_them(game, continuous):
    batch = batch_of(game, continuous)
    env, space = SkrlEnv(batch), batch.single_action_space
    env.reset()
    chosen = torch.as_tensor(np.array([space.sample(), space.sample()])).reshape(2, -1)
    seen = env.step(dict.fromkeys(env.possible_agents, chosen))[0]
    assert_heard(batch, torch.stack([*seen.values()], dim=1))


@pytest.mark.parametrize(("trained_bits", "status"), [(0, 0), (2, 0), (3, 2)])
def test_a_policy_plays_with_its_own_bits_or_without_any(
    trained_bits, status, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    command = f"train couriers --worlds 2 --rollout 8 --decisions 64 --message-bits {trained_bits}"
    assert main(command.split()) == 0
    assert main(["evaluate", "couriers", "--agents", "policy.npz", "--episodes", "1"]) == status
