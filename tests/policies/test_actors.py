"""What the environment does for a wrapped model: its hold, its seed, and its part of the layout."""

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_equal

import bots_env
from bots_baselines import Gatherer
from bots_env import (
    GatherersGame,
    GatherersSettings,
    Pool,
    Recurrent,
    UsageError,
    friendly_v0,
    gatherers_v0,
)
from bots_env.authoring import Entries, Field, kernel
from bots_env.policies.recurrent import Actor
from tests.policies import minds


def discrete_step(observations, memory):
    return (5 * memory[..., 0] + 9).astype(int) % 18, memory + 1


@pytest.mark.parametrize(("step", "continuous"), [(minds.step, True), (discrete_step, False)])
@pytest.mark.parametrize("in_a_pool", [False, True])
def test_a_bot_with_a_hold_plays_as_a_learner_with_that_hold(step, continuous, in_a_pool):
    policy, rules = Recurrent(step, 1, hold=3), {"n_agents": 8, "max_cycles": 20, "width": 90}
    seated = friendly_v0.batch_env(
        3, bots={"agent": Pool([policy]) if in_a_pool else policy}, **rules
    )
    learning = friendly_v0.batch_env(3, hold=3, continuous_actions=continuous, **rules)
    seated.reset(0)
    seen, _ = learning.reset(0)
    for _ in range(2):
        memory = np.zeros((3, 8, 1), np.float32)
        for cycles in (3, 3, 3, 3, 3, 3, 2):
            actions, memory = step(seen, memory)
            seen = learning.step(actions)[0]
            for _ in range(cycles):
                seated = pickle.loads(pickle.dumps(seated))
                seated.step()
            assert_equal(seated.state(), learning.state())


def test_each_world_counts_the_hold_from_its_own_start():
    def play(masked):
        batch = gatherers_v0.batch_env(2, bots={"red": Recurrent(minds.step, 1, 4), "blue": "idle"})
        batch.reset(0)
        if masked:
            batch.step()
            batch.reset(0, {"reset_mask": np.array([False, True])})
        for _ in range(9):
            batch.step()
        return batch.world[1].positions

    assert_equal(play(masked=True), play(masked=False))


class Noisy(Actor):
    def __init__(self, observed=None):
        self.observed, self.seeds = observed, []

    def __call__(self, observations):
        raise AssertionError

    def act(self, observations, memory, seed):
        self.seen = observations
        self.seeds.append(seed)
        return np.zeros((*observations.shape[:2], 3)), memory


def test_a_models_seeds_repeat_with_the_evaluation_and_differ_in_every_call():
    def seeds(seed):
        red, blue = Noisy(), Noisy()
        bots_env.evaluate("gatherers", {"red": red, "blue": blue}, seed=seed, max_cycles=9)
        return red.seeds + blue.seeds

    assert seeds(0) == seeds(0)
    assert len({*seeds(0), *seeds(1)}) == 36


def test_a_subclass_that_changes_the_call_is_played_through_it():
    class East(Noisy):
        def __call__(self, observations):
            return np.ones(observations.shape[:-1], int)

    batch = gatherers_v0.batch_env(1, bots={"red": (policy := East()), "blue": "idle"})
    batch.reset(0)
    batch.step()
    assert (batch.world.velocities[0, :5, 0] == 1).all()
    with pytest.raises(UsageError, match="pass hold=4"):
        policy.hold = 4


def test_a_callable_with_discrete_actions_plays_a_suite():
    def east(observations):
        return np.ones(observations.shape[:-1], int)

    def also_east(observations):
        return np.broadcast_to([1.0, 0, 0], (*observations.shape[:-1], 3))

    one, other = (bots_env.suite("tag", policy, episodes=2) for policy in (east, also_east))
    assert one.score.mean == other.score.mean


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScentSettings(GatherersSettings):
    @property
    def layout(self):
        return super().layout.extended(Field("scent", 15, 0, 1, "As long as the obstacles"))


@kernel
def observe(worlds, state, settings, offsets, observations):
    GatherersGame.observe(worlds, state, settings, offsets, observations)
    for w in worlds.active:
        observations[w, :, offsets[0].scent :] = 0.5


class Scent(GatherersGame):
    name, settings_type, observe = "scent_v0", ScentSettings, observe


class CalledGatherer(Gatherer):
    def __call__(self, observations):
        return super().__call__(observations)


def test_a_changed_games_field_is_found_by_name_behind_the_obstacles():
    policy = Noisy(ScentSettings().layout.slices)
    batch = Entries(Scent).batch_env(2, bots={"red": policy, "blue": "learned"}, n_obstacles=9)
    batch.reset(0)
    seen = batch.observe_all()[:, :5]
    batch.step()
    assert_equal(policy.seen, np.dstack([seen[..., :93], np.full((2, 5, 15), 0.5)]))


def test_a_changed_games_field_is_never_read_as_obstacles():
    among_obstacles = GatherersSettings(n_obstacles=9)
    for policy in (Noisy(among_obstacles.layout.slices), CalledGatherer(among_obstacles)):
        with pytest.raises(UsageError, match=r"observes obstacles|another game"):
            Entries(Scent).batch_env(2, bots={"red": policy})
    unnamed = Noisy()
    unnamed.observation_size = 108
    with pytest.raises(UsageError, match="could be either of two parts"):
        Entries(Scent).batch_env(2, bots={"red": unnamed}, n_obstacles=9)


@pytest.mark.parametrize(
    ("worlds", "arguments"),
    [
        (20_000, {"state": "team", "n_red": 200, "n_blue": 200}),
        (100_000, {"bots": {"red": Recurrent(minds.step, 10**6)}}),
        (10**6, {"bots": {"red": Recurrent(minds.step, 90), "blue": Recurrent(minds.step, 90)}}),
    ],
)
def test_states_and_memories_count_towards_the_limit_of_size(worlds, arguments):
    with pytest.raises(UsageError, match="the limit is 16 GiB"):
        gatherers_v0.batch_env(worlds, **arguments)
