"""What an agent in Tag observes."""

from bots_env.authoring import (
    UNSEEN,
    Array,
    Field,
    Group,
    Layout,
    Worlds,
    by_seats,
    index,
    kernel,
    label,
    sense_groups,
    sense_selves,
)
from bots_env.scenarios.tag.state import TagState


def make_layout(slots: int) -> Layout:
    return Layout(
        Field("is_it", 1, 0, 1, "1 if it is it"),
        Field("wait_timer", 1, 0, 1, "Cycles of waiting to come, over `wait_cycles`"),
        Group("its", slots, "Agents who are it", ("waiting",)),
        Group("others", slots, "Agents who are not"),
    )


@by_seats
@kernel
def observe(
    worlds: Worlds, state: TagState, records: Array, offsets: Array, observations: Array
) -> None:
    at, grid = offsets[0], worlds.grid
    for w in worlds.active:
        settings, arena = records[w], worlds.arena[w]
        discs, agents = worlds.discs[w], state.agents[w]
        seen, (first, end) = observations[w], worlds.observers
        sense_selves(seen[first:end], at, arena, discs[first:end])
        for j in range(len(discs)):
            if j >= len(agents):
                label(grid, discs, j, UNSEEN, 0, 0)
            elif agents[j].is_it:
                label(grid, discs, j, at.its, 1, agents[j].wait_timer > 0)
            else:
                label(grid, discs, j, at.others, 0, 0)
        index(grid, discs)
        sense_groups(seen, settings.slots, arena, grid, discs, first, end, arena.sight)
        for i in range(first, end):
            seen[i, at.is_it] = agents[i].is_it
            seen[i, at.wait_timer] = agents[i].wait_timer / max(settings.wait_cycles, 1)
