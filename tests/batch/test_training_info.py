"""`hold`, `state` and `stats`."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_equal

from bots_env import UsageError, friendly_v0, gatherers_v0
from bots_env.authoring import Entries, WorldView
from tests.games import Race, race_v0
from tests.reference import AGENTS, BOTS, MODES, SEED, SETTINGS, OneWorld, Reference, every_mode
from tests.released.golden import QUICK_WINS, actions


@pytest.mark.parametrize("hold", [1, 4])
@every_mode
def test_the_batch_equals_the_parallel_environment_at_every_kind_of_end(mode, hold):
    reference = Reference(mode, hold)
    batch = reference.batch(autoreset=mode, state=True, threads=2, copy=False)
    observations, info = batch.reset(SEED)
    assert_equal((observations, info["state"]), reference.now[:2])
    for chosen, expected in reference.steps():
        observations, *results, info = batch.step(chosen)
        assert_equal((observations, info["state"]), reference.now[:2])
        assert_equal(tuple(results), expected[2:])
        if mode == "same_step":
            assert_equal((info["final_obs"], info["final_state"]), expected[:2])
        assert ("final_state" in info) == (mode == "same_step")


@pytest.mark.parametrize("make", [gatherers_v0.parallel_env, gatherers_v0.env])
def test_pettingzoos_environments_hold_too(make):
    env, single = make(bots=BOTS, hold=4, **SETTINGS), OneWorld(3, hold=4)
    env.reset(seed=3)
    for k in range(16):
        chosen = actions(k, len(AGENTS))
        expected = single.step(chosen)
        if hasattr(env, "last"):
            for action in chosen:
                env.step(action)
            paid = env.rewards
        else:
            paid = env.step(dict(zip(AGENTS, chosen, strict=True)))[1]
        assert_equal(([*paid.values()], env.state()), (expected.rewards, expected.state))
        if not single.env.agents:
            break
    assert not single.env.agents


def test_a_bot_that_fails_in_mid_hold_leaves_the_world_as_it_was():
    def flaky(observations):
        calls.append(1)
        return np.full((*observations.shape[:2], 3), np.nan if len(calls) == 7 else 0.5)

    calls, arguments = [], {"hold": 4, "stats": True, "state": True}
    env = gatherers_v0.batch_env(2, bots={"blue": flaky, "red_0": "raider"}, **arguments)
    env.reset(seed=0)
    env.step(actions(0, (2, 4)))
    twin = copy.deepcopy(env)
    with pytest.raises(UsageError, match="flaky"):
        env.step(actions(0, (2, 4)))
    assert_equal(env.step(actions(9, (2, 4))), twin.step(actions(9, (2, 4))))


@given(st.sampled_from(MODES), st.integers(1, 7), st.integers(0, 2**32))
def test_the_totals_are_those_of_the_episode_so_far(mode, hold, seed):
    arguments = {"autoreset": mode, "hold": hold, "bots": {"blue": "raider"}, "stats": True}
    env = gatherers_v0.batch_env(3, **arguments, **SETTINGS)
    env.reset(seed)
    returns, lengths, over = np.zeros((3, 5)), np.zeros(3), np.zeros(3, bool)
    for k in range(80 // hold):
        _, rewards, terminated, truncated, info = env.step(actions(k, (3, 5)))
        if mode != "disabled":
            returns[over], lengths[over] = 0, 0
        returns += rewards
        played = info["episode_length"] - lengths
        is_idle = over & (mode != "same_step")
        over, lengths = terminated | truncated, lengths + played
        assert_allclose(info["episode_return"], returns, atol=1e-5)
        assert np.all(np.where(is_idle, played == 0, (played == hold) | (over & (played < hold))))
        assert (lengths[truncated] == 61).all()
        assert (info["steals"] <= info["pick_ups"]).all()


def test_events_are_reported_from_before_the_restart_and_a_masked_reset_zeroes_the_totals():
    env = race_v0.batch_env(2, stats=True, hold=2, bots={"tortoises": "idle"})
    env.reset(seed=0)
    eager = np.array([[[0, 0, 1]] * 2, [[0, 0, 1], [0, 0, 0]]])
    env.step(eager)
    info = env.step(eager)[-1]
    assert_equal(info["scored"], [[3, 3], [4, 0]])
    assert_equal((info["episode_length"], info["episode_return"][:, 0]), ([3, 4], [-0.75, -1]))
    env.step(eager * 0)
    info = env.reset(options={"reset_mask": np.array([False, True])})[1]
    assert_equal((info["episode_length"], info["episode_return"][:, 0]), ([2, 0], [-0.5, 0]))


def test_nothing_is_added_to_the_info_unless_it_is_asked_for(game):
    env = game.batch_env(2)
    assert env.reset(seed=0)[1].keys() == {*game.entries.game.measures}


@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 2**32))
def test_a_teams_state_is_the_state_of_the_world_turned_round(n_red, n_blue, seed):
    settings = QUICK_WINS | {"n_food": 6, "n_red": n_red, "n_blue": n_blue}
    env = gatherers_v0.batch_env(2, state="team", hold=9, **settings)
    env.reset(seed)
    for k in range(5):
        states = env.step(actions(9 * k, (2, n_red + n_blue)))[-1]["state"]
    positions, velocities, time, *of_agents, carried, scores = env.world.state_parts()
    seats = np.roll(np.arange(n_red + n_blue), -n_red)
    discs = np.concatenate([seats, n_red + n_blue + np.arange(6)])
    parts = [-positions[:, discs], -velocities[:, discs], time, *(p[:, seats] for p in of_agents)]
    turned = np.hstack([part.reshape(2, -1) for part in (*parts, carried, scores[:, ::-1])])
    assert_equal(states, np.stack([env.state()] * n_red + [turned] * n_blue, axis=1))


def test_with_one_team_each_agent_gets_the_plain_state():
    env = friendly_v0.batch_env(2, state="team", n_agents=3)
    assert_equal(env.reset(seed=0)[1]["state"], np.stack([env.state()] * 3, axis=1))


def test_a_state_extended_in_numpy_is_in_the_info_but_cannot_be_turned_round():
    class View(WorldView):
        def state_parts(self):
            return [*super().state_parts(), self.read(self._state.points) / 100]

    entries = Entries(type("Counted", (Race,), {"view_type": View}))
    env = entries.batch_env(2, state=True)
    env.reset(seed=0)
    assert_allclose(env.step(np.ones((2, 3, 3)))[-1]["state"][:, -2:], [[0.02, 0.01]] * 2)
    with pytest.raises(UsageError, match="write_state"):
        entries.batch_env(2, state="team")


@pytest.mark.parametrize(
    "bad", [{"hold": 0}, {"hold": 1.5}, {"hold": True}, {"state": "teams"}, {"stats": "no"}]
)
def test_a_bad_argument_is_refused_by_name(bad):
    with pytest.raises(UsageError, match=next(iter(bad))):
        gatherers_v0.batch_env(2, **bad)


@pytest.mark.parametrize("name", ["hold", "state", "stats", "autoreset"])
def test_assigning_an_argument_is_refused(name):
    with pytest.raises(UsageError, match=name):
        setattr(gatherers_v0.batch_env(2), name, 2)
