"""How pygame_gui's widgets look."""

from typing import Any

from bots_env.render.drawing.palette import CONTROL, FLOOR, MUTED, WALL, as_hex
from bots_env.scenarios.scene import BLUE, WHITE, Colour


def _colours(**colours: Colour) -> dict[str, str]:
    return {name: as_hex(colour) for name, colour in colours.items()}


def _flat(corner: int, **more: str) -> dict[str, str]:
    shape = {"shape": "rounded_rectangle", "shape_corner_radius": str(corner)}
    return {**shape, "border_width": "0", "shadow_width": "0", **more}


def theme() -> dict[str, Any]:
    return {
        "defaults": {
            "colours": _colours(
                normal_bg=CONTROL,
                hovered_bg=WALL,
                active_bg=WALL,
                selected_bg=CONTROL,
                dark_bg=FLOOR,
                normal_text=WHITE,
                hovered_text=WHITE,
                selected_text=WHITE,
            )
        },
        "button": {"misc": _flat(6)},
        "check_box": {"misc": _flat(4, text_offset="8")},
        "horizontal_slider": {
            "misc": _flat(8, enable_arrow_buttons="0", sliding_button_width="16")
        },
        "horizontal_slider.#sliding_button": {
            "misc": _flat(8),
            "colours": _colours(
                normal_bg=MUTED, hovered_bg=WHITE, active_bg=BLUE, selected_bg=MUTED
            ),
        },
    }
