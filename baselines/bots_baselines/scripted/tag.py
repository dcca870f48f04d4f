"""The scripts of Tag. Dodger and Sidestepper are held out: no shipped policy has met them."""

from bots_baselines.scripted.steering import match_velocity, steer
from bots_env import TagSettings
from bots_env.authoring import (
    COAST,
    Action,
    Array,
    CompiledPolicy,
    Record,
    helper,
    length,
    position,
    sees,
    towards,
    unit,
    vector,
    velocity,
    wander,
)


@helper
def _tagger(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    """The algorithm of Applet Bots."""
    if seen[at.is_it] > 0:
        return towards(position(seen, at.others)) if sees(seen, at.others) else COAST
    if sees(seen, at.its):
        dx, dy = position(seen, at.its)
        return towards((-dx, -dy))
    return COAST


class Tagger(CompiledPolicy):
    """Chases the nearest other agent while it is it, and else flees the nearest it."""

    settings_type = TagSettings
    decide = _tagger


_WALL_PUSH = 1.5  # of a wall that a dodger touches, beside 1 for the way that it wants to go


@helper
def _dodger(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if seen[at.is_it] > 0 and sees(seen, at.others):
        dx, dy = position(seen, at.others)
        vx, vy = velocity(seen, at.others)
        lead = length(dx, dy)  # about as far as the other goes before they meet
        return steer(seen, at, (dx + lead * vx, dy + lead * vy))
    ux, uy = vector(seen, at.velocity)
    if seen[at.is_it] == 0 and sees(seen, at.its):
        dx, dy = position(seen, at.its)
        ux, uy = unit(-dx, -dy)
    left, right = vector(seen, at.walls)  # each gap is 1 while its wall is out of sight
    top, bottom = vector(seen, at.walls + 2)
    return steer(seen, at, (ux + _WALL_PUSH * (right - left), uy + _WALL_PUSH * (bottom - top)))


class Dodger(CompiledPolicy):
    """Keeps moving and clear of corners; while it is it, it cuts the others off."""

    settings_type = TagSettings
    decide = _dodger


_ALARM = 0.6  # how near a sidestepper lets one who is it come, in ranges of sight


@helper
def _sidestepper(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if seen[at.is_it] > 0:
        if sees(seen, at.others):
            return steer(seen, at, position(seen, at.others))
        return wander(stream)
    dx, dy = position(seen, at.its)
    if not sees(seen, at.its) or length(dx, dy) > _ALARM:
        return match_velocity(seen, at, settings, (0.0, 0.0))
    vx, vy = vector(seen, at.velocity)
    side = 1.0 if dx * vy - dy * vx > 0 else -1.0  # the side to which it is already moving
    return steer(seen, at, (-dx - side * dy, -dy + side * dx))


class Sidestepper(CompiledPolicy):
    """Stands still until one who is it comes close, and then darts aside."""

    settings_type = TagSettings
    decide = _sidestepper
