"""Plane geometry on pairs of floats."""

import math

from bots_env.arrays import Record
from bots_env.compilation import helper
from bots_env.compilation.simd import either


@helper
def length(x: float, y: float) -> float:
    """The length of the vector (x, y)."""
    return math.sqrt(x * x + y * y)


@helper
def unit(x: float, y: float) -> tuple[float, float]:
    """The direction of (x, y), or (0, 0) if it has none."""
    size = length(x, y)
    return either(size > 0, x / size, 0.0), either(size > 0, y / size, 0.0)


@helper
def turned(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    """(x, y) turned by an angle that runs from the x axis towards the y axis."""
    return x * cos - y * sin, x * sin + y * cos


@helper
def squared_distance(a: Record, b: Record) -> float:
    dx, dy = b.x - a.x, b.y - a.y
    return float(dx * dx + dy * dy)
