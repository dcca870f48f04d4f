import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist

from bots_env import UsageError, friendly_v0, gatherers_v0
from tests.scenes import INTERACT, gatherers, step


def test_discs_start_at_rest_and_food_starts_outside_the_bases():
    env = gatherers_v0.batch_env(500, base_size=120)
    env.reset(seed=0)
    agents, food = np.split(env.world.positions, [10], axis=1)
    assert not env.world.velocities.any()
    assert not ((food < 120).all(axis=-1) | (food > 180).all(axis=-1)).any()
    assert (agents < 120).all(axis=-1).any()


def test_starts_are_uniform():
    env = friendly_v0.batch_env(4000, n_agents=2, width=200)
    env.reset(seed=0)
    x, y = env.world.positions[:, 0].T
    assert stats.kstest(x, "uniform", (5, 190)).pvalue > 0.001
    assert stats.kstest(y, "uniform", (5, 290)).pvalue > 0.001


@pytest.mark.parametrize(
    ("width", "height", "most"), [(300, 300, 536), (25, 25, 2), (40, 40, 6), (900, 11, 6)]
)
def test_the_fullest_legal_arena_is_placed_and_a_fuller_one_refused(width, height, most):
    env = friendly_v0.batch_env(20, n_agents=most, width=width, height=height)
    env.reset(seed=0)
    assert all(pdist(world).min() >= 10 for world in env.world.positions)
    with pytest.raises(UsageError, match=f"at most {most} fit"):
        friendly_v0.parallel_env(n_agents=most + 1, width=width, height=height)


@given(st.integers(0, 10**6), st.floats(-180, 180), st.sampled_from([8, 150]))
def test_food_is_dropped_at_the_nearest_free_angle(seed, drop_angle, x):
    rng, me = np.random.default_rng(seed), np.array([x, 150.0])
    crowd = [me, np.array([x + 50, 150.0])]
    for spot in me + rng.uniform(-19, 19, (12, 2)):
        if spot[0] > 5 and min(np.hypot(*(spot - other)) for other in crowd) > 10.1:
            crowd.append(spot)
    mates = crowd[2:]
    settings = {"carry_cycles": 1, "reach": 45, "drop_angle": drop_angle, "blocked_drop": "hold"}
    env, _ = gatherers([me, *mates], food=[crowd[1]], **settings)
    step(env, red_0=INTERACT)
    step(env)

    turns = np.radians(np.arange(-180, 180, 0.01))
    wanted = np.arctan2(-150, -x) + np.radians(drop_angle)
    spots = me + 10.05 * np.column_stack([np.cos(wanted + turns), np.sin(wanted + turns)])
    free = spots[:, 0] >= 5
    for mate in mates:
        free &= np.hypot(*(spots - mate).T) >= 10.05
    assert (env.world.carrier[0] < 0) == free.any()
    if free.any():
        dx, dy = env.world.positions[-1] - me
        turn = np.angle(np.exp(1j * (np.arctan2(dy, dx) - wanted)))
        assert abs(turn) == pytest.approx(np.abs(turns[free]).min(), abs=1e-3)
        assert pdist(env.world.positions).min() >= 10
