"""What Couriers remembers besides the discs, and where its depots are."""

from typing import Any, NamedTuple

import numpy as np

from bots_env.authoring import Array, Record, Worlds, WorldView, either, helper, kernel, write_discs

NONE = -1

N_DEPOTS = 4
"""Bit 0 of a depot's number says that it is at +x, and bit 1 that it is at +y."""

Box = tuple[float, float, float, float]

AGENT = np.dtype(
    [
        ("parcel", np.int32),  # the one that it carries, or NONE
        ("address", np.int32),  # the depot that this is for, or NONE
        ("load_timer", np.int32),  # cycles for which it will still stand
        ("shown_timer", np.int32),  # with `shown_cycles`, those in which the address still shows
        ("distance", np.float64),  # to the right depot, when it was last paid
        ("paid", np.float64),  # for its progress with this parcel
    ],
    align=True,
)


class CouriersState(NamedTuple):
    """The arrays of Couriers. A subclass's own state may be any NamedTuple with these fields."""

    agents: Array  # (W, A) AGENT
    unplaced: (
        Array  # (W, n_parcels): it has been delivered, and no spot has been found for the next
    )


def corner_boxes(width: float, height: float, side: float) -> tuple[Box, ...]:
    """A square in each corner, in the order of the depots."""
    return tuple((x, y, x + side, y + side) for y in (0, height - side) for x in (0, width - side))


@helper
def corner_at(settings: Record, x: float, y: float, side: float) -> int:
    """The depot in whose corner a point lies, within a square of this side; or NONE."""
    inside = max(min(x, settings.width - x), min(y, settings.height - y)) < side
    return int(either(inside, int(2 * x > settings.width) + 2 * int(2 * y > settings.height), NONE))


@helper
def depot_centre(settings: Record, depot: int) -> tuple[float, float]:
    half = settings.depot_size / 2
    x = either(depot & 1, settings.width - half, half)
    y = either(depot & 2, settings.height - half, half)
    return x, y


@helper
def is_shown(settings: Record, agent: Record) -> bool:
    """Whether the address of an agent's parcel shows now, to whoever is told it."""
    return bool((agent.address != NONE) & ((settings.shown_cycles == 0) | (agent.shown_timer > 0)))


@kernel
def write_state(
    worlds: Worlds, state: CouriersState, records: Array, viewer: int, rows: Array
) -> None:
    for n, w in enumerate(worlds.active):
        settings, row, agents = records[w], rows[n], state.agents[w]
        at, count = write_discs(row, worlds, w, viewer), len(agents)
        for i in range(count):
            for depot in range(N_DEPOTS):
                row[at + N_DEPOTS * i + depot] = agents[i].address == depot
            row[at + N_DEPOTS * count + i] = agents[i].load_timer / max(settings.load_cycles, 1)
            row[at + (N_DEPOTS + 1) * count + i] = is_shown(settings, agents[i])
        at += (N_DEPOTS + 2) * count
        for k in range(state.unplaced.shape[1]):
            row[at + k] = worlds.discs[w, count + k].solid


class CouriersView(WorldView):
    """The truth about a world of Couriers."""

    write_state = write_state

    @property
    def parcels(self) -> Any:
        """(agents,): the parcel that each carries, counted from 0, or -1."""
        return self.read(self._state.agents["parcel"])

    @property
    def addresses(self) -> Any:
        """(agents,): the depot that each one's parcel is for, from 0 to 3, or -1."""
        return self.read(self._state.agents["address"])

    @property
    def load_timers(self) -> Any:
        """(agents,): the cycles for which each will still stand."""
        return self.read(self._state.agents["load_timer"])

    @property
    def unplaced(self) -> Any:
        """(n_parcels,): those that wait for a free spot, as they may in a crowd."""
        return self.read(self._state.unplaced)

    def state_shapes(self) -> list[tuple[int, ...]]:
        count, parcels = self.settings.n_agents, self.settings.n_parcels
        return [*super().state_shapes(), (count, N_DEPOTS), (count,), (count,), (parcels,)]
