import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from bots_baselines.behaviours import EXPERIMENTS, Finding, Study, crowds, enclosure, friendship
from bots_baselines.behaviours.findings import Figure, ratio
from bots_env.evaluation import Estimate


@pytest.mark.parametrize("code", EXPERIMENTS)
@pytest.mark.slow
def test_a_quick_run_meets_each_threshold(code):
    targets = [
        figure for figure in EXPERIMENTS[code](Study(effort=0.2)).all_figures if figure.target
    ]
    assert targets
    for figure in targets:
        assert figure.at_least <= figure.estimate.mean <= figure.at_most, figure
        assert figure.estimate.mean == 0 or "before any theft" not in figure.name


def test_two_seeds_share_no_game():
    one, other = (Study(seed).start("tag", 50).world.seed for seed in (0, 1))
    assert not set(one) & set(other)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(5, 22))
def test_the_graph_of_gaps_agrees_with_a_flood_fill(seed, n_food):
    small = {"width": 150, "height": 150, "base_size": 20, "n_red": 12, "n_food": n_food}
    batch = Study(seed).start("gatherers", 1, **small)
    for _ in range(150):
        batch.step()
    world, grid = batch.world[0], np.mgrid[5:145.1:0.5, 5:145.1:0.5].transpose(1, 2, 0)
    agents, food = np.split(world.positions, [17])
    room = np.min([np.hypot(*(grid - piece).T).T for piece in food[world.carrier < 0]], axis=0)

    def flooded(radius):
        parts = ndimage.label(room >= 2 * radius)[0]
        is_open = parts == np.bincount(parts[parts > 0]).argmax()
        return np.array([np.hypot(*(grid[is_open] - agent).T).min() > 3 for agent in agents])

    found = enclosure.enclosed(batch.world)[0]
    assert (flooded(4.7) <= found).all()  # a grid is unsure of a gap that only just fits
    assert (found <= flooded(5.3)).all()


def test_an_agent_behind_an_arc_is_enclosed_until_a_piece_is_taken():
    batch = Study().start("gatherers", 1, crowds._TRAP, **crowds._TRAP_SETTINGS)
    while (batch.world.carrier[0, :4] < 0).all():
        assert enclosure.enclosed(batch.world).tolist() == [[True, False]]
        batch.step()
    assert not enclosure.enclosed(batch.world).any()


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
