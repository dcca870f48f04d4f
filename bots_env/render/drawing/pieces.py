"""The things that move in a picture: trails, arrows, discs and what agents say."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.render.drawing.camera import Camera
from bots_env.render.drawing.palette import OUTSIDE, WALL, faded
from bots_env.render.drawing.raster import dots, stroke
from bots_env.render.drawing.trails import LENGTH, LONGEST_MOVE
from bots_env.scenarios.messages import bits_of
from bots_env.scenarios.scene import WHITE, Scene
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.view import WorldView, settings_of

_LEAST_RADIUS = 2.0  # in pixels, so that a tiny disc can be seen...
_MOST_COVER = 0.15  # ...unless a crowd of them would then cover more of the picture than this
DETAIL_RADIUS = 3.0
"""Below so many pixels, eyes, labels and messages would be a blur."""


class Looks(NamedTuple):
    """What a scene says of the discs, checked and in full."""

    colours: Array  # (discs, 3)
    sizes: Array  # (discs,)
    hollow: Array  # (discs,) bool
    links: Array  # (arrows, 2)
    labels: dict[int, str]


def looks_of(scene: Scene, count: int) -> Looks:
    return Looks(
        _each("colours", scene.colours, (count, 3)).clip(0, 255),
        _each("sizes", scene.sizes, (count,)),
        _each("hollow", scene.hollow, (count,)) != 0,
        _links(scene.arrows, count),
        _labels(scene.labels, count),
    )


def shown_radius(settings: Settings, camera: Camera) -> float:
    """The radius of a disc, in pixels."""
    room = _MOST_COVER * camera.size[0] * camera.size[1] / settings.n_discs
    least = min(max((room / np.pi) ** 0.5, 0.4), _LEAST_RADIUS)
    return float(max(settings.radius * camera.scale, least))


def draw_pieces(
    pixels: Array, camera: Camera, world: WorldView, looks: Looks, trails: Array
) -> None:
    plain, settings, present = world.settings, settings_of(world), world.present
    colours, sizes, hollow, links, _ = looks
    radius = shown_radius(settings, camera)
    centres, radii = camera.to_pixels(world.positions), radius * sizes

    if len(trails) > 1:
        longest = settings.max_speed * camera.scale * LONGEST_MOVE
        _draw_trails(pixels, camera.to_pixels(trails), longest, radii, colours)
    if len(links):
        tails, heads = links.T
        reach = radii[heads] + radius / 5
        shades = faded(colours[tails], 0.75)
        draw_arrows(pixels, centres[tails], centres[heads], reach, radius, shades)

    agents, objects = np.split(
        np.flatnonzero(present), [np.count_nonzero(present[: plain.n_seats])]
    )
    _draw_discs(pixels, centres[agents], radii[agents], colours[agents], hollow[agents])
    if radius >= DETAIL_RADIUS:
        velocities = world.velocities[agents] / settings.max_speed
        shades = faded(colours[agents], np.where(hollow[agents], 1.0, 0.12)[:, None])
        _draw_eyes(pixels, centres[agents], radii[agents], velocities, shades)
    _draw_discs(pixels, centres[objects], radii[objects], colours[objects], hollow[objects])
    if radius >= DETAIL_RADIUS and bits_of(plain):
        _draw_messages(pixels, centres[agents], radius, world.said[agents])


def _draw_messages(pixels: Array, centres: Array, radius: float, said: Array) -> None:
    """A bubble above each agent that speaks, with +, - or for silence a dot for each bit."""
    speaks, bits = said.any(axis=1), said.shape[1]
    arm = min(max(0.3 * radius, 2.5), 7.0)  # half the width of a sign
    said, middles = said[speaks], centres[speaks] - (0, radius + 2 * arm + 2)
    middles[:, 1] = np.maximum(middles[:, 1], 2 * arm)
    places = middles[:, None] + np.outer(3 * arm * (np.arange(bits) - (bits - 1) / 2), (1, 0))
    stroke(pixels, places[:, 0], places[:, -1], 2 * arm, WALL)
    stroke(pixels, places[:, 0], places[:, -1], 2 * arm - 1, OUTSIDE)
    dots(pixels, places[said == 0], arm / 4, WALL)
    for marked, reach in ((places[said != 0], (arm, 0)), (places[said > 0], (0, arm))):
        stroke(pixels, marked - reach, marked + reach, arm / 4, WHITE)


def _each(name: str, given: ArrayLike, shape: tuple[int, ...]) -> Array:
    try:
        values = np.asarray(given, float)
        if not np.isfinite(values).all():
            raise ValueError("one is NaN or infinite")
        return np.broadcast_to(values, shape)
    except (TypeError, ValueError) as error:
        raise UsageError(f"Scene.{name} must be numbers of shape {shape}: {error}") from error


def _links(arrows: ArrayLike, count: int) -> Array:
    links = np.asarray(arrows)
    if links.size and (
        links.shape[1:] != (2,)
        or links.dtype.kind not in "iu"
        or not 0 <= links.min() <= links.max() < count
    ):
        raise UsageError(f"Scene.arrows must be pairs of discs, each from 0 to {count - 1}.")
    return links.reshape(-1, 2)


def _labels(labels: Mapping[int, str], count: int) -> dict[int, str]:
    if not isinstance(labels, Mapping) or not all(disc in range(count) for disc in labels):
        raise UsageError(f"Scene.labels must be a dict from discs, each 0 to {count - 1}, to text.")
    return {int(disc): str(text) for disc, text in labels.items()}


def _draw_trails(
    pixels: Array, points: Array, longest: float, radii: Array, colours: Array
) -> None:
    steps = np.diff(points, axis=0)
    lengths = np.hypot(steps[..., 0], steps[..., 1])
    cycle, disc = np.nonzero((lengths > 0) & (lengths <= longest))
    freshness = (cycle + LENGTH - len(steps)) / LENGTH
    widths = np.minimum(radii[disc], 24) * (0.1 + 0.45 * freshness)
    shades = faded(colours[disc], 0.42 * freshness[:, None])
    stroke(pixels, points[cycle, disc], points[cycle + 1, disc], widths, shades, lighten=True)


def draw_arrows(
    pixels: Array, tails: Array, heads: Array, short: ArrayLike, size: float, colours: ArrayLike
) -> None:
    """Arrows that stop `short` of their heads, to suit discs of radius `size`."""
    way = heads - tails
    way /= np.maximum(np.hypot(*way.T), 1e-9)[:, None]
    tips = heads - way * np.reshape(short, (-1, 1))
    width = min(max(size / 13, 0.35), 2.0)
    stroke(pixels, tails, tips, width, colours)
    if size >= _LEAST_RADIUS:
        back = way * min(max(0.6 * size, 2.5), 16)
        aside = back[:, ::-1] * (0.55, -0.55)
        stroke(pixels, tips, tips - back + aside, width, colours)
        stroke(pixels, tips, tips - back - aside, width, colours)


def _draw_discs(pixels: Array, centres: Array, radii: Array, colours: Array, hollow: Array) -> None:
    dots(pixels, centres, radii, colours)
    if hollow.any():
        inner = radii[hollow] - np.maximum(radii[hollow] / 5, 1)
        dots(pixels, centres[hollow], inner, faded(colours[hollow], 0.2))


def _draw_eyes(
    pixels: Array, centres: Array, radii: Array, velocities: Array, colours: Array
) -> None:
    """An eye that looks where an agent is going tells it from an object, whatever the colours."""
    speeds = np.hypot(*velocities.T)
    offsets = velocities * (0.52 * radii / np.maximum(speeds, 0.25))[:, None]
    dots(pixels, centres + offsets, 0.22 * radii, colours)
