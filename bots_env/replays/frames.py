"""A frame: all that a game's `draw` can read of one cycle, as a row of 16-bit lanes.

A replay stores each frame as its changes from the one before. Positions are whole numbers of a
small unit. Their low halves change all the time, so only their high halves are in the frame.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.snapshots import split_by_name
from bots_env.batch.storage import state_arrays
from bots_env.compilation.lanes import ROW
from bots_env.errors import UsageError, UsageTypeError, unknown
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.scenario import Scenario

PRESENT, SOLID, COLLIDED, TURNED, HIT = (1 << bit for bit in range(5))
"""A disc's `marks` are the sum of its flags, and of `HIT` times one more than its `hit`."""

_STEPS_PER_RADIUS = 2**13
_HIGH_HALF = 0xFFFFFFFF_00000000  # of a float64: six digits, which is enough to draw


class Column(NamedTuple):
    """Where in a frame's bytes one named array lies."""

    dtype: str
    shape: tuple[int, ...]
    offset: int
    strides: tuple[int, ...]

    def of(self, frame: Array) -> Array:
        return np.ndarray(self.shape, self.dtype, frame, self.offset, self.strides)


class FrameLayout:
    """The frame of one game and size. It starts with `coarse` and `marks`."""

    def __init__(self, scenario: Scenario[Any], worlds: Worlds, state: Any) -> None:
        count = scenario.settings.n_discs
        self.sources = {
            name: array
            for name, array in state_arrays(worlds, state).items()
            if name in ("measures", "events") or name.startswith("game.")
        }
        """The arrays that are copied into it whole."""

        parts = {"coarse": np.empty((count, 2), "<i2"), "marks": np.empty(count, "<u4")}
        parts |= {name: np.empty_like(array[0], order="C") for name, array in self.sources.items()}
        starts = np.cumsum([0, *(-(-part.nbytes // 8) * 8 for part in parts.values())])
        frame = np.zeros(-(-starts[-1] // (4 * ROW)) * 2 * ROW, np.uint16)
        views: dict[str, Array] = {
            name: np.ndarray(part.shape, part.dtype, frame, start)
            for (name, part), start in zip(parts.items(), starts, strict=False)
        }
        self.lanes, self.starts = len(frame), starts[2:-1].copy()
        fields = split_by_name(scenario, views)
        undrawn = _undrawn(scenario, [name for name in fields if name.startswith("game.")])
        self.columns = {
            name: Column(v.dtype.str, v.shape, v.ctypes.data - frame.ctypes.data, v.strides)
            for name, v in fields.items()
            if v.size and v.dtype.kind in "biuf" and not f"{name}.".startswith(undrawn)
        }
        self.watched = _watched(self.columns, frame)
        """For each `ROW` of lanes, a bit for each whose changes are stored."""

    def source_bytes(self) -> tuple[Array, ...]:
        """Each of the `sources` as (W, bytes)."""
        arrays = map(np.ascontiguousarray, self.sources.values())
        return tuple(array.reshape(len(array), -1).view(np.uint8) for array in arrays)


def _undrawn(scenario: Scenario[Any], fields: list[str]) -> tuple[str, ...]:
    """How the names start of the fields that a game leaves out."""
    game = type(scenario).__name__
    if isinstance(scenario.undrawn, str):
        raise UsageTypeError(f"{game}.undrawn is a tuple of names: ({scenario.undrawn!r},).")
    starts = {name: f"game.{name}." for name in scenario.undrawn}
    for name, start in starts.items():
        if not any(f"{field}.".startswith(start) for field in fields):
            valid = [field.removeprefix("game.") for field in fields]
            raise UsageError(f"{game}.undrawn: {unknown('field', name, valid)}")
    return tuple(starts.values())


def _watched(columns: Mapping[str, Column], frame: Array) -> Array:
    for column in columns.values():
        bits = column._replace(dtype=f"<u{column.dtype[2:]}").of(frame)
        bits[...] = _HIGH_HALF if column.dtype == "<f8" else np.iinfo(bits.dtype).max
    return np.packbits(frame != 0, bitorder="little").view("<u4").astype(np.int64)


def unit_for(arena: Any) -> float:
    """The step of positions: a power of two, which is 1/2048 for a radius of 5."""
    finest = max(arena["radius"] / _STEPS_PER_RADIUS, max(arena["width"], arena["height"]) / 2**29)
    return float(2.0 ** math.floor(math.log2(finest)))
