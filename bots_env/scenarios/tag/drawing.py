"""The picture of Tag."""

import numpy as np

from bots_env.authoring import BLUE, GREY, ORANGE, Scene, Score
from bots_env.scenarios.tag.rules import EVENTS
from bots_env.scenarios.tag.state import TagView


def draw(world: TagView) -> Scene:
    is_it, waits, objects = world.is_it, world.wait_timers, world.settings.n_objects
    tags, times_tagged = (world.events[:, k] for k in range(len(EVENTS)))
    count = int(tags.sum())
    return Scene(
        colours=np.vstack([np.where(is_it[:, None], ORANGE, BLUE), np.tile(GREY, (objects, 1))]),
        hollow=np.pad(waits > 0, (0, objects)),
        scores=(Score("tags", count, ORANGE),),
        result=(
            f"After {world.cycle:,} cycles and {count:,} tag{'s' * (count != 1)}, "
            f"{np.count_nonzero(is_it | (tags > 0)):,} of {world.drawn['n_agents']:,} agents "
            "have been it."
        ),
        notes={"wait timer": waits, "tags": tags, "times tagged": times_tagged},
    )
