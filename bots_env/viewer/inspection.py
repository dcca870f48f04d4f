"""What one agent sees and does, read back from its own observation and action."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pygame

from bots_env.arrays import Array
from bots_env.physics.worlds import AX, AY, EXTRA, INTERACT
from bots_env.render.drawing.camera import Camera
from bots_env.render.drawing.floor import surface_of
from bots_env.render.drawing.palette import OUTSIDE, faded
from bots_env.render.drawing.pieces import draw_arrows, shown_radius
from bots_env.render.drawing.raster import outline, stroke
from bots_env.render.drawing.text import render_text
from bots_env.replays.standings import Standings, Table
from bots_env.scenarios.layout import Group
from bots_env.scenarios.messages import bits_of
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.scene import WHITE, Colour, Scene, format_value, notes_of
from bots_env.scenarios.settings import Settings, team_of
from bots_env.scenarios.view import WorldView

_CLICK_SLACK = 12  # pixels, since the target is moving
_FULL_THRUST = 36  # pixels of arrow
_MOST_NAMES = 12  # that are written in the arena at once


class Shown(Protocol):
    """What the window shows: the present cycle of a live world, or of a replay."""

    world: WorldView
    settings: Settings  # the plain ones, which fix the seats
    drawn: Settings  # this episode's own
    seed: int
    game_name: str
    scenario: Scenario[Settings]
    standings: Standings

    @property
    def seats(self) -> list[int]:
        """Those that play in this episode."""

    @property
    def scene(self) -> Scene: ...

    def picture(self, camera: Camera) -> Array: ...

    def table(self) -> Table:
        """The standings at this cycle."""

    def policy_of(self, seat: int) -> str: ...

    def action_of(self, seat: int) -> Array:
        """The seat's last action."""

    def senses_of(self, seat: int) -> tuple[Array, float] | None:
        """The seat's observation and last reward, if they are known."""


def agent_at(shown: Shown, camera: Camera, point: tuple[int, int]) -> int | None:
    """The seat of the agent at or near a pixel."""
    seats = shown.seats
    centres = camera.to_pixels(shown.world.positions[seats])
    distances = np.hypot(*(centres - point).T)
    nearest = int(distances.argmin())
    is_near = distances[nearest] <= shown_radius(shown.drawn, camera) + _CLICK_SLACK
    return seats[nearest] if is_near else None


def observed_discs(shown: Shown, seat: int) -> dict[str, Array]:
    """For each group of the agent's observation, where in the arena its discs are."""
    settings, layout, world = shown.drawn, shown.settings.layout, shown.world
    if (senses := shown.senses_of(seat)) is None:
        return {}
    seen = layout.unpack(senses[0])
    here, unit = world.positions[seat], world.facing[seat] * (settings.sight + 2 * settings.radius)
    return {
        part.name: here + unit * seen[part.name].position[seen[part.name].present > 0]
        for part in layout.parts
        if isinstance(part, Group)
    }


def mark_agent(pixels: Array, shown: Shown, camera: Camera, seat: int) -> None:
    """Draw its range of sight, a ring round each disc that it observes, and its acceleration."""
    settings, world = shown.drawn, shown.world
    sight = settings.sight_of(team_of(shown.settings.seats[seat]))
    centre, radius = camera.to_pixels(world.positions[[seat]]), shown_radius(settings, camera)
    outline(pixels, centre, (sight + settings.radius) * camera.scale, 1.5, faded(WHITE, 0.5))
    observed = observed_discs(shown, seat).values()
    others = camera.to_pixels(np.concatenate([np.zeros((0, 2)), *observed]))
    stroke(pixels, centre.repeat(len(others), 0), others, 0.5, faded(WHITE, 0.22), lighten=True)
    outline(pixels, others, radius + 3.5, 1.3, faded(WHITE, 0.8))

    thrust = shown.action_of(seat)[[AX, AY]] * world.facing[seat]
    strength = float(np.hypot(*thrust))
    if strength > 0.02:
        tail = centre + thrust / strength * (radius + 4)
        draw_arrows(pixels, tail, tail + _FULL_THRUST * thrust / max(strength, 1), 0, 16, WHITE)


def ring_discs(
    pixels: Array, shown: Shown, camera: Camera, discs: Sequence[int], gap: float, colour: Colour
) -> None:
    centres = camera.to_pixels(shown.world.positions[list(discs)])
    outline(pixels, centres, shown_radius(shown.drawn, camera) + gap, 2.5, colour)


def name_agents(pixels: Array, shown: Shown, camera: Camera, discs: Sequence[int]) -> None:
    """Each name is on a stalk, on the first side where neither covers another name or agent."""
    seats = [disc for disc in discs if disc < shown.settings.n_seats]
    if len(seats) > _MOST_NAMES:
        return
    surface, radius = surface_of(pixels), shown_radius(shown.drawn, camera)
    centres = camera.to_pixels(shown.world.positions[seats]).tolist()
    taken = [pygame.Rect(x - radius, y - radius, 2 * radius, 2 * radius) for x, y in centres]
    sides = {"midbottom": (0, -1), "midtop": (0, 1), "midleft": (1, 0), "midright": (-1, 0)}
    for k, seat in enumerate(seats):
        name = render_text(shown.settings.seats[seat], 12, WHITE, bold=True)
        others, places = taken[:k] + taken[k + 1 :], []
        for side, way in sides.items():
            stalk = centres[k] + np.outer([radius, radius + 14], way)
            box = name.get_rect(**{side: stalk[1].tolist()}).clamp(surface.get_rect())
            covers = box.collidelist(taken) >= 0 or any(o.clipline(stalk.tolist()) for o in others)
            places.append((covers, stalk, box))
        _, stalk, box = min(places, key=lambda place: place[0])
        stroke(pixels, stalk[:1], stalk[1:], 0.75, WHITE)
        pygame.draw.rect(surface, OUTSIDE, box.inflate(4, 0))
        surface.blit(name, box)
        taken.append(box)


def describe_agent(shown: Shown, seat: int) -> list[tuple[str, str]]:
    """Labels and values for the panel. The action is as the policy gave it, in its own frame."""
    action, senses = shown.action_of(seat).tolist(), shown.senses_of(seat)
    notes = notes_of(shown.scene, shown.settings.n_seats)
    interact = "yes" if action[INTERACT] > 0 else "no"
    bits = bits_of(shown.settings)
    extras = zip(shown.settings.action_layout.extras[bits:], action[EXTRA + bits :], strict=True)
    messages = [("says", _signs(action[EXTRA : EXTRA + bits]))] if bits else []
    if bits and senses is not None:
        heard = senses[0][shown.settings.layout.slices["heard"]].reshape(-1, bits).tolist()
        messages.append(("hears", ", ".join(map(_signs, heard))))
    groups = observed_discs(shown, seat)
    seen = ", ".join(f"{name}\xa0{len(discs)}" for name, discs in groups.items() if len(discs))
    return [
        (shown.settings.seats[seat], shown.policy_of(seat)),
        ("last action", f"({action[AX]:+z.2f}, {action[AY]:+z.2f}), interact {interact}"),
        *messages,
        *((name, f"{value:+z.2f}") for name, value in extras),
        ("last reward", "..." if senses is None else f"{senses[1]:+z.3f}"),
        *((label, format_value(values.item(seat))) for label, values in notes.items()),
        ("observes", "..." if senses is None else seen or "nothing"),
    ]


def _signs(bits: list[float]) -> str:
    return "\xa0".join("+" if bit > 0 else "-" if bit < 0 else "0" for bit in bits)
