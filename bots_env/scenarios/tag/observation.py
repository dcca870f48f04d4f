"""What an agent in Tag observes."""

from bots_env.authoring import (
    NO_SLOT,
    Array,
    Field,
    Group,
    Layout,
    Worlds,
    index,
    kernel,
    look,
    sense_disc,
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


@kernel
def observe(
    worlds: Worlds, state: TagState, records: Array, offsets: Array, observations: Array
) -> None:
    at, grid = offsets[0], worlds.grid
    for w in worlds.active:
        settings, arena = records[w], worlds.arena[w]
        discs, agents = worlds.discs[w], state.agents[w]
        sense_selves(observations[w], at, arena, discs)
        index(grid, discs)
        for i in range(settings.n_agents):
            seen, me = observations[w, i], discs[i]
            seen[at.is_it] = agents[i].is_it
            seen[at.wait_timer] = agents[i].wait_timer / max(settings.wait_cycles, 1)
            for k in range(look(arena, grid, discs, i, arena.sight)):
                j = grid.found[k]
                if j < len(agents):
                    n_flags = int(agents[j].is_it)
                    group = at.its if agents[j].is_it else at.others
                    flags = sense_disc(seen, group, settings.slots, n_flags, arena, me, discs[j])
                    if n_flags > 0 and flags != NO_SLOT:
                        seen[flags] = agents[j].wait_timer > 0
