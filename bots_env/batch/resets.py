"""Checking the arguments of a reset: which worlds start, from what seeds, and staged how."""

import difflib
import functools
import logging
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import OrderError, UsageError, UsageTypeError, unknown, whole_number
from bots_env.physics.placement import find_overlap
from bots_env.physics.streams import MAX_SEED
from bots_env.physics.worlds import ARENA, Worlds, skin_of
from bots_env.scenarios.draws import WorldSettings
from bots_env.scenarios.settings import Settings

OPTIONS = ("positions", "velocities", "reset_mask")

_OF_A_STAGE = ("width", "height", "radius", "max_speed")
_LIKE_A_MISSPELLING = 0.77  # "velocity" is one; "options", which PettingZoo's tests pass, is not


class Start(NamedTuple):
    which: Array  # (W,) the worlds that start
    seeds: Array  # (W,) uint64
    seeded: Array  # (W,) those of them that take their seed, and do not go on to the next episode
    staged: dict[int, Array]  # the discs of each world that is not placed at random


def read_start(
    seed: object,
    options: Any,
    world_settings: WorldSettings,
    worlds: Worlds,
    started: bool,
    reseed: bool,
) -> Start:
    """With `reseed`, a world that is given no seed takes a fresh one, unless a mask omits any."""
    count = len(worlds.clocks)
    which = np.ones(count, bool)
    staged: dict[int, Array] = {}
    if isinstance(options, list | tuple) and len(options) == count:
        for w, given in enumerate(options):
            if _read_mask(_checked(given, world_settings), 1).item():
                staged |= _staged_discs(given or {}, world_settings, worlds, np.array([w]))
            else:
                which[w] = False
    elif options is not None:
        which = _read_mask(_checked(options, world_settings), count)
        staged = _staged_discs(options, world_settings, worlds, np.flatnonzero(which))
    if not started and not which.all():
        raise OrderError("The first reset starts every world, so its reset_mask cannot omit any.")

    seeds, seeded = _read_seeds(seed, count)
    if reseed and which.all() and not seeded.all():
        seeds, seeded = np.where(seeded, seeds, _counting(secrets.randbits(64), count)), which
    return Start(which, seeds, seeded & which, staged)


def _checked(options: object, world_settings: WorldSettings) -> Mapping[str, Any]:
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise UsageTypeError(
            f"options must be a dict, or a list of one for each world, not {options!r:.80}."
        )
    for key in options:
        if key in ("vary", *world_settings.plain.names()):
            raise UsageError(f"{key} is no option of reset(). To change a setting, assign vary.")
        if key not in OPTIONS:
            if difflib.get_close_matches(str(key).lower(), OPTIONS, 1, _LIKE_A_MISSPELLING):
                raise UsageError(unknown("option", key, OPTIONS))
            _announce_unused(str(key))
    return options


@functools.lru_cache(maxsize=256)
def _announce_unused(key: str) -> None:
    """It cannot be refused, for wrappers and PettingZoo's own tests pass on keys of theirs."""
    logging.getLogger("bots_env").warning(
        "bots-env: reset() has no use for the option %r; it reads %s.", key, ", ".join(OPTIONS)
    )


def _read_mask(options: Mapping[str, Any], count: int) -> Array:
    given = options.get("reset_mask")
    if given is None:
        return np.ones(count, bool)
    rule = f"reset_mask must be True or False for each world, in shape ({count},)"
    try:
        mask = np.asarray(given).copy()
    except (TypeError, ValueError) as error:
        raise UsageTypeError(f"{rule}: {error}") from error
    if mask.dtype != bool or mask.shape != (count,):
        raise UsageTypeError(f"{rule}, not {mask.dtype} in shape {mask.shape}.")
    return mask


def _read_seeds(seed: object, count: int) -> tuple[Array, Array]:
    if hasattr(seed, "tolist"):
        seed = seed.tolist()
    if seed is None:
        return np.zeros(count, np.uint64), np.zeros(count, bool)
    if isinstance(seed, str | bytes) or not isinstance(seed, Sequence):
        return _counting(whole_number("seed", seed, 0, MAX_SEED), count), np.ones(count, bool)
    if len(seed) != count:
        raise UsageError(f"A list of seeds needs {count:,}, one for each world, not {len(seed):,}.")
    seeds = [0 if own is None else whole_number("seed", own, 0, MAX_SEED) for own in seed]
    return np.array(seeds, np.uint64), np.array([own is not None for own in seed])


def _counting(first: int, count: int) -> Array:
    return np.uint64(first) + np.arange(count, dtype=np.uint64)


def _check_can_stage(world_settings: WorldSettings) -> None:
    """A staged start is checked before the worlds have drawn."""
    extent = world_settings.extent
    for name in world_settings.variation:
        if name in _OF_A_STAGE or name in extent.counts or name in extent.motions:
            raise UsageError(
                f"A staged start needs one arena and all its discs, but {name} varies."
            )


def _staged_discs(
    options: Mapping[str, Any], world_settings: WorldSettings, worlds: Worlds, which: Array
) -> dict[int, Array]:
    """The discs (N,) that `options` asks for in each world listed; none for a random start."""
    if options.get("positions") is None:
        if options.get("velocities") is not None:
            raise UsageError("A staged start with velocities needs positions too.")
        return {}
    _check_can_stage(world_settings)
    settings = world_settings.plain

    def where(k: int, count: int) -> str:
        is_for_all = count < len(which) or len(worlds.discs) == 1
        return "" if is_for_all else f" in world {which[k]}"

    def refuse(wrong: Array | np.bool_, message: str) -> None:
        if wrong.any():
            k, i = np.argwhere(wrong)[0]
            raise UsageError(message.format(_name(settings, i) + where(k, np.shape(wrong)[0])))

    def read(key: str) -> Array:
        values = _read_pairs(options[key], key, settings, len(worlds.discs))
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


def _read_pairs(given: object, key: str, settings: Settings, num_worlds: int) -> Array:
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
