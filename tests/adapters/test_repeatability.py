import copy
import pickle
import random

import numpy as np
import pytest

from tests.scenes import half_bots, play, silent


def started(game, seed, **settings):
    env = game.parallel_env(bots=half_bots(game), **settings)
    env.reset(seed=seed)
    return env


def test_one_seed_gives_the_same_whole_episode_bots_included(game):
    first = play(started(game, 7), 1000)
    assert play(started(game, np.uint8(7)), 1000) == first
    assert play(started(game, 8), 1000) != first


def test_the_next_episode_is_different_and_repeatable_however_the_last_was_played(game):
    one, other = started(game, 1), started(game, 1)
    first = play(one, 30)
    one.reset()
    other.reset()
    second = play(one, 30)
    assert second == play(other, 30) != first
    one.reset(seed=1)
    assert play(one, 30) == first


def test_interleaved_environments_match_solo_runs(game):
    solo = started(game, 1)
    expected = [play(solo, 1, k) for k in range(30)]
    env, noise = started(game, 1), started(game, 2)
    assert [play(noise, 1) and play(env, 1, k) for k in range(30)] == expected


def test_no_global_random_state_is_read_or_changed(game):
    traces = []
    for seed in (1, 2):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        before = pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
        traces.append(play(started(game, 5), 30))
        started(game, None)
        assert pickle.dumps((random.getstate(), np.random.get_state())) == before  # noqa: NPY002
    assert traces[0] == traces[1]


def test_unseeded_copies_made_before_the_first_reset_differ(game):
    pickled = pickle.dumps(game.parallel_env())
    one, other = pickle.loads(pickled), pickle.loads(pickled)
    one.reset()
    other.reset()
    assert not np.array_equal(one.world.positions, other.world.positions)


def through_read_only_buffers(env):
    buffers = []
    pickled = pickle.dumps(env, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(pickled, buffers=[buffer.raw().tobytes() for buffer in buffers])


@pytest.mark.parametrize("mode", [None, "rgb_array"])
@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env)), through_read_only_buffers]
)
def test_a_copy_made_mid_episode_continues_identically(game, clone, mode):
    env = started(game, 3, render_mode=mode, continuous_actions=False)
    env.max_cycles = 150
    play(env, 70)
    if mode:
        env.render()
    twin = clone(env)
    for _ in range(2):
        assert play(twin, 100) == play(env, 100)
        assert twin.agents == env.agents
        assert not mode or np.array_equal(twin.render(), env.render())
        twin.reset()
        env.reset()


def test_an_aec_copy_made_mid_turn_continues_identically(game):
    env = game.env()
    env.reset(seed=0)
    env.step(silent(env, [1, 0, 1]))
    twin = pickle.loads(pickle.dumps(env))
    for each in (env, twin):
        for _ in range(100):
            each.step(silent(env, [0, 1, 1]))
    assert np.array_equal(env.state(), twin.state())


def test_copies_take_fresh_seeds_only_if_they_are_first_reset_without_one(game):
    def starts(prepare, **arguments):
        envs = [copy.deepcopy(original) for _ in range(3)]
        for env in envs:
            prepare(env)
            env.reset(**arguments)
        return {env.world.positions.tobytes() for env in envs}

    original = started(game, 0)
    assert len(starts(lambda env: None)) == 3
    assert len(starts(lambda env: None, seed=1)) == 1
    stepped = starts(lambda env: play(env, 1))
    play(original, 1)
    parted = starts(lambda env: None)
    assert len(parted) == 3
    assert stepped < parted
    original.reset()
    assert stepped == {original.world.positions.tobytes()}


class Oracle:
    def __call__(self, observations):
        return np.zeros((*observations.shape[:-1], 3)) + self.env.world.cycle % 2


def test_a_bot_may_hold_the_environment_that_is_copied(game):
    oracle = Oracle()
    oracle.env = env = game.env(bots={game.parallel_env().possible_agents[0]: oracle})
    env.reset(seed=0)
    twins = [copy.deepcopy(env).unwrapped, copy.deepcopy(env.unwrapped), env.unwrapped]
    assert len({play(twin, 5) for twin in twins}) == 1
