"""A held-out Friendly script, which does not like to be followed."""

from bots_baselines.scripted import friendly
from bots_env import FriendlySettings
from bots_env.authoring import (
    Action,
    Array,
    CompiledPolicy,
    Record,
    helper,
    position,
    sees,
    towards,
)


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if sees(seen, at.followers):
        dx, dy = position(seen, at.followers)
        return towards((-dx, -dy))
    return friendly.decide(seen, at, settings, stream)


class Shy(CompiledPolicy):
    """Runs from its nearest follower, and chases a friend only while it has none."""

    settings_type = FriendlySettings
    decide = decide
