"""The cycles of the episodes that are being recorded: in a buffer of fixed size, then on disk."""

import math
import tempfile
import weakref
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.simulation import Simulation
from bots_env.compilation import helper, kernel
from bots_env.compilation.instructions import copy_bytes, either, lowest_bit, prefetch, unsigned
from bots_env.compilation.lanes import ROW, rows_differ, store_halves
from bots_env.physics.worlds import Worlds
from bots_env.replays import frames
from bots_env.replays.file import Tracks

BUFFER_BYTES = 64 * 2**20

_LEAST_ROWS = 16
_CHANGES_PER_ROW = 0.3  # the room that they get, in bytes, beside a row's

_HEAD = np.dtype(
    [
        ("is_on", np.bool_),
        ("is_full", np.bool_),
        ("rows", np.int64),  # that its block has
        ("changes", np.int64),  # likewise
        ("steps_per_length", np.float64),
    ],
    align=True,
)


class _Arrays(NamedTuple):
    heads: Array  # (W,) _HEAD
    cycles: Array  # (W, rows, 2) each row's cycle, and the changes in its block so far
    actions: Array  # (W, rows, 3 * seats) those that led to the cycle
    fine: Array  # (W, rows, 2 * discs)
    changes: Array  # (W, room, 2) a lane, and what was added to it
    last: Array  # (W, lanes) the frame so far
    returns: Array  # (W, seats)
    watched: Array
    starts: Array


class Tape:
    """Each world has a block of the buffer. Full blocks wait in a temporary file in `folder`."""

    def __init__(self, simulation: Simulation, folder: Path) -> None:
        settings, count = simulation.settings, simulation.num_worlds
        self.layout = frames.FrameLayout(simulation.scenario, simulation.worlds, simulation.state)
        self._blocks: Array = np.zeros(count, _block_type(settings, self.layout.lanes, count))
        self._bytes = self._blocks.view(np.uint8).reshape(count, -1)
        self.heads, self.returns = np.zeros(count, _HEAD), np.zeros((count, settings.n_seats))
        self._arrays = _Arrays(
            self.heads,
            self._blocks["cycles"],
            self._blocks["actions"],
            self._blocks["fine"],
            self._blocks["changes"],
            np.zeros((count, self.layout.lanes), np.uint16),
            self.returns,
            self.layout.watched,
            self.layout.starts,
        )
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._spilt: dict[int, list[tuple[int, int, int]]] = {}  # a place, its rows and changes
        self._free: list[int] = []
        self._n_places = 0
        is_whole = all(array.flags.c_contiguous for array in self.layout.sources.values())
        self._sources = self.layout.source_bytes() if is_whole else None
        self._note_actions = _note_actions.compiled_for(simulation.worlds, self._arrays)
        self._note_frames = _note_frames.compiled_for(*self._for_frames(simulation.worlds))

    def begin(self, worlds: Worlds) -> None:
        """Start to record the active worlds, which are at cycle 0 and have been dropped."""
        for w in worlds.active.tolist():
            self.heads[w] = (True, False, 0, 0, 1 / frames.unit_for(worlds.arena[w]))
        self._arrays.last[worlds.active] = self.returns[worlds.active] = 0
        self.note_frames(worlds)

    def note_actions(self, worlds: Worlds) -> None:
        self._note_actions(worlds, self._arrays)

    def note_frames(self, worlds: Worlds) -> bool:
        """Returns whether a block is full, and must `spill` before the next cycle."""
        return self._note_frames(*self._for_frames(worlds))

    def _for_frames(self, worlds: Worlds) -> tuple[Any, ...]:
        frame, count = np.empty(self.layout.lanes, np.uint16), worlds.discs.shape[1]
        marks = frame[self.layout.columns["marks"].offset // 2 :][: 2 * count].view(np.uint32)
        return worlds, self._arrays, self._sources or self.layout.source_bytes(), frame, marks

    def spill(self, w: int) -> None:
        """Move a world's block to disk."""
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            self._close_file = weakref.finalize(self, self._file.close)
        if not self._free:
            self._free.append(self._n_places * self._blocks.itemsize)
            self._n_places += 1
        is_on, _, rows, changes, steps = self.heads[w].item()
        self._spilt.setdefault(w, []).append((self._free.pop(), rows, changes))
        self._file.seek(self._spilt[w][-1][0])
        left = self._bytes[w, : self._used_bytes(changes)].data
        while left:
            left = left[self._file.write(left) :]
        self.heads[w] = (is_on, False, 0, 0, steps)

    def _used_bytes(self, n_changes: int) -> int:
        return self._blocks.itemsize - self._arrays.changes[0, n_changes:].nbytes

    def most_bytes(self, w: int) -> int:
        """At least the size of a world's tracks, and of a further block."""
        spilt = len(self._spilt.get(w, ()))
        return (spilt + 2) * self._blocks.itemsize

    def read(self, w: int, length: int) -> Tracks:
        """What a world has recorded of an episode that is now `length` cycles old.

        The tracks may be views of its block.
        """
        spilt = self._spilt.get(w, [])
        blocks: Array = np.empty(len(spilt), self._blocks.dtype)
        for k, (place, _, n_changes) in enumerate(spilt):
            assert self._file is not None
            self._file.seek(place)
            used = blocks[k : k + 1].view(np.uint8)[: self._used_bytes(n_changes)]
            self._file.readinto(used.data)  # type: ignore[attr-defined]
        counts = [(rows, changes) for _, rows, changes in spilt] + [self.heads[w].item()[2:4]]

        def joined(name: str, count: int) -> Array:
            pairs = zip([*blocks[name], self._blocks[name][w]], counts, strict=True)
            parts = [part[: sizes[count]] for part, sizes in pairs]
            return np.concatenate(parts) if spilt else np.asarray(parts[0])

        (cycles, ends), changes = joined("cycles", 0).T, joined("changes", 1)
        rows, sizes = np.array(counts).T
        ends = ends + (sizes.cumsum() - sizes).repeat(rows)
        actions, fine = joined("actions", 0), joined("fine", 0)
        if len(cycles) != length + 1:
            # A step was undone. The changes of its rows stay, as part of those that replaced them.
            kept = cycles < np.minimum.accumulate(np.append(cycles[1:], length + 1)[::-1])[::-1]
            actions, fine, ends = actions[kept], fine[kept], ends[kept]
            changes = changes[: ends[-1]]
        shape = (len(fine), -1)
        return Tracks(
            actions.reshape(*shape, 3)[1:], fine.reshape(*shape, 2), ends.astype(np.uint32), changes
        )

    def drop(self, w: int) -> None:
        """Stop recording a world, and free its room."""
        self._free += [place for place, _, _ in self._spilt.pop(w, ())]
        self.heads[w] = (False, False, 0, 0, 0)

    def release_file(self) -> None:
        """Remove the temporary file, if no world needs it."""
        if self._file is not None and not self._spilt:
            self._close_file()
            self._file, self._free, self._n_places = None, [], 0


def row_bytes(settings: Any) -> int:
    """What each cycle takes, besides its changes."""
    return int(12 * settings.n_seats + 4 * settings.n_discs + 4)


def _block_type(settings: Any, lanes: int, count: int) -> np.dtype[Any]:
    """Any cycle may change every lane, so there is always room for that."""
    number = np.dtype(np.uint16 if lanes <= 2**16 else np.uint32)
    per_row = math.ceil(_CHANGES_PER_ROW * row_bytes(settings) / (2 * number.itemsize))
    rows = BUFFER_BYTES // count // (row_bytes(settings) + 2 * number.itemsize * per_row)
    rows = max(min(rows, 2 + (settings.max_cycles or rows)), min(_LEAST_ROWS, rows * count), 2)
    return np.dtype(
        [
            ("cycles", np.int32, (rows, 2)),
            ("actions", np.float32, (rows, 3 * settings.n_seats)),
            ("fine", np.uint16, (rows, 2 * settings.n_discs)),
            ("changes", number, (rows * per_row + 2 * lanes, 2)),
        ]
    )


@kernel
def _note_actions(worlds: Worlds, tape: _Arrays) -> None:
    size = 4 * tape.actions.shape[2]
    for w in worlds.active:
        head = tape.heads[w]
        head.is_on &= not head.is_full  # only an exception in mid-step can have left it so
        if head.is_on:
            row = tape.actions[w, head.rows]
            copy_bytes(row, 0, worlds.actions[w], size)
            prefetch(row, size, size + 63)


@kernel
def _note_frames(
    worlds: Worlds, tape: _Arrays, sources: tuple[Array, ...], frame: Array, marks: Array
) -> bool:
    is_any_full, size = False, 2 * tape.fine.shape[2]
    for w in worlds.active:
        head = tape.heads[w]
        if head.is_on:
            discs, fine, changes = worlds.discs[w], tape.fine[w, head.rows], tape.changes[w]
            prefetch(tape.last, (w + 1) * tape.last.strides[0], tape.last.strides[0])
            for k in range(len(sources)):
                copy_bytes(frame, tape.starts[k], sources[k][w], sources[k].shape[1])
            _note_discs(discs, head.steps_per_length, fine, frame, marks)
            for i in range(tape.returns.shape[1]):
                tape.returns[w, i] += either(discs[i].present, worlds.rewards[w, i], 0.0)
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
def _note_discs(discs: Array, scale: float, fine: Array, frame: Array, marks: Array) -> None:
    store_halves(fine, frame, discs, scale)
    for k in range(len(discs)):
        disc = discs[k]
        flags = disc.present * frames.PRESENT + disc.solid * frames.SOLID
        flags += disc.collided * frames.COLLIDED + (disc.facing < 0) * frames.TURNED
        marks[k] = flags + (disc.hit + 1) * frames.HIT


@helper
def _note_changes(frame: Array, last: Array, watched: Array, changes: Array, count: int) -> int:
    for k in range(0, len(watched), 2):
        changed = rows_differ(frame, last, k * ROW) & watched[k]
        changed |= (rows_differ(frame, last, (k + 1) * ROW) & watched[k + 1]) << ROW
        while changed:
            lane, place = unsigned(k * ROW + lowest_bit(changed)), unsigned(count)
            changes[place, 0], changes[place, 1] = lane, (frame[lane] - last[lane]) & 0xFFFF
            last[lane], count, changed = frame[lane], count + 1, changed & changed - 1
    return count
