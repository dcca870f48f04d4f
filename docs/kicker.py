"""Kicker, after the Applet Bots agent of that name: a whole game outside the packages."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bots_env import authoring as bots


@dataclass(frozen=True, kw_only=True)
class KickerSettings(bots.Settings):
    n_kickers: int = bots.setting(4, "Agents", 1, 1000)
    n_balls: int = bots.setting(6, "Balls", 1, 1000)
    slots: int = bots.setting(6, "Balls observed", 1, 64)

    @property
    def teams(self):
        return {"kicker": self.n_kickers}

    @property
    def n_objects(self):
        return self.n_balls

    @property
    def layout(self):
        return bots.Layout(bots.Group("balls", self.slots, "The balls in sight"))


class Tally(NamedTuple):
    kicks: np.ndarray  # (worlds, agents)


@bots.kernel
def begin(worlds, state, settings):
    for w in worlds.active:
        state.kicks[w] = 0


@bots.kernel
def conclude(worlds, state, settings):
    """An agent earns 1 in a cycle that ends with it having collided, a ball within a step."""
    grid, n_kickers = worlds.grid, state.kicks.shape[1]
    for w in worlds.active:
        arena, discs = worlds.arena[w], worlds.discs[w]
        bots.index(grid, discs)
        for i in range(n_kickers):
            kicked = False
            for k in range(bots.look(arena, grid, discs, i, arena.max_speed)):
                j = grid.found[k]
                kicked |= j >= n_kickers and discs[i].collided and discs[j].collided
            state.kicks[w, i] += kicked
            worlds.rewards[w, i] = kicked
            worlds.measures[w, i, 0] = state.kicks[w, i]


@bots.kernel
def observe(worlds, state, settings, offsets, observations):
    grid, at, n_kickers = worlds.grid, offsets[0], state.kicks.shape[1]
    for w in worlds.active:
        arena, discs, rules = worlds.arena[w], worlds.discs[w], settings[w]
        bots.sense_selves(observations[w], at, arena, discs)
        bots.index(grid, discs)
        for i in range(n_kickers):
            for k in range(bots.look(arena, grid, discs, i, arena.sight)):
                if grid.found[k] >= n_kickers:
                    seen, ball = observations[w, i], discs[grid.found[k]]
                    bots.sense_disc(seen, at.balls, rules.slots, 0, arena, discs[i], ball)


class KickerGame(bots.Scenario):
    name = "kicker_v0"
    settings_type = KickerSettings
    measures = ("kicks",)
    can_vary = True
    begin, conclude, observe = begin, conclude, observe

    def allocate(self, num_worlds):
        return Tally(np.zeros((num_worlds, self.settings.n_kickers), np.int64))

    def draw(self, world):
        orange, white = (230, 159, 0), (240, 240, 240)
        return bots.Scene(
            colours=[orange] * self.settings.n_kickers + [white] * self.settings.n_balls,
            goal="Each agent tries to kick a ball in as many cycles as it can.",
            legend=[bots.Mark("A kicker", orange), bots.Mark("A ball", white, "object")],
        )


class Kicker:
    """Accelerates towards a visible ball picked at random, and coasts if it sees none."""

    def __init__(self, settings, seed=0):
        self.layout, self.rng = settings.layout, np.random.default_rng(seed)

    def __call__(self, observations):
        balls = self.layout.unpack(observations).balls
        choice = (balls.present * self.rng.uniform(1, 2, balls.present.shape)).argmax(axis=-1)
        target = np.take_along_axis(balls.position, choice[..., None, None], axis=-2)[..., 0, :]
        actions = np.zeros((*choice.shape, 3), np.float32)
        actions[..., :2] = target / np.linalg.norm(target, axis=-1, keepdims=True).clip(1e-9)
        return actions


kicker_v0 = bots.Entries(KickerGame)
