import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bots_env import UsageError, gatherers_v0, tag_v0
from tests.scenes import friendly, gatherers, random_actions, step, tag
from tests.strategies import environments
from tests.truth import groups_of

LATTICE = [(x, y) for x in range(120, 181, 12) for y in range(120, 181, 12)]
scenes = st.permutations(LATTICE).map(lambda spots: np.array(spots[:12], float))


def stage(game, spots, **settings):
    if game is gatherers_v0:
        return gatherers(spots[:4], spots[4:8], spots[8:], **settings)
    return (tag if game is tag_v0 else friendly)(spots, **settings)


@given(environments(), st.integers(0, 99))
def test_each_group_holds_the_nearest_visible_discs_of_its_kind(env, seed):
    rng, rules = np.random.default_rng(seed), env.settings
    for _ in range(25):
        if env.agents:
            observations, *_ = env.step(random_actions(env, rng))
    positions, velocities = env.world.positions, env.world.velocities
    for i, observation in list(enumerate(observations.values()))[::3]:
        seen, facing = env.layout.unpack(observation), env.world.facing[i]
        assert seen.velocity == pytest.approx(facing * velocities[i] / rules.max_speed, abs=1e-6)
        for name, members in groups_of(env, i).items():
            group = seen[name]
            shown = members[: len(group.present)]
            expected = np.zeros((len(group.present), 5))
            expected[: len(shown), 0] = 1
            offsets = (positions[shown] - positions[i]) / (rules.sight + 2 * rules.radius)
            expected[: len(shown), 1:3] = facing * offsets
            expected[: len(shown), 3:] = facing * velocities[shown] / rules.max_speed
            actual = np.column_stack([group.present, group.position, group.velocity])
            assert actual == pytest.approx(expected, abs=1e-6)


def test_walls_and_home_are_seen_in_each_teams_own_frame():
    env, observations = gatherers([(20, 35)], [(35, 280)])
    red, blue = (env.layout.unpack(observations[agent]) for agent in env.agents)
    assert red.walls.tolist() == [0.25, 1, 0.5, 1]
    assert blue.walls.tolist() == [1, 0.5, 0.25, 1]
    assert red.home == pytest.approx(np.array([-20, -35]) / np.hypot(20, 35))
    assert blue.home == pytest.approx(np.array([-265, -20]) / np.hypot(265, 20))
    assert (red.at_home, blue.at_home) == (1, 0)


def test_mates_are_seen_to_carry_and_to_rest():
    env, _ = gatherers([(100, 100), (130, 100)], food=[(141, 100)], carry_cycles=1, rest_cycles=1)
    mates = env.layout.unpack([step(env, red_1=(0, 0, 1))[0]["red_0"] for _ in range(3)]).mates
    assert mates.carrying[:, 0].tolist() == [1, 0, 0]
    assert mates.resting[:, 0].tolist() == [0, 1, 0]


@pytest.mark.parametrize(("gap", "visible"), [(60, 1), (60.0001, 0)])
def test_sight_runs_from_edge_to_edge(gap, visible):
    env, observations = friendly([(100, 100), (110 + gap, 100)])
    assert env.layout.unpack(observations["agent_0"]).n_candidates == visible


@given(spots=scenes, shift=st.tuples(st.integers(-50, 50), st.integers(-50, 50)))
def test_moving_a_scene_away_from_the_walls_changes_only_the_direction_home(game, spots, shift):
    env, here = stage(game, spots)
    _, there = stage(game, spots + shift)
    for agent in env.agents:
        changed = here[agent] != there[agent]
        changed[env.layout.slices.get("home", slice(0))] = False
        assert not changed.any()


@given(spots=scenes, moved=st.integers(1, 11), spot=st.tuples(*[st.floats(255, 295)] * 2))
def test_nothing_out_of_sight_changes_an_observation(game, spots, moved, spot):
    traces = []
    for place in ((20, 20), spot):
        spots[moved] = place
        env, observations = stage(game, spots)
        me = env.agents[0]
        traces.append([observations[me], step(env)[0][me]])
    assert np.array_equal(*traces)


@given(scenes, st.integers(-110, 110))
def test_mirrored_situations_give_red_and_blue_equal_observations(spots, shift):
    red, blue, food = np.split(spots + shift, 3)
    _, one = gatherers(red, blue, food, {0: (1, 2), 5: (-3, 0)})
    _, other = gatherers(300 - blue, 300 - red, 300 - food[::-1], {4: (-1, -2), 1: (3, 0)})
    for k in range(4):
        assert np.array_equal(one[f"red_{k}"], other[f"blue_{k}"])
        assert np.array_equal(one[f"blue_{k}"], other[f"red_{k}"])


def test_unpack_gives_views_of_any_batch():
    env = gatherers_v0.batch_env(4)
    observations, _ = env.reset(seed=0)
    seen = env.layout.unpack(observations)
    assert seen.at_home.shape == (4, 10)
    assert seen["mates"]["position"].shape == (4, 10, 3, 2)
    assert np.shares_memory(seen.food.position, observations)
    with pytest.raises(AttributeError, match="Did you mean 'food'"):
        _ = seen.fod
    with pytest.raises(UsageError, match=r"\(\.\.\., 93\)"):
        env.layout.unpack(observations[..., 1:])
