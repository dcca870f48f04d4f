"""The scripts of Friendly. Shy and Polite are held out: no shipped policy has met them."""

from bots_baselines.scripted.steering import distance_to, match_velocity
from bots_env import FriendlySettings
from bots_env.authoring import (
    SLOT_SIZE,
    Action,
    Array,
    CompiledPolicy,
    Record,
    below,
    helper,
    position,
    sees,
    towards,
    unit,
    velocity,
    wander,
)


@helper
def _friendly(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    """The algorithm of Applet Bots."""
    if sees(seen, at.friend):
        return towards(position(seen, at.friend))
    n_candidates = int(seen[at.n_candidates])
    if n_candidates <= 0:
        return wander(stream)
    choice = below(stream, n_candidates)
    request = (choice + 0.5) / n_candidates
    if 0 <= choice < settings.slots:
        return towards(position(seen, at.candidates + choice * SLOT_SIZE), request)
    return wander(stream, request)  # it learns where this friend is one cycle later


class Friendly(CompiledPolicy):
    """Picks a friend at random, and chases it for as long as it stays in sight."""

    settings_type = FriendlySettings
    decide = _friendly


@helper
def _shy(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if sees(seen, at.followers):
        dx, dy = position(seen, at.followers)
        return towards((-dx, -dy))
    return _friendly(seen, at, settings, stream)


class Shy(CompiledPolicy):
    """Runs from its nearest follower, and chases a friend only while it has none."""

    settings_type = FriendlySettings
    decide = _shy


_GAP = 4.0  # the gap that a polite agent keeps from everyone, in radii
_CLOSING_CYCLES = 6  # the time in which it would make up for a wrong gap


@helper
def _polite(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if not sees(seen, at.friend):
        return wander(stream, 0.5 / max(seen[at.n_candidates], 1.0))  # it asks for the nearest
    slot, excess = at.friend, _excess_gap(seen, at.friend, settings)
    for other in (at.candidates, at.followers):  # an agent that is too near comes before the friend
        if sees(seen, other) and _excess_gap(seen, other, settings) < min(excess, 0):
            slot, excess = other, _excess_gap(seen, other, settings)
    dx, dy = position(seen, slot)
    vx, vy = velocity(seen, slot)
    ux, uy = unit(dx, dy)
    closing = excess / (_CLOSING_CYCLES * settings.max_speed)
    return match_velocity(seen, at, settings, (vx + closing * ux, vy + closing * uy))


@helper
def _excess_gap(seen: Array, slot: int, settings: Record) -> float:
    """How much wider than `_GAP` the gap to a disc is."""
    return float(distance_to(seen, slot, settings) - (2 + _GAP) * settings.radius)


class Polite(CompiledPolicy):
    """Befriends the nearest agent, and matches its velocity from two discs' widths away."""

    settings_type = FriendlySettings
    decide = _polite
