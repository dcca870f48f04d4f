"""The checks that stand between a caller's actions and the kernels."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

from bots_env.arrays import Array
from bots_env.compilation import helper, kernel
from bots_env.compilation.simd import ROW, row_is_finite, unsigned
from bots_env.errors import UsageError, UsageTypeError, whole_number
from bots_env.physics.clock import begin_cycle
from bots_env.physics.streams import uniform
from bots_env.physics.worlds import AX, AY, EXTRA, INTERACT, Worlds
from bots_env.scenarios.actions import ActionLayout

Action: TypeAlias = tuple[float, float, float]
"""`(ax, ay, interact)`, each from -1 to 1."""

MAX_HOLD = 1000

_FLOAT32 = np.dtype(np.float32)


def checked_hold(cycles: Any) -> int:
    """For how many cycles an action lasts."""
    return whole_number("hold", cycles, 1, MAX_HOLD)


def as_numbers(given: Any, shape: tuple[int, ...], source: str) -> Array:
    try:
        values = np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"{source} must be numbers of shape {shape}: {error}") from error
    if values.dtype.kind not in "biuf":
        advice = " If it makes a policy, put () after its name." if callable(given) else ""
        rule = f"{source} must be numbers of shape {shape}"
        raise UsageTypeError(f"{rule}, not {given!r:.80}.{advice}")
    if values.shape != shape:
        raise UsageError(f"{source} must have shape {shape}, not {values.shape}.")
    return values


def read_actions(
    given: Any,
    seats: tuple[int, ...],
    layout: ActionLayout,
    continuous: bool,
    source: str,
    who: Callable[..., str],
    absent: Array | None = None,
) -> Array:
    """Check actions for an array of `seats`, and return them as float32 of shape (*seats, width).

    In an error, `source` names all the actions and `who(*index)` names one. The actions of the
    seats in the mask `absent` may be any numbers.
    """
    values = as_numbers(given, (*seats, layout.width) if continuous else seats, source)
    is_ready = continuous and values.dtype == _FLOAT32 and values.flags.carray
    if is_ready and _finite_check()(values.ravel()):
        return values
    if absent is not None:
        values = np.where(absent[..., None] if continuous else absent, 0, values)
    if not continuous:
        last = layout.n_discrete - 1
        valid = (values >= 0) & (values <= last) & (values == np.floor(values * 1.0))
        _refuse(values, valid, len(seats), who, f"a whole number from 0 to {last}")
        return layout.from_discrete(values)
    _refuse(values, np.isfinite(values), len(seats), who, "finite, with no NaN or infinity")
    # Clipped first, or a huge finite value would become infinite.
    return np.array(values.clip(-1.0, 1.0), np.float32, order="C")


def _refuse(values: Array, valid: Array, n_axes: int, who: Callable[..., str], rule: str) -> None:
    if np.count_nonzero(valid) < valid.size:
        index = tuple(np.argwhere(~valid)[0][:n_axes])
        raise UsageError(f"{who(*index)} must be {rule}, not {values[index]}.")


@functools.cache
def _finite_check() -> Callable[[Array], bool]:
    return _are_finite.compiled_for(np.zeros(0, np.float32))


@kernel
def _are_finite(values: Array) -> bool:
    finite, rest = True, len(values) % ROW
    for start in range(rest, len(values), ROW):
        finite &= row_is_finite(values, start)
    for k in range(rest):
        finite &= math.isfinite(values[k])
    return finite


def stacked(rows: tuple[Any, ...], width: int) -> Array | None:
    """A few finite rows of float32 as (1, rows, width), in a third of `read_actions`' time.

    Returns None for anything else.
    """
    if not 0 < len(rows) <= ROW:
        return None
    for row in rows:  # numba would overlook the order of the bytes
        if type(row) is not ndarray or row.dtype is not _FLOAT32:
            return None
    stack, actions = _stacker(len(rows)), np.empty((1, len(rows), width), _FLOAT32)
    try:
        return actions if stack(rows, actions) else None
    except TypeError:  # one is not a flat, contiguous and writable array
        return None


@functools.cache
def _stacker(count: int) -> Callable[[tuple[Any, ...], Array], bool]:
    row, actions = np.zeros(0, np.float32), np.zeros((0, 0, 0), np.float32)
    return _stack.only_for((row,) * count, actions)


@kernel
def _stack(rows: tuple[Array, ...], actions: Array) -> bool:
    for i, row in enumerate(rows):
        if len(row) != actions.shape[2]:
            return False
        for k in range(len(row)):
            if not math.isfinite(row[k]):
                return False
            actions[0, i, k] = row[k]
    return True


@helper
def clipped(value: float) -> float:
    """`value` within [-1, 1]. Even NaN comes out finite, so no policy's kernel can harm a world."""
    return min(value, 1.0) if value > -1.0 else -1.0


@kernel
def take_actions(
    worlds: Worlds, seats: Array, actions: Array, discrete: bool, are_last: bool
) -> None:
    """Give `seats` their (W, seats, width) actions. A discrete interact draws its strength.

    With the last actions the cycle begins, which saves a call.
    """
    for w in worlds.active:
        for k in range(len(seats)):
            given, action = actions[w, k], worlds.actions[w, unsigned(seats[k])]
            action[AX], action[AY] = clipped(given[AX]), clipped(given[AY])
            action[INTERACT] = clipped(given[INTERACT])
            for j in range(EXTRA, len(action)):
                action[j] = clipped(given[j])
            if discrete and given[INTERACT] > 0:
                action[INTERACT] = 1 - uniform(worlds.seat_streams[w, seats[k]])
        if are_last:
            begin_cycle(worlds, w)
