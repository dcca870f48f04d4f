"""The live plot of a scene's scores."""

from collections.abc import Sequence

import numpy as np
import pygame

from bots_env.render.drawing.floor import surface_of
from bots_env.render.drawing.palette import CONTROL, FLOOR, MUTED
from bots_env.render.drawing.raster import stroke
from bots_env.render.drawing.text import render_text
from bots_env.scenarios.scene import Score, format_value

_MOST_SAMPLES = 1024
_LEAST_CYCLES = 100
_PADDING = 8
_TEXT = 11


class Plot:
    """One episode's scores. A long episode is thinned, so memory stays flat."""

    def __init__(self) -> None:
        self.samples: list[tuple[int, Sequence[Score]]] = []
        self._stride = 1

    def add(self, cycle: int, scores: Sequence[Score]) -> None:
        if cycle == 0 or (self.samples and len(scores) != len(self.samples[-1][1])):
            self.samples, self._stride = [], 1
        if self.samples and self.samples[-1][0] % self._stride:
            self.samples.pop()  # it was kept only for being the latest
        if len(self.samples) == _MOST_SAMPLES:
            self.samples, self._stride = self.samples[::2], 2 * self._stride
        self.samples.append((cycle, scores))

    def draw(self, size: tuple[int, int], now: int | None = None) -> pygame.Surface:
        """A cycle `now` that lies before the last gets a line."""
        width, height = size
        pixels = np.empty((height, width, 3), np.uint8)
        surface = surface_of(pixels)
        surface.fill(FLOOR)
        cycles = np.array([cycle for cycle, _ in self.samples])
        values = np.array([[score.value for score in scores] for _, scores in self.samples])
        finite = values[np.isfinite(values)]
        low, high = finite.min(initial=0).item(), finite.max(initial=0).item()
        high = high if high > low else low + 1
        last = max(int(cycles[-1]), _LEAST_CYCLES)

        top, bottom = (render_text(format_value(end), _TEXT, MUTED) for end in (high, low))
        span = render_text(f"{last:,} cycles", _TEXT, MUTED)
        left = max(top.width, bottom.width) + 2 * _PADDING
        axes = pygame.Rect(left, 12, width - left - _PADDING, height - span.height - 18)
        for label, y in ((top, axes.top), (bottom, axes.bottom)):
            surface.blit(label, label.get_rect(midright=(left - _PADDING, y)))
            surface.fill(CONTROL, (axes.left, y, axes.width, 1))
        surface.blit(span, span.get_rect(topright=(axes.right, axes.bottom + 3)))
        if now is not None and now < cycles[-1]:
            surface.fill(MUTED, (axes.left + axes.width * now // last, axes.top, 1, axes.height))

        scores = self.samples[-1][1]
        for k, (score, series) in enumerate(zip(scores, values.T, strict=True)):
            x = axes.left + axes.width * cycles / last
            y = axes.bottom - axes.height * (series - low) / (high - low)
            y += 2 * k - (len(scores) - 1)  # so that equal scores lie side by side
            path = np.column_stack([x, y])
            stroke(pixels, path[:-1], path[1:], 0.8, score.colour)
        return surface
