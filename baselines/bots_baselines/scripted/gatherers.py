"""The scripts of Gatherers. Guard, Camper and Gang are held out: no shipped policy has met them."""

from bots_baselines.scripted.steering import distance_to, match_velocity, steer
from bots_env import GatherersSettings
from bots_env.authoring import (
    COAST,
    SLOT_SIZE,
    Action,
    Array,
    CompiledPolicy,
    Record,
    helper,
    length,
    position,
    random_direction,
    sees,
    towards,
    vector,
    velocity,
    wander,
)

_PICK_UP: Action = (0.0, 0.0, 1.0)


@helper
def _gatherer(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    """The algorithm of Applet Bots. Its weaknesses are part of it, and stay."""
    if seen[at.carrying] > 0:
        return towards(vector(seen, at.home))
    if seen[at.rest_timer] > 0:
        return COAST
    if sees(seen, at.food):
        if _is_within_reach(seen, at.food, settings):
            return _PICK_UP
        return towards(position(seen, at.food))
    if sees(seen, at.carriers):
        return towards(position(seen, at.carriers))
    return wander(stream)


@helper
def _is_within_reach(seen: Array, slot: int, settings: Record) -> bool:
    # The allowance is float32's rounding: food at exactly `reach` must count.
    limit = (settings.reach + 2 * settings.radius) * (1 + 2.0**-23)
    return bool(distance_to(seen, slot, settings) <= limit)


class Gatherer(CompiledPolicy):
    """Takes the nearest food home; seeing none, it chases a carrier or else wanders."""

    settings_type = GatherersSettings
    decide = _gatherer


_LEAD = 0.4  # how far ahead of a carrier `_intercept` aims, in ranges of sight at full speed

# The weights of a sweep, beside 1 for keeping its heading.
_LEAN = 0.6  # away from home, which leads to the enemy's corner
_JITTER = 0.3  # so that no two sweeps are alike


@helper
def _raider(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if seen[at.carrying] > 0:
        return steer(seen, at, vector(seen, at.home))
    if seen[at.rest_timer] > 0:
        return COAST
    if sees(seen, at.food):
        return _fetch(seen, at, settings)
    if sees(seen, at.carriers):
        return _intercept(seen, at)
    return _sweep(seen, at, stream)


@helper
def _fetch(seen: Array, at: Record, settings: Record) -> Action:
    """Go to the nearest food, and turn for home while picking it up."""
    if _is_within_reach(seen, at.food, settings):
        return steer(seen, at, vector(seen, at.home), 1.0)
    return steer(seen, at, position(seen, at.food))


@helper
def _intercept(seen: Array, at: Record) -> Action:
    """Go to where the nearest carrier will soon be."""
    dx, dy = position(seen, at.carriers)
    vx, vy = velocity(seen, at.carriers)
    return steer(seen, at, (dx + _LEAD * vx, dy + _LEAD * vy))


@helper
def _sweep(seen: Array, at: Record, stream: Record) -> Action:
    """Keep the heading, and lean towards the enemy's corner."""
    vx, vy = vector(seen, at.velocity)
    home_x, home_y = vector(seen, at.home)
    rx, ry = random_direction(stream)
    return towards((vx - _LEAN * home_x + _JITTER * rx, vy - _LEAN * home_y + _JITTER * ry))


class Raider(CompiledPolicy):
    """Steers instead of orbiting, and sweeps towards the enemy's corner instead of dithering."""

    settings_type = GatherersSettings
    decide = _raider


_FORAGING_CYCLES = 150
_LEASH = 0.65  # how far from its corner a guard gives chase, in diagonals
_POST = 1.5  # how far from its corner a guard patrols, in sides of the base


@helper
def _guard(seen: Array, at: Record, settings: Record, stream: Record, memory: Record) -> Action:
    _reckon_distance(seen, at, settings, memory)
    if seen[at.carrying] > 0:
        return steer(seen, at, vector(seen, at.home))
    if seen[at.rest_timer] > 0:
        return COAST
    is_foraging = memory.cycles <= _FORAGING_CYCLES
    if is_foraging or memory.distance < _LEASH * length(settings.width, settings.height):
        if sees(seen, at.food):
            return _fetch(seen, at, settings)
        if sees(seen, at.carriers):
            return _intercept(seen, at)
    if is_foraging:
        return _sweep(seen, at, stream)
    if memory.distance > _POST * settings.base_size:
        return steer(seen, at, vector(seen, at.home))
    return _roam(seen, at, stream)


@helper
def _reckon_distance(seen: Array, at: Record, settings: Record, memory: Record) -> None:
    """Update the distance to home: by a wall beside home if one is in sight, else by the speed."""
    home_x, home_y = vector(seen, at.home)
    vx, vy = vector(seen, at.velocity)
    if memory.cycles == 0:
        memory.distance = length(settings.width, settings.height) / 2
    memory.cycles += 1
    memory.distance -= (vx * home_x + vy * home_y) * settings.max_speed
    for gap, slope in ((seen[at.walls], -home_x), (seen[at.walls + 2], -home_y)):
        if gap < 1 and slope > 0:
            memory.distance = (gap * settings.sight + settings.radius) / slope


@helper
def _roam(seen: Array, at: Record, stream: Record) -> Action:
    """Keep the heading, with random turns."""
    vx, vy = vector(seen, at.velocity)
    rx, ry = random_direction(stream)
    return towards((vx + rx / 2, vy + ry / 2))


class Guard(CompiledPolicy):
    """Forages at first, then patrols its own base and takes back whatever is stolen."""

    settings_type = GatherersSettings
    memory_type = (("cycles", "i8"), ("distance", "f8"))
    decide = _guard


@helper
def _camper(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if seen[at.carrying] > 0:
        return steer(seen, at, vector(seen, at.home))
    if seen[at.rest_timer] > 0:
        return COAST
    gap_x, gap_y = seen[at.walls + 1], seen[at.walls + 3]  # to the walls of the enemy's corner
    if max(gap_x, gap_y) < 1 and sees(seen, at.food):
        return _fetch(seen, at, settings)
    middle = min(settings.base_size / settings.sight, 1) / 2  # of their base, if it can see that
    return match_velocity(seen, at, settings, (2 * (gap_x - middle), 2 * (gap_y - middle)))


class Camper(CompiledPolicy):
    """Waits in the enemy's base, carries off what it finds there, and comes straight back."""

    settings_type = GatherersSettings
    decide = _camper


_CARRYING = SLOT_SIZE  # the flag's place in a mate's slot
_AHEAD = 0.4  # how far in front of a carrying mate an escort runs, in ranges of sight
_DRIFT = 0.4  # a flock's pull towards the enemy's corner, beside 1 for matching a mate's velocity


@helper
def _gang(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    """Thieves who go in company, as Applet Bots recommends."""
    home_x, home_y = vector(seen, at.home)
    if seen[at.carrying] > 0:
        return steer(seen, at, (home_x, home_y))
    if seen[at.rest_timer] > 0:
        return COAST
    dx, dy = position(seen, at.mates)
    is_mate_behind = dx * home_x + dy * home_y < 0
    if sees(seen, at.mates) and seen[at.mates + _CARRYING] > 0 and is_mate_behind:
        return steer(seen, at, (dx + (1 + _AHEAD) * home_x, dy + (1 + _AHEAD) * home_y))
    if sees(seen, at.food):
        return _fetch(seen, at, settings)
    if sees(seen, at.carriers):
        return _intercept(seen, at)
    if not sees(seen, at.mates):
        return _roam(seen, at, stream)
    vx, vy = velocity(seen, at.mates)
    rx, ry = random_direction(stream)
    return steer(seen, at, (vx + dx + _DRIFT + rx / 2, vy + dy + _DRIFT + ry / 2))


class Gang(CompiledPolicy):
    """Raids only beside a team-mate, and runs ahead of a carrier to take over at the drop."""

    settings_type = GatherersSettings
    decide = _gang
