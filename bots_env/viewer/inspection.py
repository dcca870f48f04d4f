"""What one agent sees and does, read back from its own observation and action."""

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.physics.worlds import AX, AY, INTERACT
from bots_env.render.drawing.camera import Camera
from bots_env.render.drawing.palette import faded
from bots_env.render.drawing.pieces import draw_arrows, drawn_radius
from bots_env.render.drawing.raster import outline, stroke
from bots_env.render.drawing.text import format_value
from bots_env.scenarios.layout import Group
from bots_env.scenarios.scene import WHITE
from bots_env.viewer.match import Match

_CLICK_SLACK = 12  # pixels, since the target is moving
_FULL_THRUST = 36  # pixels of arrow


def agent_at(match: Match, camera: Camera, point: tuple[int, int]) -> int | None:
    """The seat of the agent at or near a pixel."""
    seats = match.seats
    centres = camera.to_pixels(match.world.positions[seats])
    distances = np.hypot(*(centres - point).T)
    nearest = int(distances.argmin())
    is_near = distances[nearest] <= drawn_radius(match.drawn, camera) + _CLICK_SLACK
    return seats[nearest] if is_near else None


def observed_discs(match: Match, seat: int) -> dict[str, Array]:
    """For each group of the agent's observation, where in the arena its discs are."""
    settings, layout, world = match.drawn, match.settings.layout, match.world
    seen = layout.unpack(match.simulation.observations.all[0, seat])
    here, unit = world.positions[seat], world.facing[seat] * (settings.sight + 2 * settings.radius)
    return {
        part.name: here + unit * seen[part.name].position[seen[part.name].present > 0]
        for part in layout.parts
        if isinstance(part, Group)
    }


def mark_agent(pixels: Array, match: Match, camera: Camera, seat: int) -> None:
    """Draw its range of sight, a ring round each disc that it observes, and its acceleration."""
    settings, world = match.drawn, match.world
    sight = settings.sight_of(match.settings.seats[seat].rpartition("_")[0])
    centre, radius = camera.to_pixels(world.positions[[seat]]), drawn_radius(settings, camera)
    outline(pixels, centre, (sight + settings.radius) * camera.scale, 1.5, faded(WHITE, 0.5))
    others = camera.to_pixels(
        np.concatenate([np.zeros((0, 2)), *observed_discs(match, seat).values()])
    )
    stroke(pixels, centre.repeat(len(others), 0), others, 0.5, faded(WHITE, 0.22), lighten=True)
    outline(pixels, others, radius + 3.5, 1.3, faded(WHITE, 0.8))
    outline(pixels, centre, radius + 4, 2.5, WHITE)

    thrust = match.simulation.worlds.actions[0, seat, [AX, AY]] * world.facing[seat]
    strength = float(np.hypot(*thrust))
    if strength > 0.02:
        tail = centre + thrust / strength * (radius + 4)
        draw_arrows(pixels, tail, tail + _FULL_THRUST * thrust / max(strength, 1), 0, 16, WHITE)


def describe_agent(match: Match, seat: int) -> list[tuple[str, str]]:
    """Labels and values for the panel. The action is as the policy gave it, in its own frame."""
    worlds = match.simulation.worlds
    action = worlds.actions[0, seat].tolist()
    interact = "yes" if action[INTERACT] > 0 else "no"
    groups = observed_discs(match, seat)
    seen = ", ".join(f"{name}\xa0{len(discs)}" for name, discs in groups.items() if len(discs))
    return [
        (match.settings.seats[seat], match.policy_of(seat)),
        ("last action", f"({action[AX]:+z.2f}, {action[AY]:+z.2f}), interact {interact}"),
        ("reward", f"{worlds.rewards[0, seat]:+z.3f}"),
        *((label, _note(match, label, seat)) for label in match.scene.notes),
        ("observes", seen or "nothing"),
    ]


def _note(match: Match, label: str, seat: int) -> str:
    values = np.asarray(match.scene.notes[label])
    if values.shape != (match.settings.n_seats,):
        raise UsageError(f"Scene.notes[{label!r}] needs one value an agent, not {values.shape}.")
    return format_value(values.item(seat))
