"""Under the picture of a replay: the time line, and its events in words."""

import functools
import math

import numpy as np
import pygame

from bots_env.arrays import Array
from bots_env.render.drawing.palette import CONTROL, FLOOR, MUTED, PANEL, tint
from bots_env.render.drawing.text import render_text
from bots_env.replays.playback import Playback
from bots_env.replays.standings import label_of
from bots_env.scenarios.scene import WHITE, Colour

Seats = tuple[int, ...] | None  # those whose events count; None for all

_BAR, _LANE, _STORY, _MARGIN, _LABELS = 34, 16, 40, 16, 100  # pixels
_MOST_LANES = 4
_TEXT = 12
_TICK_ROOM = 70


class Timeline:
    """A bar to drag, a lane of marks for each kind of event, the cycles' numbers and a story.

    `colours` has the colour of each seat's marks. x runs from the left edge of the picture.
    `kind` is the name of the event that is chosen, or None for all.
    """

    def __init__(self, playback: Playback, colours: list[Colour]) -> None:
        self._length, self._colours = playback.header.length, colours
        self._happenings = playback.happenings
        self.kind: str | None = None
        labels = {label_of(name): [name] for name in self._happenings}
        widths = [render_text(label, _TEXT, MUTED).width for label in labels]
        fit = len(labels) <= _MOST_LANES and max(widths, default=0) <= _LABELS - 16
        self._lanes = labels if fit else {"events": [*self._happenings]}  # the kinds in each
        self._bottom = _BAR + _LANE * len(self._lanes)
        self.height = self._bottom + _LANE + _MARGIN // 2 + (_STORY if self._lanes else 0)
        self._marked = functools.lru_cache(maxsize=1)(self._with_marks)

    def x_of(self, cycles: int | Array, width: int) -> Array:
        return np.asarray(np.rint(_LABELS + _span(width) * (cycles / self._length)), np.int64)

    def cycle_at(self, x: int, width: int) -> int:
        return round((x - _LABELS) / _span(width) * self._length)

    def choose_next_kind(self) -> None:
        kinds = [None, *self._happenings]
        self.kind = kinds[(kinds.index(self.kind) + 1) % len(kinds)]

    def events(self, seats: Seats) -> dict[str, Array]:
        """The playback's `happenings` that are of the chosen kind and of these seats."""
        kinds = self._happenings if self.kind is None else [self.kind]
        return {name: _of_seats(self._happenings[name], seats) for name in kinds}

    def stops(self, seats: Seats) -> Array:
        """The cycles of those, in order."""
        cycles = [rows[:, 0] for rows in self.events(seats).values()]
        return np.unique(np.concatenate([np.zeros(0, int), *cycles]))

    def draw(self, width: int, cycle: int, seats: Seats, story: str) -> pygame.Surface:
        surface = self._marked(width, seats, self.kind).copy()
        x, middle = int(self.x_of(cycle, width)), _BAR // 2
        pygame.draw.rect(surface, MUTED, (_LABELS, middle - 3, x - _LABELS, 6), border_radius=3)
        surface.fill(WHITE, (x - 1, middle, 2, self._bottom - middle))
        pygame.draw.aacircle(surface, WHITE, (x, middle), 7)
        number = render_text(f"{cycle:,}", _TEXT + 1, WHITE, bold=True)
        surface.blit(number, number.get_rect(midright=(_LABELS - 14, middle)))
        words = render_text(story, _TEXT + 1, WHITE, wrap=max(width - 2 * _MARGIN, 1))
        surface.blit(words, (_MARGIN, self._bottom + _LANE + 4))
        return surface

    def _with_marks(self, width: int, seats: Seats, kind: str | None) -> pygame.Surface:
        """Only the events of the seats are marked, and those of another kind are faint."""
        surface = pygame.Surface((width, self.height))
        surface.fill(PANEL)
        bar = (_LABELS, _BAR // 2 - 3, _span(width), 6)
        pygame.draw.rect(surface, CONTROL, bar, border_radius=3)
        for lane, (words, names) in enumerate(self._lanes.items()):
            top = _BAR + lane * _LANE
            label = render_text(words, _TEXT, WHITE if kind in names else MUTED)
            surface.fill(FLOOR, (_LABELS, top, _span(width), _LANE - 2))
            surface.blit(label, label.get_rect(midright=(_LABELS - 14, top + _LANE // 2 - 1)))
            for name in sorted(names, key=lambda name: name == kind):
                cycles, whose, _ = _of_seats(self._happenings[name], seats).T
                marks = dict(zip(self.x_of(cycles, width).tolist(), whose.tolist(), strict=True))
                for x, seat in marks.items():
                    colour = tint(self._colours[seat], 1 if kind in (None, name) else 0.3)
                    surface.fill(colour, (x - 1, top + 1, 2, _LANE - 4))

        least = max(self._length * _TICK_ROOM / _span(width), 1)
        power = 10 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        for cycle in [*range(0, int(self._length - least) + 1, step), self._length]:
            number = render_text(f"{cycle:,}", _TEXT - 1, MUTED)
            place = number.get_rect(midtop=(int(self.x_of(cycle, width)), self._bottom))
            surface.blit(number, place.clamp(surface.get_rect()))
        return surface


def _span(width: int) -> int:
    return max(width - _LABELS - _MARGIN, 1)


def _of_seats(events: Array, seats: Seats) -> Array:
    """Of rows (cycle, seat, times), those of some seats."""
    return events if seats is None else events[np.isin(events[:, 1], seats)]
