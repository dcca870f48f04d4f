"""Random streams that live in arrays, one SplitMix64 generator an element."""

import math

import numpy as np

from bots_env.arrays import Array, Record
from bots_env.compilation import helper
from bots_env.compilation.simd import unsigned

STREAM = np.dtype([("state", np.uint64)], align=True)

MAX_SEED = 2**64 - 1

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@helper
def _scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def branch(key: np.uint64, number: int) -> np.uint64:
    """A new key, unrelated to `key` and to its other branches."""
    return _scramble(_scramble(key) + np.uint64(number + 1) * _GOLDEN_GAMMA)


@helper
def uniform(stream: Record) -> float:
    """A draw from [0, 1)."""
    stream.state += _GOLDEN_GAMMA
    return as_uniform(_scramble(stream.state))


@helper
def as_uniform(bits: np.uint64) -> float:
    """Random bits as a number in [0, 1)."""
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@helper
def below(stream: Record, count: int) -> int:
    """A draw from 0, 1, ..., count - 1."""
    return int(uniform(stream) * count)


@helper
def random_direction(stream: Record) -> tuple[float, float]:
    """A uniformly random unit vector."""
    while True:
        x, y = 2 * uniform(stream) - 1, 2 * uniform(stream) - 1
        squared = x * x + y * y
        if 0 < squared <= 1:
            length = math.sqrt(squared)
            return x / length, y / length


@helper
def shuffle(stream: Record, order: Array) -> None:
    """Fill `order` with a uniformly random permutation of its own indices."""
    # Drawn in a loop of their own, for some CPUs make a read wait until each earlier write's
    # place is known.
    for i in range(len(order)):
        order[i] = below(stream, i + 1)
    for i in range(len(order)):
        j = unsigned(order[i])
        order[i] = order[j]
        order[j] = i
