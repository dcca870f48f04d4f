"""`sense_groups` and `may_see` against the plain way, `look` and `sense_disc`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots_env.authoring import (
    SLOT_SIZE,
    UNSEEN,
    index,
    kernel,
    label,
    look,
    sense_disc,
    sense_groups,
)
from bots_env.physics.grid import make_grid
from bots_env.physics.sight import may_see
from bots_env.physics.worlds import ARENA, DISC

FLAGS = 2


@kernel
def sense_both_ways(arenas, grid, discs, groups, flags, slots, quick, plain):
    arena = arenas[0]
    index(grid, discs)
    for j in range(len(discs)):
        label(grid, discs, j, groups[j], FLAGS, flags[j])
    sense_groups(quick, slots, arena, grid, discs, 0, len(discs), arena.sight)
    misses = 0
    for i in range(len(discs)):
        for k in range(look(arena, grid, discs, i, arena.sight)):
            j = grid.found[k]
            misses += not may_see(arena, grid, discs, i, arena.sight, j)
            if groups[j] != UNSEEN:
                at = sense_disc(plain[i], groups[j], slots, FLAGS, arena, discs[i], discs[j])
                if at >= 0:
                    plain[i, at], plain[i, at + 1] = flags[j] & 1, flags[j] >> 1
    return misses


@settings(max_examples=400)
@given(
    n=st.sampled_from([1, 2, 9, 31, 32, 33, 140]),
    slots=st.sampled_from([1, 3, 40]),
    sight=st.sampled_from([1, 3, 11, 1e5]),  # with the radii, 5 and 13 are distances on the lattice
    side=st.sampled_from([14, 300, 600, 1600, 1e6]),
    jitter=st.sampled_from([0, 1e-12, 1e-7, 1e-4, 1e-3, 0.4]),
    seed=st.integers(0, 999),
)
def test_the_groups_are_those_that_looking_gives(n, slots, sight, side, jitter, seed):
    rng = np.random.default_rng(seed)
    arenas, discs = np.zeros(1, ARENA), np.zeros(n, DISC)
    arenas["width"] = arenas["height"] = side
    arenas["radius"], arenas["sight"], arenas["per_range"], arenas["per_speed"] = 1, sight, 0.1, 0.3
    # Ties and near-ties, in the corner where float32 is coarsest.
    for axis, steps in zip("xy", divmod(rng.permutation(144)[:n], 12), strict=True):
        discs[axis] = side - 1 - steps + jitter * rng.uniform(-1, 1, n)
        discs[f"v{axis}"] = rng.normal(size=n)
    discs["present"], discs["solid"] = True, rng.random(n) < 0.9
    discs["facing"] = rng.choice([-1, 1], n)
    size = slots * (SLOT_SIZE + FLAGS)
    groups, flags = rng.choice([UNSEEN, 6, 6, 6 + size], n), rng.integers(4, size=n)

    quick, plain = np.zeros((2, n, 6 + 2 * size), np.float32)
    grid = make_grid(side, side, n)
    assert sense_both_ways(arenas, grid, discs, groups, flags, slots, quick, plain) == 0
    assert quick.tobytes() == plain.tobytes()


@pytest.mark.parametrize("seen", [np.zeros(5, "f4"), np.zeros(5), np.zeros(10, "f4")[::2]])
@pytest.mark.parametrize("real", ["f4", "f8"])
def test_sense_disc_takes_any_array_and_any_record_with_a_position_and_a_velocity(seen, real):
    arena, me = np.zeros(1, ARENA), np.zeros(1, DISC)
    arena["per_range"], arena["per_speed"], me["x"], me["facing"] = 0.5, 0.25, 1, -1
    fields = [("id", "i8"), *((name, real) for name in ("vy", "vx", "y", "x"))]
    seen[:] = 0
    sense_disc(seen, 0, 1, 0, arena[0], me[0], np.array([(9, 8, 4, 6, 3)], fields)[0])
    assert seen.tolist() == [1, -1, -3, -1, -2]


@pytest.mark.parametrize("n", [12, 60])
def test_look_leaves_each_squared_distance_beside_its_disc(n):
    arena, discs, grid = np.zeros(1, ARENA), np.zeros(2 * n, DISC)[::2], make_grid(9, 9, n)
    discs["x"], discs["solid"] = np.random.default_rng(0).permutation(n) / 8, True
    index(grid, discs)
    assert look(arena[0], grid, discs, discs["x"].argmin(), 9.0) == n - 1
    assert grid.found[: n - 1].tolist() == discs["x"].argsort()[1:].tolist()
    assert grid.distances[: n - 1].tolist() == ((np.arange(1, n) / 8) ** 2).tolist()
