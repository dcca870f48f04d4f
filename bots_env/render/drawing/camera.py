"""Where the arena lies in a picture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bots_env.arrays import Array
from bots_env.errors import whole_number
from bots_env.scenarios.settings import Box, Settings

Size = tuple[int, int]
"""Width and height, in pixels."""

FRAME_SIDE = 700
_LEAST_SHARES = (0.5, 0.16)  # of the longer side, across and down: room for the status line


def checked_side(name: str, pixels: object) -> int:
    return whole_number(name, pixels, 100, 4096)


def frame_size(settings: Settings, side: int = FRAME_SIDE) -> Size:
    """A picture with `side` pixels on the arena's longer side. Video codecs need even sizes."""
    longer = max(settings.width, settings.height)
    across = max(settings.width / longer, _LEAST_SHARES[0])
    down = max(settings.height / longer, _LEAST_SHARES[1])
    return 2 * round(side * across / 2), 2 * round(side * down / 2)


@dataclass(frozen=True)
class Camera:
    """The whole arena, as large as fits and centred. (0, 0) is its top left, and y runs down."""

    size: Size
    scale: float
    origin: tuple[float, float]

    @classmethod
    def fitting(cls, settings: Settings, size: Size) -> "Camera":
        width, height = size
        scale = min(width / settings.width, height / settings.height)
        origin = (width - scale * settings.width) / 2, (height - scale * settings.height) / 2
        return cls(size, scale, origin)

    def to_pixels(self, points: ArrayLike) -> Array:
        pixels: Array = np.asarray(points) * self.scale + self.origin
        return pixels

    def rectangle(self, box: Box) -> tuple[int, int, int, int]:
        """A box's left, top, width and height, in whole pixels and at least one each way."""
        (left, top), (right, bottom) = np.rint(self.to_pixels([box[:2], box[2:]])).astype(int)
        return int(left), int(top), max(int(right - left), 1), max(int(bottom - top), 1)
