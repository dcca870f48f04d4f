"""A stronger Gatherer, with the same eyes and no memory."""

from bots_baselines.scripted.gatherer import within_reach
from bots_env import GatherersSettings
from bots_env.authoring import (
    COAST,
    Action,
    Array,
    CompiledPolicy,
    Record,
    helper,
    position,
    random_direction,
    sees,
    towards,
    unit,
    vector,
    velocity,
)

# The weights of a search, beside 1 for keeping its heading.
_LEAN = 0.6  # away from home, which leads to the enemy's corner
_JITTER = 0.3  # so that no two sweeps are alike

_EAGERNESS = 1.6  # the velocity that it steers for, in units of `max_speed`
_LEAD = 0.4  # how far ahead of a carrier it aims, in ranges of sight at full speed


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if seen[at.carrying] > 0:
        return _steer(seen, at, vector(seen, at.home), 0.0)
    if seen[at.rest_timer] > 0:
        return COAST
    if sees(seen, at.food):
        if within_reach(seen, at.food, settings):
            return _steer(seen, at, vector(seen, at.home), 1.0)
        return _steer(seen, at, position(seen, at.food), 0.0)
    if sees(seen, at.carriers):
        (dx, dy), (vx, vy) = position(seen, at.carriers), velocity(seen, at.carriers)
        return _steer(seen, at, (dx + _LEAD * vx, dy + _LEAD * vy), 0.0)
    return _search(seen, at, stream)


@helper
def _steer(seen: Array, at: Record, target: tuple[float, float], interact: float) -> Action:
    """Accelerate towards a target while cancelling sideways velocity, so as not to orbit it."""
    ux, uy = unit(target[0], target[1])
    vx, vy = vector(seen, at.velocity)
    return towards((_EAGERNESS * ux - vx, _EAGERNESS * uy - vy), interact)


@helper
def _search(seen: Array, at: Record, stream: Record) -> Action:
    vx, vy = vector(seen, at.velocity)
    home_x, home_y = vector(seen, at.home)
    rx, ry = random_direction(stream)
    return towards((vx - _LEAN * home_x + _JITTER * rx, vy - _LEAN * home_y + _JITTER * ry))


class Raider(CompiledPolicy):
    """Steers instead of orbiting, and sweeps towards the enemy's corner instead of dithering."""

    settings_type = GatherersSettings
    decide = decide
