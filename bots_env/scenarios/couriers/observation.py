"""What an agent in Couriers observes. It sees no other agent, so that movement cannot signal."""

import numpy as np

from bots_env.authoring import (
    Array,
    Field,
    Group,
    Layout,
    Record,
    Worlds,
    by_seats,
    hear,
    helper,
    index,
    kernel,
    label_all,
    sense_groups,
    sense_selves,
    unsigned,
)
from bots_env.scenarios.couriers.state import (
    N_DEPOTS,
    NONE,
    Box,
    CouriersState,
    depot_centre,
    is_shown,
)


def make_layout(slots: int) -> Layout:
    return Layout(
        Field("carrying", 1, 0, 1, "1 if it holds a parcel"),
        Field("loading", 1, 0, 1, "Cycles of loading to come, over `load_cycles`"),
        Field("address", N_DEPOTS, 0, 1, "1 for its parcel's depot, while it is shown that"),
        Field("partner_address", N_DEPOTS, 0, 1, "The same for its partner's parcel"),
        Field("depots", 2 * N_DEPOTS, -1, 1, "Unit direction to the centre of each depot"),
        Group("parcels", slots, "Parcels that lie in the arena"),
    )


@by_seats
@kernel
def observe(
    worlds: Worlds, state: CouriersState, records: Array, offsets: Array, observations: Array
) -> None:
    at, grid = offsets[0], worlds.grid
    for w in worlds.active:
        settings, arena = records[w], worlds.arena[w]
        discs, agents = worlds.discs[w], state.agents[w]
        seen, (first, end) = observations[w], worlds.observers
        index(grid, discs)
        sense_selves(seen[first:end], at, arena, discs[first:end])
        label_all(grid, discs, len(agents), len(agents) + state.unplaced.shape[1], at.parcels)
        shown = at.partner_address if settings.told_partner else at.address
        per_cycle = 1 / max(settings.load_cycles, 1)
        corners = depot_centre(settings, 0) + depot_centre(settings, N_DEPOTS - 1)
        for i in range(max(first, 0), end):
            own, agent, told_of = seen[i], agents[i], agents[i ^ int(settings.told_partner)]
            own[unsigned(at.carrying)] = agent.parcel != NONE
            own[unsigned(at.loading)] = agent.load_timer * per_cycle
            own[unsigned(shown + max(told_of.address, 0))] = is_shown(settings, told_of)
            _sense_depots(own, unsigned(at.depots), corners, discs[i])
            hear(own, at.heard, worlds, settings, w, i, i ^ 1)
        sense_groups(seen, settings.slots, arena, grid, discs, first, end, arena.sight)


@helper
def _sense_depots(seen: Array, at: int, corners: Box, me: Record) -> None:
    """In float32 and written out, so that the compiler takes the four roots at once."""
    left, top, right, bottom = corners
    x0, x1 = np.float32(left - me.x), np.float32(right - me.x)
    y0, y1 = np.float32(top - me.y), np.float32(bottom - me.y)
    a, b, c, d = _inverse(x0, y0), _inverse(x1, y0), _inverse(x0, y1), _inverse(x1, y1)
    seen[at], seen[at + 1], seen[at + 2], seen[at + 3] = x0 * a, y0 * a, x1 * b, y0 * b
    seen[at + 4], seen[at + 5], seen[at + 6], seen[at + 7] = x0 * c, y1 * c, x1 * d, y1 * d


@helper
def _inverse(x: np.float32, y: np.float32) -> np.float32:
    """1 over a length. It is finite, so that at a depot's very centre its direction is (0, 0)."""
    return np.float32(np.float32(1) / np.sqrt(x * x + y * y + np.float32(1e-30)))
