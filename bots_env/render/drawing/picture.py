"""A whole picture of a world: the floor, the pieces on it, and the words over them."""

from collections.abc import Iterable
from typing import Any

import pygame

from bots_env.arrays import Array
from bots_env.render.drawing.camera import Camera
from bots_env.render.drawing.floor import empty_arena, surface_of
from bots_env.render.drawing.palette import MUTED, OUTSIDE
from bots_env.render.drawing.pieces import DETAIL_RADIUS, Looks, draw_pieces, looks_of, shown_radius
from bots_env.render.drawing.text import render_text
from bots_env.scenarios.scene import WHITE, Scene, Zone, format_value
from bots_env.scenarios.view import WorldView, settings_of

_PLATE_OPACITY = 190


def paint(world: WorldView, scene: Scene, trails: Array, camera: Camera) -> Array:
    """A new uint8 array (height, width, 3). `trails` is (cycles, discs, 2), oldest first."""
    settings = settings_of(world)
    zones = tuple(Zone(_key(zone.box), _key(zone.colour), zone.label) for zone in scene.zones)
    pixels = empty_arena(camera, settings.width, settings.height, zones).copy()
    looks = looks_of(scene, world.settings.n_discs)
    draw_pieces(pixels, camera, world, looks, trails)
    surface = surface_of(pixels)
    if looks.labels:
        _draw_labels(surface, camera, world, looks)
    size = min(max(round(max(camera.size) / 46), 11), 22)
    _draw_status(surface, scene, world.cycle, size)
    if scene.banner:
        banner = _plate([render_text(scene.banner, 2 * size, WHITE, bold=True)], size)
        surface.blit(banner, banner.get_rect(center=surface.get_rect().center))
    return pixels


def _key(numbers: Iterable[float]) -> Any:
    """The caches need a tuple, and a game may give a list or an array."""
    return tuple(numbers)


def _draw_labels(surface: pygame.Surface, camera: Camera, world: WorldView, looks: Looks) -> None:
    radius = shown_radius(settings_of(world), camera)
    if radius < DETAIL_RADIUS:
        return
    centres, present = camera.to_pixels(world.positions), world.present
    size = min(max(round(1.1 * radius), 10), 20)
    for disc, text in looks.labels.items():
        if present[disc]:
            words, (x, y) = _plate([render_text(text, size, WHITE, bold=True)], 3), centres[disc]
            place = words.get_rect(midtop=(round(x), round(y + radius * looks.sizes[disc])))
            surface.blit(words, place.clamp(surface.get_rect()))


def _draw_status(surface: pygame.Surface, scene: Scene, cycle: int, size: int) -> None:
    parts = [
        render_text(
            f"{score.label} {format_value(score.value)}", size, _key(score.colour), bold=True
        )
        for score in scene.scores
    ]
    parts += [render_text(text, size, MUTED) for text in (scene.status, f"cycle {cycle:,}") if text]
    # Room for further digits, so that the line does not twitch as the cycles pass.
    slack = render_text(f"cycle {max(cycle, 999):,}", size, MUTED).width - parts[-1].width
    plate = _plate(parts, size, slack)
    margin = size // 2
    surface.blit(plate, (max(surface.width - plate.width - margin, 0), margin))


def _plate(parts: list[pygame.Surface], gap: int, slack: int = 0) -> pygame.Surface:
    """Words side by side on a dark ground, through which a disc still shows."""
    width = sum(part.width + gap for part in parts) + gap + slack
    plate = pygame.Surface((width, parts[0].height + gap // 2), pygame.SRCALPHA)
    pygame.draw.rect(plate, (*OUTSIDE, _PLATE_OPACITY), plate.get_rect(), border_radius=gap // 2)
    left = gap
    for part in parts:
        plate.blit(part, (left, gap // 4))
        left += part.width + gap
    return plate
