import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal
from scipy import stats

from bots_env import Pool, UsageError, evaluate, gatherers_v0
from tests.adapters.kinds import KINDS, make
from tests.policies import minds
from tests.released.golden import QUICK_WINS, SAMPLES, actions, play_batch

SHORT = QUICK_WINS | {"max_cycles": 25}


def mixed():
    members = {"script": "raider", "file": SAMPLES / "policy-v1.npz", "own": minds.Own}
    members |= {"compiled": minds.Compiled, "recurrent": minds.recurrent(None)}
    return {"blue": Pool(members, {"script": 2}), "red_4": Pool(["idle", "gatherer"])}


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.integers(2, 9), st.integers(1, 3), st.integers(1, 3))
def test_a_world_plays_the_same_whatever_the_batch_size_and_threads(seed, worlds, threads, hold):
    batch = gatherers_v0.batch_env(worlds, threads, bots=mixed(), hold=hold, **SHORT)
    alone = gatherers_v0.parallel_env(bots=mixed(), hold=hold, **SHORT)
    batch.reset(seed)
    alone.reset(seed + worlds - 1)
    for k in range(90 // hold):
        chosen = actions(k, (worlds, 4))
        info = batch.step(chosen)[-1]
        seen, *_, infos = alone.step(dict(zip(alone.agents, chosen[-1], strict=True)))
        assert_equal(info["final_obs"][-1], [*seen.values()])
        assert all(info[key][-1] == infos["red_0"][key] for key in ("pool_blue", "pool_red_4"))
        if not alone.agents:
            alone.reset()


def test_a_world_plays_as_it_would_with_the_member_that_it_drew():
    pool = Pool(["raider", "gatherer", "random"])
    result = evaluate("gatherers", {"blue": pool}, episodes=30, batch_size=7, **QUICK_WINS)
    for name in pool.names:
        own = result.drawn["blue"] == name
        plain = evaluate("gatherers", {"blue": name}, episodes=30, **QUICK_WINS)
        assert own.any()
        assert_equal(result.averages["reward"][own], plain.averages["reward"][own])
    assert [row["pool_blue"] for row in result.to_dict()["results"]] == [*result.drawn["blue"]]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_mid_episode_continues_exactly_and_has_a_pool_of_its_own(duplicate):
    env = gatherers_v0.batch_env(12, 2, bots=mixed(), hold=2, stats=True, state=True, **SHORT)
    env.reset(seed=0)
    play_batch(env, 20)
    env.pools["blue"].add("late", "gatherer", weight=5)
    twin = duplicate(env)
    assert play_batch(twin, 50) == play_batch(env, 50)
    twin.pools["blue"].add("only", "idle", weight=10**9)
    assert (twin.reset()[1]["pool_blue"] == 6).all()
    assert len(env.pools["blue"]) == 6


def test_members_are_drawn_by_weight_and_two_pools_draw_apart():
    pool = Pool(["idle", "random", "gatherer", "raider"], weights=[1, 0, 2, 5])
    info = gatherers_v0.batch_env(4000, bots={"blue": pool, "red_0": pool}).reset(seed=0)[1]
    table = np.zeros((4, 4))
    np.add.at(table, (info["pool_blue"], info["pool_red_0"]), 1)
    expected = np.outer([1, 0, 2, 5], [1, 0, 2, 5]) / 64 * 4000
    assert not table[expected == 0].any()
    assert stats.chisquare(table[expected > 0], expected[expected > 0]).pvalue > 0.001


def test_a_change_applies_from_each_worlds_next_episode():
    pool = Pool(["idle"])
    env = gatherers_v0.batch_env(2, bots={"blue": pool}, max_cycles=3)
    env.reset(seed=0)
    env.step(actions(0, (2, 5)))
    pool.add("new", "random")
    pool.weights["idle"] = 0
    env.reset(options={"reset_mask": np.array([False, True])})
    told = [env.step(actions(0, (2, 5)))[-1]["pool_blue"].tolist() for _ in range(3)]
    assert told == [[0, 1], [0, 1], [1, 1]]


def test_a_callable_member_is_asked_only_about_the_worlds_that_it_plays():
    def spy(observations):
        asked.append(observations.copy())
        return np.zeros((*observations.shape[:2], 3))

    asked = []
    env = gatherers_v0.batch_env(20, bots={"blue": Pool(["idle", spy])})
    plays = env.reset(seed=0)[1]["pool_blue"] == 1
    expected = env.observe_all()[plays, 5:]
    env.step(actions(0, (20, 5)))
    assert 0 < plays.sum() < 20
    assert_equal(asked, [expected])


@pytest.mark.parametrize("kind", KINDS)
def test_every_environment_takes_a_pool_and_says_what_it_drew(kind):
    env = make(kind, gatherers_v0, bots={"blue": Pool(["idle", "raider"], [0, 1])})
    result = env.reset(seed=0)
    info = env.infos if kind == "aec" else result[1]
    assert np.all(info.get("red_0", info)["pool_blue"] == 1)
    assert env.pools["blue"].names == ["idle", "raider"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda pool: pool.add("idle", "random"), "already"),
        (lambda pool: pool.add("x", "raidr"), "Did you mean 'raider'"),
        (lambda pool: pool.add("x", "friendly"), "needs FriendlySettings"),
        (lambda pool: pool.add("x", None), "not None"),
        (lambda pool: pool.add("x", "random", float("nan")), "weight"),
        (lambda pool: pool.weights.update(idle=-1), "weight"),
        (lambda pool: pool.weights.update(idel=1), "Did you mean 'idle'"),
        (lambda pool: pool.weights.update(idle=0, raider=0), "over 0"),
        (lambda pool: pool.weights.pop("idle"), "set its weight to 0"),
        (lambda pool: setattr(pool, "weight", {}), "only `weights`"),
    ],
)
def test_a_bad_change_is_refused_and_changes_nothing(change, cause):
    pool = Pool(["idle", "raider"])
    env = gatherers_v0.batch_env(50, bots={"blue": pool})
    before = env.reset(seed=0)[1]["pool_blue"]
    with pytest.raises(UsageError, match=cause):
        change(pool)
    assert dict(pool.weights) == {"idle": 1, "raider": 1}
    assert_equal(env.reset(seed=0)[1]["pool_blue"], before)


@pytest.mark.parametrize(
    "arguments", [("idle",), ([],), (["idle", "idle"],), ({3: "idle"},), (["idle"], [1, 2])]
)
def test_a_bad_pool_is_refused(arguments):
    with pytest.raises(UsageError, match="must"):
        Pool(*arguments)
