"""What a Friendly agent observes."""

from bots_env.arrays import Array
from bots_env.compilation import kernel
from bots_env.physics.grid import index
from bots_env.physics.sight import look
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.friendly.state import NOBODY, FriendlyState, may_befriend
from bots_env.scenarios.layout import Field, Group, Layout
from bots_env.scenarios.senses import sense_disc, sense_selves


def make_layout(slots: int, n_agents: int) -> Layout:
    most = max(n_agents - 1, 1)
    return Layout(
        Field("n_candidates", 1, 0, most, "How many candidates it has, also beyond the slots"),
        Group("friend", 1, "Its friend"),
        Group("candidates", slots, "Agents whose friend is not this one, its own friend included"),
        Group("followers", slots, "Agents whose friend is this one"),
    )


@kernel
def observe(
    worlds: Worlds, state: FriendlyState, records: Array, offsets: Array, observations: Array
) -> None:
    at, grid = offsets[0], worlds.grid
    for w in worlds.active:
        slots, arena = records[w].slots, worlds.arena[w]
        discs, friends = worlds.discs[w], state.friends[w]
        sense_selves(observations[w], at, arena, discs)
        index(grid, discs)
        for i in range(len(friends)):
            seen, me = observations[w, i], discs[i]
            if not me.present:
                continue
            if friends[i] != NOBODY:
                sense_disc(seen, at.friend, 1, 0, arena, me, discs[friends[i]])
            n_candidates = 0
            for k in range(look(arena, grid, discs, i, arena.sight)):
                j = grid.found[k]
                if j >= len(friends):
                    continue
                is_candidate = may_befriend(friends, i, j)
                n_candidates += is_candidate
                group = at.candidates if is_candidate else at.followers
                sense_disc(seen, group, slots, 0, arena, me, discs[j])
            seen[at.n_candidates] = n_candidates
