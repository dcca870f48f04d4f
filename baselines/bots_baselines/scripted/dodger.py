"""A held-out Tag script, which knows of walls and of where others are going."""

from bots_baselines.scripted.steering import off_the_walls, steer
from bots_env import TagSettings
from bots_env.authoring import (
    Action,
    Array,
    CompiledPolicy,
    Record,
    helper,
    length,
    position,
    sees,
    unit,
    vector,
    velocity,
)

_SHYNESS_OF_WALLS = 1.5  # beside 1 for the way that it wants to go


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    wall_x, wall_y = off_the_walls(seen, at)
    if seen[at.is_it] > 0 and sees(seen, at.others):
        (dx, dy), (vx, vy) = position(seen, at.others), velocity(seen, at.others)
        lead = length(dx, dy)  # about as far as the other goes before they meet
        return steer(seen, at, (dx + lead * vx, dy + lead * vy))
    ux, uy = vector(seen, at.velocity)
    if seen[at.is_it] == 0 and sees(seen, at.its):
        dx, dy = position(seen, at.its)
        ux, uy = unit(-dx, -dy)
    return steer(seen, at, (ux + _SHYNESS_OF_WALLS * wall_x, uy + _SHYNESS_OF_WALLS * wall_y))


class Dodger(CompiledPolicy):
    """Keeps moving and clear of corners; while it is it, it cuts the others off."""

    settings_type = TagSettings
    decide = decide
