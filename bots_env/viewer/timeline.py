"""The time line under a replay: a bar to drag, and a lane of marks for each kind of event."""

import functools

import numpy as np
import pygame

from bots_env.arrays import Array
from bots_env.render.drawing.palette import CONTROL, FLOOR, MUTED, PANEL
from bots_env.render.drawing.text import render_text
from bots_env.replays.playback import Playback
from bots_env.scenarios.scene import WHITE, Colour

_BAR, _LANE, _MARGIN, _LABELS = 34, 16, 16, 92
_MOST_LANES = 8
_TEXT = 12


class Timeline:
    """`colours` has that of each seat's marks. Its x runs from the left edge of the picture."""

    def __init__(self, playback: Playback, colours: list[Colour]) -> None:
        self._length, self._colours = playback.header.length, colours
        self._happenings = playback.happenings
        self._lanes = [*playback.event_labels.items()][:_MOST_LANES]
        self.height = _BAR + _LANE * len(self._lanes) + _MARGIN // 2
        self._marked = functools.lru_cache(maxsize=1)(self._with_marks)

    def x_of(self, cycles: int | Array, width: int) -> Array:
        return np.asarray(np.rint(_LABELS + _span(width) * (cycles / self._length)), np.int64)

    def cycle_at(self, x: int, width: int) -> int:
        return round((x - _LABELS) / _span(width) * self._length)

    def event_from(self, cycle: int, direction: int, seat: int | None) -> int:
        """The cycle of the nearest event in a direction, 1 or -1, of one seat or of any."""
        rows = np.concatenate([np.zeros((0, 3), int), *self._happenings.values()])
        gaps = (rows[(rows[:, 1] == seat) | (seat is None), 0] - cycle) * direction
        return cycle + direction * int(gaps[gaps > 0].min()) if (gaps > 0).any() else cycle

    def draw(self, width: int, cycle: int, seat: int | None) -> pygame.Surface:
        surface, x, middle = (
            self._marked(width, seat).copy(),
            int(self.x_of(cycle, width)),
            _BAR // 2,
        )
        pygame.draw.rect(surface, MUTED, (_LABELS, middle - 3, x - _LABELS, 6), border_radius=3)
        surface.fill(WHITE, (x - 1, middle, 2, self.height - middle - _MARGIN // 2))
        pygame.draw.aacircle(surface, WHITE, (x, middle), 7)
        number = render_text(f"{cycle:,}", _TEXT + 1, WHITE, bold=True)
        surface.blit(number, number.get_rect(midright=(_LABELS - 14, middle)))
        return surface

    def _with_marks(self, width: int, seat: int | None) -> pygame.Surface:
        """With an agent selected, only its events are marked."""
        surface = pygame.Surface((width, self.height))
        surface.fill(PANEL)
        bar = (_LABELS, _BAR // 2 - 3, _span(width), 6)
        pygame.draw.rect(surface, CONTROL, bar, border_radius=3)
        for lane, (name, words) in enumerate(self._lanes):
            top, label = _BAR + lane * _LANE, render_text(words, _TEXT, MUTED)
            surface.fill(FLOOR, (_LABELS, top, _span(width), _LANE - 2))
            place = label.get_rect(midright=(_LABELS - 14, top + _LANE // 2 - 1))
            surface.blit(label, (max(place.left, 2), place.top), (0, 0, _LABELS - 6, label.height))
            cycles, seats, _ = self._happenings[name].T
            own = (seats == seat) | (seat is None)
            marks = dict(
                zip(self.x_of(cycles[own], width).tolist(), seats[own].tolist(), strict=True)
            )
            for x, whose in marks.items():
                surface.fill(self._colours[whose], (x - 1, top + 1, 2, _LANE - 4))
        return surface


def _span(width: int) -> int:
    return max(width - _LABELS - _MARGIN, 1)
