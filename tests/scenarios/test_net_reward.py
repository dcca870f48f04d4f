"""Gatherers' default reward: carrying is paid, and what is then lost is paid back."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots_baselines import Gatherer
from bots_env import GatherersSettings, evaluate, gatherers_v0
from tests.scenes import INTERACT, gatherers, step
from tests.strategies import environments


def potentials(world):
    """(teams, pieces)"""
    rules = world.settings
    corners = np.array([[0, 0], [rules.width, rules.height]])
    offsets = abs(world.positions[rules.n_seats :][: rules.n_food] - corners[:, None])
    inside = (offsets < rules.base_size).all(axis=-1)
    return 0.3 * inside - np.linalg.norm(offsets, axis=-1) / rules.width


@settings(max_examples=40)
@given(environments([gatherers_v0], reward="net", blocked_drop="beyond"), st.integers(0, 99))
def test_each_agent_is_paid_as_the_manual_says(env, seed):
    rules, world, script = env.settings, env.world, Gatherer(env.settings, seed)
    seen = env.reset(seed=world.seed)[0]
    teams = np.repeat([0, 1], [rules.n_red, rules.n_blue])
    paid, signs = np.zeros((2, rules.n_food)), 1 - 2 * teams
    for _ in range(120):
        before, carriers, lead = potentials(world), world.carrier, world.scores @ [1, -1]
        seen, rewards, *_ = env.step(dict(zip(seen, script([*seen.values()]), strict=True)))
        changes = 2 * (potentials(world) - before)
        expected = rules.margin_weight * signs * (world.scores @ [1, -1] - lead)
        expected += rules.win_reward * signs * np.sign(world.scores @ [1, -1]) * world.terminated
        for team, piece in np.ndindex(paid.shape):
            carrier, change = max(carriers[piece], world.carrier[piece]), changes[team, piece]
            if carrier >= 0 and teams[carrier] == team:
                expected[carrier] += change
            else:
                change = -min(max(-change, 0), max(paid[team, piece], 0))
                expected[teams == team] += change / max((teams == team).sum(), 1)
            paid[team, piece] += change
        np.testing.assert_allclose([*rewards.values()], expected, 1e-5, 1e-5)
        if not env.agents:
            break


def test_a_team_is_not_charged_for_a_piece_that_it_was_never_paid_for():
    env, _ = gatherers([(20, 250)], [(111, 100)], [(100, 100), (250, 20)])
    step(env, blue_0=INTERACT)
    rewards = [step(env, blue_0=(-1, -1, 0))[1] for _ in range(20)]
    assert sum(each["blue_0"] for each in rewards) > 0.4
    assert not any(each["red_0"] for each in rewards)


@pytest.mark.parametrize(
    ("red", "blue"),
    [
        ("learned", "gatherer"),
        ("gatherer", "guard"),
        ("raider", "gatherer"),
        ("champion", "raider"),
    ],
)
def test_the_winner_out_earns_the_loser(red, blue):
    result = evaluate("gatherers", {"red": red, "blue": blue}, episodes=60)
    assert result.margin.low > 0
    assert result.returns["red"].low > result.returns["blue"].high


def test_the_return_is_bounded_however_long_the_game():
    rules = GatherersSettings(n_blue=0, stationary_food=False, max_cycles=10_000)
    result = evaluate("gatherers", episodes=8, n_blue=0, stationary_food=False, max_cycles=10_000)
    each_piece = 2 * (0.3 + np.sqrt(2)) / rules.n_red + rules.margin_weight
    returns = result.averages["reward"].mean(axis=1) * result.lengths
    assert (result.lengths == 10_000).all()
    assert (abs(returns) <= rules.n_food * each_piece).all()
