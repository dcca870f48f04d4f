"""A held-out Friendly script, which keeps beside its friend and does not bump into it."""

from bots_baselines.scripted.steering import match_velocity
from bots_env import FriendlySettings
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
    velocity,
    wander,
)

_GAP = 4.0  # that it keeps from everyone, in radii
_CLOSING_CYCLES = 6  # in which it would make up for a wrong gap


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if not sees(seen, at.friend):
        return wander(stream, 0.5 / max(seen[at.n_candidates], 1.0))  # asks for the nearest
    slot = at.friend
    for other in (at.candidates, at.followers):  # one who is too near comes before its friend
        if sees(seen, other) and _excess(seen, other, settings) < min(
            _excess(seen, slot, settings), 0
        ):
            slot = other
    (dx, dy), (vx, vy) = position(seen, slot), velocity(seen, slot)
    ux, uy = unit(dx, dy)
    closing = _excess(seen, slot, settings) / (_CLOSING_CYCLES * settings.max_speed)
    return match_velocity(seen, at, settings, (vx + closing * ux, vy + closing * uy))


@helper
def _excess(seen: Array, slot: int, settings: Record) -> float:
    """How much wider the gap to a disc is than it likes."""
    dx, dy = position(seen, slot)
    distance = length(dx, dy) * (settings.sight + 2 * settings.radius)
    return float(distance - (2 + _GAP) * settings.radius)


class Polite(CompiledPolicy):
    """Befriends the nearest agent, and matches its velocity from two discs' widths away."""

    settings_type = FriendlySettings
    decide = decide
