import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from tests.scenes import friendly, gatherers, step


def test_an_action_accelerates_before_the_disc_moves():
    env, _ = friendly([(100, 100)], max_acceleration=2)
    step(env, agent_0=(0.5, -0.25, 0))
    assert env.world.velocities[0] == approx((1, -0.5))
    assert env.world.positions[0] == approx((101, 99.5))


def test_a_long_action_is_scaled_back_to_the_unit_disc():
    env, _ = friendly([(100, 100)])
    step(env, agent_0=(1, 1, 0))
    assert env.world.velocities[0] == approx((0.5**0.5, 0.5**0.5))


def test_speed_is_limited_and_there_is_no_friction():
    env, _ = friendly([(50, 100)])
    step(env, 9, agent_0=(1, 0, 0))
    step(env, 20)
    assert env.world.velocities[0] == approx((4, 0))


@pytest.mark.parametrize(
    ("start", "velocity", "stop", "rebound"),
    [
        ((6, 100), (-2, 2), (5, 101), (2, 2)),
        ((294, 100), (2, 2), (295, 101), (-2, 2)),
        ((100, 6), (2, -2), (101, 5), (2, 2)),
        ((100, 294), (2, 2), (101, 295), (2, -2)),
        ((6, 6), (-2, -2), (5, 5), (2, 2)),
    ],
)
def test_a_disc_stops_at_a_wall_and_is_reflected(start, velocity, stop, rebound):
    env, _ = friendly([start], [velocity])
    step(env)
    assert env.world.positions[0] == approx(stop)
    assert env.world.velocities[0] == approx(rebound)
    assert not env.world.collided[0]


@given(st.floats(-9.9, 9.9), st.floats(0, 6.28), st.integers(0, 99))
def test_two_discs_exchange_the_normal_parts_of_their_velocities(offset, angle, seed):
    along = np.array([np.cos(angle), np.sin(angle)])
    across = np.array([-along[1], along[0]])
    normal = (np.sqrt(100 - offset**2) * along + offset * across) / 10
    target = np.array([150, 150])
    env, _ = friendly([target - 10 * normal - along, target], [3 * along, (0, 0)], seed)
    step(env)
    passed = (3 * along @ normal) * normal
    assert env.world.positions[0] == approx(target - 10 * normal, abs=1e-6)
    assert env.world.velocities == approx(np.array([3 * along - passed, passed]), abs=1e-6)
    assert env.world.collided.all()


@pytest.mark.parametrize("seed", range(4))
def test_a_head_on_collision_swaps_the_velocities(seed):
    env, _ = friendly([(100, 100), (110.5, 100)], [(3, 0), (-1, 0)], seed)
    step(env)
    assert env.world.velocities == approx(np.array([(-1, 0), (3, 0)]))


def test_a_collision_cannot_push_a_disc_over_the_speed_limit():
    for seed in range(8):
        env, _ = friendly([(100, 100), (110, 100)], [(4, 0), (0, 4)], seed)
        step(env)
        assert np.hypot(*env.world.velocities.T).max() <= 4


def test_a_disc_that_is_leaving_faster_is_not_pulled_back():
    for seed in range(8):
        env, _ = friendly([(100, 100), (110.5, 100)], [(1, 0), (3, 0)], seed)
        step(env)
        assert env.world.velocities == approx(np.array([(1, 0), (3, 0)]))


def test_stationary_food_reflects_a_disc_and_stays():
    env, _ = gatherers([(141, 142)], food=[(150, 150)], velocities={0: (4, 0)})
    step(env)
    normal = np.array([0.6, 0.8])
    assert env.world.positions == approx(np.array([(144, 142), (150, 150)]))
    assert env.world.velocities == approx(np.array([(4, 0) - 4.8 * normal, (0, 0)]))


def test_drifting_food_collides_like_an_agent():
    scene = {"food": [(150, 150)], "velocities": {0: (4, 0)}, "stationary_food": False}
    env, _ = gatherers([(138, 150)], **scene)
    step(env, 2)
    assert env.world.velocities == approx(np.array([(0, 0), (4, 0)]))
    assert env.world.positions[1, 0] > 150


def test_a_fast_disc_stops_at_the_first_of_two_in_its_way():
    food = [(200, 150), (100, 150)]
    env, _ = gatherers([(20, 150)], food=food, velocities={0: (900, 0)}, max_speed=1000)
    step(env)
    assert env.world.positions[0] == approx((90, 150))


def test_either_disc_is_as_likely_to_move_first():
    took_the_gap = 0
    for seed in range(400):
        env, _ = friendly([(100, 100), (111, 100)], [(2, 0), (-2, 0)], seed)
        step(env)
        took_the_gap += env.world.positions[0, 0] > 100
    assert 160 <= took_the_gap <= 240  # four standard deviations
