"""The copies of a vector play different worlds, and a checkpoint goes on as its original does."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

from bots_env import gatherers_v0
from tests.adapters.kinds import KINDS, advance, make

every_kind = pytest.mark.parametrize("kind", KINDS)
every_moment = pytest.mark.parametrize("cycles", [1, 3], ids=["in mid-episode", "at the end"])


def played(kind, cycles):
    env = make(kind, gatherers_v0, max_cycles=3)
    env.reset(seed=0)
    for k in range(cycles):
        step(kind, env, k)
    return env


def step(kind, env, k):
    advance(kind, env, list(getattr(env, "possible_agents", "x")), k)


def next_start(env):
    env.reset()
    return env.world.positions.tobytes()


@every_kind
@every_moment
def test_copies_that_are_first_reset_without_a_seed_differ(kind, cycles):
    env = played(kind, cycles)
    assert len({next_start(copy.deepcopy(env)) for _ in range(3)}) == 3
    pickled = pickle.dumps(played(kind, cycles))
    copies = [pickle.loads(pickled) for _ in range(3)]
    assert len(set(map(next_start, copies))) == 3


@every_kind
@every_moment
def test_a_checkpoint_goes_on_to_the_seeds_next_episode_each_time_it_is_loaded(kind, cycles):
    env = played(kind, cycles)
    _best, last = pickle.dumps(env), pickle.dumps(env)
    expected = next_start(env)
    assert [next_start(pickle.loads(last)) for _ in range(3)] == [expected] * 3


@every_kind
def test_copies_that_are_first_stepped_stay_exact_through_later_episodes(kind):
    env = played(kind, 1)
    envs = [env, *(copy.deepcopy(env) for _ in range(3))]
    for each in envs:
        for k in range(9):
            step(kind, each, k)
    assert len(set(map(next_start, envs))) == 1


def test_an_aec_turn_and_a_masked_reset_also_go_on_with_the_play():
    aec, batch = played("aec", 3), played("batch", 1)
    aecs, batches = ([copy.deepcopy(env) for _ in range(3)] for env in (aec, batch))
    for env in aecs:
        env.step(None)
    for env in batches:
        env.reset(options={"reset_mask": np.array([True, False, False])})
    assert len(set(map(next_start, aecs))) == len(set(map(next_start, batches))) == 1


@pytest.mark.parametrize("kind", ["parallel", "aec", "gymnasium", "gymnasium vector"])
@pytest.mark.parametrize("is_played", [False, True])
def test_copies_share_no_assigned_generator_but_each_follows_one_assigned_to_it(kind, is_played):
    env = played(kind, 1) if is_played else make(kind, gatherers_v0)
    env.np_random = np.random.default_rng(5)
    copies, assigned = ([copy.deepcopy(env) for _ in range(3)] for _ in range(2))
    starts, expected = list(map(next_start, copies)), next_start(env)
    assert len(set(starts)) == 3
    assert starts[0] == expected
    for each in assigned:
        each.np_random = np.random.default_rng(5)
        assert next_start(each) == expected


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("clone", [lambda env: env, copy.deepcopy], ids=["itself", "a copy"])
def test_workers_that_are_forked_with_one_environment_differ_unless_seeded(clone):
    env = played("gymnasium", 1)
    envs = gymnasium.vector.AsyncVectorEnv([lambda: clone(env)] * 2, context="fork")
    try:
        envs.reset()
        assert not np.array_equal(*envs.call("state"))
        envs.reset(seed=[7, 7])
        envs.reset()
        assert np.array_equal(*envs.call("state"))
    finally:
        envs.close()
