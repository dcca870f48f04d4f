import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy import stats

from bots_baselines import Tagger
from bots_env import UsageError, tag_v0
from tests.scenes import COAST, random_actions, step, tag
from tests.strategies import environments

PAIR, FAR, STILL = [(100, 150), (111, 150)], (250, 250), (0, 0)


@pytest.mark.parametrize("velocities", [[(2, 0), STILL], [STILL, (-2, 0)]], ids=["it", "other"])
def test_a_touch_passes_it_on_whichever_disc_moved(velocities):
    env, _ = tag([*PAIR, FAR], [*velocities, STILL])
    _, rewards, _, _, infos = step(env)
    assert env.world.is_it.tolist() == [False, True, False]
    assert rewards == {"agent_0": 0.5, "agent_1": -1, "agent_2": 0.5}
    assert infos["agent_1"] == {"is_it": 1}
    assert env.world.events.tolist() == [[1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize("it", [(0, 1), (2,)], ids=["two its", "two others"])
def test_a_touch_within_a_kind_changes_nothing(it):
    env, _ = tag([*PAIR, FAR], [(2, 0), STILL, STILL], it)
    step(env)
    assert env.world.collided[:2].all()
    assert np.flatnonzero(env.world.is_it).tolist() == list(it)


def test_an_it_that_two_touch_at_once_tags_one():
    env, _ = tag([(150, 150), (139, 150), (150, 139)], [STILL, (2, 0), (0, 2)])
    step(env)
    assert env.world.events[:, 0].tolist() == [1, 0, 0]
    assert env.world.is_it.sum() == 1


def test_a_new_it_coasts_for_ten_cycles_and_is_seen_to():
    env, _ = tag(PAIR, [(2, 0), STILL])
    step(env)
    steered, timers, flags = [], [], []
    for _ in range(11):
        seen = step(env, agent_1=(0, 0.1, 0))[0]
        steered.append(env.world.velocities[1, 1] != 0)
        timers.append(env.layout.unpack(seen["agent_1"]).wait_timer)
        flags.append(env.layout.unpack(seen["agent_0"]).its.waiting[0])
    assert steered == [False] * 10 + [True]
    assert timers == approx([*np.arange(9, -1, -1) / 10, 0])
    assert flags == [1] * 9 + [0, 0]


def test_it_is_slower_until_it_has_tagged():
    env, _ = tag([(20, 150), (80, 150), (20, 20)])
    step(env, 6, agent_0=(1, 0, 0), agent_2=(1, 0, 0))
    assert env.world.velocities[[0, 2], 0] == approx([3.2, 4])
    while env.world.is_it[0]:
        step(env)
    step(env, 6, agent_0=(0, 1, 0))
    assert np.hypot(*env.world.velocities[0]) == approx(4)


def test_agents_start_in_motion_unless_the_start_is_staged():
    batch = tag_v0.batch_env(2)
    batch.reset(0)
    batch.reset(0, [None, {"positions": batch.world.positions[1]}])
    speeds = np.linalg.norm(batch.world.velocities, axis=-1)
    assert speeds[0] == approx(2)
    assert not speeds[1].any()


def test_each_agent_is_as_likely_to_start_as_it():
    batch = tag_v0.batch_env(3000, n_it=3)
    batch.reset(0)
    assert (batch.world.is_it.sum(axis=1) == 3).all()
    assert stats.chisquare(batch.world.is_it.sum(axis=0)).pvalue > 0.001


@given(environments([tag_v0]), st.integers(0, 99))
def test_kinds_change_only_by_touch_and_the_rewards_sum_to_zero(env, seed):
    rng, world = np.random.default_rng(seed), env.world
    for _ in range(30):
        was_it, events = world.is_it, world.events
        _, rewards, terminations, *_ = env.step(random_actions(env, rng))
        assert sum(rewards.values()) == approx(0, abs=1e-4)
        assert not any(terminations.values())
        changes = np.column_stack([was_it & ~world.is_it, world.is_it & ~was_it])
        assert (world.events - events == changes).all()
        assert world.collided[changes.any(axis=1)].all()


def test_somebody_must_be_left_to_tag():
    with pytest.raises(UsageError, match="n_it must be under n_agents"):
        tag_v0.parallel_env(n_agents=3, n_it=3)


def test_the_script_chases_or_flees_the_nearest_of_the_other_kind_and_else_coasts():
    env, seen = tag([(100, 100), (100, 112), (130, 100), (100, 160), FAR], it=(0, 1))
    actions = Tagger(env.settings)([*seen.values()])
    assert actions[[0, 2, 3, 4]] == approx(np.array([(1, 0, 0), (1, 0, 0), (0, 1, 0), COAST]))
