"""Gymnasium's `np_random` and `np_random_seed`, kept true to the worlds' own seeds."""

import secrets
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bots_env.errors import UsageTypeError

R = TypeVar("R")

_ASSIGNED = -1  # Gymnasium's seed for a generator that was assigned


class Seeded:
    """Wrappers draw from `np_random`. The game does not, but one seed repeats both."""

    _np_random: Any = None
    _np_random_seed: Any = None
    _lineage: Any
    world: Any

    @property
    def np_random(self) -> Any:
        """A generator for wrappers. If you assign one, each unseeded reset draws its seed there."""
        if self._np_random is None:
            self._use_seed(secrets.randbits(64))
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise UsageTypeError(f"np_random must be numpy's Generator, not {generator!r:.80}.")
        self._np_random, self._np_random_seed = generator, _ASSIGNED
        self._lineage.forget()

    @property
    def np_random_seed(self) -> Any:
        """What to pass to `reset` to have the same episodes again, from the first."""
        if self._np_random_seed is None:
            self._use_seed(secrets.randbits(64))
        return self._np_random_seed

    def _use_seed(self, seed: Any) -> None:
        self._np_random, self._np_random_seed = np.random.default_rng(seed), seed

    def _seeded_reset(self, reset: Callable[[Any, Any], R], seed: Any, options: Any) -> R:
        if seed is None and self._np_random_seed == _ASSIGNED and not self._lineage.is_duplicate():
            self._lineage.go_on()
            return reset(int(self._np_random.integers(2**63)), options)
        result = reset(seed, options)
        seeds = np.array(self.world.seed, np.uint64, ndmin=1)
        now = int(seeds[0]) if (np.diff(seeds) == 1).all() else tuple(seeds.tolist())
        if seed is not None or now != self._np_random_seed:
            self._use_seed(now)
        return result
