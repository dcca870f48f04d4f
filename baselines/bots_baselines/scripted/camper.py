"""A held-out Gatherers script: a camper, which sits on the enemy's base and empties it."""

from bots_baselines.scripted.raider import fetch
from bots_baselines.scripted.steering import match_velocity, steer
from bots_env import GatherersSettings
from bots_env.authoring import (
    COAST,
    Action,
    Array,
    CompiledPolicy,
    Record,
    helper,
    sees,
    vector,
)


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    home_x, home_y = vector(seen, at.home)
    if seen[at.carrying] > 0:
        return steer(seen, at, (home_x, home_y))
    if seen[at.rest_timer] > 0:
        return COAST
    gap_x, gap_y = seen[at.walls + 1], seen[at.walls + 3]  # to the walls of the enemy's corner
    if max(gap_x, gap_y) < 1 and sees(seen, at.food):
        return fetch(seen, at, settings)
    middle = min(settings.base_size / settings.sight, 1) / 2  # of their base, if it can see that
    return match_velocity(seen, at, settings, (2 * (gap_x - middle), 2 * (gap_y - middle)))


class Camper(CompiledPolicy):
    """Waits in the enemy's base, carries off what it finds there, and comes straight back."""

    settings_type = GatherersSettings
    decide = decide
