"""The widgets of the side panel, which follow from the declarations of the settings."""

import dataclasses
import math
from collections.abc import Container, Sequence

import pygame
import pygame_gui
from pygame_gui.elements import UIButton, UICheckBox, UIHorizontalSlider

from bots_env.render.display import PLAYBACKS
from bots_env.render.drawing.palette import CONTROL, FLOOR, MUTED, WALL, as_hex
from bots_env.render.drawing.text import render_text
from bots_env.scenarios.scene import BLUE, WHITE
from bots_env.scenarios.settings import Settings

PANEL_WIDTH = 320
MARGIN = 16
INNER_WIDTH = PANEL_WIDTH - 2 * MARGIN

_TOP = 52
_ROW = 26
_TEXT = 14
_ANYWHERE = 10_000
_LENGTHS = ("sight", "max_speed")
_HEADROOM = 4  # a slider reaches this many times the value at the start
_LEAST_COUNT = 20

_FLAT = {"shape": "rounded_rectangle", "border_width": "0", "shadow_width": "0"}
_HANDLE = {
    "misc": {**_FLAT, "shape_corner_radius": "8"},
    "colours": {
        "normal_bg": as_hex(MUTED),
        "hovered_bg": as_hex(WHITE),
        "active_bg": as_hex(BLUE),
        "selected_bg": as_hex(MUTED),
    },
}
_THEME = {
    "defaults": {
        "colours": {
            **dict.fromkeys(("normal_bg", "selected_bg"), as_hex(CONTROL)),
            **dict.fromkeys(("hovered_bg", "active_bg"), as_hex(WALL)),
            **dict.fromkeys(("normal_text", "hovered_text", "selected_text"), as_hex(WHITE)),
            "dark_bg": as_hex(FLOOR),
        }
    },
    "button": {"misc": {**_FLAT, "shape_corner_radius": "6"}},
    "check_box": {"misc": {**_FLAT, "shape_corner_radius": "4", "text_offset": "8"}},
    "horizontal_slider": {
        "misc": {**_HANDLE["misc"], "enable_arrow_buttons": "0", "sliding_button_width": "16"}
    },
    "horizontal_slider.#sliding_button": _HANDLE,
}


@dataclasses.dataclass(frozen=True)
class SliderRange:
    """A number from `low` to `high`, rounded to `digits` after the point."""

    name: str
    low: float
    high: float
    digits: int

    def snapped(self, value: float) -> float:
        return min(max(round(value, self.digits), self.low), self.high)


def slider_ranges(settings: Settings) -> list[SliderRange]:
    """Every count, which is a whole number named `n_...`, then sight and speed."""
    counts, lengths = [], []
    for field in dataclasses.fields(settings):
        value, (low, high) = getattr(settings, field.name), field.metadata["range"]
        if field.name.startswith("n_") and type(value) is int:
            top = min(max(_HEADROOM * value, _LEAST_COUNT), math.floor(high))
            counts.append(SliderRange(field.name, math.ceil(low), top, 0))
        elif field.name in _LENGTHS:
            top = min(_HEADROOM * value, high)
            digits = 2 - math.floor(math.log10(top))
            lengths.append(
                SliderRange(field.name, min(max(low, 10.0**-digits), value), top, digits)
            )
    return [limits for limits in counts + lengths if limits.low < limits.high]


def checkbox_settings(settings: Settings) -> list[str]:
    """The game's own settings that are true or false."""
    shared = {field.name for field in dataclasses.fields(Settings)}
    own = [field.name for field in dataclasses.fields(settings) if field.name not in shared]
    return [name for name in own if isinstance(getattr(settings, name), bool)]


def caption(name: str) -> str:
    return name.removeprefix("n_").replace("_", " ").capitalize()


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
        self.wanted: dict[str, float] = {name: getattr(settings, name) for name in names}
        self._playback = PLAYBACKS.index(1)
        room = (PANEL_WIDTH, _TOP + _ROW * (len(names) + 4))
        self._manager = pygame_gui.UIManager(room, _THEME, enable_live_theme_updates=False)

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
