"""The picture of Tag, and its events in words."""

from collections import Counter

import numpy as np

from bots_env.authoring import BLUE, GREY, ORANGE, Mark, Scene, Score, Story, WorldView
from bots_env.scenarios.tag.rules import EVENTS
from bots_env.scenarios.tag.state import TagView

_MOST_NAMED = 2  # of those who are it, in the status line
_LEGEND = (
    Mark("It: the agent that chases", ORANGE),
    Mark("It, waiting after being tagged", ORANGE, hollow=True),
    Mark("An agent that is not it", BLUE),
    Mark("the tags of all agents so far", ORANGE, "line"),
)


def draw(world: TagView) -> Scene:
    is_it, waits, objects = world.is_it, world.wait_timers, world.settings.n_objects
    tags, times_tagged = (world.events[:, k] for k in range(len(EVENTS)))
    count, its = int(tags.sum()), [world.settings.seats[i] for i in np.flatnonzero(is_it)]
    return Scene(
        colours=np.vstack([np.where(is_it[:, None], ORANGE, BLUE), np.tile(GREY, (objects, 1))]),
        hollow=np.pad(waits > 0, (0, objects)),
        scores=(Score("tags", count, ORANGE),),
        status=f"it: {', '.join(its)}" if len(its) <= _MOST_NAMED else f"{len(its):,} are it",
        result=(
            f"After {world.cycle:,} cycles and {count:,} tag{'s' * (count != 1)}, "
            f"{np.count_nonzero(is_it | (tags > 0)):,} of {world.drawn['n_agents']:,} agents "
            "have been it."
        ),
        notes={"wait timer": waits, "tags": tags, "times tagged": times_tagged},
        goal=(
            "Each agent tries not to be it: whoever is it loses 1 a cycle to the others, until it "
            "tags one of them by a touch."
        ),
        legend=_LEGEND,
    )


def describe_event(world: WorldView, name: str, seat: int) -> Story | None:
    """None if a subclass has added the event, or tags by other rules."""
    other = _other_of(world, seat) if name in EVENTS and isinstance(world, TagView) else None
    if other is None:
        return None
    tagger, tagged = (seat, other) if name == "tags" else (other, seat)
    return Story(f"{world.settings.seats[tagger]} tags {world.settings.seats[tagged]}", [other])


def _other_of(world: TagView, seat: int) -> int | None:
    """Whom a seat tagged in the last cycle, or was tagged by. One of the two ran into the other.

    In a pile-up an agent may have touched several. A touch was a tag if it is the only one left
    for either of its agents.
    """
    is_it, has_changed = world.is_it, world.has_changed
    hit, pile = world.hit[: len(is_it)], [seat]
    touches: set[frozenset[int]] = set()
    for i in pile:  # which grows
        for j in [int(hit[i]), *np.flatnonzero(hit == i).tolist()]:
            if j in range(len(is_it)) and has_changed[j] and is_it[i] != is_it[j]:
                touches.add(frozenset((i, j)))
                pile += [] if j in pile else [j]
    while touches:
        counts = Counter(i for touch in touches for i in touch)
        tag = min(touches, key=lambda touch: (min(counts[i] for i in touch), sorted(touch)))
        if seat in tag:
            return min(tag - {seat})
        touches = {touch for touch in touches if not touch & tag}
    return None
