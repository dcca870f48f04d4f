"""A world that draws its counts plays and pays as the plain world with those counts does.

The two draw their starts and their orders of turns from different numbers of discs. So the plain
world is given the varied one's, and all else must then be equal, bit for bit.
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal

import bots_baselines
from bots_env import Between, couriers_v0, evaluate, friendly_v0, gatherers_v0, tag_v0
from bots_env.batch.cycle import Listener
from tests.batch.test_vary import COMMON, RANGES

COUNTS = {
    couriers_v0: {"n_agents": [2, 4], "n_parcels": Between(1, 12)},
    friendly_v0: {"n_agents": Between(1, 30)},
    tag_v0: {"n_agents": Between(7, 12)},
    gatherers_v0: {
        "n_red": [1, 3, 5],
        "n_blue": [0, 0, 2, 5],
        "n_food": Between(1, 10),
        "n_obstacles": [0, 2, 4],
    },
}
NO_RED = {"n_red": [0], "n_blue": Between(1, 5)}


class KeepsStream(Listener):
    def acted(self, worlds):
        self.stream = worlds.streams[0].copy()


class SameTurns(Listener):
    def __init__(self, varied, present):
        self.varied, self.present = varied.simulation.worlds, present
        self.kept = varied.simulation.listener = KeepsStream()

    def acted(self, worlds):
        order = self.varied.order[0]
        assert sorted(order) == list(range(len(order)))
        ranks = (np.cumsum(self.present) - 1)[order[self.present[order]]]
        worlds.order[0] = ranks[ranks < worlds.order.shape[1]]
        worlds.streams[0] = self.kept.stream  # as the varied world's rules found it


def start_alike(plain, varied, seed):
    present, world = varied.world[0].present, varied.world[0]
    staged = {"positions": world.positions[present], "velocities": world.velocities[present]}
    seats = present[: varied.settings.n_seats]
    plain.reset(seed, staged)
    ours, theirs = plain.simulation, varied.simulation
    if hasattr(world, "is_it"):  # which is drawn too
        ours.state.agents[0] = theirs.state.agents[0, seats]
        ours.worlds.discs[0] = theirs.worlds.discs[0, present]
    ours.listener = SameTurns(varied, present)
    return present, seats


@settings(max_examples=25)
@given(data=st.data(), seed=st.integers(0, 2**32))
def test_it_plays_and_pays_as_the_plain_world_does(game, data, seed):
    ranges = COMMON | RANGES[game] | {"max_cycles": Between(60, 90)}
    names = data.draw(st.lists(st.sampled_from(list(ranges)), max_size=4, unique=True))
    vary = COUNTS[game] | {name: ranges[name] for name in names}
    most = {"n_obstacles": 4} if game is gatherers_v0 else {}
    if game is gatherers_v0 and data.draw(st.integers(0, 4)) == 0:
        vary |= NO_RED
    shared = {"autoreset": "disabled", "stats": True, "width": 150, "height": 150}
    varied = game.batch_env(1, vary=vary, **most | shared)
    varied.reset(seed)
    plain = game.batch_env(1, **shared | {name: varied.world[0].drawn[name] for name in vary})
    present, seats = start_alike(plain, varied, seed)
    name = game.entries.game.baseline.capitalize()
    script = getattr(bots_baselines, name)(plain.settings, seed=0)
    seen, chosen = (
        plain.observe_all(),
        np.zeros((1, len(seats), *plain.settings.action_shape), np.float32),
    )
    for _ in range(90):
        chosen[:, seats] = script(seen)
        wide, paid, *flags, told = varied.step(chosen)
        seen, rewards, *expected, info = plain.step(chosen[:, seats])
        assert_equal(varied.world[0].positions[present], plain.world[0].positions)
        assert_equal([wide[:, seats, : seen.shape[-1]], paid[:, seats]], [seen, rewards])
        assert_equal(flags, expected)
        for name, values in info.items():
            assert_equal(told[name][:, seats] if values.ndim == 2 else told[name], values)


@pytest.mark.parametrize("reward", ["net", "dense"])
def test_with_no_opponent_drawn_red_earns_what_it_does_with_none(reward):
    varied = evaluate("gatherers", vary={"n_blue": [0]}, reward=reward).returns["red"]
    plain = evaluate("gatherers", n_blue=0, reward=reward).returns["red"]
    assert varied.low < plain.high
    assert plain.low < varied.high
