"""The replay file: an .npz of a JSON header and four tracks. It holds no pickle."""

import dataclasses
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast, get_origin

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.files import reading_arrays
from bots_env.physics.streams import MAX_SEED
from bots_env.policies.names import printable
from bots_env.replays.frames import Column

FORMAT_VERSION = 2
"""Version 1 differs only in never having the column "rewards"."""

MAX_BYTES = 2**30
SUFFIX = ".replay.npz"

_SMALL = 2**20  # bytes


class Tracks(NamedTuple):
    """The arrays of an episode of T cycles. frames.py says how to read the last three."""

    actions: Array  # (T, seats, the game's width) float32
    fine: Array  # (T + 1, discs, 2) uint16, the low half of each position
    ends: Array  # (T + 1,) uint32, how many of the changes make each frame from zeros
    changes: Array  # (changes, 2) a lane of the frame, and what to add to it, modulo 2**16


@dataclasses.dataclass(frozen=True, kw_only=True)
class Header:
    """What was played, and how it ended."""

    environment_id: str
    game_class: str  # as "module:Class". It is compared and shown, and never imported
    settings: dict[str, Any]  # the plain ones
    drawn: dict[str, Any]  # those that this episode drew, where they are not the plain ones
    pads_state: bool
    seed: int
    episode: int  # 0 for the seed's first
    options: dict[str, list[list[float]]]  # of a staged start
    line_up: dict[str, str]
    length: int
    ending: str
    payoff_name: str
    payoff: float
    scores: list[float]  # each team's, if the game has an outcome
    returns: list[float]  # each seat's
    unit: float  # of the positions
    lanes: int  # the size of a frame
    columns: dict[str, Column]


def write_replay(empty: Path, header: Header, tracks: Tracks) -> None:
    """Fill an empty file. Compressing it would take longer than the episode's play."""
    text = json.dumps({"format_version": FORMAT_VERSION, **vars(header)})
    with empty.open("r+b") as file:  # "wb" truncates, which makes ext4 flush the file at once
        # zipfile goes back to each member's start, which on disk doubles a small file's time.
        target = io.BytesIO() if tracks.actions.nbytes + tracks.fine.nbytes < _SMALL else file
        np.savez(target, header=np.array(text.encode()), **tracks._asdict())
        if isinstance(target, io.BytesIO):
            file.write(target.getbuffer())


def read_replay(path: Path) -> tuple[Header, Tracks]:
    with reading_arrays(path, "replay", MAX_BYTES) as arrays:
        return contents_of(arrays)


def contents_of(arrays: Mapping[str, Array]) -> tuple[Header, Tracks]:
    """Check a file's arrays, within the block of `reading_arrays`, which words the errors."""
    stored = json.loads(arrays["header"].item())
    _require("layers" not in stored, "it is a policy file")
    if stored["format_version"] not in (1, FORMAT_VERSION):
        raise UsageError(
            f"has format version {stored['format_version']!r:.20}, and this bots-env reads "
            f"up to {FORMAT_VERSION}: upgrade bots-env"
        )
    header = _header_from(stored)
    tracks = Tracks(*(arrays[name] for name in Tracks._fields))
    _check_header(header)
    _check_tracks(header, tracks)
    _check_columns(header, n_discs=tracks.fine.shape[1])
    return header, tracks


def _require(condition: bool | np.bool_, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def _header_from(stored: Mapping[str, Any]) -> Header:
    values = {}
    for name, annotation in Header.__annotations__.items():
        kind = cast(type, get_origin(annotation) or annotation)  # dict for dict[str, str]
        _require(type(stored[name]) is kind, f"its header's {name} is not a {kind.__name__}")
        values[name] = stored[name]
    values["columns"] = {
        name: Column(dtype, tuple(shape), offset, tuple(strides))
        for name, (dtype, shape, offset, strides) in stored["columns"].items()
    }
    return Header(**values)


def _check_header(header: Header) -> None:
    line_up, scores, returns = header.line_up, header.scores, header.returns
    rules = {
        "seed": 0 <= header.seed <= MAX_SEED,
        "episode": 0 <= header.episode < 2**62,
        "options": header.options.keys() <= {"positions", "velocities"},
        "line_up": all(seat == printable(seat) and type(line_up[seat]) is str for seat in line_up),
        "length": header.length > 0,
        "ending": header.ending in ("terminated", "truncated", "unfinished"),
        "scores": len(scores) in (0, 2) and all(map(_is_score, scores)),
        "payoff_name": header.payoff_name in ("reward", *(["margin"] if scores else []))
        or f"measures.{header.payoff_name}" in header.columns,
        "returns": len(returns) == len(line_up) and all(type(each) is float for each in returns),
        "unit": 2.0**-40 <= header.unit <= 2.0**10,
        "lanes": 0 < header.lanes <= MAX_BYTES // 2,
    }
    for name, holds in rules.items():
        if not holds:
            raise ValueError(f"its header's {name} cannot be {getattr(header, name)!r:.80}")


def _is_score(value: object) -> bool:
    return type(value) is float or (type(value) is int and abs(value) <= 2**63)


def _check_tracks(header: Header, tracks: Tracks) -> None:
    actions, fine, ends, changes = tracks
    length, n_seats = header.length, len(header.line_up)
    rules = {
        "actions": actions.dtype == "<f4" and actions.shape[:-1] == (length, n_seats),
        "fine": fine.dtype == "<u2" and fine.ndim == 3 and fine.shape[::2] == (length + 1, 2),
        "ends": ends.dtype == "<u4" and ends.shape == (length + 1,),
        "changes": changes.dtype in ("<u2", "<u4") and changes.shape[1:] == (2,),
    }
    for (name, holds), track in zip(rules.items(), tracks, strict=True):
        _require(holds, f"its {name} cannot be {track.dtype} of shape {track.shape}")
    _require(actions.min() >= -1 and actions.max() <= 1, "an action is not from -1 to 1")
    _require(ends[-1] == len(changes) and (ends[1:] >= ends[:-1]).all(), "its frames are mixed up")
    _require(changes[:, 0].max(initial=0) < header.lanes, "a change lies outside the frame")


def _check_columns(header: Header, n_discs: int) -> None:
    """Every column lies in the frame. Those that `Playback` reads by lanes have a fixed form."""
    forms = {"coarse": ("<i2", (n_discs, 2)), "marks": ("<u4", (n_discs,))}
    for name, column in header.columns.items():
        _require(column.fits(2 * header.lanes), f"its column {name!r:.80} is misplaced")
        if name.startswith("events."):
            forms[name] = ("<i8", (len(header.line_up),))
        elif name.startswith("measures.") or name == "rewards":
            forms[name] = ("<f4", (len(header.line_up),))
    for name, form in forms.items():
        dtype, shape, offset, strides = header.columns[name]
        is_on_lanes = all(n_bytes % 2 == 0 for n_bytes in (offset, *strides))
        _require((dtype, shape) == form and is_on_lanes, f"its column {name!r:.80} is not {form}")
