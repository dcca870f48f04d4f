"""A frame: all that is shown of one cycle, as a row of 16-bit lanes.

A replay stores each frame as its changes from the one before. A position is an int32 count of a
small unit. Its low half changes in every cycle, so it has a track of its own, `fine`, and only the
high half is in the frame, as `coarse`.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.simulation import Simulation
from bots_env.batch.storage import split_by_name, state_arrays
from bots_env.compilation.simd import WIDE
from bots_env.errors import UsageError, UsageTypeError, unknown
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings

PRESENT, SOLID, COLLIDED, TURNED, HIT = 1, 2, 4, 8, 16
"""A disc's `marks` are the sum of its flags, and of `HIT` times one more than its `hit`."""

_HIGH_HALF = 0xFFFFFFFF_00000000  # of a float64: six digits, which is enough for a picture


class Column(NamedTuple):
    """Where in a frame's bytes one named array lies."""

    dtype: str
    shape: tuple[int, ...]
    offset: int
    strides: tuple[int, ...]

    def of(self, frame: Array) -> Array:
        """The array, as a view of a frame."""
        return np.ndarray(self.shape, self.dtype, frame, self.offset, self.strides)

    def fits(self, n_bytes: int) -> bool:
        """Whether it is of plain numbers that lie within a frame and do not overlap.

        numpy checks a view's bounds too, but its arithmetic can overflow.
        """
        if not re.fullmatch(r"\|[biu]1|<[iuf][248]", self.dtype) or 0 in self.shape:
            return False
        numbers = (self.offset, *self.shape, *self.strides)
        if not all(type(number) is int and number >= 0 for number in numbers):
            return False
        extent = np.dtype(self.dtype).itemsize
        for count, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if count > 1 and stride < extent:
                return False
            extent += (count - 1) * stride
        return self.offset + extent <= n_bytes


class FrameLayout:
    """The frame of one simulation: `coarse`, `marks`, and then a copy of each of the `sources`."""

    def __init__(self, simulation: Simulation) -> None:
        scenario, n_discs = simulation.scenario, simulation.settings.n_discs
        # The standings need the payoff at each cycle. A reward cannot be told from the state.
        kept = ("measures", "events", *(["rewards"] if scenario.payoff_name == "reward" else []))
        self.sources = {
            name: array
            for name, array in state_arrays(simulation.worlds, simulation.state).items()
            if name in kept or name.startswith("game.")
        }
        parts = {"coarse": np.empty((n_discs, 2), "<i2"), "marks": np.empty(n_discs, "<u4")}
        parts |= {name: array[0] for name, array in self.sources.items()}
        starts, n_bytes = {}, 0
        for name, part in parts.items():
            starts[name] = n_bytes
            n_bytes += _round_up(part.nbytes, 8)
        self.source_starts = np.array([starts[name] for name in self.sources])
        self.lanes = _round_up(n_bytes // 2, WIDE)  # the tape compares so many at a time

        frame = np.zeros(self.lanes, np.uint16)
        views: dict[str, Array] = {
            name: np.ndarray(part.shape, part.dtype, frame, starts[name])
            for name, part in parts.items()
        }
        fields = split_by_name(scenario, views)
        undrawn = _undrawn_fields(scenario, [name for name in fields if name.startswith("game.")])
        self.columns = {
            name: Column(v.dtype.str, v.shape, v.ctypes.data - frame.ctypes.data, v.strides)
            for name, v in fields.items()
            if v.size and v.dtype.kind in "biuf" and name not in undrawn
        }

    def watched_lanes(self) -> Array:
        """The lanes whose changes are stored, as a bit each, with a number for each `WIDE`."""
        frame = np.zeros(self.lanes, np.uint16)
        for column in self.columns.values():
            bits = column._replace(dtype=f"<u{column.dtype[2:]}").of(frame)
            bits[...] = _HIGH_HALF if column.dtype == "<f8" else np.iinfo(bits.dtype).max
        return np.packbits(frame != 0, bitorder="little").view("<i8")


def _round_up(number: int, step: int) -> int:
    return math.ceil(number / step) * step


def _undrawn_fields(scenario: Scenario[Settings], fields: list[str]) -> list[str]:
    """Those of the game's fields that its `undrawn` names, alone or as part of an array."""
    game, undrawn = type(scenario).__name__, []
    if isinstance(scenario.undrawn, str):
        raise UsageTypeError(f"{game}.undrawn is a tuple of names: ({scenario.undrawn!r},).")
    for name in scenario.undrawn:
        named = [field for field in fields if f"{field}.".startswith(f"game.{name}.")]
        if not named:
            valid = [field.removeprefix("game.") for field in fields]
            raise UsageError(f"{game}.undrawn: {unknown('field', name, valid)}")
        undrawn += named
    return undrawn


def unit_for(radius: float, width: float, height: float) -> float:
    """The step of positions: a power of two, which is 1/2048 for a radius of 5."""
    finest = max(radius / 2**13, max(width, height) / 2**29)
    return math.ldexp(1, math.floor(math.log2(finest)))
