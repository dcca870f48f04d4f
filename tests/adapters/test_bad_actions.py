import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots_env import UsageError, gatherers_v0
from tests.scenes import all_state, step


def started(**settings):
    env = gatherers_v0.parallel_env(bots={"blue_4": "gatherer"}, **settings)
    env.reset(seed=0)
    return env


@pytest.mark.parametrize(
    "action",
    [
        [1, -1, 1],
        (1.0, -1.0, 1.0),
        np.array([1, -1, 1], np.float64),
        np.array([1, -1, 1], np.int8),
        [np.float32(1), np.array(-1.0), True],
        np.float32([5, -7, 3]),
        [1e300, -1e300, 1e300],
    ],
)
def test_actions_come_in_many_types_and_finite_ones_are_clipped(action):
    env, reference = started(), started()
    step(env, red_0=action)
    step(reference, red_0=np.float32([1, -1, 1]))
    assert all_state(env) == all_state(reference)


@pytest.mark.parametrize("action", [3, 3.0, np.int32(3), np.uint8(3), np.array(3)])
def test_discrete_actions_come_in_many_types(action):
    env = started(continuous_actions=False)
    env.step(dict.fromkeys(env.agents, action))
    assert env.world.velocities[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("continuous", "change", "message"),
    [
        (True, {"red_3": [0, np.nan, 0]}, "red_3 must be finite"),
        (True, {"blue_0": [np.inf, 0, 0]}, "blue_0 must be finite"),
        (True, {"red_3": [0, 0]}, r"red_3 must have shape \(3,\), not \(2,\)"),
        (True, {"red_3": [[0, 0, 0]]}, "red_3 must have shape"),
        (True, {"red_3": None}, "red_3 must be numbers"),
        (True, {"red_3": ["0", "0", "0"]}, "red_3 must be numbers"),
        (True, {"red_3": [1j, 0, 0]}, "red_3 must be numbers"),
        (True, {"red_3": ...}, "red_3 is missing"),
        (True, {"red_9": [0, 0, 0]}, "Unknown agent 'red_9'"),
        (True, {"red_3": ..., "red3": [0, 0, 0]}, "Did you mean 'red_3'"),
        (True, {"blue_4": [0, 0, 0]}, "blue_4 is played by a bot"),
        (False, {"red_3": 18}, "red_3 must be a whole number from 0 to 17"),
        (False, {"red_3": -1}, "red_3 must be a whole number"),
        (False, {"red_3": 1.5}, "red_3 must be a whole number"),
        (False, {"red_3": np.nan}, "red_3 must be a whole number"),
        (False, {"red_3": [0, 0, 0]}, "red_3 must have shape"),
    ],
)
def test_a_bad_action_is_refused_by_name_and_a_corrected_retry_works(continuous, change, message):
    env, reference = (started(continuous_actions=continuous) for _ in range(2))
    good = dict.fromkeys(env.agents, (1, 0, 1) if continuous else 10)
    with pytest.raises(UsageError, match=message):
        env.step({agent: action for agent, action in (good | change).items() if action is not ...})
    assert all_state(env) == all_state(reference)
    env.step(good)
    reference.step(good)
    assert all_state(env) == all_state(reference)


scalars = st.one_of(st.none(), st.floats(), st.integers(), st.booleans(), st.text(max_size=2))


@settings(max_examples=200)
@given(st.booleans(), st.recursive(scalars, lambda inner: st.lists(inner, max_size=3)))
def test_any_action_is_played_or_refused_with_the_world_unchanged(continuous, action):
    env = started(continuous_actions=continuous)
    before = all_state(env)
    try:
        env.step(dict.fromkeys(env.agents, (0, 0, 0) if continuous else 0) | {"red_1": action})
    except UsageError as error:
        outcome = ("red_1" in str(error), all_state(env) == before)
    else:
        outcome = (env.world.cycle == 1, env.state_space.contains(env.state()))
    assert outcome == (True, True)


@pytest.mark.parametrize("actions", [None, np.zeros((9, 3)), [[0, 0, 0]] * 9])
def test_actions_must_be_a_dict(actions):
    with pytest.raises(UsageError, match="takes a dict"):
        started().step(actions)


def test_a_step_before_reset_or_after_the_end_is_refused(game):
    env = game.parallel_env(max_cycles=1)
    for early in (lambda: env.step({}), env.state, lambda: env.world):
        with pytest.raises(UsageError, match="reset"):
            early()
    env.reset()
    step(env)
    with pytest.raises(RuntimeError, match="after the episode's end"):
        env.step(dict.fromkeys(env.possible_agents, (0, 0, 0)))
    assert env.step({}) == ({}, {}, {}, {}, {})
    assert env.world.cycle == 1


def test_a_game_of_bots_alone_cannot_be_stepped_past_its_end():
    env = gatherers_v0.parallel_env(bots={"red": "idle", "blue": "idle"}, max_cycles=1)
    env.reset()
    env.step({})
    with pytest.raises(RuntimeError, match="after the episode's end"):
        env.step({})


SPOTS = [(20 + 13 * k, 100) for k in range(20)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((-1, None), "seed must be from 0"),
        ((1.5, None), "seed must be a whole number"),
        (([1, 2], None), "needs 1, one for each world"),
        ((1, {"postions": SPOTS}), "Did you mean 'positions'"),
        ((1, {"positions": SPOTS, "velocity": SPOTS}), "Did you mean 'velocities'"),
        ((1, "x"), "options must be a dict"),
        ((1, {"positions": SPOTS[1:]}), r"shape \(20, 2\)"),
        ((1, {"positions": "here"}), "positions must be numbers"),
        ((1, {"positions": [(4, 9), *SPOTS[1:]]}), "red_0 is not within the walls"),
        ((1, {"positions": [(np.nan, 9), *SPOTS[1:]]}), "red_0 is NaN"),
        ((1, {"positions": [(33, 109), *SPOTS[1:]]}), "red_0 and red_1 overlap"),
        ((1, {"positions": SPOTS, "velocities": [(3, 3)] * 20}), "red_0 is over max_speed"),
        ((1, {"positions": SPOTS, "velocities": [(1, 0)] * 20}), "disc 10 is stationary"),
        ((1, {"velocities": [(0, 0)] * 20}), "needs positions"),
    ],
)
def test_a_bad_reset_is_refused_and_the_episode_goes_on(arguments, message):
    env, reference = started(), started()
    with pytest.raises(UsageError, match=message):
        env.reset(*arguments)
    step(env)
    step(reference)
    assert all_state(env) == all_state(reference)


def test_any_moment_of_an_episode_can_be_staged_and_an_unknown_option_is_mentioned(caplog):
    env = started(n_red=100, n_food=1, reach=0)
    step(env, 150, **dict.fromkeys(env.agents, (-1, -1, 0)))
    moment = {"positions": env.world.positions, "velocities": env.world.velocities, "other": 1}
    env.reset(options=moment)
    assert np.array_equal(env.world.positions, moment["positions"])
    assert np.array_equal(env.world.velocities, moment["velocities"])
    assert "no use for the option 'other'" in caplog.text


@pytest.mark.parametrize("n_odd", [1, 10])
@pytest.mark.parametrize(
    "retyped",
    [
        lambda row: row.astype(">f4"),
        lambda row: row.astype("f8"),
        lambda row: row.repeat(2)[::2],
        lambda row: np.frombuffer(row.tobytes(), "f4"),
        np.ndarray.tolist,
    ],
)
def test_an_action_means_the_same_in_any_kind_of_array(retyped, n_odd):
    envs = [gatherers_v0.parallel_env() for _ in range(2)]
    rows = np.random.default_rng(0).uniform(-2, 2, (10, 3)).astype(np.float32)
    for env, own in zip(envs, (rows, [*rows[n_odd:], *map(retyped, rows[:n_odd])]), strict=True):
        env.reset(seed=0)
        env.step(dict(zip(env.agents, rows, strict=True)))
        in_order = np.roll(rows, -n_odd, axis=0) if own is rows else own
        env.step(dict(zip(env.agents, in_order, strict=True)))
    assert envs[0].state().tobytes() == envs[1].state().tobytes()


@pytest.mark.parametrize("row", [[0, 0], [0, 0, 0, 0], [[0], [0], [0]], 0, [0, np.inf, 0]])
def test_a_bad_row_of_float32_is_refused_by_its_agents_name(row):
    env = gatherers_v0.parallel_env()
    env.reset(seed=0)
    actions = dict.fromkeys(env.agents, np.ones(3, np.float32)) | {"blue_2": np.array(row, "f4")}
    with pytest.raises(UsageError, match="blue_2"):
        env.step(actions)
    assert env.world.cycle == 0
