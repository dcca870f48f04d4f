"""The part of a picture that stands still: the floor, its zones and the walls."""

import functools

import numpy as np
import pygame

from bots_env.arrays import Array
from bots_env.render.drawing.camera import Camera
from bots_env.render.drawing.palette import FLOOR, GRID, OUTSIDE, WALL, tint
from bots_env.render.drawing.text import render_text
from bots_env.scenarios.scene import Zone

_GRID_LINES = 10


def surface_of(pixels: Array) -> pygame.Surface:
    """A surface that shares the memory of an array (height, width, 3)."""
    return pygame.image.frombuffer(pixels.data, (pixels.shape[1], pixels.shape[0]), "RGB")


@functools.lru_cache(maxsize=4)
def empty_arena(camera: Camera, width: float, height: float, zones: tuple[Zone, ...]) -> Array:
    """The pixels, which are shared: copy them before drawing."""
    pixels = np.empty((camera.size[1], camera.size[0], 3), np.uint8)
    surface = surface_of(pixels)
    arena = pygame.Rect(camera.rectangle((0, 0, width, height)))
    surface.fill(OUTSIDE)
    surface.fill(FLOOR, arena)
    spacing = max(arena.size) / _GRID_LINES
    for k in range(1, _GRID_LINES):
        offset = round(k * spacing)
        surface.fill(GRID, arena.clip(arena.left + offset, arena.top, 1, arena.height))
        surface.fill(GRID, arena.clip(arena.left, arena.top + offset, arena.width, 1))
    pygame.draw.rect(surface, WALL, arena.inflate(2, 2), 2)
    for zone in zones:
        _draw_zone(surface, pygame.Rect(camera.rectangle(zone.box)), zone)
    return pixels


def _draw_zone(surface: pygame.Surface, place: pygame.Rect, zone: Zone) -> None:
    pygame.draw.rect(surface, tint(zone.colour, 0.16), place)
    pygame.draw.rect(surface, tint(zone.colour, 0.6), place, 2 if min(place.size) > 40 else 1)
    label = render_text(zone.label, min(max(place.width // 9, 11), 18), tint(zone.colour, 0.7))
    if label.width + 8 < place.width and label.height < place.height:
        surface.blit(label, label.get_rect(center=place.center))
