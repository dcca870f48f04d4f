"""Moves that several scripts share."""

from bots_env.authoring import Action, Array, Record, helper, towards, unit, vector

_EAGERNESS = 1.6  # the velocity that it steers for, in units of `max_speed`


@helper
def steer(seen: Array, at: Record, target: tuple[float, float], interact: float = 0.0) -> Action:
    """Accelerate towards a target while cancelling sideways velocity, so as not to orbit it."""
    ux, uy = unit(target[0], target[1])
    vx, vy = vector(seen, at.velocity)
    return towards((_EAGERNESS * ux - vx, _EAGERNESS * uy - vy), interact)


@helper
def match_velocity(
    seen: Array, at: Record, settings: Record, wanted: tuple[float, float], interact: float = 0.0
) -> Action:
    """Accelerate no more than it takes to have this velocity, in units of `max_speed`."""
    vx, vy = vector(seen, at.velocity)
    gain = settings.max_speed / max(settings.max_acceleration, 1e-9)
    return gain * (wanted[0] - vx), gain * (wanted[1] - vy), interact


@helper
def off_the_walls(seen: Array, at: Record) -> tuple[float, float]:
    """A push away from the walls in sight: up to 1 along each axis, when it touches one."""
    left, right = vector(seen, at.walls)
    top, bottom = vector(seen, at.walls + 2)
    return right - left, bottom - top
