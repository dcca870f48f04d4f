"""The cycles of the episodes that are being recorded: in a buffer of fixed size, then on disk.

Each world has a block of the buffer, to which two kernels add a row in every cycle. A full block is
spilt to a temporary file, and is read back when its episode ends.
"""

import io
import math
import tempfile
import threading
import weakref
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.simulation import Simulation
from bots_env.compilation import helper, kernel
from bots_env.compilation.packing import Packed
from bots_env.compilation.simd import (
    WIDE,
    copy_bytes,
    count_bits,
    either,
    lowest_bit,
    prefetch,
    rows_differ,
    store_halves,
    unsigned,
)
from bots_env.physics.worlds import Worlds
from bots_env.replays import frames
from bots_env.replays.file import Tracks
from bots_env.scenarios.settings import Settings

BUFFER_BYTES = 64 * 2**20

_LEAST_ROWS = 16  # of a block, even if the blocks of many worlds then exceed the buffer
_ROOM_FOR_CHANGES = 0.3  # as a share of the bytes of the rows

_HEAD = np.dtype(
    [
        ("is_on", np.bool_),
        ("is_full", np.bool_),
        ("rows", np.int64),  # how many the world's block holds now
        ("changes", np.int64),  # likewise
        ("unit", np.float64),  # of the episode's positions
    ],
    align=True,
)


class _Block(NamedTuple):
    """Some cycles of one world's episode."""

    cycles: Array  # (rows, 2) each row's cycle, and the number of changes in its block so far
    actions: Array  # (rows, seats * width) those that led to the row's cycle
    fine: Array  # (rows, 2 * discs)
    changes: Array  # (room, 2) a lane, and what was added to it


class _Blocks(Packed, _Block):
    """The buffer. Each array has a first axis for the worlds."""


class _Arrays(NamedTuple):
    blocks: _Blocks
    heads: Array  # (W,) of _HEAD
    last: Array  # (W, lanes) the frame that the changes so far add up to
    returns: Array  # (W, seats)
    watched: Array  # FrameLayout.watched_lanes()
    source_starts: Array  # where in a frame's bytes each source goes
    frame: Array  # (lanes,) this and the rest are scratch space
    marks: Array  # a view of the frame
    found: Array  # for each group of `WIDE` lanes that has changes, a bit for each of those
    firsts: Array  # the first lane of each such group


class _Tape(Packed, _Arrays):
    """The tape as the kernels of one thread take it."""


class _Spilt(NamedTuple):
    """A block in the temporary file."""

    place: int
    rows: int
    changes: int


class Tape:
    """The running episodes of a simulation's worlds. The temporary file is made in `folder`."""

    def __init__(self, simulation: Simulation, folder: Path) -> None:
        self._settings, count = simulation.settings, simulation.num_worlds
        self.layout = layout = frames.FrameLayout(simulation)
        self.heads: Array = np.zeros(count, _HEAD)
        self.returns = np.zeros((count, self._settings.n_seats))
        self._blocks = _make_blocks(self._settings, layout.lanes, count)
        self._block_bytes = sum(array[0].nbytes for array in self._blocks)
        self._last = np.zeros((count, layout.lanes), np.uint16)
        self._by_thread = threading.local()

        self._folder = folder
        self._file: io.FileIO | None = None
        self._spilt: dict[int, list[_Spilt]] = {}  # by world
        self._free_places: list[int] = []
        self._file_size = 0

        # The bytes of a contiguous array are a live view. Any other is copied in every cycle.
        are_views = all(array.flags.c_contiguous for array in layout.sources.values())
        self._sources = self._source_bytes() if are_views else None
        self._note_actions = _note_actions.compiled_for(simulation.worlds, self._arrays())
        self._note_frames = _note_frames.compiled_for(
            simulation.worlds, self._arrays(), self._source_bytes()
        )

    def begin(self, worlds: Worlds) -> None:
        """Start to record the active worlds, which are at cycle 0 and have been dropped."""
        for w in worlds.active.tolist():
            arena = worlds.arena[w]
            unit = frames.unit_for(arena["radius"], arena["width"], arena["height"])
            self.heads[w] = (True, False, 0, 0, unit)
        self._last[worlds.active] = self.returns[worlds.active] = 0
        self.note_frames(worlds)

    def note_actions(self, worlds: Worlds) -> None:
        self._note_actions(worlds, self._arrays())

    def note_frames(self, worlds: Worlds) -> bool:
        """Returns whether a block is full, and must `spill` before the next cycle."""
        sources = self._sources or self._source_bytes()
        return self._note_frames(worlds, self._arrays(), sources)

    def _source_bytes(self) -> tuple[Array, ...]:
        """Each of the frame's sources as (W, bytes)."""
        arrays = map(np.ascontiguousarray, self.layout.sources.values())
        return tuple(array.reshape(len(array), -1).view(np.uint8) for array in arrays)

    def _arrays(self) -> _Tape:
        """Threads note at once, so each has its own scratch space."""
        arrays: _Tape | None = getattr(self._by_thread, "arrays", None)
        if arrays is None:
            # Zeros, because a byte of padding may share a lane with one that is stored.
            layout, frame = self.layout, np.zeros(self.layout.lanes, np.uint16)
            arrays = self._by_thread.arrays = _Tape(
                blocks=self._blocks,
                heads=self.heads,
                last=self._last,
                returns=self.returns,
                watched=layout.watched_lanes(),
                source_starts=layout.source_starts,
                frame=frame,
                marks=layout.columns["marks"].of(frame),
                found=np.zeros(layout.lanes // WIDE + 1, np.int64),
                firsts=np.zeros(layout.lanes // WIDE, np.int64),
            )
        return arrays

    def spill(self, w: int) -> None:
        """Move a world's block to disk."""
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            self._close_file = weakref.finalize(self, self._file.close)
        if not self._free_places:
            self._free_places.append(self._file_size)
            self._file_size += self._block_bytes
        head = self.heads[w]
        spilt = _Spilt(self._free_places.pop(), int(head["rows"]), int(head["changes"]))
        self._spilt.setdefault(w, []).append(spilt)
        self._file.seek(spilt.place)
        for array in self._used(w, spilt.rows, spilt.changes):
            left = array.ravel().view(np.uint8).data
            while left:  # an unbuffered file may take only a part
                left = left[self._file.write(left) :]
        head["is_full"], head["rows"], head["changes"] = False, 0, 0

    def _used(self, w: int, n_rows: int, n_changes: int) -> _Block:
        """Views of the first rows and changes of a world's block."""
        *by_row, changes = self._blocks
        return _Block._make([*(array[w, :n_rows] for array in by_row), changes[w, :n_changes]])

    def most_bytes(self, w: int) -> int:
        """A bound on the size of a world's tracks, even after a further block."""
        return (len(self._spilt.get(w, ())) + 2) * self._block_bytes

    def read(self, w: int, length: int) -> Tracks:
        """The tracks of a world's episode, which is `length` cycles old. They may be views."""
        head = self.heads[w]
        blocks = [self._read_back(spilt) for spilt in self._spilt.get(w, ())]
        blocks.append(self._used(w, head["rows"], head["changes"]))
        parts, n_before = [], 0
        for cycles, actions, fine, changes in blocks:
            parts.append((cycles[:, 0], cycles[:, 1] + n_before, actions, fine, changes))
            n_before += len(changes)
        joined = map(np.concatenate, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
        cycles, ends, actions, fine, changes = joined

        if len(cycles) != length + 1:
            # A step was undone, so a row counts only if no later one has its cycle or an earlier.
            # All changes stay, since each row's changes build on those before it.
            least_later = np.minimum.accumulate(np.append(cycles[1:], length + 1)[::-1])[::-1]
            kept = cycles < least_later
            actions, fine, ends = actions[kept], fine[kept], ends[kept]
        return Tracks(
            actions=actions.reshape(len(fine), self._settings.n_seats, -1)[1:],
            fine=fine.reshape(len(fine), -1, 2),
            ends=ends.astype(np.uint32),
            changes=changes[: ends[-1]],
        )

    def _read_back(self, spilt: _Spilt) -> _Block:
        assert self._file is not None
        block = _Block._make(map(np.empty_like, self._used(0, spilt.rows, spilt.changes)))
        self._file.seek(spilt.place)
        for array in block:
            self._file.readinto(array.data)
        return block

    def drop(self, w: int) -> None:
        """Stop recording a world, and free its room."""
        self._free_places += [spilt.place for spilt in self._spilt.pop(w, ())]
        self.heads[w] = (False, False, 0, 0, 0)

    def release_file(self) -> None:
        """Remove the temporary file, if no world needs it."""
        if self._file is not None and not self._spilt:
            self._close_file()
            self._file, self._free_places, self._file_size = None, [], 0


def row_bytes(settings: Settings) -> int:
    """What each cycle takes in a file, besides its changes: actions, `fine` and one of `ends`."""
    return 4 * settings.n_seats * settings.action_layout.width + 4 * settings.n_discs + 4


def _make_blocks(settings: Settings, lanes: int, num_worlds: int) -> _Blocks:
    """A block is a world's share of the buffer, but is no longer than an episode."""
    number = np.dtype(np.uint16 if lanes <= 2**16 else np.uint32)
    change_bytes = 2 * number.itemsize
    changes_per_row = math.ceil(_ROOM_FOR_CHANGES * row_bytes(settings) / change_bytes)
    rows = BUFFER_BYTES // num_worlds // (row_bytes(settings) + changes_per_row * change_bytes)
    if settings.max_cycles is not None:
        rows = min(rows, settings.max_cycles + 2)
    rows = max(rows, min(_LEAST_ROWS, rows * num_worlds), 2)
    room = rows * changes_per_row + 2 * lanes  # any one cycle may change every lane
    numbers = settings.n_seats * settings.action_layout.width
    kinds = [
        np.dtype((np.int32, (rows, 2))),
        np.dtype((np.float32, (rows, numbers))),
        np.dtype((np.uint16, (rows, 2 * settings.n_discs))),
        np.dtype((number, (room, 2))),
    ]
    # One allocation, because malloc would keep smaller ones in its heap.
    *starts, size = np.cumsum([0, *(num_worlds * kind.itemsize for kind in kinds)]).tolist()
    memory = np.zeros(size, np.uint8)
    return _Blocks._make(
        np.ndarray(num_worlds, kind, memory, start)
        for kind, start in zip(kinds, starts, strict=True)
    )


@kernel
def _note_actions(worlds: Worlds, tape: _Tape) -> None:
    size = 4 * tape.blocks.actions.shape[2]
    for w in worlds.active:
        head = tape.heads[w]
        if head.is_full:  # an exception kept the block from the disk, so the episode is lost
            head.is_on = False
        if head.is_on:
            row = tape.blocks.actions[w, head.rows]
            copy_bytes(row, 0, worlds.actions[w], size)
            prefetch(row, size, size + 63)


@kernel
def _note_frames(worlds: Worlds, tape: _Tape, sources: tuple[Array, ...]) -> bool:
    """The blocks are larger than the caches, so each prefetch asks for what is written next."""
    blocks, frame, is_any_full = tape.blocks, tape.frame, False
    for world in worlds.active:
        w = unsigned(world)
        head = tape.heads[w]
        if not head.is_on:
            continue
        discs, row, changes = worlds.discs[w], unsigned(head.rows), blocks.changes[w]
        fine = blocks.fine[w, row]
        prefetch(tape.last[w], frame.nbytes, frame.nbytes)  # the next world's
        _write_marks(discs, tape.marks)
        store_halves(fine, frame, discs, 1 / head.unit)
        for k in range(len(sources)):
            copy_bytes(frame, tape.source_starts[k], sources[k][w], sources[k].shape[1])
        _add_rewards(worlds.rewards[w], tape.returns[w])

        count = _note_changes(tape, tape.last[w], changes, head.changes)
        blocks.cycles[w, row, 0] = worlds.clocks[w].cycle
        blocks.cycles[w, row, 1] = count
        head.rows, head.changes = head.rows + 1, count
        head.is_full = head.rows == blocks.cycles.shape[1] or count + len(frame) > len(changes)
        is_any_full |= head.is_full
        prefetch(fine, fine.nbytes, fine.nbytes + 63)
        prefetch(changes, count * changes.strides[0], 128)
        prefetch(blocks.cycles[w, row], 2 * blocks.cycles.strides[1], 1)
    return is_any_full


@helper
def _write_marks(discs: Array, marks: Array) -> None:
    for k in range(len(discs)):
        disc = discs[k]
        mark = (disc.hit + 1) * frames.HIT
        if disc.present:
            mark += frames.PRESENT
        if disc.solid:
            mark += frames.SOLID
        if disc.collided:
            mark += frames.COLLIDED
        if disc.facing < 0:
            mark += frames.TURNED
        marks[k] = mark


@helper
def _add_rewards(rewards: Array, returns: Array) -> None:
    for i in range(len(returns)):
        returns[unsigned(i)] += rewards[unsigned(i)]


@helper
def _note_changes(tape: _Tape, last: Array, changes: Array, count: int) -> int:
    """Add to `changes` each watched lane that differs from `last`. Returns the new count.

    One loop takes all the changes, because a CPU would guess wrong where each group's loop ends.
    """
    frame, found, firsts = tape.frame, tape.found, tape.firsts
    n_found, end = 0, count
    for k, watched in enumerate(tape.watched):
        changed = rows_differ(frame, last, k * WIDE) & watched
        found[unsigned(n_found)], firsts[unsigned(n_found)] = changed, k * WIDE
        n_found += changed != 0
        end += count_bits(changed)

    k, changed = 0, found[0]
    for place in range(count, end):
        lane = unsigned(firsts[unsigned(k)] + lowest_bit(changed))
        added, last[lane] = (frame[lane] - last[lane]) & 0xFFFF, frame[lane]
        changes[unsigned(place), 0], changes[unsigned(place), 1] = lane, added
        changed &= changed - 1  # clears the lowest bit
        is_done = changed == 0
        k, changed = k + is_done, either(is_done, found[unsigned(k + 1)], changed)
    return end
