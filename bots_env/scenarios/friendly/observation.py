"""What a Friendly agent observes."""

from bots_env.arrays import Array
from bots_env.compilation import by_seats, kernel
from bots_env.compilation.simd import either
from bots_env.physics.grid import index, plan_visits, visit
from bots_env.physics.sight import look
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.friendly.state import NOBODY, FriendlyState, may_befriend
from bots_env.scenarios.layout import SLOT_SIZE, Field, Group, Layout
from bots_env.scenarios.senses import frame_of, sense_selves, write_slot


def make_layout(slots: int, n_agents: int) -> Layout:
    most = max(n_agents - 1, 1)
    return Layout(
        Field("n_candidates", 1, 0, most, "How many candidates it has, also beyond the slots"),
        Group("friend", 1, "Its friend"),
        Group("candidates", slots, "Agents whose friend is not this one, its own friend included"),
        Group("followers", slots, "Agents whose friend is this one"),
    )


@by_seats
@kernel
def observe(
    worlds: Worlds, state: FriendlyState, records: Array, offsets: Array, observations: Array
) -> None:
    at, grid = offsets[0], worlds.grid
    for w in worlds.active:
        slots, arena = records[w].slots, worlds.arena[w]
        discs, friends = worlds.discs[w], state.friends[w]
        first, end = worlds.observers
        sense_selves(observations[w, first:end], at, arena, discs[first:end])
        index(grid, discs)
        for turn in range(plan_visits(grid, discs, first, end)):
            i = visit(grid, discs, observations[w], turn)
            seen, frame = observations[w, i], frame_of(arena, discs[i])
            if friends[i] != NOBODY:
                write_slot(seen, at.friend, frame, discs[friends[i]])
            candidates, followers, n_candidates, n_followers = at.candidates, at.followers, 0, 0
            for k in range(look(arena, grid, discs, i, arena.sight)):
                j = grid.found[k]
                if j < len(friends):
                    is_candidate = may_befriend(friends, i, j)
                    rank = either(is_candidate, n_candidates, n_followers)
                    if rank < slots:
                        group = either(is_candidate, candidates, followers)
                        write_slot(seen, group + rank * SLOT_SIZE, frame, discs[j])
                    n_candidates += is_candidate
                    n_followers += not is_candidate
            seen[at.n_candidates] = n_candidates
