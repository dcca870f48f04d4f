"""What the scripts of several games share."""

from bots_env.authoring import (
    Action,
    Array,
    Record,
    helper,
    length,
    position,
    towards,
    unit,
    vector,
)

_EAGERNESS = 1.6  # the speed that `steer` aims for, in units of `max_speed`


@helper
def steer(seen: Array, at: Record, target: tuple[float, float], interact: float = 0.0) -> Action:
    """Accelerate towards a target while cancelling sideways velocity, so as not to orbit it."""
    ux, uy = unit(target[0], target[1])
    vx, vy = vector(seen, at.velocity)
    return towards((_EAGERNESS * ux - vx, _EAGERNESS * uy - vy), interact)


@helper
def match_velocity(
    seen: Array, at: Record, settings: Record, wanted: tuple[float, float]
) -> Action:
    """Accelerate no more than it takes to have this velocity, in units of `max_speed`."""
    vx, vy = vector(seen, at.velocity)
    gain = settings.max_speed / max(settings.max_acceleration, 1e-9)
    return gain * (wanted[0] - vx), gain * (wanted[1] - vy), 0.0


@helper
def distance_to(seen: Array, slot: int, settings: Record) -> float:
    """From the agent's centre to that of the disc in a slot, in the world's units."""
    dx, dy = position(seen, slot)
    return float(length(dx, dy) * (settings.sight + 2 * settings.radius))
