"""Smooth strokes on an array of pixels. Every disc, trail and arrow is made of them.

pygame's own shapes snap to whole pixels, so slow discs would jitter, and cost a call each.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from bots_env.arrays import Array
from bots_env.compilation import helper, kernel


def stroke(
    pixels: Array,
    starts: Array,
    ends: Array,
    radii: ArrayLike,
    colours: ArrayLike,
    *,
    lighten: bool = False,
) -> None:
    """Paint lines with round ends, in order. A line of no length is a disc.

    `starts` and `ends` are (lines, 2), in pixels. With `lighten` a line darkens nothing, and
    the joints of a path do not show.
    """
    lines = np.empty((len(starts), 8))
    lines[:, 0:2], lines[:, 2:4], lines[:, 4], lines[:, 5:] = starts, ends, radii, colours
    _paint(pixels, lines, lighten)


def dots(pixels: Array, centres: Array, radii: ArrayLike, colours: ArrayLike) -> None:
    stroke(pixels, centres, centres, radii, colours)


def outline(pixels: Array, centres: Array, radius: float, width: float, colour: ArrayLike) -> None:
    """Paint circles that are not filled."""
    angles = np.linspace(0, 2 * math.pi, 1 + int(min(16 + radius, 256)))
    corners = centres[:, None] + radius * np.column_stack([np.cos(angles), np.sin(angles)])
    starts, ends = corners[:, :-1].reshape(-1, 2), corners[:, 1:].reshape(-1, 2)
    stroke(pixels, starts, ends, width / 2, colour, lighten=True)


@helper
def _span(a: float, b: float, margin: float, size: int) -> tuple[int, int]:
    """The pixels from `a` to `b` with a margin. Even NaN cannot lead outside the picture."""
    low, high = min(a, b) - margin, max(a, b) + margin + 1
    return int(min(low, size)) if low > 0 else 0, int(min(high, size)) if high > 0 else 0


@kernel
def _paint(pixels: Array, lines: Array, lighten: bool) -> None:
    for line in lines:
        x0, y0, x1, y1, radius = line[0], line[1], line[2], line[3], line[4]
        dx, dy, edge = x1 - x0, y1 - y0, radius + 0.5
        per_length = 1 / max(dx * dx + dy * dy, 1e-12)
        top, bottom = _span(y0, y1, edge, pixels.shape[0])
        for row in range(top, bottom):
            y = row + 0.5 - y0
            first, last = 0.0, 1.0
            if abs(dy) > 1:  # only a part of a slanting line comes near this row
                first = min(max((y - edge) / dy, 0.0), 1.0)
                last = min(max((y + edge) / dy, 0.0), 1.0)
            left, right = _span(x0 + first * dx, x0 + last * dx, edge, pixels.shape[1])
            for column in range(left, right):
                x = column + 0.5 - x0
                along = min(max((x * dx + y * dy) * per_length, 0.0), 1.0)
                squared = (x - along * dx) ** 2 + (y - along * dy) ** 2
                if not squared < edge * edge:
                    continue
                cover = min(edge - math.sqrt(squared), 1.0)
                for channel in range(3):
                    old = pixels[row, column, channel]
                    change = line[5 + channel] - old
                    if change > 0 or not lighten:
                        pixels[row, column, channel] = int(old + change * cover + 0.5)
