"""Filling the groups of an observation at once, from a label for each disc."""

from bots_env.arrays import Array, Record
from bots_env.compilation import helper
from bots_env.compilation.simd import (
    ROW,
    count_bits,
    either,
    grade_points,
    list_bits,
    lowest_bit,
    prefetch,
    row_equal,
    row_under,
    row_under_own,
    signed,
    snapshot,
    unsigned,
)
from bots_env.physics.grid import Grid, is_tiny, plan_visits, visit
from bots_env.physics.sight import is_nearer, look, within
from bots_env.scenarios.layout import PRESENT, SLOT_SIZE
from bots_env.scenarios.senses import NO_SLOT, Frame, empty_slot, frame_of, write_slot

UNSEEN = 0
"""The label of a disc that is in no group. No group starts there."""

# A disc's grade is its squared distance in float32, in steps of which the edge of sight has this
# many. In an arena that is not too large, a grade is out by under half a step, and discs whose
# grades differ by two or more lie in that order.
_GRADES = 4096
_FURTHEST = 250  # its width and height together, in ranges of sight


@helper
def label(grid: Grid, discs: Array, j: int, group: int, n_flags: int, flags: int) -> None:
    """Say in which group `sense_groups` is to put disc j. Bit k of `flags` is its k-th flag."""
    own = grid.groups[unsigned(j)]
    own.start, own.slot_size, own.flags = group, SLOT_SIZE + n_flags, flags
    grid.starts_in_row[unsigned(j & ROW - 1)] = group * discs[unsigned(j)].solid


@helper
def label_all(grid: Grid, discs: Array, first: int, end: int, group: int) -> None:
    """Put discs `first` to `end` - 1 in a group without flags, and leave all others unseen."""
    for j in range(first):
        grid.groups[unsigned(j)].start = grid.starts_in_row[unsigned(j & ROW - 1)] = UNSEEN
    for j in range(first, end):
        label(grid, discs, j, group, 0, 0)
    for j in range(end, len(discs)):
        label(grid, discs, j, UNSEEN, 0, 0)


@helper
def sense_groups(
    observations: Array,
    slots: int,
    arena: Record,
    grid: Grid,
    discs: Array,
    first: int,
    end: int,
    gap: float,
) -> None:
    """For seats `first` to `end` - 1, write the nearest `slots` discs of each group within `gap`.

    Before this, call `sense_selves` and `index`, and `label` every disc. It writes just what `look`
    and `sense_disc` would, but in a world of up to 32 discs it needs no sorting.
    """
    distance = gap + 2 * arena.radius
    is_small = is_tiny(grid, discs) and observations.shape[1] < 2**16
    if not (is_small and arena.width + arena.height < _FURTHEST * distance):
        for k in range(plan_visits(grid, discs, first, end)):
            i = visit(grid, discs, observations, k)
            _sense_by_looking(observations[i], slots, arena, grid, discs, i, gap)
        return

    # One list of who may see whom, since a CPU would often guess the end of a seat's own wrongly.
    scale, count = _GRADES / (distance * distance), 0
    labelled = ~row_equal(grid.starts_in_row, 0, UNSEEN) & (1 << len(discs)) - 1
    for seat in range(first, end):
        i = unsigned(seat)
        grade_points(grid.points, grid.points[0, i], grid.points[1, i], scale, grid.grades[i])
        hits = row_under(grid.grades[i], _GRADES + 1) & labelled & ~(1 << seat)
        grid.cells[i] = hits * discs[i].present
    row_bytes = observations.strides[0]  # the next world's rows are fetched
    prefetch(observations, (len(observations) + first) * row_bytes, (end - first) * row_bytes)
    for seat in range(first, end):
        grid.grades[unsigned(seat), unsigned(seat)] = 2 * _GRADES  # it is no rival of those it sees
        count = list_bits(grid.found, count, grid.cells[unsigned(seat)], seat * ROW)
    fixed = snapshot(arena)
    for k in range(count):
        i, j = unsigned(grid.found[k] // ROW), unsigned(grid.found[k] % ROW)
        _sense_graded(observations[i], slots, fixed, grid, discs, i, j, gap)


@helper
def _sense_by_looking(
    seen: Array, slots: int, arena: Record, grid: Grid, discs: Array, i: int, gap: float
) -> None:
    for k in range(look(arena, grid, discs, i, gap)):
        own = grid.groups[grid.found[k]]
        if own.start != UNSEEN:
            slot = empty_slot(seen, own.start, slots, own.slot_size)
            if slot != NO_SLOT:
                _write(seen, slot, frame_of(arena, discs[i]), discs[grid.found[k]], own.flags)


@helper
def _sense_graded(
    seen: Array, slots: int, arena: Record, grid: Grid, discs: Array, i: int, j: int, gap: float
) -> None:
    """Disc j's slot is the number of those in its group that are nearer to agent i."""
    me, groups, grades = discs[i], grid.starts_in_row, grid.grades[i]
    if grades[j] >= _GRADES - 1 and not within(arena, me, discs[j], gap):
        return
    rivals = row_equal(groups, 0, groups[j])
    nearer = rivals & row_under_own(grades, j, -1)
    unsure = (rivals & row_under_own(grades, j, 2)) ^ nearer ^ (1 << signed(j))
    rank = count_bits(nearer)
    while unsure:
        rank += is_nearer(me, discs[lowest_bit(unsure)], discs[j])
        unsure &= unsure - 1
    if rank < slots:
        own = grid.groups[j]
        _write(seen, own.start + rank * own.slot_size, frame_of(arena, me), discs[j], own.flags)


@helper
def _write(seen: Array, slot: int, frame: Frame, other: Record, flags: int) -> None:
    write_slot(seen, slot, frame, other)
    left = signed(flags)
    while True:  # one flag or none takes no jump
        seen[unsigned(slot + either(left, SLOT_SIZE + lowest_bit(left), PRESENT))] = 1
        left &= left - 1
        if not left:
            return
