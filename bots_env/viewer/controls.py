"""The widgets of the side panel, which follow from the declarations of the settings."""

import dataclasses
import math
from collections.abc import Container, Sequence

import pygame
import pygame_gui
from pygame_gui.elements import UIButton, UICheckBox, UIHorizontalSlider, UIScrollingContainer

from bots_env.render.display import PLAYBACKS
from bots_env.render.drawing.palette import CONTROL, FLOOR, MUTED, PANEL, WALL, as_hex
from bots_env.render.drawing.text import render_text
from bots_env.scenarios.messages import bits_of
from bots_env.scenarios.scene import BLUE, WHITE
from bots_env.scenarios.settings import Settings

PANEL_WIDTH = 320
MARGIN = 16
INNER_WIDTH = PANEL_WIDTH - 2 * MARGIN

_TOP = 52
_ROW = 26
_MOST_ROWS = 8  # of settings in view at once
_LEAST_LABEL, _MOST_LABEL, _VALUE_WIDTH = 80, 130, 48
_TEXT = 14
_ANYWHERE = 10_000
_LENGTHS = ("sight", "max_speed")
_FAR = 1000  # where a range goes further, its slider reaches...
_HEADROOM = 4  # ...this many times the value at the start
_REACH_FROM_ZERO = 10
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
    "vertical_scroll_bar": {
        "misc": {**_FLAT, "border_width": "6", "enable_arrow_buttons": "0"},
        "colours": {"dark_bg": as_hex(FLOOR), "normal_border": as_hex(PANEL)},
    },
    "vertical_scroll_bar.#sliding_button": _HANDLE,
}


@dataclasses.dataclass(frozen=True)
class SliderRange:
    """A number from `low` to `high`, rounded to `digits` after the point, or to a `step`."""

    low: float
    high: float
    digits: int
    step: int = 1

    def snapped(self, value: float) -> float:
        if self.step > 1:
            value = self.step * round(value / self.step)
        return min(max(round(value, self.digits), self.low), self.high)


def widgets_for(settings: Settings) -> dict[str, SliderRange | None]:
    """The settings that the panel offers, in its order, each with its range or None for a box.

    They are the counts (whole numbers named `n_...`), sight and speed, and then the game's own
    true-or-false settings and floats.
    """
    shared = {field.name for field in dataclasses.fields(Settings)}
    counts, lengths, boxes, floats = {}, {}, [], {}
    for field in dataclasses.fields(settings):
        name, value = field.name, getattr(settings, field.name)
        low, high = field.metadata["range"]
        if type(value) is bool:
            if name not in shared:
                boxes.append(name)
        elif low == high or (name == "message_noise" and not bits_of(settings)):
            continue
        elif type(value) is int and name.startswith("n_"):
            top = min(max(_HEADROOM * value, _LEAST_COUNT), high)
            step = field.metadata["step"]
            ends = step * math.ceil(low / step), step * math.floor(top / step)
            counts[name] = SliderRange(*ends, 0, step)
        elif name in _LENGTHS:
            lengths[name] = _float_range(value, low, high)
        elif type(value) is float and name not in shared:
            floats[name] = _float_range(value, low, high)
    return {**counts, **lengths, **dict.fromkeys(boxes), **floats}


def _float_range(value: float, low: float, high: float) -> SliderRange:
    """The declared range, in a hundred steps or more. A far end is brought nearer to the value."""
    reach = _HEADROOM * abs(value) or _REACH_FROM_ZERO
    if high > _FAR:
        high = min(high, reach)
    if low < -_FAR:
        low = max(low, -reach)
    digits = 2 - math.floor(math.log10(high - low))
    if 0 < low < 10.0**-digits:
        low = min(10.0**-digits, value)
    return SliderRange(low, high, digits)


def caption(name: str) -> str:
    return name.removeprefix("n_").replace("_", " ").capitalize()


class Controls:
    """The panel is at the window's left, so that resizing moves no widget.

    `wanted` holds the settings as the widgets show them, which may be impossible. Those that are
    `varied` have no widget. A long list of settings scrolls.
    """

    def __init__(
        self, buttons: Sequence[str], settings: Settings | None = None, varied: Container[str] = ()
    ) -> None:
        pygame.font.init()
        offered = {} if settings is None else widgets_for(settings)
        widgets = {name: limits for name, limits in offered.items() if name not in varied}
        self._ranges = {name: limits for name, limits in widgets.items() if limits is not None}
        self.wanted: dict[str, float] = {name: getattr(settings, name) for name in widgets}
        self._playback = PLAYBACKS.index(1)
        room = (PANEL_WIDTH, _TOP + _ROW * (_MOST_ROWS + 4))
        self._manager = pygame_gui.UIManager(room, _THEME, enable_live_theme_updates=False)
        widths = [render_text(caption(name), _TEXT, MUTED).width + 8 for name in self._ranges]
        self._label_width = min(max([_LEAST_LABEL, *widths]), _MOST_LABEL)

        # The list's scroll bar is 20 pixels wide, and lies in the panel's margin.
        place = pygame.Rect(0, _TOP, PANEL_WIDTH + 4, _ROW * min(len(widgets), _MOST_ROWS))
        self.list = UIScrollingContainer(
            place, self._manager, allow_scroll_x=False, allow_scroll_y=len(widgets) > _MOST_ROWS
        )
        self.list.set_scrollable_area_dimensions((place.width, _ROW * len(widgets)))
        self.sliders: dict[str, UIHorizontalSlider] = {}
        self.boxes: dict[str, UICheckBox] = {}
        for row, (name, limits) in enumerate(widgets.items()):
            top, value = row * _ROW, self.wanted[name]
            if limits is None:
                self.boxes[name] = self._add_box(top, name)
            else:
                self.sliders[name] = self._add_slider(top, value, limits, self.list)

        self.buttons = self._add_buttons(place.bottom + 6, buttons)
        top, speeds = place.bottom + 46, SliderRange(0, len(PLAYBACKS) - 1, 0)
        self.playback_slider = self._add_slider(top, self._playback, speeds, None)
        self.bottom = top + _ROW

    def _add_slider(
        self, top: int, value: float, limits: SliderRange, container: UIScrollingContainer | None
    ) -> UIHorizontalSlider:
        width = INNER_WIDTH - self._label_width - _VALUE_WIDTH
        place = pygame.Rect(MARGIN + self._label_width, top + 2, width, 16)
        ends = float(limits.low), float(limits.high)
        slider = UIHorizontalSlider(place, float(value), ends, self._manager, container)
        if slider.sliding_button is not None:  # or a flick past the end would leave it behind
            slider.sliding_button.set_hold_range((_ANYWHERE, _ANYWHERE))
        return slider

    def _add_box(self, top: int, name: str) -> UICheckBox:
        place, is_on = pygame.Rect(MARGIN, top, 20, 20), bool(self.wanted[name])
        return UICheckBox(place, caption(name), self._manager, self.list, initial_state=is_on)

    def _add_buttons(self, top: int, names: Sequence[str]) -> dict[str, UIButton]:
        pitch = (INNER_WIDTH + 6) // len(names)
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
        self._label(surface, self.playback_slider, "Playback", f"{self.playback:g}x")
        whole = surface.get_clip()
        surface.set_clip(whole.clip(self.list.rect))
        for name, slider in self.sliders.items():
            self._label(surface, slider, caption(name), f"{self.wanted[name]:z,g}")
        surface.set_clip(whole)

    def _label(
        self, surface: pygame.Surface, slider: UIHorizontalSlider, name: str, value: str
    ) -> None:
        middle = int(slider.rect.centery)
        label, number = render_text(name, _TEXT, MUTED), render_text(value, _TEXT, WHITE)
        fitting = (0, 0, self._label_width - 2, label.height)
        surface.blit(label, label.get_rect(midleft=(MARGIN, middle)), fitting)
        surface.blit(number, number.get_rect(midright=(PANEL_WIDTH - MARGIN, middle)))
