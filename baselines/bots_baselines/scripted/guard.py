"""A held-out Gatherers script: a guard, which remembers how far it is from home."""

from bots_baselines.scripted.raider import fetch, intercept, sweep
from bots_baselines.scripted.steering import steer
from bots_env import GatherersSettings
from bots_env.authoring import (
    COAST,
    Action,
    Array,
    CompiledPolicy,
    Record,
    helper,
    length,
    random_direction,
    sees,
    towards,
    vector,
)

_FORAGING_CYCLES = 150
_LEASH = 0.65  # how far from its corner it gives chase, in diagonals
_POST = 1.5  # how far from its corner it patrols, in sides of the base


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record, memory: Record) -> Action:
    _reckon(seen, at, settings, memory)
    if seen[at.carrying] > 0:
        return steer(seen, at, vector(seen, at.home))
    if seen[at.rest_timer] > 0:
        return COAST
    is_foraging = memory.cycles <= _FORAGING_CYCLES
    if is_foraging or memory.distance < _LEASH * length(settings.width, settings.height):
        if sees(seen, at.food):
            return fetch(seen, at, settings)
        if sees(seen, at.carriers):
            return intercept(seen, at, at.carriers)
    if is_foraging:
        return sweep(seen, at, stream)
    if memory.distance > _POST * settings.base_size:
        return steer(seen, at, vector(seen, at.home))
    (vx, vy), (rx, ry) = vector(seen, at.velocity), random_direction(stream)
    return towards((vx + rx / 2, vy + ry / 2))


@helper
def _reckon(seen: Array, at: Record, settings: Record, memory: Record) -> None:
    """Its distance from its corner: from a wall beside that if it sees one, else from its speed."""
    (home_x, home_y), (vx, vy) = vector(seen, at.home), vector(seen, at.velocity)
    if memory.cycles == 0:
        memory.distance = length(settings.width, settings.height) / 2
    memory.cycles += 1
    memory.distance -= (vx * home_x + vy * home_y) * settings.max_speed
    for gap, slope in ((seen[at.walls], -home_x), (seen[at.walls + 2], -home_y)):
        if gap < 1 and slope > 0:
            memory.distance = (gap * settings.sight + settings.radius) / slope


class Guard(CompiledPolicy):
    """Forages at first, then patrols its own base and takes back whatever is stolen."""

    settings_type = GatherersSettings
    memory_type = (("cycles", "i8"), ("distance", "f8"))
    decide = decide
