"""The words of the side panel: its title, its notices and the list of keys."""

from collections.abc import Sequence

import pygame

from bots_env.render.drawing.palette import CONTROL, MUTED, PANEL
from bots_env.render.drawing.text import render_text
from bots_env.scenarios.scene import ORANGE, WHITE
from bots_env.viewer.controls import INNER_WIDTH, MARGIN, PANEL_WIDTH

_TEXT = 13
_LINE = 19
_VALUE_COLUMN = 88

Keys = tuple[tuple[str, str], ...]

USUAL_KEYS = (
    ("- +", "playback"),
    ("Tab", "next agent"),
    ("Esc", "deselect"),
    ("Q", "quit"),
    ("Click", "inspect"),
)


def draw_title(surface: pygame.Surface, game: str, seed: int) -> None:
    """Clears the panel too."""
    surface.fill(PANEL, (0, 0, PANEL_WIDTH, surface.height))
    title = render_text(
        game.rsplit("_v", 1)[0].replace("_", " ").capitalize(), 20, WHITE, bold=True
    )
    surface.blit(title, (MARGIN, 12))
    label = render_text(f"seed {seed}", _TEXT, MUTED)
    surface.blit(label, label.get_rect(topright=(PANEL_WIDTH - MARGIN, 19)))


def draw_refusal(surface: pygame.Surface, top: int, reason: str) -> int:
    """Returns where the next thing can start."""
    text = render_text(reason, _TEXT, ORANGE, wrap=INNER_WIDTH)
    return surface.blit(text, (MARGIN, top)).bottom + 10


def draw_table(surface: pygame.Surface, top: int, rows: Sequence[tuple[str, str]]) -> None:
    for label, value in rows:
        name = render_text(label, _TEXT, MUTED)
        column = min(max(_VALUE_COLUMN, name.width + 8), INNER_WIDTH // 2)
        text = render_text(value, _TEXT, WHITE, wrap=INNER_WIDTH - column)
        surface.blits([(name, (MARGIN, top)), (text, (MARGIN + column, top))])
        top += max(text.height, _LINE)


def draw_keys(surface: pygame.Surface, keys: Keys) -> int:
    """At the foot of the panel. Returns where they start."""
    top = surface.height - _LINE * len(keys) // 2 - 20
    surface.fill(CONTROL, (MARGIN, top, INNER_WIDTH, 1))
    for k, (key, meaning) in enumerate(keys):
        x, y = MARGIN + k % 2 * INNER_WIDTH // 2, top + 10 + k // 2 * _LINE
        surface.blit(render_text(key, _TEXT, WHITE, bold=True), (x, y))
        surface.blit(render_text(meaning, _TEXT, MUTED), (x + 56, y))
    return top
