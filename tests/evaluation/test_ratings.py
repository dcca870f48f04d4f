import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx  # noqa: PT013
from scipy import stats

import bots_env
from bots_env.evaluation.stats import elo, nash_averages, rate

ROCK_PAPER_SCISSORS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]], float)


def squares(elements):
    return st.integers(1, 7).flatmap(lambda n: arrays(float, (n, n), elements=elements))


def test_400_points_are_odds_of_10_to_1():
    assert elo(np.array([[0, 99.5], [9.5, 0]])) == approx([200, -200])


@given(squares(st.sampled_from([0, 0.001, 0.3, 0.5, 1])), st.sampled_from([1, 400, 10**7]))
def test_at_its_elo_each_policy_is_expected_to_win_as_often_as_it_did(shares, starts):
    wins = starts * (np.triu(shares, 1) + np.triu(1 - shares, 1).T)
    ratings, won = elo(wins), wins + 0.5
    chances = 1 / (1 + 10 ** ((ratings - ratings[:, None]) / 400))
    assert ((won + won.T) * chances).sum(axis=1) == approx(won.sum(axis=1), rel=1e-5)
    assert ratings.mean() == approx(0, abs=1e-3)


def test_the_interval_of_two_policies_is_that_of_their_share_of_wins():
    payoffs = np.zeros((2, 2, 400))
    payoffs[0, 1] = np.where(np.arange(400) < 300, 1, -1)
    shares = 0.75 + np.array([0, -1.96, 1.96]) * (0.75 * 0.25 / 400) ** 0.5
    expected = 200 * np.log10(shares / (1 - shares))
    assert list(vars(rate(payoffs)[0].elo).values()) == approx(expected, abs=3)


@given(squares(st.integers(-3, 3) | st.floats(-9, 9).map(lambda x: round(x, 3))), st.data())
def test_no_policy_leads_the_nash_mixture_and_copies_change_no_average(payoffs, data):
    leads, n = payoffs - payoffs.T, len(payoffs)
    averages, weights = nash_averages(leads)
    assert (weights.sum(), averages.max()) == approx((1, 0), abs=1e-6)
    assert (weights.min() >= 0, averages) == (True, approx(leads @ weights, abs=1e-6))
    order = data.draw(st.permutations([*range(n), *data.draw(st.lists(st.integers(0, n - 1)))]))
    again, _ = nash_averages(leads[np.ix_(order, order)])
    assert again == approx(averages[order], abs=1e-4)


def test_a_copy_sways_elo_and_not_the_nash_average():
    order = [0, 0, 1, 2]
    ratings = rate(ROCK_PAPER_SCISSORS[np.ix_(order, order)][..., None].repeat(9, axis=2))
    assert [rating.nash_average for rating in ratings] == approx([0] * 4, abs=1e-9)
    assert [rating.nash_weight for rating in ratings] == approx([1 / 6, 1 / 6, 1 / 3, 1 / 3])
    assert ratings[2].elo.mean > 50 > -50 > ratings[3].elo.mean


def test_in_one_team_a_policy_gains_nothing_by_being_bad_company():
    skill, company = np.array([0.2, 0.0]), np.array([0.5, -0.5])
    payoffs = (skill[:, None] + company)[..., None].repeat(3, axis=2)
    able, spoiler = rate(payoffs, is_one_team=True)
    assert (able.nash_average, spoiler.nash_average) == approx((0, -0.2), abs=1e-6)


def test_the_advantage_of_a_role_and_payoffs_that_are_not_finite_count_for_nothing():
    payoffs = np.full((2, 2, 5), 3.0)
    payoffs[0, 1, :2] = np.nan, np.inf
    for rating in rate(payoffs):
        assert (rating.elo.mean, rating.nash_average) == approx([0, 0])
        assert rating.elo.low < -50 < 50 < rating.elo.high  # five draws do not show them equal


@pytest.mark.parametrize(("game", "script"), [("gatherers", "gatherer"), ("tag", "tagger")])
def test_a_tournament_rates_its_policies(game, script):
    policies = {"idle": "idle", "script": script, "copy": script}
    result = bots_env.tournament(game, policies, episodes=60, max_cycles=300)
    idle, own, copy = result.ratings.values()
    assert idle.elo.high < own.elo.low
    assert vars(own.elo) == approx(vars(copy.elo))
    lead = (result.score("idle", "script").mean - result.score("script", "idle").mean) / 2
    if game == "tag":  # in one seat, among each of the two
        lead += (result.score("idle", "idle").mean - result.score("script", "script").mean) / 2
    assert (idle.nash_average, own.nash_average, own.nash_weight) == approx((lead, 0, 0.5))
    assert result.ratings_table().rows[-1][0] == "idle"
    assert result.to_dict()["ratings"]["idle"]["elo"] == idle.elo.to_dict()


@pytest.mark.parametrize("episodes", [20, 200])
def test_a_clean_sweep_gives_a_bound_and_is_shown_as_one(episodes):
    result = bots_env.tournament(
        "gatherers", ["gatherer", "idle"], episodes=episodes, max_cycles=200
    )
    best, worst = (rating.elo for rating in result.ratings.values())
    share = stats.binomtest(episodes, episodes).proportion_ci().low
    bound = 200 * math.log10(share / (1 - share))
    assert (best.low, -worst.high) == approx((bound, bound), abs=10)
    assert (best.high, worst.low) == (math.inf, -math.inf)
    shown = [row[1] for row in result.ratings_table().rows]
    assert shown == [f"at least {best.low:+.0f}", f"at most {worst.high:+.0f}"]


def test_a_policy_between_two_sweeps_has_no_bound():
    payoffs = np.triu(np.ones((3, 3)), 1)[..., None].repeat(9, axis=2)
    ends = [np.isfinite([each.elo.low, each.elo.high]).tolist() for each in rate(payoffs)]
    assert ends == [[True, False], [False, False], [False, True]]


def test_one_policy_and_one_episode_give_plain_json():
    result = bots_env.tournament("gatherers", ["idle"], episodes=1, max_cycles=2).to_dict()
    assert json.loads(json.dumps(result["ratings"], allow_nan=False))["idle"] == {
        "elo": {"mean": 0, "low": None, "high": None},
        "nash_average": 0,
        "nash_weight": approx(1),
    }
