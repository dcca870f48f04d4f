import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bots_env import friendly_v0, gatherers_v0
from bots_env.compilation import kernel
from bots_env.physics import grid as grids
from bots_env.physics.grid import index, make_grid, near
from bots_env.physics.worlds import DISC
from tests.scenes import play


@kernel
def neighbours(grid, before, after, distance, drift, table):
    index(grid, before)
    for i in range(len(after)):
        for k in range(near(grid, after, i, distance, drift)):
            table[i, grid.found[k]] += 1


@given(
    n=st.sampled_from([1, 2, 31, 32, 33, 128, 129, 700]),
    size=st.tuples(*[st.sampled_from([10, 300, 1e6])] * 2),
    distance=st.sampled_from([0.5, 1, 5, 70, 1e6]),
    drift=st.sampled_from([0, 4]),
    spread=st.sampled_from([1, 0.1, 1e-5]),
    on_lattice=st.booleans(),
    seed=st.integers(0, 99),
)
def test_a_search_finds_exactly_what_all_pairs_would(
    n, size, distance, drift, spread, on_lattice, seed
):
    rng = np.random.default_rng(seed)
    points = size * (1 - spread * rng.random((n, 2)))
    points = points.round() if on_lattice else points  # many distances are then exactly the limit
    moved = (points + drift * rng.uniform(-0.7, 0.7, (n, 2))).clip(0, size)
    before, after = np.zeros((2, n), DISC)
    (before["x"], before["y"]), (after["x"], after["y"]) = points.T, moved.T
    before["present"] = True
    after["solid"], before["solid"] = rng.random((2, n)) < 0.9

    table = np.zeros((n, n), np.int64)
    neighbours(make_grid(*size, n), before, after, float(distance), float(drift), table)
    squared = ((moved[:, None] - moved) ** 2).sum(axis=-1)
    assert (table == ((squared <= distance**2) & after["solid"] & ~np.eye(n, dtype=bool))).all()


@pytest.mark.parametrize(
    ("module", "settings"),
    [
        (friendly_v0, {"n_agents": 120}),
        (friendly_v0, {"n_agents": 30, "max_speed": 200, "max_acceleration": 9}),
        (gatherers_v0, {"width": 150, "height": 150, "carry_cycles": 3, "stationary_food": False}),
        (gatherers_v0, {"n_red": 50, "n_blue": 50, "n_food": 80, "carry_cycles": 3}),
        (gatherers_v0, {"n_food": 150, "carry_cycles": 2, "stationary_food": False}),
    ],
)
def test_an_episode_is_the_same_with_cells_as_without(monkeypatch, module, settings):
    traces = []
    for limit in (0, 1000):
        monkeypatch.setattr(grids, "SMALL_WORLD", limit)
        env = module.parallel_env(**settings)
        env.reset(seed=3)
        traces.append(play(env, 200))
    assert traces[0] == traces[1]


def _square(n):
    return np.column_stack(divmod(np.arange(n), int(n**0.5))) * 20.0


CROWDS = {
    "in a corner": _square(5000),
    "in the far corner": 1e6 - _square(5000),
    "in two corners": np.concatenate([_square(2500), 1e6 - _square(2500)]),
    "with one far away": np.concatenate([_square(5000), [(7e5, 3e5)]]),
    "along a wall": np.column_stack([np.arange(5000) * 20.0, np.zeros(5000)]),
}


@pytest.mark.parametrize("points", CROWDS.values(), ids=CROWDS)
def test_a_crowd_in_a_huge_arena_is_spread_over_many_cells(points):
    discs, grid = np.zeros(len(points), DISC), make_grid(1e6, 1e6, len(points))
    (discs["x"], discs["y"]), discs["present"], discs["solid"] = points.T, True, True
    index(grid, discs)
    company = np.bincount(grid.cells)[grid.cells]
    # A line can use only one row of cells.
    assert company.mean() < (32 if points[:, 1].any() else 2 * len(points) / grid.columns)


def test_a_heap_of_discs_that_are_out_of_play_leaves_the_cells_as_they_are():
    discs, grid = np.zeros(5000, DISC), make_grid(3000, 3000, 5000)
    discs["x"][:2000], discs["y"][:2000] = np.random.default_rng(0).uniform(0, 3000, (2, 2000))
    discs["present"], discs["solid"][:2000] = True, True
    index(grid, discs)
    assert grid.scale[0] == grid.cells_per_unit
