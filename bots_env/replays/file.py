"""The replay file: an .npz of a JSON header and four tracks. It holds no pickle."""

import dataclasses
import functools
import io
import json
import math
import re
import typing
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.files import reading_arrays
from bots_env.physics.streams import MAX_SEED
from bots_env.policies.names import printable
from bots_env.replays.frames import Column

FORMAT_VERSION = 1
MAX_BYTES = 2**30
SUFFIX = ".replay.npz"

ENDINGS = ("terminated", "truncated", "unfinished")


class Tracks(NamedTuple):
    """The arrays of an episode of T cycles. `frames` says how to read the last three."""

    actions: Array  # (T, seats, 3) float32
    fine: Array  # (T + 1, discs, 2) uint16, the low half of each position
    ends: Array  # (T + 1,) uint32, how many of the changes make each frame from zeros
    changes: Array  # (changes, 2) a lane of the frame, and what to add to it, modulo 2**16


@dataclasses.dataclass(frozen=True)
class Header:
    """What was played, and how it ended."""

    environment_id: str
    game_class: str  # as "module:Class". It is only ever compared and shown
    settings: dict[str, Any]  # the plain ones
    drawn: dict[str, Any]  # those that this episode had otherwise
    pads_state: bool
    seed: int
    episode: int  # 0 for the seed's first
    options: dict[str, Any]  # of a staged start
    line_up: dict[str, str]
    length: int
    ending: str
    payoff_name: str
    payoff: float
    scores: list[float]  # each team's, if the game has an outcome
    returns: list[float]  # each seat's
    unit: float
    lanes: int
    columns: dict[str, Column]


def write_replay(empty: Path, header: Header, tracks: Tracks) -> None:
    """Fill an empty file. Deflating it would take several times as long as the episode's play."""
    text = json.dumps({"format_version": FORMAT_VERSION, **vars(header)})
    arrays = {"header": np.array(text.encode()), **tracks._asdict()}
    # ext4 would flush a file that "wb" has emptied.
    with empty.open("r+b") as file, zipfile.ZipFile(file, "w") as npz:
        for name, array in arrays.items():
            with npz.open(f"{name}.npy", "w") as member:
                member.write(_npy_header(array.dtype.str, array.shape))
                member.write(array.reshape(-1).view(np.uint8).data)


@functools.lru_cache(maxsize=16)
def _npy_header(dtype: str, shape: tuple[int, ...]) -> bytes:
    """`np.savez` would take three times as long as the rest of the writing."""
    text = io.BytesIO()
    description = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(text, description)
    return text.getvalue()


def read_replay(path: Path) -> tuple[Header, Tracks]:
    with reading_arrays(path, "replay", MAX_BYTES) as arrays:
        return checked(arrays)


def checked(arrays: Mapping[str, Array]) -> tuple[Header, Tracks]:
    """A file's contents, provided that they agree. It raises as `reading_arrays` expects."""
    stored = json.loads(arrays["header"].item())
    if not isinstance(stored, dict) or ("line_up" not in stored and "layers" in stored):
        raise ValueError("it is a policy file" if isinstance(stored, dict) else "it has no header")
    if stored["format_version"] != FORMAT_VERSION:
        raise UsageError(
            f"has format version {stored['format_version']!r:.20}, and this bots-env reads "
            f"{FORMAT_VERSION}: upgrade bots-env"
        )
    header, tracks = _header_from(stored), Tracks(*(arrays[name] for name in Tracks._fields))
    _check_tracks(header, tracks)
    for name, column in header.columns.items():
        _require(_lies_within(column, 2 * header.lanes), f"its column {name!r:.80} is misplaced")
    count, seats = tracks.fine.shape[1], len(header.line_up)
    needed = {"coarse": ("<i2", (count, 2)), "marks": ("<u4", (count,))}
    needed |= {name: ("<i8", (seats,)) for name in header.columns if name.startswith("events.")}
    for name, kind in needed.items():
        column = header.columns[name]
        is_aligned = not any(step % 2 for step in (column.offset, *column.strides))
        _require(column[:2] == kind and is_aligned, f"its column {name!r:.80} is not {kind}")
    return header, tracks


def _require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def _header_from(stored: Mapping[str, Any]) -> Header:
    values = {}
    for field in dataclasses.fields(Header):
        value = stored[field.name]
        kind: Any = typing.get_origin(field.type) or field.type
        _require(type(value) is kind, f"its header's {field.name} is not a {kind.__name__}")
        values[field.name] = value
    values["columns"] = {
        name: Column(dtype, tuple(shape), offset, tuple(strides))
        for name, (dtype, shape, offset, strides) in values["columns"].items()
    }
    header = Header(**values)
    seats = len(header.line_up)
    rules = {
        "seed": 0 <= header.seed <= MAX_SEED,
        "episode": 0 <= header.episode < 2**62,
        "options": header.options.keys() <= {"positions", "velocities"},
        "line_up": seats and _all_are(str, header.line_up.values()) and _are_plain(header.line_up),
        "length": header.length > 0,
        "ending": header.ending in ENDINGS,
        "scores": len(header.scores) in (0, 2) and all(map(_is_score, header.scores)),
        "returns": len(header.returns) == seats and _all_are(float, header.returns),
        "unit": 2.0**-40 <= header.unit <= 2.0**10,
        "lanes": 0 < header.lanes <= MAX_BYTES // 2,
    }
    for name, holds in rules.items():
        _require(holds, f"its header's {name} cannot be {getattr(header, name)!r:.80}")
    return header


def _all_are(kind: Any, values: Any) -> bool:
    return all(isinstance(value, kind) for value in values)


def _is_score(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, int) and abs(value) <= 2**63)


def _are_plain(names: Any) -> bool:
    return all(name == printable(name) for name in names)


def _check_tracks(header: Header, tracks: Tracks) -> None:
    actions, fine, ends, changes = tracks
    length, seats = header.length, len(header.line_up)
    kinds = {
        "actions": actions.dtype == "<f4" and actions.shape == (length, seats, 3),
        "fine": fine.dtype == "<u2" and fine.shape[::2] == (length + 1, 2) and fine.ndim == 3,
        "ends": ends.dtype == "<u4" and ends.shape == (length + 1,),
        "changes": changes.dtype in ("<u2", "<u4") and changes.shape[1:] == (2,),
    }
    for (name, holds), track in zip(kinds.items(), tracks, strict=True):
        _require(holds, f"its {name} cannot be {track.dtype} of shape {track.shape}")
    _require(fine.shape[1] >= seats, "it has more seats than discs")
    _require(actions.min() >= -1 and actions.max() <= 1, "an action is not from -1 to 1")
    _require((ends[1:] >= ends[:-1]).all() and ends[-1] == len(changes), "its frames are mixed up")
    _require(changes[:, 0].max(initial=0) < header.lanes, "a change lies outside the frame")


def _lies_within(column: Column, size: int) -> bool:
    """In Python's integers, as numpy's own check can overflow. No two numbers may overlap."""
    numbers = (column.offset, *column.shape, *column.strides)
    if not re.fullmatch(r"\|[biu]1|<[iuf][248]", column.dtype) or len(column.shape) > 32:
        return False
    if not all(type(number) is int and 0 <= number <= size for number in numbers):
        return False
    extent = int(column.dtype[2:])
    for count, stride in reversed([*zip(column.shape, column.strides, strict=True)]):
        if count > 1 and stride < extent:
            return False
        extent += (count - 1) * stride
    return math.prod(column.shape) > 0 and column.offset + extent <= size
