"""The widgets of the side panel."""

from collections.abc import Container, Sequence
from typing import Any

import pygame
import pygame_gui
from pygame_gui.elements import UIButton, UICheckBox, UIHorizontalSlider

from bots_env.render.display import PLAYBACKS
from bots_env.render.drawing.palette import MUTED
from bots_env.render.drawing.text import render_text
from bots_env.scenarios.scene import WHITE
from bots_env.scenarios.settings import Settings
from bots_env.viewer.sliders import caption, checkbox_settings, slider_ranges
from bots_env.viewer.theme import theme

PANEL_WIDTH = 320
MARGIN = 16
INNER_WIDTH = PANEL_WIDTH - 2 * MARGIN

_TOP = 52
_ROW = 26
_TEXT = 14
_ANYWHERE = 10_000


class Controls:
    """The panel is at the window's left, so that resizing moves no widget.

    `wanted` holds the settings as the widgets show them, which may be impossible. Those that are
    `varied` have no widget.
    """

    def __init__(
        self, buttons: Sequence[str], settings: Settings | None = None, varied: Container[str] = ()
    ) -> None:
        pygame.font.init()
        spans, flags = (
            (slider_ranges(settings), checkbox_settings(settings)) if settings else ([], [])
        )
        self._ranges = {span.name: span for span in spans if span.name not in varied}
        boxes = [name for name in flags if name not in varied]
        names = [*self._ranges, *boxes]
        self.wanted: dict[str, Any] = {name: getattr(settings, name) for name in names}
        self._playback = PLAYBACKS.index(1)
        room = (PANEL_WIDTH, _TOP + _ROW * (len(names) + 4))
        self._manager = pygame_gui.UIManager(room, theme(), enable_live_theme_updates=False)

        self.bottom = _TOP
        self.sliders = {
            name: self._add_slider(self.wanted[name], limits.low, limits.high)
            for name, limits in self._ranges.items()
        }
        self.boxes = {name: self._add_box(name) for name in boxes}
        self.buttons = self._add_buttons(buttons)
        self.playback_slider = self._add_slider(self._playback, 0, len(PLAYBACKS) - 1)

    def _add_slider(self, value: float, low: float, high: float) -> UIHorizontalSlider:
        place = pygame.Rect(MARGIN + 80, self.bottom + 2, INNER_WIDTH - 128, 16)
        self.bottom += _ROW
        slider = UIHorizontalSlider(place, float(value), (float(low), float(high)), self._manager)
        if slider.sliding_button is not None:  # or a flick past the end would leave it behind
            slider.sliding_button.set_hold_range((_ANYWHERE, _ANYWHERE))
        return slider

    def _add_box(self, name: str) -> UICheckBox:
        place = pygame.Rect(MARGIN, self.bottom, 20, 20)
        self.bottom += _ROW
        return UICheckBox(place, caption(name), self._manager, initial_state=self.wanted[name])

    def _add_buttons(self, names: Sequence[str]) -> dict[str, UIButton]:
        top, pitch = self.bottom + 6, (INNER_WIDTH + 6) // len(names)
        self.bottom += 46
        return {
            name: UIButton(pygame.Rect(MARGIN + k * pitch, top, pitch - 6, 30), name, self._manager)
            for k, name in enumerate(names)
        }

    @property
    def playback(self) -> float:
        return PLAYBACKS[self._playback]

    def shift_playback(self, notches: int) -> None:
        self._playback = min(max(self._playback + notches, 0), len(PLAYBACKS) - 1)
        self.playback_slider.set_current_value(self._playback)

    def handle_event(self, event: pygame.Event) -> str | None:
        """Pass an event to the widgets. Returns the name of a button that has been pressed."""
        if event.type not in (pygame.KEYDOWN, pygame.KEYUP):  # Space would tick a focused box
            self._manager.process_events(event)
        widget = getattr(event, "ui_element", None)
        if event.type == pygame_gui.UI_HORIZONTAL_SLIDER_MOVED:
            if widget is self.playback_slider:
                self._playback = round(event.value)
            for name, slider in self.sliders.items():
                if widget is slider:
                    value = self._ranges[name].snapped(event.value)
                    self.wanted[name] = type(self.wanted[name])(value)
        for name, box in self.boxes.items():
            self.wanted[name] = box.is_checked
        if event.type == pygame_gui.UI_BUTTON_PRESSED:
            return next((name for name, button in self.buttons.items() if widget is button), None)
        return None

    def update(self, seconds: float, paused: bool) -> None:
        self.buttons["Pause"].set_text("Resume" if paused else "Pause")
        self._manager.update(seconds)

    def draw(self, surface: pygame.Surface) -> None:
        self._manager.draw_ui(surface)
        rows = [(s, caption(name), f"{self.wanted[name]:,g}") for name, s in self.sliders.items()]
        for slider, name, value in [
            *rows,
            (self.playback_slider, "Playback", f"{self.playback:g}x"),
        ]:
            middle = slider.relative_rect.centery
            label, number = render_text(name, _TEXT, MUTED), render_text(value, _TEXT, WHITE)
            surface.blit(label, label.get_rect(midleft=(MARGIN, middle)), (0, 0, 78, label.height))
            surface.blit(number, number.get_rect(midright=(PANEL_WIDTH - MARGIN, middle)))
