"""The window on a live world: its sliders, its restarts and its keyboard seat."""

import time
from collections.abc import Mapping
from typing import ClassVar

import pygame

from bots_env.errors import UsageError
from bots_env.render.display import RENDER_FPS
from bots_env.scenarios.messages import bits_of
from bots_env.viewer import panel
from bots_env.viewer.base import BaseViewer
from bots_env.viewer.controls import Controls
from bots_env.viewer.inspection import describe_agent
from bots_env.viewer.live_world import LiveWorld

LINGER_FRAMES = 3 * RENDER_FPS
"""How long a finished episode is shown to someone who has touched nothing."""

_KEYS = (("P", "pause"), ("N", "one step"), ("R", "restart"), *panel.USUAL_KEYS)
_PLAYER_KEYS = (("Arrows", "steer"), ("Space", "interact"))


class LiveViewer(BaseViewer):
    commands: ClassVar[Mapping[int, str]] = {**BaseViewer.commands, pygame.K_r: "Restart"}

    def __init__(self, live: LiveWorld) -> None:
        super().__init__(live)
        self.live, self.selected = live, live.player
        self.plot.add(live.cycle, live.scene.scores)
        buttons = ("Pause", "Step", "Restart")
        self.controls = Controls(buttons, live.settings, live.simulation.vary)
        self._tried = dict(self.controls.wanted)
        self._touched = False
        self._frames_over = 0

    def _handle_event(self, event: pygame.Event) -> None:
        if event.type in (pygame.KEYDOWN, pygame.MOUSEBUTTONDOWN):
            self._touched = True
        self.live.keyboard.handle_event(event)
        super()._handle_event(event)

    def _command_of(self, key: pygame.Event) -> str | None:
        is_interact = key.key == pygame.K_SPACE and self.live.player is not None
        return None if is_interact else super()._command_of(key)

    def _run_command(self, command: str | None) -> None:
        if command == "Restart":
            self.live.restart()
            self.plot.add(0, self.live.scene.scores)
        super()._run_command(command)

    def _apply_settings(self) -> None:
        if self.controls.wanted == self._tried:
            return
        self._tried = dict(self.controls.wanted)
        try:
            self.live.change(self._tried)
        except UsageError as error:
            self.refusal = str(error)
        else:
            self.refusal = ""
            self.plot.add(0, self.live.scene.scores)

    def _play(self, cycles: int) -> None:
        if self.live.is_over:
            self._frames_over += 1
        if self._frames_over > LINGER_FRAMES and not self._touched:
            self.window.close()
        self._apply_settings()
        deadline = time.perf_counter() + 2 / RENDER_FPS
        for _ in range(cycles):
            if not self.live.is_over:
                self.live.step()
                self.plot.add(self.live.cycle, self.live.scene.scores)
            if time.perf_counter() > deadline:  # a slow world must not freeze the controls
                break

    def _keys(self) -> panel.Keys:
        if self.live.player is None:
            return _KEYS
        bits = bits_of(self.live.settings)
        return (*_PLAYER_KEYS, *([(f"0 to {bits}", "speak")] if bits else []), *_KEYS)

    def _rows(self, seat: int | None) -> panel.Rows:
        rows = self.live.drawn_values() if seat is None else describe_agent(self.live, seat)
        if self.live.is_over:
            rows.insert(0, ("episode", "over; R starts the next"))
        return rows
