"""Games that a user might write, with `authoring` alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bots_env import authoring as bots


@dataclass(frozen=True, kw_only=True)
class RaceSettings(bots.Settings):
    goal: int = bots.setting(6, "Points that win", 1, 100)

    @property
    def teams(self):
        return {"hares": 2, "tortoises": 1}

    @property
    def layout(self):
        return bots.Layout()


class Points(NamedTuple):
    points: np.ndarray  # (worlds, 2)


@bots.kernel
def begin(worlds, state, settings):
    for w in worlds.active:
        state.points[w] = 0


@bots.kernel
def conclude(worlds, state, settings):
    """Each agent that interacts earns its team a point. The reward says nothing of that."""
    for w in worlds.active:
        for i in range(3):
            scored = worlds.actions[w, i, bots.INTERACT] > 0
            state.points[w, i // 2] += scored
            worlds.events[w, i, 0] += scored
            worlds.rewards[w, i] = -0.25
        for i in range(3):
            worlds.measures[w, i, 0] = state.points[w, i // 2]
        best = max(state.points[w, 0], state.points[w, 1])
        worlds.clocks[w].terminated = best >= settings[0].goal


@bots.kernel
def observe(worlds, state, settings, offsets, observations):
    for w in worlds.active:
        bots.sense_selves(observations[w], offsets[0], worlds.arena[0], worlds.discs[w])


class RaceView(bots.WorldView):
    @property
    def points(self):
        return self.read(self._state.points)


class Race(bots.Scenario):
    name = "race_v0"
    settings_type = RaceSettings
    view_type = RaceView
    measures = ("points",)
    event_names = ("scored",)
    payoff_name = "margin"
    win_condition = "reaching the goal first"
    begin, conclude, observe = begin, conclude, observe

    def allocate(self, num_worlds):
        return Points(np.zeros((num_worlds, 2), np.int32))

    def team_outcome(self, world):
        points = world.points
        return bots.Outcome(points, (points >= self.settings.goal) & (points > points[:, ::-1]))

    def draw(self, world):
        return bots.Scene()


def eager(observations):
    return np.broadcast_to([0, 0, 1], (*observations.shape[:-1], 3))


race_v0 = bots.Entries(Race)
race_v0.register("tests")
