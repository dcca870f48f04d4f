import numpy as np
import pytest

from bots_baselines.behaviours import EXPERIMENTS, Finding, Study, friendship
from bots_baselines.behaviours.findings import Figure, ratio
from bots_env.evaluation import Estimate

# The docs explain these: a mob keeps agents at home without any trap, and a small corner is full.
NOT_REPRODUCED = {"Drifting over stationary, 80 v 2", "60 less 6, within 20"}


@pytest.mark.parametrize("code", EXPERIMENTS)
def test_a_quick_run_meets_each_threshold(code):
    targets = [
        figure for figure in EXPERIMENTS[code](Study(effort=0.2)).all_figures if figure.target
    ]
    assert targets
    for figure in targets:
        met = figure.at_least <= figure.estimate.mean <= figure.at_most
        assert met == (figure.name not in NOT_REPRODUCED), figure


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(2, 4, "reproduced"), (1, 3, "inconclusive"), (0, 1.9, "not reproduced")],
)
def test_the_verdict_follows_from_the_interval(low, high, verdict):
    figure = Figure("x", Estimate((low + high) / 2, low, high), at_least=2)
    assert Finding("claim", [Figure("y", Estimate(0, 0, 0))], [figure]).verdict == verdict


def test_a_ratio_with_too_few_events_says_nothing():
    assert ratio(np.array([0, 1]), np.array([0, 1])).high == np.inf


def test_only_a_whole_ring_counts_as_turning():
    angles = np.linspace(0, 6 * np.pi, 61)[:, None] + np.radians([0, 120, 240])
    positions = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    friends, rings = np.tile([1, 2, 0], (61, 1)), np.zeros((61, 3), int)
    assert friendship._most_turns(friends, rings, positions) == pytest.approx(3)
    friends[21:, 2], rings[21:] = -1, -1
    assert friendship._most_turns(friends, rings, positions) == pytest.approx(1)
