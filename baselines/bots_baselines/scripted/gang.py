"""A held-out Gatherers script: thieves who go in company, as Applet Bots recommends."""

from bots_baselines.scripted.raider import fetch, intercept
from bots_baselines.scripted.steering import steer
from bots_env import GatherersSettings
from bots_env.authoring import (
    COAST,
    SLOT_SIZE,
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

_CARRYING = SLOT_SIZE  # the flag's place in a mate's slot
_AHEAD = 0.4  # how far in front of a carrier it runs, in ranges of sight
_LEAN = 0.4  # along each axis, beside 1 for matching a mate's velocity


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    home_x, home_y = vector(seen, at.home)
    if seen[at.carrying] > 0:
        return steer(seen, at, (home_x, home_y))
    if seen[at.rest_timer] > 0:
        return COAST
    has_mate, (dx, dy) = sees(seen, at.mates), position(seen, at.mates)
    if has_mate and seen[at.mates + _CARRYING] > 0 and dx * home_x + dy * home_y < 0:
        return steer(seen, at, (dx + (1 + _AHEAD) * home_x, dy + (1 + _AHEAD) * home_y))
    if sees(seen, at.food):
        return fetch(seen, at, settings)
    if sees(seen, at.carriers):
        return intercept(seen, at, at.carriers)
    (vx, vy), (rx, ry) = vector(seen, at.velocity), random_direction(stream)
    if not has_mate:  # it roams until it finds company
        return towards((vx + rx / 2, vy + ry / 2))
    mate_vx, mate_vy = velocity(seen, at.mates)  # it flocks, towards the enemy's corner
    return steer(seen, at, (mate_vx + dx + _LEAN + rx / 2, mate_vy + dy + _LEAN + ry / 2))


class Gang(CompiledPolicy):
    """Raids only beside a team-mate, and runs ahead of a carrier to take over at the drop."""

    settings_type = GatherersSettings
    decide = decide
