"""Gymnasium's `np_random` and `np_random_seed`, kept true to the worlds' own seeds.

Wrappers draw from `np_random`. The game does not, but one seed repeats both. The two are kept in
the attributes that Gymnasium's checker reads.
"""

import secrets
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bots_env.batch.base import Environment
from bots_env.errors import UsageTypeError

R = TypeVar("R")
Seed = int | tuple[int, ...]

_ASSIGNED = -1  # Gymnasium's seed for a generator that was assigned


def _generator(env: Environment) -> np.random.Generator:
    """A generator for wrappers. If you assign one, each unseeded reset draws its seed there."""
    _seed(env)
    generator: np.random.Generator = vars(env)["_np_random"]
    return generator


def _assign(env: Environment, generator: np.random.Generator) -> None:
    if not isinstance(generator, np.random.Generator):
        raise UsageTypeError(f"np_random must be numpy's Generator, not {generator!r:.80}.")
    vars(env).update(_np_random=generator, _np_random_seed=_ASSIGNED)
    env.simulation.lineage.forget()


def _seed(env: Environment) -> Seed:
    """What to pass to `reset` to have the same episodes again, from the first."""
    if vars(env).get("_np_random_seed") is None:
        _use(env, secrets.randbits(64))
    seed: Seed = vars(env)["_np_random_seed"]
    return seed


def _use(env: Environment, seed: Seed) -> None:
    vars(env).update(_np_random=np.random.default_rng(seed), _np_random_seed=seed)


np_random: Any = property(_generator, _assign)
np_random_seed: Any = property(_seed)


def seeded_reset(env: Environment, reset: Callable[[Any, Any], R], seed: Any, options: Any) -> R:
    """Call `reset(seed, options)` for an environment that has those two properties."""
    before, simulation = vars(env).get("_np_random_seed"), env.simulation
    if seed is None and before == _ASSIGNED and not simulation.lineage.is_duplicate():
        simulation.lineage.go_on()
        return reset(int(_generator(env).integers(2**63)), options)
    result = reset(seed, options)
    seeds = simulation.worlds.clocks["seed"]
    now = int(seeds[0]) if (np.diff(seeds) == 1).all() else tuple(seeds.tolist())
    if seed is not None or now != before:
        _use(env, now)
    return result
