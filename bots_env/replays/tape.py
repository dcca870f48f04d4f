"""The cycles of the episodes that are being recorded: in a buffer of fixed size, then on disk.

Each world has a block of the buffer, to which two kernels add a row in every cycle. A full block is
spilt to a temporary file, and is read back when its episode ends.
"""

import io
import math
import tempfile
import weakref
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.simulation import Simulation
from bots_env.compilation import helper, kernel
from bots_env.compilation.simd import (
    ROW,
    copy_bytes,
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


class _Arrays(NamedTuple):
    """The tape as the kernels take it. The first four are the fields of the blocks."""

    cycles: Array  # (W, rows, 2) each row's cycle, and the number of changes in its block so far
    actions: Array  # (W, rows, seats * width) those that led to the row's cycle
    fine: Array  # (W, rows, 2 * discs)
    changes: Array  # (W, room, 2) a lane, and what was added to it
    heads: Array  # (W,) of _HEAD
    last: Array  # (W, lanes) the frame that the changes so far add up to
    returns: Array  # (W, seats)
    watched: Array  # FrameLayout.watched_lanes()
    source_starts: Array  # where in a frame's bytes each source goes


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
        self._blocks: Array = np.zeros(count, _block_type(self._settings, layout.lanes, count))
        self._arrays = _Arrays(
            **{name: self._blocks[name] for name in _Arrays._fields[:4]},
            heads=self.heads,
            last=np.zeros((count, layout.lanes), np.uint16),
            returns=self.returns,
            watched=layout.watched_lanes(),
            source_starts=layout.source_starts,
        )

        self._folder = folder
        self._file: io.FileIO | None = None
        self._spilt: dict[int, list[_Spilt]] = {}  # by world
        self._free_places: list[int] = []
        self._file_size = 0

        # The bytes of a contiguous array are a live view. Any other is copied in every cycle.
        are_views = all(array.flags.c_contiguous for array in layout.sources.values())
        self._sources = self._source_bytes() if are_views else None
        self._note_actions = _note_actions.compiled_for(simulation.worlds, self._arrays)
        self._note_frames = _note_frames.compiled_for(
            simulation.worlds, self._arrays, self._source_bytes(), *self._scratch_frame()
        )

    def begin(self, worlds: Worlds) -> None:
        """Start to record the active worlds, which are at cycle 0 and have been dropped."""
        for w in worlds.active.tolist():
            arena = worlds.arena[w]
            unit = frames.unit_for(arena["radius"], arena["width"], arena["height"])
            self.heads[w] = (True, False, 0, 0, unit)
        self._arrays.last[worlds.active] = self.returns[worlds.active] = 0
        self.note_frames(worlds)

    def note_actions(self, worlds: Worlds) -> None:
        self._note_actions(worlds, self._arrays)

    def note_frames(self, worlds: Worlds) -> bool:
        """Returns whether a block is full, and must `spill` before the next cycle."""
        sources = self._sources or self._source_bytes()
        return self._note_frames(worlds, self._arrays, sources, *self._scratch_frame())

    def _source_bytes(self) -> tuple[Array, ...]:
        """Each of the frame's sources as (W, bytes)."""
        arrays = map(np.ascontiguousarray, self.layout.sources.values())
        return tuple(array.reshape(len(array), -1).view(np.uint8) for array in arrays)

    def _scratch_frame(self) -> tuple[Array, Array]:
        """A frame, and a view of its marks. Threads note at once, so each call has its own."""
        frame = np.empty(self.layout.lanes, np.uint16)
        return frame, self.layout.columns["marks"].of(frame)

    def spill(self, w: int) -> None:
        """Move a world's block to disk."""
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            self._close_file = weakref.finalize(self, self._file.close)
        if not self._free_places:
            self._free_places.append(self._file_size)
            self._file_size += self._blocks.itemsize
        head = self.heads[w]
        spilt = _Spilt(self._free_places.pop(), int(head["rows"]), int(head["changes"]))
        self._spilt.setdefault(w, []).append(spilt)
        self._file.seek(spilt.place)
        left = self._used_bytes(self._blocks[w : w + 1], spilt.changes)
        while left:  # an unbuffered file may take only a part
            left = left[self._file.write(left) :]
        head["is_full"], head["rows"], head["changes"] = False, 0, 0

    def _used_bytes(self, block: Array, n_changes: int) -> memoryview:
        """A block's bytes, up to the unused room for changes at its end."""
        unused = self._arrays.changes[0, n_changes:].nbytes
        return block.view(np.uint8).data[: block.nbytes - unused]

    def most_bytes(self, w: int) -> int:
        """A bound on the size of a world's tracks, even after a further block."""
        return (len(self._spilt.get(w, ())) + 2) * self._blocks.itemsize

    def read(self, w: int, length: int) -> Tracks:
        """The tracks of a world's episode, which is `length` cycles old. They may be views."""
        head = self.heads[w]
        blocks = [self._read_back(spilt) for spilt in self._spilt.get(w, ())]
        blocks.append((self._blocks[w], head["rows"], head["changes"]))
        parts, n_before = [], 0
        for block, n_rows, n_changes in blocks:
            cycles, ends = block["cycles"][:n_rows].T
            actions, fine = block["actions"][:n_rows], block["fine"][:n_rows]
            parts.append((cycles, ends + n_before, actions, fine, block["changes"][:n_changes]))
            n_before += n_changes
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

    def _read_back(self, spilt: _Spilt) -> tuple[np.void, int, int]:
        assert self._file is not None
        block: Array = np.empty(1, self._blocks.dtype)
        self._file.seek(spilt.place)
        self._file.readinto(self._used_bytes(block, spilt.changes))
        return block[0], spilt.rows, spilt.changes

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


def _block_type(settings: Settings, lanes: int, num_worlds: int) -> np.dtype[np.void]:
    """A block is a world's share of the buffer, but is no longer than an episode."""
    number = np.dtype(np.uint16 if lanes <= 2**16 else np.uint32)
    change_bytes = 2 * number.itemsize
    changes_per_row = math.ceil(_ROOM_FOR_CHANGES * row_bytes(settings) / change_bytes)
    rows = BUFFER_BYTES // num_worlds // (row_bytes(settings) + changes_per_row * change_bytes)
    if settings.max_cycles is not None:
        rows = min(rows, settings.max_cycles + 2)
    rows = max(rows, min(_LEAST_ROWS, rows * num_worlds), 2)
    room = rows * changes_per_row + 2 * lanes  # any one cycle may change every lane
    return np.dtype(
        [
            ("cycles", np.int32, (rows, 2)),
            ("actions", np.float32, (rows, settings.n_seats * settings.action_layout.width)),
            ("fine", np.uint16, (rows, 2 * settings.n_discs)),
            ("changes", number, (room, 2)),
        ]
    )


@kernel
def _note_actions(worlds: Worlds, tape: _Arrays) -> None:
    size = 4 * tape.actions.shape[2]
    for w in worlds.active:
        head = tape.heads[w]
        if head.is_full:  # an exception kept the block from the disk, so the episode is lost
            head.is_on = False
        if head.is_on:
            row = tape.actions[w, head.rows]
            copy_bytes(row, 0, worlds.actions[w], size)
            prefetch(row, size, size + 63)


@kernel
def _note_frames(
    worlds: Worlds, tape: _Arrays, sources: tuple[Array, ...], frame: Array, marks: Array
) -> bool:
    """The blocks are larger than the caches, so each prefetch asks for what is written next."""
    is_any_full, size = False, 2 * tape.fine.shape[2]
    for w in worlds.active:
        head = tape.heads[w]
        if not head.is_on:
            continue
        discs, fine, changes = worlds.discs[w], tape.fine[w, head.rows], tape.changes[w]
        prefetch(tape.last, (w + 1) * tape.last.strides[0], tape.last.strides[0])
        for k in range(len(sources)):
            copy_bytes(frame, tape.source_starts[k], sources[k][w], sources[k].shape[1])
        store_halves(fine, frame, discs, 1 / head.unit)
        _write_marks(discs, marks)
        for i in range(tape.returns.shape[1]):
            if discs[i].present:
                tape.returns[w, i] += worlds.rewards[w, i]

        count = _note_changes(frame, tape.last[w], tape.watched, changes, head.changes)
        tape.cycles[w, head.rows, 0] = worlds.clocks[w].cycle
        tape.cycles[w, head.rows, 1] = count
        head.rows, head.changes = head.rows + 1, count
        head.is_full = head.rows == tape.cycles.shape[1] or count + len(frame) > len(changes)
        is_any_full |= head.is_full
        prefetch(fine, size, size + 63)
        prefetch(changes, count * changes.strides[0], 128)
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
def _note_changes(frame: Array, last: Array, watched: Array, changes: Array, count: int) -> int:
    """Add to `changes` each watched lane that differs from `last`. Returns the new count."""
    for k in range(0, len(watched), 2):
        changed = rows_differ(frame, last, k * ROW) & watched[k]
        changed |= (rows_differ(frame, last, (k + 1) * ROW) & watched[k + 1]) << ROW
        while changed:
            lane, place = unsigned(k * ROW + lowest_bit(changed)), unsigned(count)
            changes[place, 0] = lane
            changes[place, 1] = (frame[lane] - last[lane]) & 0xFFFF
            last[lane] = frame[lane]
            count += 1
            changed &= changed - 1  # clears the lowest bit
    return count
