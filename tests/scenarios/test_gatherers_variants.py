"""The settings that change Gatherers' rules: drops, rewards, handicaps and obstacles."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from bots_baselines import Gatherer, Learned
from bots_env import GatherersSettings, UsageError, evaluate, gatherers_v0
from tests.physics.test_invariants import check_world
from tests.scenes import INTERACT, gatherers, random_actions, step
from tests.strategies import environments

SCRIPTS = {"red": "gatherer", "blue": "gatherer"}


def carry_lengths(env, advance, cycles):
    """Of each carry that ends, and the longest of those that have not."""
    ages, lengths = np.zeros(env.world.carrier.shape, int), []
    for _ in range(cycles):
        advance()
        carried = env.world.carrier >= 0
        lengths += ages[~carried & (ages > 0)].tolist()
        ages = (ages + 1) * carried
        if np.any(env.world.terminated):
            break
    return lengths, ages.max()


@given(
    environments([gatherers_v0], blocked_drop=GatherersSettings.blocked_drop), st.integers(0, 99)
)
def test_by_default_every_carry_lasts_exactly_carry_cycles(env, seed):
    rng = np.random.default_rng(seed)
    lengths, longest = carry_lengths(env, lambda: env.step(random_actions(env, rng)), 60)
    assert set(lengths) <= {env.settings.carry_cycles}
    assert longest <= env.settings.carry_cycles


@pytest.mark.parametrize(
    "settings",
    [
        {"n_red": 80, "n_blue": 2, "stationary_food": False},
        {"n_red": 200, "n_blue": 100, "n_food": 60, "n_obstacles": 20},
        {"n_red": 6, "n_blue": 6, "width": 900, "height": 14, "base_size": 14, "sight": 200},
    ],
    ids=["a mob", "a world with cells", "a corridor"],
)
def test_carries_that_hold_would_prolong_are_on_time_with_beyond(settings):
    longest = {}
    for rule in ("hold", "beyond"):
        env = gatherers_v0.parallel_env(bots=SCRIPTS, blocked_drop=rule, **settings)
        env.reset(seed=0)
        lengths, unfinished = carry_lengths(env, lambda env=env: env.step({}), 900)
        longest[rule] = max([*lengths, unfinished])
        check_world(env)
    assert set(lengths) == {20}
    assert longest["hold"] > longest["beyond"] == 20


def test_a_hemmed_in_carrier_drops_at_the_nearest_free_spot():
    ring = [(150, 139), (139, 150), (150, 161), (161, 150)]
    env, _ = gatherers([(150, 150), *ring], food=[(175, 150)], reach=20)
    step(env, 21, red_0=INTERACT)
    offset = env.world.positions[-1] - 150
    in_a_gap = 5.5 + np.sqrt(10.05**2 / 2 - 5.5**2)  # touching two of the ring
    assert abs(offset) == approx([in_a_gap] * 2, abs=0.1)


@given(environments([gatherers_v0], reward="potential"), st.integers(0, 99), st.booleans())
def test_with_potential_a_teams_return_follows_from_where_the_food_is(env, seed, scripted):
    rules, world, rng = env.settings, env.world, np.random.default_rng(seed)
    script, pieces = Gatherer(rules, seed), slice(rules.n_seats, rules.n_seats + rules.n_food)
    corners = np.array([[0, 0], [rules.width, rules.height]])
    sizes, signs = np.array([rules.n_red, rules.n_blue]), np.array([1, -1])

    def worth():
        offsets = abs(world.positions[pieces] - corners[:, None])
        inside = (offsets < rules.base_size).all(axis=-1)
        food = 0.3 * inside - np.linalg.norm(offsets, axis=-1) / rules.width
        lead = signs * (world.scores[0] - world.scores[1])
        wins = signs * np.sign(lead[0]) * world.terminated
        return 2 * food.sum(axis=1) + sizes * (rules.margin_weight * lead + rules.win_reward * wins)

    first, returns, paid = worth(), np.zeros(2), 0
    seen = env.reset(seed=world.seed)[0]
    for _ in range(80):
        actions = {a: script(seen[a]) for a in seen} if scripted else random_actions(env, rng)
        seen, rewards, *_ = env.step(actions)
        returns += [sum(r for a, r in rewards.items() if a.startswith(t)) for t in rules.teams]
        paid += sum(map(abs, rewards.values()))
        if not env.agents:
            break
    assert returns == approx((worth() - first) * (sizes > 0), abs=1e-5 * (1 + paid))
    span = 2 * (0.3 + np.hypot(rules.width, rules.height) / rules.width)
    bound = rules.n_food * (span + sizes * rules.margin_weight) + sizes * rules.win_reward
    assert (abs(returns) <= bound).all()


@settings(max_examples=25)
@given(environments([gatherers_v0], reward="zero_sum"), st.integers(0, 99))
def test_with_zero_sum_one_team_is_paid_what_the_other_loses(env, seed):
    rules, world = env.settings, env.world
    script, pieces = Gatherer(rules, seed), slice(rules.n_seats, rules.n_seats + rules.n_food)
    corners = np.array([[0, 0], [rules.width, rules.height]])
    sizes, signs = np.array([rules.n_red, rules.n_blue]), np.array([1, -1])

    def worth():
        offsets = abs(world.positions[pieces] - corners[:, None])
        inside = (offsets < rules.base_size).all(axis=-1)
        food = 0.3 * inside - np.linalg.norm(offsets, axis=-1) / np.hypot(*corners[1])
        lead = world.scores[0] - world.scores[1]
        each = rules.margin_weight * lead + rules.win_reward * np.sign(lead) * world.terminated
        return signs * (2 * (food[0] - food[1]).sum() + sizes * each)

    seen = env.reset(seed=world.seed)[0]
    for _ in range(60):
        before = worth()
        seen, rewards, *_ = env.step({agent: script(seen[agent]) for agent in seen})
        paid = [sum(r for a, r in rewards.items() if a.startswith(t)) for t in rules.teams]
        assert paid == approx((worth() - before) * (sizes > 0), abs=1e-4, rel=1e-5)
        if not env.agents:
            break


def test_drifting_food_cannot_be_farmed_under_potential():
    settings = {"n_blue": 0, "stationary_food": False, "max_cycles": 5000, "episodes": 4}
    dense, potential = (
        5 * evaluate("gatherers", reward=reward, **settings).returns["red"].mean
        for reward in ("dense", "potential")
    )
    assert 0 < potential < 10 * (2 * (0.3 + 2**0.5) + 5 * 0.1) < dense


def test_a_win_pays_margin_weight_and_win_reward():
    env, _ = gatherers(
        [(55, 30), (150, 150)], [(250, 30)], [(66, 30)], margin_weight=2, win_reward=7
    )
    rewards = step(env, 21, red_0=INTERACT)[1]
    assert (rewards["red_1"], rewards["blue_0"]) == (9, -9)


def test_a_margin_weight_that_sparse_would_ignore_is_refused():
    with pytest.raises(UsageError, match="would have no effect"):
        gatherers_v0.parallel_env(reward="sparse", margin_weight=0.6)


def test_a_team_has_its_share_of_speed_and_sight_in_the_same_units():
    env, seen = gatherers([(100, 100)], [(100, 145)], blue_speed=0.25, blue_sight=0.5)
    red, blue = (env.layout.unpack(seen[agent]) for agent in env.agents)
    assert (red.opponents.present[0], blue.opponents.present[0]) == (1, 0)
    seen = step(env, 6, red_0=(1, 0, 0), blue_0=(1, 0, 0))[0]
    assert [env.layout.unpack(own).velocity[0] for own in seen.values()] == approx([1, 0.25])


@pytest.mark.parametrize("stationary", [True, False])
def test_an_obstacle_stands_and_cannot_be_picked_up(stationary):
    env = gatherers_v0.parallel_env(
        n_red=1, n_blue=0, n_food=1, n_obstacles=1, stationary_food=stationary
    )
    env.reset(options={"positions": [(150, 150), (20, 200), (161, 150)]})
    seen = env.layout.unpack(step(env, 9, red_0=(1, 0, 1))[0]["red_0"])
    assert (env.world.carrier[0], env.world.positions[2].tolist()) == (-1, [161, 150])
    assert (seen.obstacles.present[0], seen.food.present[0]) == (1, 0)
    assert list(env.layout.slices)[-1] == "obstacles"


def test_obstacles_start_outside_the_bases():
    batch = gatherers_v0.batch_env(200, n_obstacles=20)
    batch.reset(0)
    places = batch.world.positions[:, 20:]
    assert not ((places < 60).all(axis=-1) | (places > 240).all(axis=-1)).any()


def test_a_policy_made_without_obstacles_plays_among_them():
    made = Learned(gatherers_v0.parallel_env().settings)
    results = [
        evaluate("gatherers", {"red": policy}, episodes=20, n_obstacles=6)
        for policy in ("learned", made)
    ]
    assert results[0].margins.tolist() == results[1].margins.tolist()
    assert results[0].margin.low > 1
