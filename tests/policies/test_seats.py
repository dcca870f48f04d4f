import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bots_env
from bots_baselines import Gatherer, Idle
from bots_env import UsageError, gatherers_v0
from tests.scenes import all_state, step


def rightwards(observations):
    return np.broadcast_to([1, 0, 0], (*observations.shape[:-1], 3))


def test_an_agents_entry_beats_its_teams_and_bots_leave_the_agents():
    bots = {"blue": "idle", "red": rightwards, "red_0": None, "red_1": "idle"}
    env = gatherers_v0.parallel_env(bots=bots)
    observations, infos = env.reset(seed=0)
    assert env.possible_agents == [*observations] == [*infos] == ["red_0"]
    step(env, red_0=(-1, 0, 0))
    assert env.world.velocities[:10, 0].tolist() == [-1, 0, 1, 1, 1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("policy", [rightwards, f"{__name__}:rightwards"])
def test_two_policies_can_play_each_other_with_no_learner(policy):
    env = gatherers_v0.batch_env(2, bots={"red": policy, "blue": Idle})
    env.reset(seed=0)
    assert env.step()[0].shape == (2, 0, 93)
    assert env.world.velocities[0, :5, 0].sum() > 0


def test_a_bot_is_the_same_opponent_with_discrete_actions():
    positions = []
    for continuous, coast in ((True, (0, 0, 0)), (False, 0)):
        env = gatherers_v0.parallel_env(bots={"blue": "gatherer"}, continuous_actions=continuous)
        env.reset(seed=0)
        for _ in range(100):
            env.step(dict.fromkeys(env.agents, coast))
        positions.append(env.world.positions)
    assert np.array_equal(*positions)


def test_a_script_made_from_other_settings_plays_by_the_environments():
    made_elsewhere = Gatherer(gatherers_v0.parallel_env().settings)
    payoffs = [
        bots_env.evaluate("gatherers", {"red": red}, episodes=4, sight=30).payoffs
        for red in (made_elsewhere, "gatherer")
    ]
    assert np.array_equal(*payoffs)
    assert made_elsewhere.settings.sight == 60


def test_a_users_bot_may_answer_with_discrete_actions_in_a_discrete_game():
    bots = {"red": lambda seen: np.full(seen.shape[:-1], 3), "blue": rightwards}
    env = gatherers_v0.parallel_env(bots=bots, continuous_actions=False)
    env.reset(seed=0)
    env.step({})
    assert env.world.velocities[[0, 5]].tolist() == [[0, 1], [-1, 0]]


def test_a_policy_with_memory_is_told_which_worlds_restarted():
    class Remembers(Idle):
        def reset(self, restarted):
            told.append(restarted.tolist())

        def __call__(self, observations):
            assert observations.shape == (3, 1, 93)
            return super().__call__(observations)

    told = []
    env = gatherers_v0.batch_env(3, n_red=1, n_blue=0, n_food=1, bots={"red": Remembers})
    spots = [[(99, 99), food] for food in ((150, 150), (20, 20), (150, 150))]
    env.reset(seed=0, options={"positions": spots})
    env.step()
    env.step()
    assert told == [[True, True, True], [False, True, False]]


def gives_nan(observations):
    return np.full((*observations.shape[:-1], 3), np.nan)


def gives_one(observations):
    return np.zeros(3)


def crashes(observations):
    return np.stack([observations, observations[0]])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (gives_nan, "'gives_nan' for blue_0 in world 0 must be finite"),
        (gives_one, r"'gives_one' must have shape \(1, 5, 3\), not \(3,\)"),
        (crashes, r"'crashes' failed .*\(1, 5, 93\): ValueError.*test_seats.py, line"),
    ],
)
def test_a_faulty_policy_is_named_and_the_world_is_unchanged(policy, message):
    env = gatherers_v0.parallel_env(bots={"blue": policy, "red_1": "random"})
    env.reset(seed=0)
    before = all_state(env)
    with pytest.raises(UsageError, match=message):
        step(env, red_0=(1, 1, 1))
    assert all_state(env) == before


@pytest.mark.parametrize(
    ("bots", "message"),
    [
        ({"blue": "gatherr"}, "Did you mean 'gatherer'.*idle, learned, polite, raider, random"),
        ({"bleu": "idle"}, "Did you mean 'blue'.*red, blue, red_0"),
        ({"red_5": "idle"}, "Unknown seat 'red_5'"),
        ({"blue": "friendly"}, "'friendly' needs FriendlySettings"),
        ({"blue": "no_such_module:act"}, "No module named 'no_such_module'"),
        ({"blue": "math:pi"}, "must be a name or a callable"),
        ({"blue": Gatherer(gatherers_v0.parallel_env(slots=9).settings)}, "number of slots"),
        ("gatherer", "bots must be a dict"),
    ],
)
def test_a_bad_line_up_is_refused_with_what_is_valid(bots, message):
    with pytest.raises(UsageError, match=message):
        gatherers_v0.parallel_env(bots=bots)


@given(
    st.dictionaries(
        st.sampled_from(["red", "blue", "red_0", "blue_4", "red_", "agent", 0, None]),
        st.sampled_from(["idle", "raider", None, rightwards, Idle, "", ":", 3, dict, ()]),
        max_size=3,
    )
)
def test_any_line_up_is_refused_or_plays(bots):
    try:
        env = gatherers_v0.parallel_env(bots=bots)
    except UsageError:
        return
    env.reset(seed=0)
    assert [*step(env)[0]] == env.possible_agents
    assert env.world.cycle == 1
