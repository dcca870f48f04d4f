"""Giving a job's copy of a user's policy random draws that are not those of the other copies."""

import gc
import random
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np


def reseed(policies: list[Any], seed: int, in_worker: bool) -> None:
    """Seed each generator that they can reach from `seed` and from its own next draw.

    A worker process has its own copy of everything. On a thread only a policy's attributes are
    copies, and what its code refers to is the user's, which is left alone.
    """
    torch = sys.modules.get("torch")
    if in_worker:  # forked workers begin with the same global generators
        numpys = np.random.get_state.__self__  # type: ignore[attr-defined]
        policies = [*policies, numpys, torch and torch.default_generator]

    def mixed(draw: float) -> int:
        return int(np.random.SeedSequence([seed, int(draw * 2**53)]).generate_state(1)[0])

    for found in _reachable(policies, in_worker):
        kind = type(found)
        if issubclass(kind, np.random.Generator):
            found.bit_generator.state = type(found.bit_generator)(mixed(found.random())).state
        elif issubclass(kind, np.random.RandomState | random.Random):
            found.seed(mixed(found.random()))
        elif torch is not None and kind is torch.Generator:
            found.manual_seed(mixed(torch.rand((), generator=found, device=found.device).item()))


def _reachable(roots: list[Any], through_code: bool) -> Iterator[Any]:
    """Through attributes and items, and perhaps classes, closures and the globals they name."""
    ends = (types.ModuleType, *(() if through_code else (type, types.FunctionType)))
    seen: dict[int, Any] = {}
    waiting = list(roots)
    while waiting:
        found = waiting.pop()
        if id(found) in seen or issubclass(type(found), ends):
            continue
        seen[id(found)] = found
        yield found
        if type(found) is types.FunctionType:
            waiting += map(found.__globals__.get, found.__code__.co_names)
            waiting += [found.__closure__, found.__defaults__, found.__kwdefaults__]
        else:
            waiting += gc.get_referents(found)
