"""Checking a staged start: `reset(options={"positions": ..., "velocities": ...})`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError, UsageTypeError
from bots_env.physics.placement import find_overlap
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.settings import Settings


def staged_discs(options: Any, settings: Settings, worlds: Worlds) -> Array | None:
    """The discs that `options` asks for, of shape (1 or W, N), or None for a random start."""
    if options is None:
        return None
    if not isinstance(options, Mapping):
        raise UsageTypeError(f"options must be a dict, not {options!r:.80}.")
    if options.get("positions") is None:
        if options.get("velocities") is not None:
            raise UsageError("A staged start with velocities needs positions too.")
        return None

    positions = _read(options, "positions", settings, worlds)
    velocities = np.zeros_like(positions)
    if options.get("velocities") is not None:
        velocities = _read(options, "velocities", settings, worlds)
    positions, velocities = np.broadcast_arrays(positions, velocities)

    low = settings.radius
    high = (settings.width - low, settings.height - low)
    outside = ((positions < low) | (positions > high)).any(axis=-1)
    span = f"from ({low:g}, {low:g}) to ({high[0]:g}, {high[1]:g})"
    _refuse(outside, settings, f"positions: {{}} is not within the walls; centres run {span}.")
    with np.errstate(over="ignore"):
        speeds = np.hypot(velocities[..., 0], velocities[..., 1])
    too_fast = speeds > settings.max_speed * (1 + 1e-12)
    _refuse(too_fast, settings, f"velocities: {{}} is over max_speed, {settings.max_speed:g}.")
    stationary = np.arange(settings.n_discs) >= worlds.order.shape[1]
    _refuse(
        stationary & (speeds > 0), settings, "velocities: {} is stationary and must be at rest."
    )

    discs = np.zeros(speeds.shape, worlds.discs.dtype)
    discs["x"], discs["y"] = np.moveaxis(positions, -1, 0)
    discs["vx"], discs["vy"] = np.moveaxis(np.where(speeds[..., None] > 0, velocities, 0), -1, 0)
    discs["facing"], discs["solid"] = 1, True
    for w in range(len(discs)):
        i, j = find_overlap(worlds.arena, worlds.grid, discs[w])
        if i >= 0:
            pair = f"{_name(settings, i)} and {_name(settings, j)}{_world(w, len(discs))}"
            raise UsageError(f"positions: {pair} overlap; centres must be {2 * low:g} apart.")
    return discs


def _read(options: Mapping[str, Any], key: str, settings: Settings, worlds: Worlds) -> Array:
    shape = (settings.n_discs, 2)
    try:
        values = np.asarray(options[key]).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise UsageError(f"{key} must be numbers of shape {shape}: {error}") from error
    if values.shape not in (shape, (len(worlds.discs), *shape)):
        raise UsageError(f"{key} must have shape {shape}, a row a disc, not {values.shape}.")
    values = values.reshape(-1, *shape)
    _refuse(~np.isfinite(values).all(axis=-1), settings, f"{key}: {{}} is NaN or infinite.")
    return values


def _refuse(wrong: Any, settings: Settings, message: str) -> None:
    if wrong.any():
        w, i = np.argwhere(wrong)[0]
        raise UsageError(message.format(_name(settings, i) + _world(w, len(wrong))))


def _name(settings: Settings, i: int) -> str:
    return settings.seats[i] if i < settings.n_seats else f"disc {i}"


def _world(w: int, count: int) -> str:
    return f" in world {w}" if count > 1 else ""
