"""State can be added without losing the pickles that were made before."""

import copy
import pickle
from typing import NamedTuple

import numpy as np
import pytest

from bots_baselines import Raider
from bots_env import BatchEnv, UsageError, gatherers_v0
from tests.games import Points, Race, eager, race_v0
from tests.released.golden import SAMPLES


class MorePoints(NamedTuple):
    laps: np.ndarray
    points: np.ndarray


def pickled_race():
    env = race_v0.batch_env(2, bots={"hares": eager, "tortoises": "idle"})
    env.reset(seed=0)
    env.step()
    return pickle.dumps(env)


def grow(patch):
    def allocate(self, count):
        return MorePoints(np.full(count, 7), np.zeros((count, 2), np.int64))

    patch.setattr(Race, "allocate", allocate)
    patch.setattr(Race, "measures", ("points", "laps"))
    patch.setattr(Race, "event_names", ("scored", "falls"))


def test_a_game_that_has_gained_an_array_a_measure_and_an_event_opens_its_old_pickle(monkeypatch):
    old = pickled_race()
    grow(monkeypatch)
    env = pickle.loads(old)
    env.step()
    assert env.world.points.tolist() == [[4, 0]] * 2
    assert env.world.events[0].tolist() == [[2, 0], [2, 0], [0, 0]]
    assert env.world._state.laps.tolist() == [7, 7]


def test_events_that_a_version_1_pickle_lacks_count_from_its_loading():
    env = pickle.loads((SAMPLES / "gatherers-v1.pickle").read_bytes())["parallel"]
    assert not env.world.events.any()
    for _ in range(200):
        env.step(dict.fromkeys(env.agents, (0, 0, 0)))
    assert env.world.events[5:, 0].sum() > 0


def test_state_that_the_game_has_no_place_for_is_refused_not_dropped(monkeypatch):
    with monkeypatch.context() as patch:
        grow(patch)
        newer = pickled_race()
    with pytest.raises(UsageError, match=r"holds measures\.laps"):
        pickle.loads(newer)
    old = pickled_race()
    monkeypatch.setattr(Race, "allocate", lambda _, count: Points(np.zeros((count, 3), np.int32)))
    with pytest.raises(UsageError, match=r"holds game\.points as int32 \(2, 2\)"):
        pickle.loads(old)


def test_named_state_from_a_later_release_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        stored = BatchEnv._stored_state
        patch.setattr(BatchEnv, "_stored_state", lambda env: stored(env) | {"novelty": 1})
        newer = pickled_race()
    with pytest.raises(UsageError, match=r"newer bots-env.*novelty"):
        pickle.loads(newer)


def test_a_policy_is_stored_without_what_its_settings_decide():
    pickled = pickle.dumps(Raider(gatherers_v0.parallel_env().settings))
    assert b"numpy" not in pickled


def test_attributes_that_a_user_added_are_copied_too(game):
    for thing in (game.parallel_env(), game.env(), game.batch_env(2)):
        thing.run_name = "first"
        assert copy.deepcopy(thing).run_name == "first"
