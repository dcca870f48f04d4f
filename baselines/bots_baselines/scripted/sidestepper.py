"""A held-out Tag script, which saves its effort for the last moment."""

from bots_baselines.scripted.steering import match_velocity, steer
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
    vector,
    wander,
)

_ALARM = 0.6  # how near it lets one who is it come, in ranges of sight


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if seen[at.is_it] > 0:
        return (
            steer(seen, at, position(seen, at.others)) if sees(seen, at.others) else wander(stream)
        )
    dx, dy = position(seen, at.its)
    if not sees(seen, at.its) or length(dx, dy) > _ALARM:
        return match_velocity(seen, at, settings, (0.0, 0.0))
    vx, vy = vector(seen, at.velocity)
    side = 1.0 if dx * vy - dy * vx > 0 else -1.0  # the one to which it is already moving
    return steer(seen, at, (-dx - side * dy, -dy + side * dx))


class Sidestepper(CompiledPolicy):
    """Stands still until one who is it comes close, and then darts aside."""

    settings_type = TagSettings
    decide = decide
