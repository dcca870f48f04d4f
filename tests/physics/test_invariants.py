import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from bots_env import friendly_v0, gatherers_v0
from tests.scenes import gatherers, random_actions, step
from tests.strategies import environments


def check_world(env):
    rules, world = env.settings, env.world
    positions, solid = world.positions, np.ones(rules.n_discs, bool)
    assert (positions >= rules.radius).all()
    assert (positions <= np.array([rules.width, rules.height]) - rules.radius).all()
    speeds = np.sqrt((world.velocities**2).sum(axis=1))  # as the core rounds it; hypot may differ
    assert speeds.max() <= rules.max_speed
    if hasattr(world, "carrier"):
        carriers = world.carrier[world.carrier >= 0]
        pieces = slice(rules.n_seats, rules.n_seats + rules.n_food)
        shares = np.repeat([rules.red_speed, rules.blue_speed], [rules.n_red, rules.n_blue])
        assert (speeds[: rules.n_seats] <= shares * rules.max_speed).all()
        assert not speeds[pieces.stop :].any()
        solid[pieces] = world.carrier < 0
        assert len(set(carriers)) == len(carriers)
        assert (carriers < rules.n_seats).all()
        assert (positions[~solid] == positions[carriers]).all()
        food = positions[pieces][world.carrier < 0]
        red = (food < rules.base_size).all(axis=1).sum()
        blue = (food > np.array([rules.width, rules.height]) - rules.base_size).all(axis=1).sum()
        assert world.scores.tolist() == [red, blue]
    elif hasattr(world, "addresses"):
        carriers = np.flatnonzero(world.parcels >= 0)
        loads = rules.n_seats + world.parcels[carriers]
        solid[rules.n_seats :], solid[loads] = ~world.unplaced, False
        assert len(set(loads)) == len(loads)
        assert (positions[loads] == positions[carriers]).all()
        assert ((world.addresses >= 0) == (world.parcels >= 0)).all()
        assert not speeds[rules.n_seats :].any()
        assert not speeds[: rules.n_seats][world.load_timers > 0].any()
        lying = positions[rules.n_seats :][solid[rules.n_seats :]]
        to_walls = np.minimum(lying, np.array([rules.width, rules.height]) - lying)
        assert (to_walls.max(axis=1, initial=0) >= rules.depot_size).all()
        picked, right, wrong = world.events.sum(axis=0)
        assert (picked - right - wrong, right) == (len(carriers), world.measures[0, 0])
    elif hasattr(world, "is_it"):
        assert world.is_it.sum() == rules.n_it
        assert (speeds[world.is_it] <= rules.it_speed * rules.max_speed).all()
        assert not world.wait_timers[~world.is_it].any()
    else:
        has = np.flatnonzero(world.friend >= 0)
        assert (world.friend[world.friend[has]] != has).all()  # neither mutual nor its own
    rounding = 1e-14 * max(rules.width, rules.height)
    assert (pdist(positions[solid]) >= 2 * rules.radius - rounding).all()


@settings(max_examples=150)
@given(environments(), st.integers(0, 99), st.booleans())
def test_every_invariant_holds_on_every_step(env, seed, pile_up):
    rng = np.random.default_rng(seed)
    space = env.observation_space(env.agents[0])
    check_world(env)
    for _ in range(40):
        before, actions = env.world.positions, random_actions(env, rng)
        if pile_up and env.settings.continuous_actions:
            for action, facing in zip(actions.values(), env.world.facing, strict=False):
                action[:2] = -facing
        observations, rewards, *_ = env.step(actions)
        check_world(env)
        moved = np.hypot(*(env.world.positions - before)[: env.settings.n_seats].T)
        assert moved.max() <= env.settings.max_speed + 1e-9
        obstacles = slice(len(before) - getattr(env.settings, "n_obstacles", 0), None)
        assert (env.world.positions[obstacles] == before[obstacles]).all()
        seen = np.array([*observations.values()])
        assert ((space.low <= seen) & (seen <= space.high)).all()
        assert env.state_space.contains(env.state())
        assert np.isfinite([*rewards.values()]).all()
        if not env.agents:
            break


@given(st.sampled_from([3, 11, 37, 1e3, 1e6]), st.integers(0, 99))
def test_discs_in_a_corridor_never_pass_through_each_other(speed, seed):
    env = friendly_v0.parallel_env(
        n_agents=6, width=400, height=14, max_speed=speed, max_acceleration=speed
    )
    env.reset(seed=seed)
    order, rng = env.world.positions[:, 0].argsort(), np.random.default_rng(seed)
    for _ in range(100):
        env.step(random_actions(env, rng))
        assert (env.world.positions[:, 0].argsort() == order).all()


@given(st.sampled_from([4, 30, 1e4]), st.floats(-1, 1))
def test_no_speed_gets_a_disc_through_a_fence_of_food(speed, slant):
    fence = [(150, y) for y in range(8, 300, 15)]
    env, _ = gatherers([(30, 150)], food=fence, max_speed=speed, max_acceleration=speed)
    for _ in range(60):
        step(env, red_0=(1, slant, 0))
        assert env.world.positions[0, 0] < 150


def test_a_long_scripted_jam_keeps_every_invariant():
    bots = {"red": "gatherer", "blue": "gatherer"}
    env = gatherers_v0.parallel_env(n_red=60, n_blue=20, n_food=30, bots=bots, max_cycles=1500)
    env.reset(seed=0)
    for _ in range(1500):
        env.step({})
        check_world(env)


def test_collisions_conserve_energy_below_the_speed_limit():
    env = friendly_v0.parallel_env(n_agents=100, max_speed=100)
    env.reset(seed=0)
    env.step(random_actions(env, np.random.default_rng(0)))
    energy = (env.world.velocities**2).sum()
    step(env, 300)
    assert abs((env.world.velocities**2).sum() - energy) < 1e-9
