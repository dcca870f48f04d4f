"""What a release promises: the dynamics of each _v0 game, and that stored pickles load."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from bots_env import UsageError, friendly_v0, gatherers_v0
from tests.scenes import half_bots

SAMPLES = Path(__file__).parent / "samples"

GOLDEN = {
    "friendly": (friendly_v0, {}),
    "friendly-discrete-crowd": (friendly_v0, {"n_agents": 260, "continuous_actions": False}),
    "gatherers": (gatherers_v0, {}),
    "gatherers-drifting": (
        gatherers_v0,
        {"stationary_food": False, "reward": "sparse", "n_blue": 9, "continuous_actions": False},
    ),
}


def advance(env, cycles):
    """Play actions that depend on no library's random numbers; summarise where they led."""
    total = 0.0
    for _ in range(cycles):
        codes = [(env.world.cycle // 7 * 5 + 11 * k) % 18 for k in range(len(env.agents))]
        if env.settings.continuous_actions:
            codes = [(code % 5 / 2 - 1, code % 3 - 1, code / 8 - 1) for code in codes]
        observations, rewards, *_ = env.step(dict(zip(env.agents, codes, strict=True)))
        total += sum(rewards.values())
    return [total, *observations[env.agents[0]].tolist(), *env.state()[:200].tolist()]


def golden_trajectory(name):
    """Two episodes. They need only arithmetic and square roots, which IEEE 754 fixes."""
    game, settings = GOLDEN[name]
    env = game.parallel_env(bots=half_bots(game), **settings)
    env.reset(seed=2024)
    moments = [advance(env, cycles) for cycles in (1, 99, 400)]
    env.reset()
    return [*moments, advance(env, 50)]


@pytest.mark.parametrize("name", GOLDEN)
def test_the_golden_trajectories_never_change(name):
    expected = json.loads((SAMPLES / "golden-v0.json").read_text())[name]
    assert np.array(golden_trajectory(name)) == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize("name", ["friendly", "gatherers"])
def test_a_version_1_pickle_continues_the_golden_trajectory(name):
    stored = pickle.loads((SAMPLES / f"{name}-v1.pickle").read_bytes())
    expected = json.loads((SAMPLES / "golden-v0.json").read_text())[name][2]
    assert advance(stored["parallel"], 400) == pytest.approx(expected, abs=1e-6)
    assert stored["parallel"].render().ndim == 3
    stored["aec"].step([0, 0, 0])
    assert stored["aec"].agent_selection == stored["aec"].agents[1]
    assert stored["batch"].step()[2].shape == (2,)


def test_a_pickle_from_a_newer_release_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("bots_env.batch.simulation.PICKLE_FORMAT", 2)
        pickled = pickle.dumps(friendly_v0.parallel_env())
    with pytest.raises(UsageError, match="newer bots-env"):
        pickle.loads(pickled)
