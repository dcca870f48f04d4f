"""The Gatherer algorithm of Applet Bots. Its weaknesses are part of it, and stay."""

from bots_env import GatherersSettings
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
    vector,
    wander,
)

PICK_UP: Action = (0.0, 0.0, 1.0)


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if seen[at.carrying] > 0:
        return towards(vector(seen, at.home))
    if seen[at.rest_timer] > 0:
        return COAST
    if sees(seen, at.food):
        if within_reach(seen, at.food, settings):
            return PICK_UP
        return towards(position(seen, at.food))
    if sees(seen, at.carriers):
        return towards(position(seen, at.carriers))
    return wander(stream)


@helper
def within_reach(seen: Array, slot: int, settings: Record) -> bool:
    dx, dy = position(seen, slot)
    distance = length(dx, dy) * (settings.sight + 2 * settings.radius)
    # The allowance is float32's rounding: food at exactly `reach` must count.
    return bool(distance <= (settings.reach + 2 * settings.radius) * (1 + 2.0**-23))


class Gatherer(CompiledPolicy):
    """Takes the nearest food home; seeing none, it chases a carrier or else wanders."""

    settings_type = GatherersSettings
    decide = decide
