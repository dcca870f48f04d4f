"""The Tag algorithm of Applet Bots."""

from bots_env import TagSettings
from bots_env.authoring import (
    COAST,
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
    if seen[at.is_it] > 0:
        return towards(position(seen, at.others)) if sees(seen, at.others) else COAST
    if sees(seen, at.its):
        dx, dy = position(seen, at.its)
        return towards((-dx, -dy))
    return COAST


class Tagger(CompiledPolicy):
    """Chases the nearest other agent while it is it, and else flees the nearest it."""

    settings_type = TagSettings
    decide = decide
