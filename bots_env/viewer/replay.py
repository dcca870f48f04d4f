"""The window on a replay: going to any cycle, and what an agent observed there."""

import time
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import pygame

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.policies.names import printable
from bots_env.render.display import RENDER_FPS
from bots_env.render.drawing.camera import Camera
from bots_env.render.drawing.pieces import looks_of
from bots_env.replays.commentary import Commentary
from bots_env.replays.playback import Playback
from bots_env.replays.rerun import Rerun
from bots_env.replays.standings import label_of
from bots_env.scenarios.scene import WHITE, Story
from bots_env.viewer import panel
from bots_env.viewer.base import BaseViewer
from bots_env.viewer.controls import PANEL_WIDTH, Controls
from bots_env.viewer.inspection import describe_agent
from bots_env.viewer.timeline import Seats, Timeline

LEAP = 25
"""Cycles, for an arrow key with Shift."""

_LONG = 5000  # cycles
_SPARE_TIME = 0.7 / RENDER_FPS
_PLOTTED_CYCLES, _PLOTTED_POINTS = 500, 2_000_000
_KEYS = (
    ("Space", "pause"),
    ("Arrows", "one cycle"),
    ("Home", "start"),
    ("Shift", f"{LEAP} cycles"),
    ("End", "end"),
    *panel.USUAL_KEYS,
    ("Drag", "time line"),
)
_EVENT_KEYS = (("[ ]", "to an event"), ("E", "kind of event"))
_MOST_TOLD = 2  # of the events of one cycle, under the time line; the panel lists the rest


class ReplayedWorld:
    """A `Shown` whose picture is from the file, and whose observations are from a rerun."""

    def __init__(self, playback: Playback) -> None:
        self.playback, self.world, self.seed = playback, playback.world, playback.header.seed
        self.settings, self.drawn = playback.settings, playback.drawn
        self.scenario, self.game_name = playback.scenario, printable(playback.scenario.name)
        self.commentary = Commentary(playback)
        self.standings, self.table = self.commentary.standings, self.commentary.table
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


class ReplayViewer(BaseViewer):
    commands: ClassVar[Mapping[int, str]] = {
        **BaseViewer.commands,
        pygame.K_LEFT: "Back",
        pygame.K_RIGHT: "Step",
        pygame.K_HOME: "Start",
        pygame.K_r: "Start",
        pygame.K_END: "End",
        pygame.K_e: "Kind",
        pygame.K_LEFTBRACKET: "[",
        pygame.K_RIGHTBRACKET: "]",
    }

    def __init__(self, playback: Playback) -> None:
        self.replayed, self._length = ReplayedWorld(playback), playback.header.length
        settings = playback.settings
        colours = looks_of(self.replayed.scene, settings.n_discs).colours[: settings.n_seats]
        if len(settings.teams) == 1:  # then a colour is no team's, and will change
            colours = np.full_like(colours, WHITE)
        self.timeline = Timeline(playback, [*map(tuple, colours.astype(int).tolist())])
        self._facts, self.marks_events = self.replayed.commentary.facts(), bool(playback.happenings)
        super().__init__(self.replayed, self.timeline.height)
        self.controls = Controls(("Pause", "Back", "Step"))
        self.stories: list[Story] = []  # those that are shown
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
            width, top = self.camera.size
            strip = pygame.Rect(PANEL_WIDTH, top, width, self.timeline.height)
            self._is_dragging = strip.collidepoint(event.pos)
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
            stops = self.timeline.stops(self._selected_seats())
            further = stops[stops > cycle] if command == "]" else stops[stops < cycle][::-1]
            self.stop_at(int(further[0]) if len(further) else cycle)
        elif command == "Kind":
            self.timeline.choose_next_kind()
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
        seat = self._selected_seat()
        if seat is None:
            replayed.run_ahead(_SPARE_TIME)
        else:
            replayed.catch_up(_SPARE_TIME)
        self.refusal = replayed.trouble if seat is not None and replayed.has_departed else ""

    def _keys(self) -> panel.Keys:
        return (*_EVENT_KEYS, *_KEYS) if self.marks_events else _KEYS

    def _selected_seats(self) -> Seats:
        group = self._selected_group()
        return None if group is None else tuple(group.seats)

    def _tell(self) -> list[Story]:
        """While it is paused: this cycle's events, of the chosen kind and the selected agents."""
        events = self.timeline.events(self._selected_seats()) if self.paused else {}
        return [
            self.replayed.commentary.story(name, seat, times)
            for name, rows in events.items()
            for _, seat, times in rows[rows[:, 0] == self.replayed.cycle].tolist()
        ]

    def _told(self) -> list[str]:
        """Two agents' events may be in the same words, as a tag is."""
        return list(dict.fromkeys(story.text for story in self.stories))

    def _involved(self) -> Sequence[int]:
        return list(dict.fromkeys(disc for story in self.stories for disc in story.marked))

    def _rows(self, seat: int | None) -> panel.Rows:
        """The facts of the replay or of the selected agent, and any events that need the room."""
        replayed = self.replayed
        rows = list(self._facts) if seat is None else describe_agent(replayed, seat)
        if seat is not None:
            counts = replayed.playback.columns_of("events").items()
            counted = [(label_of(name), f"{own[seat]:,}") for name, own in counts]
            rows += [row for row in counted if row[0] not in replayed.scene.notes]
        return rows + [("event", text) for text in self._told()[_MOST_TOLD:]]

    def _story(self) -> str:
        if not self.marks_events:
            return ""
        told, stops = self._told(), self.timeline.stops(self._selected_seats())
        kind = label_of(self.timeline.kind or "all events")
        if not told:
            return f"{kind.capitalize()}: in {len(stops):,} cycle{'s' * (len(stops) != 1)}."
        rest = [f"{len(told) - _MOST_TOLD:,} more at the left"] * (len(told) > _MOST_TOLD)
        place = f"{(stops <= self.replayed.cycle).sum():,} of {len(stops):,} for {kind}"
        return f"{'; '.join(told[:_MOST_TOLD] + rest)} ({place})."

    def _draw(self, surface: pygame.Surface) -> None:
        self.stories = self._tell()
        super()._draw(surface)
        width, top = self.camera.size
        line = self.timeline.draw(width, self.replayed.cycle, self._selected_seats(), self._story())
        surface.blit(line, (PANEL_WIDTH, top))
