"""A whole picture of world 0: the floor, the pieces on it, and the words over them."""

from collections.abc import Iterable
from typing import Any

import pygame

from bots_env.batch.simulation import Simulation
from bots_env.compilation import Array
from bots_env.errors import UsageTypeError
from bots_env.render.camera import Camera
from bots_env.render.floor import empty_arena, surface_of
from bots_env.render.lettering import figure, words
from bots_env.render.palette import MUTED, OUTSIDE
from bots_env.render.pieces import draw_pieces
from bots_env.render.trails import Trails
from bots_env.scenarios.scene import WHITE, Scene, Zone

_PLATE_OPACITY = 190


def scene_of(simulation: Simulation) -> Scene:
    scene: object = simulation.scenario.draw(simulation.view(0))
    if not isinstance(scene, Scene):
        game = type(simulation.scenario).__name__
        raise UsageTypeError(f"{game}.draw must return a Scene, not {scene!r:.80}.")
    return scene


def paint(simulation: Simulation, scene: Scene, trails: Trails, camera: Camera) -> Array:
    """A new uint8 array (height, width, 3). It needs no display."""
    settings, world = simulation.settings, simulation.view(0)
    zones = tuple(Zone(_key(zone.box), _key(zone.colour), zone.label) for zone in scene.zones)
    pixels = empty_arena(camera, settings.width, settings.height, zones).copy()
    draw_pieces(pixels, camera, settings, world, scene, trails.points)
    surface = surface_of(pixels)
    size = min(max(round(max(camera.size) / 46), 11), 22)
    _draw_status(surface, scene, world.cycle, size)
    if scene.banner:
        banner = _plate([words(scene.banner, 2 * size, WHITE, bold=True)], size)
        surface.blit(banner, banner.get_rect(center=surface.get_rect().center))
    return pixels


def _key(numbers: Iterable[float]) -> Any:
    """The caches need a tuple, and a game may give a list or an array."""
    return tuple(numbers)


def _draw_status(surface: pygame.Surface, scene: Scene, cycle: int, size: int) -> None:
    parts = [
        words(f"{score.label} {figure(score.value)}", size, _key(score.colour), bold=True)
        for score in scene.scores
    ]
    parts += [words(text, size, MUTED) for text in (scene.status, f"cycle {cycle:,}") if text]
    # Room for further digits, so that the line does not twitch as the cycles pass.
    slack = words(f"cycle {max(cycle, 999):,}", size, MUTED).width - parts[-1].width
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
