"""What every batched environment should return, worked out from `parallel_env` cycle by cycle."""

from typing import NamedTuple

import numpy as np
import pytest

from bots_env import gatherers_v0
from tests.released.golden import QUICK_WINS, actions

# Within this many cycles some episodes are won, and others reach the limit, in mid-hold.
SETTINGS = QUICK_WINS | {"max_cycles": 61}
BOTS = {"blue": "raider", "blue_0": None}
AGENTS = [*(f"red_{k}" for k in range(5)), "blue_0"]
WORLDS, SEED, CYCLES = 6, 0, 190
MODES = ["same_step", "next_step", "disabled"]

every_mode = pytest.mark.parametrize("mode", MODES)


class Moment(NamedTuple):
    observations: np.ndarray
    state: np.ndarray
    rewards: np.ndarray
    terminated: bool = False
    truncated: bool = False


class OneWorld:
    def __init__(self, seed, hold, **settings):
        self.env, self.hold = gatherers_v0.parallel_env(bots=BOTS, **SETTINGS | settings), hold
        self.restart(seed)

    def restart(self, seed=None):
        return self._record(self.env.reset(seed)[0], np.zeros(len(AGENTS)))

    def _record(self, observations, rewards, *flags):
        seen = np.array([observations[agent] for agent in AGENTS])
        self.now = Moment(seen, self.env.state(), rewards, *flags)
        return self.now

    def step(self, chosen):
        if not self.env.agents:
            return self.now._replace(rewards=np.zeros(len(AGENTS)))
        total = np.zeros(len(AGENTS), np.float32)
        for _ in range(self.hold):
            if self.env.agents:
                seen, paid, ended, cut, _ = self.env.step(dict(zip(AGENTS, chosen, strict=True)))
                total += np.float32([paid[agent] for agent in AGENTS])
        return self._record(seen, total, ended["red_0"], cut["red_0"])


class Reference:
    """Its results are `Moment`s whose parts have the worlds as their first axis."""

    def __init__(self, mode, hold, continuous=True):
        self.mode, self.hold, self.continuous, self.ends = mode, hold, continuous, set()
        seeds = range(SEED, SEED + WORLDS)
        self.worlds = [OneWorld(seed, hold, continuous_actions=continuous) for seed in seeds]

    def batch(self, **more):
        """Its twin."""
        settings = SETTINGS | {"continuous_actions": self.continuous, "hold": self.hold}
        return gatherers_v0.batch_env(WORLDS, bots=BOTS, **settings | more)

    @property
    def now(self):
        return _stacked(world.now for world in self.worlds)

    def steps(self):
        """Actions, and the results before any restart of the same step, which `now` is after."""
        for k in range(CYCLES // self.hold):
            chosen = actions(k * self.hold, (WORLDS, len(AGENTS)), self.continuous)
            result = _stacked(map(self._step, self.worlds, chosen))
            self.ends |= {name for name in Moment._fields[3:] if getattr(result, name).any()}
            if self.mode == "same_step":
                self.restart(result.terminated | result.truncated)
            yield chosen, result
        assert self.ends == {"terminated", "truncated"}

    def _step(self, world, chosen):
        is_due = self.mode == "next_step" and not world.env.agents
        return world.restart() if is_due else world.step(chosen)

    def restart(self, which):
        for w in np.flatnonzero(which):
            self.worlds[w].restart()


def _stacked(moments):
    return Moment(*map(np.array, zip(*moments, strict=True)))
