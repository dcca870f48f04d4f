"""The window on a live match: its sliders, its restarts and its keyboard seat."""

import time
from collections.abc import Mapping
from typing import ClassVar

import pygame

from bots_env.errors import UsageError
from bots_env.render.display import RENDER_FPS
from bots_env.viewer import panel
from bots_env.viewer.base import BaseViewer
from bots_env.viewer.controls import Controls
from bots_env.viewer.match import Match

LINGER_FRAMES = 3 * RENDER_FPS
"""How long a finished episode is shown to someone who has touched nothing."""

_KEYS = (("P", "pause"), ("N", "one step"), ("R", "restart"), *panel.USUAL_KEYS)
_PLAYER_KEYS = (("Arrows", "steer"), ("Space", "interact"))


class Viewer(BaseViewer):
    commands: ClassVar[Mapping[int, str]] = {**BaseViewer.commands, pygame.K_r: "Restart"}

    def __init__(self, match: Match) -> None:
        super().__init__(match)
        self.match, self.selected = match, match.player
        self.plot.add(match.cycle, match.scene.scores)
        buttons = ("Pause", "Step", "Restart")
        self.controls = Controls(buttons, match.settings, match.simulation.vary)
        self._tried = dict(self.controls.wanted)
        self._touched = False
        self._frames_over = 0

    def _handle_event(self, event: pygame.Event) -> None:
        self._touched |= event.type in (pygame.KEYDOWN, pygame.MOUSEBUTTONDOWN)
        self.match.keyboard.handle_event(event)
        super()._handle_event(event)

    def _command_of(self, key: pygame.Event) -> str | None:
        is_interact = key.key == pygame.K_SPACE and self.match.player is not None
        return None if is_interact else super()._command_of(key)

    def _run_command(self, command: str | None) -> None:
        if command == "Restart":
            self.match.restart()
            self.plot.add(0, self.match.scene.scores)
        super()._run_command(command)

    def _apply_settings(self) -> None:
        if self.controls.wanted == self._tried:
            return
        self._tried = dict(self.controls.wanted)
        try:
            self.match.change(self._tried)
        except UsageError as error:
            self.refusal = str(error)
        else:
            self.refusal = ""
            self.plot.add(0, self.match.scene.scores)

    def _play(self, cycles: int) -> None:
        self._frames_over += self.match.is_over
        if self._frames_over > LINGER_FRAMES and not self._touched:
            self.window.close()
        self._apply_settings()
        deadline = time.perf_counter() + 2 / RENDER_FPS
        for _ in range(cycles):
            if not self.match.is_over:
                self.match.step()
                self.plot.add(self.match.cycle, self.match.scene.scores)
            if time.perf_counter() > deadline:  # a slow world must not freeze the controls
                break

    def _keys(self) -> panel.Keys:
        return _KEYS if self.match.player is None else _PLAYER_KEYS + _KEYS

    def _rows(self, seat: int | None) -> list[tuple[str, str]]:
        over = [("episode", "over; R starts the next")] * self.match.is_over
        return over + (super()._rows(seat) or self._line_up())

    def _line_up(self) -> list[tuple[str, str]]:
        rows, first = [], 0
        for team, size in self.match.settings.teams.items():
            policies, end = [], first + self.match.drawn.teams[team]
            for bot in self.match.simulation.seating.playing:
                if count := int(((bot.seats >= first) & (bot.seats < end)).sum()):
                    policies.append(f"{count:,} x {bot.label}")
            rows.append((team, ", ".join(policies) or "nobody"))
            first += size
        return rows + self.match.draws()
