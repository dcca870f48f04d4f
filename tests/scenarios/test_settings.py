import dataclasses
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots_env import UsageError, friendly_v0, gatherers_v0
from tests.scenes import play

junk = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-3, 60),
    st.integers(),
    st.just(10**400),
    st.floats(),
    st.text(max_size=3),
    st.sampled_from([[1], {}, 1j, np.float32(7), np.int8(3), np.array([1, 2]), "sparse"]),
)


def test_a_misspelt_setting_gets_the_nearest_name(game):
    with pytest.raises(TypeError, match=r"'sigth'\. Did you mean 'sight'"):
        game.parallel_env(sigth=3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"n_red": -1}, "n_red must be from 0 to 1,000,000"),
        ({"n_red": 2.5}, "n_red must be a whole number"),
        ({"n_red": True}, "n_red must be a number"),
        ({"n_red": "5"}, "n_red must be a number"),
        ({"n_red": 0, "n_blue": 0}, "n_red and n_blue are 0"),
        ({"n_food": 0}, "n_food must be from 1"),
        ({"sight": float("nan")}, "sight must be from"),
        ({"max_speed": float("inf")}, "max_speed must be from"),
        ({"max_cycles": 0}, "max_cycles must be from 1"),
        ({"stationary_food": "no"}, "stationary_food must be True or False"),
        ({"reward": "spars"}, "Did you mean 'sparse'"),
        ({"base_size": 151}, "at most 150.* without overlap"),
        ({"base_size": 5}, "base_size must be over radius"),
        ({"height": 150, "base_size": 150}, "leave room for 0"),
        ({"height": 9, "base_size": 8}, "height must be over 2 x radius"),
        ({"n_red": 900}, "at most 536 fit"),
        ({"render_mode": "rgb"}, "rgb_array"),
    ],
)
def test_an_impossible_setting_is_refused_with_what_is_valid(given, message):
    with pytest.raises(UsageError, match=message):
        gatherers_v0.parallel_env(**given)


@pytest.mark.parametrize(
    ("worlds", "given", "message"),
    [
        (1, {"n_red": 10**6, "width": 1e6, "height": 1e6}, "at most 1,000,000 discs"),
        (10**7, {}, "the limit is 16 GiB"),
        (1, {"n_red": 900_000, "slots": 256, "width": 1e6, "height": 1e6}, "16 GiB"),
        (0, {}, "num_worlds must be from 1"),
        (4, {"threads": 0}, "threads must be from 1"),
    ],
)
def test_past_a_limit_nothing_is_allocated(worlds, given, message):
    tracemalloc.start()
    try:
        with pytest.raises(UsageError, match=message):
            gatherers_v0.batch_env(worlds, **given)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


@settings(max_examples=300)
@given(data=st.data())
def test_any_settings_are_refused_by_name_or_play(game, data):
    names = [field.name for field in dataclasses.fields(game.entries.game.settings_type)]
    given = data.draw(st.dictionaries(st.sampled_from(names), junk, min_size=1, max_size=2))
    try:
        env = game.parallel_env(**given)
    except UsageError as error:
        message = str(error)
    else:
        env.reset(seed=0)
        play(env, 3)
        assert env.state_space.contains(env.state())
        return
    assert "discs" in message or any(name in message for name in given)


def test_settings_are_frozen_and_of_plain_types():
    rules = friendly_v0.parallel_env(sight=90, n_agents=np.int64(4)).settings
    assert (type(rules.sight), type(rules.n_agents)) == (float, int)
    assert pickle.loads(pickle.dumps(rules)) == rules
    with pytest.raises(dataclasses.FrozenInstanceError):
        rules.sight = 3
