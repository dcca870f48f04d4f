"""The colours of everything but the game's own pieces."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from bots_env.arrays import Array
from bots_env.scenarios.scene import Colour

OUTSIDE: Colour = (10, 12, 18)
FLOOR: Colour = (19, 23, 33)
GRID: Colour = (26, 31, 44)
WALL: Colour = (66, 76, 100)
PANEL: Colour = (28, 33, 46)
CONTROL: Colour = (46, 54, 74)
MUTED: Colour = (154, 164, 186)


def faded(colours: ArrayLike, strength: ArrayLike) -> Array:
    """Colours as they look when laid thinly on the floor."""
    mixed: Array = FLOOR + (np.asarray(colours, float) - FLOOR) * np.asarray(strength)
    return mixed


def tint(colour: Colour, strength: float) -> Colour:
    red, green, blue = faded(colour, strength)
    return round(red), round(green), round(blue)


def clipped(colour: Iterable[float]) -> Colour:
    """In whole numbers from 0 to 255."""
    red, green, blue = (min(max(round(part), 0), 255) for part in colour)
    return red, green, blue


def as_hex(colour: Iterable[float]) -> str:
    """As style sheets write it, such as "#e85e32"."""
    return "#" + bytes(clipped(colour)).hex()
