import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import bots_env
from benchmarks import intervals
from bots_env.evaluation import Estimate


def test_intervals_match_the_textbook():
    assert vars(Estimate.of_mean(np.arange(1, 6))) == approx(
        {"mean": 3, "low": 1.0368, "high": 4.9632}, abs=1e-4
    )
    assert Estimate.of_share(np.zeros(10, bool)).high == approx(0.2775, abs=1e-4)


def test_a_ratio_counts_only_the_episodes_that_had_a_chance():
    chances = np.arange(200) < 3
    assert Estimate.of_totals(np.divide, np.arange(200) < 2, chances).low < 0
    assert Estimate.of_totals(np.divide, chances, np.arange(200) < 1).high == math.inf
    total = Estimate.of_totals(lambda count: count / 200, chances)
    assert total.high == approx(Estimate.of_mean(chances).high, rel=0.01)


@pytest.mark.parametrize(
    ("spec", "zero"),
    [("", "0.00"), ("+.1f", "+0.0"), ("z.1f", "0.0"), (".0%", "0%"), (">+5.1f", " +0.0")],
)
def test_no_figure_is_minus_zero(spec, zero):
    assert format(Estimate(-1e-4, -1e-3, -0.0), spec) == f"{zero} [{zero}, {zero}]"


def test_a_figure_of_nothing_says_so():
    none = np.zeros(3, int)
    assert f"{Estimate.of_rate(none, none):.1%}" == "no data"
    assert str(Estimate.of_totals(np.divide, none, none)) == "no data"
    assert str(Estimate.of_mean(none[:0])) == "no data"


@pytest.fixture(scope="module")
def played():
    return bots_env.tournament("gatherers", ["raider", "gatherer"], episodes=150, max_cycles=300)


@pytest.fixture(scope="module")
def scored():
    return bots_env.suite("tag", ["tagger", "random"], episodes=40)


@pytest.mark.parametrize("kind", intervals.KINDS)
def test_each_kind_of_interval_holds_the_truth(kind, played):
    assert (
        intervals.of_episodes(
            intervals.KINDS[kind], played, 20, trials=100 if kind == "Elo" else 300
        ).mean()
        > 0.9
    )


@pytest.mark.parametrize("runs", [1, *intervals.RUNS])
def test_a_suites_intervals_hold_the_truth(runs, scored):
    if runs == 1:
        score, *tasks = intervals.of_one_run(scored, 0, 20, trials=200)
    else:
        score, *tasks = intervals.of_runs(scored, runs, 0, trials=200)
    assert min(score, np.mean(tasks)) > 0.9


@pytest.mark.parametrize("runs", [1, 5])
def test_a_success_rates_interval_holds_the_truth(runs):
    good, bad = intervals.deliveries(episodes=100, noise=0.4)
    assert intervals.of_rate(good, bad, runs, 30, trials=200) > 0.9
