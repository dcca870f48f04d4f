"""The window on a replay: going to any cycle, and what an agent observed there."""

import functools
import time
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import pygame

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.policies.names import printable
from bots_env.render.display import RENDER_FPS
from bots_env.render.drawing.camera import Camera
from bots_env.render.drawing.palette import CONTROL, FLOOR, MUTED, PANEL
from bots_env.render.drawing.pieces import looks_of
from bots_env.render.drawing.text import render_text
from bots_env.replays.playback import Playback
from bots_env.replays.rerun import Rerun
from bots_env.scenarios.scene import WHITE, Colour
from bots_env.viewer import panel
from bots_env.viewer.base import BaseViewer
from bots_env.viewer.controls import PANEL_WIDTH, Controls
from bots_env.viewer.inspection import describe_agent

LEAP = 25
"""Cycles, for an arrow key with Shift."""

_LONG = 5000  # cycles
_SPARE_TIME = 0.7 / RENDER_FPS
_PLOTTED_CYCLES, _PLOTTED_POINTS = 500, 2_000_000
_KEYS = (
    ("Space", "pause"),
    ("Arrows", "one cycle"),
    ("[ ]", "event"),
    ("Shift", f"{LEAP} cycles"),
    ("Home", "start"),
    ("End", "end"),
    *panel.USUAL_KEYS,
    ("Drag", "time line"),
)
_BAR, _LANE, _MARGIN, _LABELS = 34, 16, 16, 92  # pixels of the time line
_MOST_LANES = 8
_TEXT = 12


class ReplayedWorld:
    """A `Shown` whose picture is from the file, and whose observations are from a rerun."""

    def __init__(self, playback: Playback) -> None:
        self.playback, self.world, self.seed = playback, playback.world, playback.header.seed
        self.settings, self.drawn = playback.settings, playback.drawn
        self.game_name = printable(playback.scenario.name)
        self.seats: list[int] = np.flatnonzero(playback.present[: self.settings.n_seats]).tolist()
        self.trouble = ""
        """Why the present cycle has no observations, if it never will."""

        self._rerun: Rerun | None = None
        self._departs_by = playback.header.length + 1
        self.seek(0)

    @property
    def cycle(self) -> int:
        return self.playback.cycle

    def seek(self, cycle: int) -> None:
        self.playback.seek(min(max(cycle, 0), self.playback.header.length))
        self.scene = self.playback.scene()

    def catch_up(self, seconds: float) -> None:
        """Bring the rerun towards the present cycle, so that `senses_of` can answer."""
        if not self.has_departed:
            self._approach(self.cycle, seconds)

    def run_ahead(self, seconds: float) -> None:
        """Play a long replay through once, after which the rerun gets anywhere at once."""
        length = self.playback.header.length
        checked = self._rerun.agrees_until if self._rerun else 0
        if length >= _LONG and checked < length and not self.trouble:
            self._approach(length, seconds)

    def _approach(self, cycle: int, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        try:
            self._rerun = self._rerun or Rerun(self.playback)
            self._rerun.approach(cycle, lambda: time.perf_counter() < deadline)
        except UsageError as error:
            self.trouble = str(error)
            self._departs_by = self._rerun.agrees_until + 1 if self._rerun else 0

    @property
    def has_departed(self) -> bool:
        return self.cycle >= self._departs_by

    def senses_of(self, seat: int) -> tuple[Array, float] | None:
        if self._rerun is None or not self.cycle == self._rerun.cycle <= self._rerun.agrees_until:
            return None
        simulation = self._rerun.simulation
        return simulation.observations.all[0, seat], simulation.worlds.rewards[0, seat]

    def action_of(self, seat: int) -> Array:
        return np.asarray(self.playback.actions[seat])

    def policy_of(self, seat: int) -> str:
        return printable(self.playback.header.line_up[self.settings.seats[seat]])

    def picture(self, camera: Camera) -> Array:
        return self.playback.picture(camera, self.scene)


class Timeline:
    """Under the picture: a bar to drag, and a lane of marks for each kind of event.

    `colours` has the colour of each seat's marks. x runs from the left edge of the picture.
    """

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
        gaps = (_of_seat(rows, seat)[:, 0] - cycle) * direction
        return cycle + direction * int(gaps[gaps > 0].min()) if (gaps > 0).any() else cycle

    def draw(self, width: int, cycle: int, seat: int | None) -> pygame.Surface:
        surface = self._marked(width, seat).copy()
        x, middle = int(self.x_of(cycle, width)), _BAR // 2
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
            cycles, seats, _ = _of_seat(self._happenings[name], seat).T
            marks = dict(zip(self.x_of(cycles, width).tolist(), seats.tolist(), strict=True))
            for x, whose in marks.items():
                surface.fill(self._colours[whose], (x - 1, top + 1, 2, _LANE - 4))
        return surface


def _span(width: int) -> int:
    return max(width - _LABELS - _MARGIN, 1)


def _of_seat(events: Array, seat: int | None) -> Array:
    """Of rows (cycle, seat, times), those of one seat, or all of them."""
    return events if seat is None else events[events[:, 1] == seat]


class ReplayViewer(BaseViewer):
    commands: ClassVar[Mapping[int, str]] = {
        **BaseViewer.commands,
        pygame.K_LEFT: "Back",
        pygame.K_RIGHT: "Step",
        pygame.K_HOME: "Start",
        pygame.K_r: "Start",
        pygame.K_END: "End",
        pygame.K_LEFTBRACKET: "[",
        pygame.K_RIGHTBRACKET: "]",
    }

    def __init__(self, playback: Playback) -> None:
        self.replayed, self._length = ReplayedWorld(playback), playback.header.length
        settings = playback.settings
        colours = looks_of(self.replayed.scene, settings.n_discs).colours[: settings.n_seats]
        self.timeline = Timeline(playback, [*map(tuple, colours.astype(int).tolist())])
        self._facts = playback.facts()
        super().__init__(self.replayed, self.timeline.height)
        self.controls = Controls(("Pause", "Back", "Step"))
        self._is_dragging = False
        self._held: tuple[pygame.Event, int] | None = None  # an arrow, and frames until it repeats
        count = min(_PLOTTED_CYCLES, self._length, max(_PLOTTED_POINTS // settings.n_discs, 1))
        for cycle in np.linspace(0, self._length, count + 1).round().astype(int).tolist():
            self.replayed.seek(cycle)
            self.plot.add(cycle, self.replayed.scene.scores)
        self.replayed.seek(0)

    def _handle_event(self, event: pygame.Event) -> None:
        super()._handle_event(event)
        if event.type == pygame.KEYDOWN and event.key in (pygame.K_LEFT, pygame.K_RIGHT):
            self._held = event, RENDER_FPS // 3
        elif event.type in (pygame.KEYUP, pygame.WINDOWFOCUSLOST):
            self._held = None
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self._is_dragging = event.pos[0] >= PANEL_WIDTH and event.pos[1] >= self.camera.size[1]
        elif event.type == pygame.MOUSEBUTTONUP and event.button == pygame.BUTTON_LEFT:
            self._follow_pointer(event)
            self._is_dragging = False
        if event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEMOTION):
            self._follow_pointer(event)

    def _follow_pointer(self, event: pygame.Event) -> None:
        if self._is_dragging:
            self.stop_at(self.timeline.cycle_at(event.pos[0] - PANEL_WIDTH, self.camera.size[0]))

    def _command_of(self, key: pygame.Event) -> str | None:
        typed = getattr(key, "unicode", "")  # many keyboards have no key for a bracket
        command = typed if typed in ("[", "]") else super()._command_of(key)
        is_leap = command in ("Back", "Step") and getattr(key, "mod", 0) & pygame.KMOD_SHIFT
        return f"{command} far" if is_leap else command

    def _run_command(self, command: str | None) -> None:
        cycle = self.replayed.cycle
        goals = {"Back": cycle - 1, "Back far": cycle - LEAP, "Step far": cycle + LEAP}
        goals |= {"Start": 0, "End": self._length}
        if command in goals:
            self.stop_at(goals[command])
        elif command in ("[", "]"):
            direction = 1 if command == "]" else -1
            self.stop_at(self.timeline.event_from(cycle, direction, self._selected_seat()))
        elif command == "Pause" and cycle == self._length:
            self.replayed.seek(0)
        super()._run_command(command)

    def stop_at(self, cycle: int) -> None:
        self.paused = True
        self.replayed.seek(cycle)

    def frame(self) -> None:
        if self._held is not None:
            key, wait = self._held
            self._held = key, wait - 1
            if wait <= 0:
                self._run_command(self._command_of(key))
        super().frame()

    def _play(self, cycles: int) -> None:
        replayed = self.replayed
        if cycles:
            replayed.seek(replayed.cycle + cycles)
        if replayed.cycle == self._length:
            self.paused = True
        if self.selected is None:
            replayed.run_ahead(_SPARE_TIME)
        else:
            replayed.catch_up(_SPARE_TIME)
        self.refusal = replayed.trouble if self.selected and replayed.has_departed else ""

    def _keys(self) -> panel.Keys:
        return _KEYS

    def _rows(self, seat: int | None) -> panel.Rows:
        """The facts of the replay or of the selected agent, then the count of each event so far."""
        rows = list(self._facts) if seat is None else describe_agent(self.replayed, seat)
        playback, teams = self.replayed.playback, self.replayed.settings.teams
        team_of = np.arange(len(teams)).repeat(list(teams.values()))
        for name, label in playback.event_labels.items():
            events = _of_seat(playback.happenings[name], seat)
            _, seats, times = events[events[:, 0] <= self.replayed.cycle].T
            if seat is None and len(teams) > 1:
                totals = np.bincount(team_of[seats], times, len(teams))
                rows.append((label, ", ".join(map("{} {:z,.0f}".format, teams, totals))))
            elif seat is None or label not in self.replayed.scene.notes:
                rows.append((label, f"{times.sum():,}"))
        return rows

    def _draw(self, surface: pygame.Surface) -> None:
        super()._draw(surface)
        width, top = self.camera.size
        line = self.timeline.draw(width, self.replayed.cycle, self._selected_seat())
        surface.blit(line, (PANEL_WIDTH, top))
