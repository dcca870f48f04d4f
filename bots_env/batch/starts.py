"""Checking the arguments of a reset: which worlds start, from what seeds, and staged how."""

import dataclasses
import difflib
import functools
import logging
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.staging import staged_discs
from bots_env.errors import OrderError, UsageError, UsageTypeError, unknown, whole_number
from bots_env.physics.streams import MAX_SEED
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.draws import WorldSettings

OPTIONS = ("positions", "velocities", "reset_mask")

_LIKE_A_MISSPELLING = 0.77  # "velocity" is one; "options", which PettingZoo's tests pass, is not


class Start(NamedTuple):
    which: Array  # (W,) the worlds that start
    seeds: Array  # (W,) uint64
    seeded: Array  # (W,) those of them that take their seed, and do not go on to the next episode
    staged: dict[int, Array]  # the discs of each world that is not placed at random


def read_start(
    seed: Any, options: Any, own: WorldSettings, worlds: Worlds, started: bool, reseed: bool
) -> Start:
    """With `reseed`, a world that is given no seed takes a fresh one, unless a mask omits any."""
    count = len(worlds.clocks)
    which = np.ones(count, bool)
    staged: dict[int, Array] = {}
    if isinstance(options, list | tuple) and len(options) == count:
        for w, given in enumerate(options):
            if _read_mask(_checked(given, own), 1).item():
                staged |= staged_discs(given or {}, own, worlds, np.array([w]))
            else:
                which[w] = False
    elif options is not None:
        which = _read_mask(_checked(options, own), count)
        staged = staged_discs(options, own, worlds, np.flatnonzero(which))
    if not started and not which.all():
        raise OrderError("The first reset starts every world, so its reset_mask cannot omit any.")

    seeds, seeded = _read_seeds(seed, count)
    if reseed and which.all() and not seeded.all():
        seeds, seeded = np.where(seeded, seeds, _counting(secrets.randbits(64), count)), which
    return Start(which, seeds, seeded & which, staged)


def _checked(options: Any, own: WorldSettings) -> Mapping[str, Any]:
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise UsageTypeError(
            f"options must be a dict, or a list of one for each world, not {options!r:.80}."
        )
    for key in options:
        if key in ("vary", *(field.name for field in dataclasses.fields(own.plain))):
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


def _read_seeds(seed: Any, count: int) -> tuple[Array, Array]:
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
