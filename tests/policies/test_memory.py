import pickle

import numpy as np
import pytest
from numpy.testing import assert_equal

from bots_env import Pool, Recurrent, UsageError, gatherers_v0, tournament
from tests.policies import minds
from tests.released.golden import QUICK_WINS, actions, play_batch

SHORT = {"n_food": 2, "width": 150, "height": 150, "max_cycles": 17}
SETTINGS = gatherers_v0.parallel_env(**SHORT).settings


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("kind", minds.KINDS)
def test_memory_lasts_for_one_episode_and_is_pickled_with_the_world(kind, pooled):
    policy = Pool({"a": kind(SETTINGS), "b": kind(SETTINGS)}) if pooled else kind(SETTINGS)
    env = gatherers_v0.batch_env(4, 2, bots={"blue": policy}, **SHORT)
    by_hand = gatherers_v0.batch_env(4, **SHORT)
    for each in (env, by_hand):
        each.reset(seed=0)
    for k in range(60):
        if k % 13 == 5:
            env = pickle.loads(pickle.dumps(env))
        if k == 8:
            for each in (env, by_hand):
                each.reset(options={"reset_mask": np.arange(4) % 2 == 0})
        red, count = actions(k, (4, 5)), by_hand.world.cycle[:, None, None] + np.ones((4, 5, 1))
        expected = by_hand.step(np.hstack([red, minds.circling(count)]))[0]
        assert_equal((env.step(red)[0], env.state()), (expected[:, :5], by_hand.state()))


@pytest.mark.parametrize("kind", [minds.Compiled, minds.recurrent])
def test_one_instance_whose_memory_the_world_keeps_plays_anywhere_at_once(kind):
    def make(policy):
        env = gatherers_v0.batch_env(3, bots={"blue": policy, "red_0": Pool([policy])}, **SHORT)
        env.reset(seed=0)
        return env

    shared, expected = kind(SETTINGS), play_batch(make(kind(SETTINGS)), 20)
    first, second = make(shared), make(shared)
    second.step(actions(0, (3, 4)))
    assert play_batch(first, 20) == expected


def test_an_instance_that_keeps_its_own_memory_is_refused_in_two_places_at_once():
    own = minds.Own()
    first, second = (gatherers_v0.batch_env(2, bots={"blue": own}) for _ in range(2))
    first.reset(seed=0)
    second.reset(seed=0)
    with pytest.raises(UsageError, match="another environment has used it"):
        first.step(actions(0, (2, 5)))
    first.reset(seed=0)
    first.step(actions(0, (2, 5)))
    pool = Pool([own])
    for bots in ({"red": own, "blue": pool}, {"red": pool, "blue": pool}):
        with pytest.raises(UsageError, match="keeps its own memory"):
            gatherers_v0.batch_env(2, bots=bots)


def test_every_kind_of_memory_scores_the_same_in_a_tournament():
    policies = {kind.__name__: kind(SETTINGS) for kind in minds.KINDS}
    result = tournament("gatherers", policies, episodes=3, **QUICK_WINS | {"max_cycles": 90})
    rewards = [match.averages["reward"] for match in result.matches.values()]
    assert rewards[0].any()
    assert_equal(rewards, rewards[:1] * 16)


def test_a_compiled_policy_that_you_call_remembers_each_row_until_told_to_forget():
    policy, seen = minds.Compiled(SETTINGS), np.zeros((2, 93))
    policy(seen)
    policy.forget([True, False])
    assert_equal(policy(seen), minds.circling(np.array([[1], [2]])))
    with pytest.raises(UsageError, match="forget"):
        policy(seen[:1])
    policy.forget()
    assert_equal(policy(seen[:1]), minds.circling(np.ones((1, 1))))


def test_a_loop_over_agents_cannot_give_them_one_memory():
    with pytest.raises(UsageError, match="all its agents' observations in one array"):
        minds.Compiled(SETTINGS)(np.zeros(93))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda seen, memory: minds.circling(memory), "the pair"),
        (lambda seen, memory: (minds.circling(memory), memory[:1]), "The memory of"),
    ],
)
def test_a_bad_result_of_a_recurrent_policy_is_named(step, cause):
    env = gatherers_v0.batch_env(2, bots={"blue": Recurrent(step, 1)})
    env.reset(seed=0)
    with pytest.raises(UsageError, match=cause):
        env.step(actions(0, (2, 5)))
    assert not env.world.cycle.any()


@pytest.mark.parametrize("memory_type", ["f4", [("x", object)], 3])
def test_a_memory_that_is_not_named_numbers_is_refused(memory_type):
    with pytest.raises(UsageError, match="named numbers"):
        type("Bad", (minds.Compiled,), {"memory_type": memory_type})(SETTINGS)
