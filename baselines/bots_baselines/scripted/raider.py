"""A stronger Gatherer, with the same eyes and no memory."""

from bots_baselines.scripted.gatherer import within_reach
from bots_baselines.scripted.steering import steer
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
    vector,
    velocity,
)

# The weights of a search, beside 1 for keeping its heading.
_LEAN = 0.6  # away from home, which leads to the enemy's corner
_JITTER = 0.3  # so that no two sweeps are alike

_LEAD = 0.4  # how far ahead of a carrier it aims, in ranges of sight at full speed


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if seen[at.carrying] > 0:
        return steer(seen, at, vector(seen, at.home), 0.0)
    if seen[at.rest_timer] > 0:
        return COAST
    if sees(seen, at.food):
        return fetch(seen, at, settings)
    if sees(seen, at.carriers):
        return intercept(seen, at, at.carriers)
    return sweep(seen, at, stream)


@helper
def fetch(seen: Array, at: Record, settings: Record) -> Action:
    """Go to the nearest food, and turn for home while picking it up."""
    if within_reach(seen, at.food, settings):
        return steer(seen, at, vector(seen, at.home), 1.0)
    return steer(seen, at, position(seen, at.food), 0.0)


@helper
def intercept(seen: Array, at: Record, slot: int) -> Action:
    """Go to where a disc will soon be."""
    (dx, dy), (vx, vy) = position(seen, slot), velocity(seen, slot)
    return steer(seen, at, (dx + _LEAD * vx, dy + _LEAD * vy), 0.0)


@helper
def sweep(seen: Array, at: Record, stream: Record) -> Action:
    """Keep its heading, and lean towards the enemy's corner."""
    vx, vy = vector(seen, at.velocity)
    home_x, home_y = vector(seen, at.home)
    rx, ry = random_direction(stream)
    return towards((vx - _LEAN * home_x + _JITTER * rx, vy - _LEAN * home_y + _JITTER * ry))


class Raider(CompiledPolicy):
    """Steers instead of orbiting, and sweeps towards the enemy's corner instead of dithering."""

    settings_type = GatherersSettings
    decide = decide
