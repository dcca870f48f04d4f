"""The side panel, apart from its widgets: the title, the table, the keys and the plot."""

from collections.abc import Sequence

import numpy as np
import pygame

from bots_env.render.drawing.floor import surface_of
from bots_env.render.drawing.palette import CONTROL, FLOOR, MUTED, PANEL
from bots_env.render.drawing.raster import stroke
from bots_env.render.drawing.text import render_text
from bots_env.scenarios.scene import ORANGE, WHITE, Score, format_value
from bots_env.viewer.controls import INNER_WIDTH, MARGIN, PANEL_WIDTH

_TEXT = 13
_LINE = 19
_VALUE_COLUMN = 88
_PLOT_TEXT = 11
_PADDING = 8
_MOST_SAMPLES = 1024
_LEAST_CYCLES = 100

Keys = tuple[tuple[str, str], ...]  # each key, and what it does
Rows = list[tuple[str, str]]  # each label, and its value

USUAL_KEYS = (
    ("- +", "playback"),
    ("Tab", "next agent"),
    ("Esc", "deselect"),
    ("Q", "quit"),
    ("Click", "inspect"),
)


def draw_title(surface: pygame.Surface, game: str, seed: int) -> None:
    """Clears the panel too."""
    surface.fill(PANEL, (0, 0, PANEL_WIDTH, surface.height))
    title = game.rsplit("_v", 1)[0].replace("_", " ").capitalize()
    surface.blit(render_text(title, 20, WHITE, bold=True), (MARGIN, 12))
    label = render_text(f"seed {seed}", _TEXT, MUTED)
    surface.blit(label, label.get_rect(topright=(PANEL_WIDTH - MARGIN, 19)))


def draw_refusal(surface: pygame.Surface, top: int, reason: str) -> int:
    """Returns where the next thing can start."""
    text = render_text(reason, _TEXT, ORANGE, wrap=INNER_WIDTH)
    return surface.blit(text, (MARGIN, top)).bottom + 10


def draw_table(surface: pygame.Surface, top: int, rows: Rows) -> int:
    """Returns where it ends."""
    for label, value in rows:
        name = render_text(label, _TEXT, MUTED, wrap=INNER_WIDTH // 2 - 8)
        column = min(max(_VALUE_COLUMN, name.width + 8), INNER_WIDTH // 2)
        text = render_text(value, _TEXT, WHITE, wrap=INNER_WIDTH - column)
        surface.blits([(name, (MARGIN, top)), (text, (MARGIN + column, top))])
        top += max(name.height, text.height, _LINE)
    return top


def draw_keys(surface: pygame.Surface, keys: Keys) -> int:
    """At the foot of the panel. Returns where they start."""
    top = surface.height - _LINE * ((len(keys) + 1) // 2) - 20
    surface.fill(CONTROL, (MARGIN, top, INNER_WIDTH, 1))
    for k, (key, meaning) in enumerate(keys):
        x, y = MARGIN + k % 2 * INNER_WIDTH // 2, top + 10 + k // 2 * _LINE
        surface.blit(render_text(key, _TEXT, WHITE, bold=True), (x, y))
        surface.blit(render_text(meaning, _TEXT, MUTED), (x + 56, y))
    return top


class Scroll:
    """How far the mouse wheel has moved something that may be higher than its area."""

    def __init__(self) -> None:
        self._area, self._offset, self._most = pygame.Rect(), 0, 0

    def handle_event(self, event: pygame.Event) -> None:
        if event.type == pygame.MOUSEWHEEL and self._area.collidepoint(pygame.mouse.get_pos()):
            self._offset -= 3 * _LINE * event.y

    def top_of(self, area: pygame.Rect) -> int:
        """Where to start drawing."""
        self._area, self._offset = area, min(max(self._offset, 0), self._most)
        return area.top - self._offset

    def finish(self, surface: pygame.Surface, bottom: int) -> None:
        """Given where the drawing has ended, add a bar if it is not all in view."""
        area = self._area
        height = bottom + self._offset - area.top
        self._most = max(height - area.height, 0)
        if self._most:
            share = area.height / height
            bar = (area.right - 7, area.top + self._offset * share, 4, area.height * share)
            pygame.draw.rect(surface, MUTED, bar, border_radius=2)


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

        top, bottom = (render_text(format_value(end), _PLOT_TEXT, MUTED) for end in (high, low))
        span = render_text(f"{last:,} cycles", _PLOT_TEXT, MUTED)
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
