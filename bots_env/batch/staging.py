"""Checking a staged start: `reset(options={"positions": ..., "velocities": ...})`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.varying import check_can_stage
from bots_env.errors import UsageError
from bots_env.physics.placement import find_overlap
from bots_env.physics.worlds import ARENA, Worlds, skin_of
from bots_env.scenarios.draws import WorldSettings
from bots_env.scenarios.settings import Settings


def staged_discs(
    options: Mapping[str, Any], own: WorldSettings, worlds: Worlds, which: Array
) -> dict[int, Array]:
    """The discs (N,) that `options` asks for in each world listed; none for a random start."""
    if options.get("positions") is None:
        if options.get("velocities") is not None:
            raise UsageError("A staged start with velocities needs positions too.")
        return {}
    check_can_stage(own)
    settings = own.plain

    def where(k: int, count: int) -> str:
        is_for_all = count < len(which) or len(worlds.discs) == 1
        return "" if is_for_all else f" in world {which[k]}"

    def refuse(wrong: Any, message: str) -> None:
        if wrong.any():
            k, i = np.argwhere(wrong)[0]
            raise UsageError(message.format(_name(settings, i) + where(k, len(wrong))))

    def read(key: str) -> Array:
        values = _read(options[key], key, settings, len(worlds.discs))
        values = values[which] if values.ndim == 3 else values[None]
        refuse(~np.isfinite(values).all(axis=-1), f"{key}: {{}} is NaN or infinite.")
        return values

    positions = read("positions")
    is_moving = options.get("velocities") is not None
    velocities = read("velocities") if is_moving else np.zeros_like(positions)
    positions, velocities = np.broadcast_arrays(positions, velocities)

    low = settings.radius
    high = (settings.width - low, settings.height - low)
    outside = ((positions < low) | (positions > high)).any(axis=-1)
    span = f"from ({low:g}, {low:g}) to ({high[0]:g}, {high[1]:g})"
    refuse(outside, f"positions: {{}} is not within the walls; centres run {span}.")
    with np.errstate(over="ignore"):
        speeds = np.hypot(velocities[..., 0], velocities[..., 1])
    too_fast = speeds > settings.max_speed * (1 + 1e-12)
    refuse(too_fast, f"velocities: {{}} is over max_speed, {settings.max_speed:g}.")
    stationary = np.arange(settings.n_discs) >= settings.n_movable
    refuse(stationary & (speeds > 0), "velocities: {} is stationary and must be at rest.")

    discs = np.zeros(speeds.shape, worlds.discs.dtype)
    discs["x"], discs["y"] = np.moveaxis(positions, -1, 0)
    discs["vx"], discs["vy"] = np.moveaxis(np.where(speeds[..., None] > 0, velocities, 0), -1, 0)
    discs["solid"] = discs["present"] = True
    arena = np.zeros(1, ARENA)
    arena["radius"], arena["skin"] = low, skin_of(settings.width, settings.height)
    for k in range(len(discs)):
        i, j = find_overlap(arena, worlds.grid, discs[k])
        if i >= 0:
            pair = f"{_name(settings, i)} and {_name(settings, j)}{where(k, len(discs))}"
            raise UsageError(f"positions: {pair} overlap; centres must be {2 * low:g} apart.")
    return {w: discs[k % len(discs)] for k, w in enumerate(which.tolist())}


def stage(discs: Array, staged: Array) -> None:
    """Put one world's discs where `staged_discs` says."""
    for name in ("x", "y", "vx", "vy"):
        discs[name] = staged[name]


def _read(given: Any, key: str, settings: Settings, num_worlds: int) -> Array:
    shape = (settings.n_discs, 2)
    try:
        values = np.asarray(given).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise UsageError(f"{key} must be numbers of shape {shape}: {error}") from error
    if values.shape not in (shape, (num_worlds, *shape)):
        raise UsageError(f"{key} must have shape {shape}, a row for each disc, not {values.shape}.")
    return values


def _name(settings: Settings, i: int) -> str:
    return settings.seats[i] if i < settings.n_seats else f"disc {i}"
