"""What a release promises: each _v0 game and each shipped policy plays the same episodes."""

import json

import numpy as np
import pytest

from bots_env import friendly_v0, gatherers_v0
from tests.released import golden
from tests.released.golden import FORMER, SAMPLES
from tests.scenes import half_bots

DIGESTS = json.loads((SAMPLES / "golden-digests-v0.json").read_bytes())

GOLDEN = {
    "friendly": (friendly_v0, {}),
    "friendly-discrete-crowd": (friendly_v0, {"n_agents": 260, "continuous_actions": False}),
    "gatherers": (gatherers_v0, FORMER),
    "gatherers-drifting": (
        gatherers_v0,
        FORMER
        | {"stationary_food": False, "reward": "sparse", "n_blue": 9, "continuous_actions": False},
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
    expected = json.loads((SAMPLES / "golden-v0.json").read_text("utf-8"))[name]
    assert np.array(golden_trajectory(name)) == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize("name", DIGESTS)
def test_every_policy_and_every_api_gives_the_released_bits(name):
    assert golden.CASES[name]() == DIGESTS[name]
