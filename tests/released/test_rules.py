"""What was stored keeps the rules that it was made under, whatever the defaults are now."""

import json
import pickle

import numpy as np
import pytest

from bots_env import GatherersSettings, Replay
from tests.released.golden import FORMER, SAMPLES


def rules_of(settings):
    return {name: getattr(settings, name) for name in FORMER}


def test_the_defaults_are_net_and_beyond():
    assert rules_of(GatherersSettings()) == {"reward": "net", "blocked_drop": "beyond"}
    assert GatherersSettings.from_dict({"n_red": 3}) == GatherersSettings(n_red=3)
    assert pickle.loads(pickle.dumps(GatherersSettings())) == GatherersSettings()


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["batch", "aec before a reset", "an evaluation of teams"])
def test_a_pickle_keeps_them(name, version):
    pickled, _ = pickle.loads((SAMPLES / f"stored-v{version}.pickle").read_bytes())[name]
    assert rules_of(pickle.loads(pickled).settings) == FORMER


def test_the_settings_in_json_from_before_blocked_drop_mean_hold():
    stored = json.loads((SAMPLES / "evaluate-gatherers-v1.json").read_bytes())["settings"]
    assert "blocked_drop" not in stored
    assert rules_of(GatherersSettings.from_dict(stored)) == FORMER


def test_a_replay_that_was_underpaid_plays_the_same_episode_and_gives_the_whole_rewards():
    replay = Replay.load(SAMPLES / "empty-team-v1.replay.npz")
    env = replay.env_at(replay.length)
    assert rules_of(env.settings) == FORMER
    present = env.world.present
    assert env.world.positions[present] == pytest.approx(replay.positions[-1, present], abs=0.01)
    food = replay.positions[[0, -1], 6:]
    worth = 0.3 * (food < 60).all(axis=-1) - np.linalg.norm(food, axis=-1) / 300
    whole = 2 * (worth[1] - worth[0]).sum() + 3 * 0.1 * replay.payoff
    assert replay.dataset().rewards.sum() == pytest.approx(whole, abs=1e-3)
    assert sum(replay._header.returns) < whole - 0.1
