"""The Friendly algorithm of Applet Bots."""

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
    wander,
)


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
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
    decide = decide
