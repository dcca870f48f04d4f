"""To the right of the picture: the legend and the standings."""

from collections.abc import Sequence

import numpy as np
import pygame

from bots_env.render.drawing.floor import surface_of
from bots_env.render.drawing.legend import SAMPLE_SIZE, Entry
from bots_env.render.drawing.palette import CONTROL, MUTED, PANEL, WALL
from bots_env.render.drawing.raster import stroke
from bots_env.render.drawing.text import render_text
from bots_env.replays.standings import Group, Table
from bots_env.scenarios.scene import WHITE
from bots_env.viewer.controls import MARGIN
from bots_env.viewer.panel import Scroll

SIDEBAR_WIDTH = 350

_INNER = SIDEBAR_WIDTH - 2 * MARGIN
_TITLE, _TEXT, _HEAD = 16, 13, 11
_LEAST_NAME = 80  # pixels; the columns that would leave less are left out
_GAP = 9


class Sidebar:
    """`rows` has the place in the window of each row of the standings that is in view."""

    def __init__(self) -> None:
        self.scroll = Scroll()
        self.rows: list[tuple[pygame.Rect, Group]] = []
        self._order: list[str] = []
        self._legend: tuple[str, Sequence[Entry], pygame.Surface] | None = None

    def group_at(self, point: tuple[int, int]) -> Group | None:
        return next((group for place, group in self.rows if place.collidepoint(point)), None)

    def steadied(self, table: Table) -> Table:
        """While the pointer is on a row, they keep their order, so that one can be clicked."""
        if self.group_at(pygame.mouse.get_pos()) is None:
            return table
        rows = {row.group.name: row for row in table.rows}
        if rows.keys() != set(self._order):
            return table
        return table._replace(rows=[rows[name] for name in self._order])

    def draw(
        self,
        surface: pygame.Surface,
        goal: str,
        legend: Sequence[Entry],
        table: Table,
        selected: Group | None,
    ) -> None:
        area = pygame.Rect(surface.width - SIDEBAR_WIDTH, 0, SIDEBAR_WIDTH, surface.height)
        surface.fill(PANEL, area)
        if self._legend is None or self._legend[:2] != (goal, legend):
            self._legend = goal, legend, _legend_picture(goal, legend)
        left, top = area.left + MARGIN, self.scroll.top_of(area) + 14
        for part in (
            self._legend[2],
            render_text("Standings", _TITLE, WHITE, bold=True),
            render_text(table.note, _TEXT, MUTED, wrap=_INNER),
        ):
            surface.blit(part, (left, top))
            top += part.height
        self.scroll.finish(surface, self._draw_table(surface, left, top, table, selected) + MARGIN)

    def _draw_table(
        self, surface: pygame.Surface, left: int, top: int, table: Table, selected: Group | None
    ) -> int:
        """Returns where it ends."""
        heads = [render_text(column.replace(" ", "\n"), _HEAD, MUTED) for column in table.columns]
        widths = []
        for k, head in enumerate(heads):
            longest = max(len(row.cells[k]) for row in table.rows)
            widths.append(max(head.width, render_text("0" * longest, _TEXT, WHITE).width) + _GAP)
        while len(widths) > 1 and sum(widths) > _INNER - _LEAST_NAME:
            widths.pop()
        room = max(_INNER - sum(widths), _LEAST_NAME)
        rights = (left + room + np.cumsum(widths)).tolist()

        self._order = [row.group.name for row in table.rows]
        self.rows, level, chosen = [], "", set(selected.seats if selected else ())
        for group, cells in table.rows:
            if group.level != level:
                level = group.level
                top += max(head.height for head in heads) + 8
                title = render_text(level, _HEAD, MUTED, bold=True)
                surface.blit(title, title.get_rect(bottomleft=(left, top)))
                for head, right in zip(heads, rights, strict=False):
                    surface.blit(head, head.get_rect(bottomright=(right, top)))
            name = render_text(group.name, _TEXT, WHITE, wrap=room)
            hint = render_text(group.hint, _HEAD, MUTED)
            is_beside = not group.hint or name.width + _GAP + hint.width <= room
            corner = (name.width + _GAP, 2) if is_beside else (0, name.height)
            place = pygame.Rect(
                left - 4, top, _INNER + 8, max(name.height, corner[1] + hint.height) + 3
            )
            top = place.bottom
            if place.colliderect(surface.get_rect()):
                self.rows.append((place, group))
                if group == selected or (level == "Agent" and group.seats[0] in chosen):
                    pygame.draw.rect(surface, WALL, place)
                pygame.draw.line(surface, CONTROL, place.topleft, place.topright)
                surface.blit(name, (left, place.top + 2))
                surface.blit(hint, (left + corner[0], place.top + 2 + corner[1]))
                for cell, right in zip(cells, rights, strict=False):
                    figure = render_text(cell, _TEXT, WHITE)
                    surface.blit(figure, figure.get_rect(topright=(right, place.top + 2)))
        return top


def _legend_picture(goal: str, legend: Sequence[Entry]) -> pygame.Surface:
    width, height = SAMPLE_SIZE
    title = render_text("Legend", _TITLE, WHITE, bold=True)
    sentence = render_text(goal, _TEXT, WHITE, wrap=_INNER)
    texts = [render_text(e.meaning, _TEXT, WHITE, wrap=_INNER - width - _GAP) for e in legend]
    heights = [title.height + sentence.height + 6, *(max(t.height, height) + 1 for t in texts)]
    *tops, bottom = np.cumsum(heights).tolist()
    pixels = np.full((bottom + MARGIN, _INNER, 3), PANEL, np.uint8)
    surface = surface_of(pixels)
    surface.blits([(title, (0, 0)), (sentence, (0, title.height))])
    for entry, text, top in zip(legend, texts, tops, strict=True):
        starts, ends, radii, colours = map(np.array, zip(*entry.sample, strict=True))
        middle = (width / 2, top + height / 2)
        stroke(pixels, starts + middle, ends + middle, radii, colours)
        surface.blit(text, (width + _GAP, top))
    return surface
