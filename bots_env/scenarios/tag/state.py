"""What Tag remembers besides the discs."""

from typing import Any, NamedTuple

import numpy as np

from bots_env.authoring import Array, Worlds, WorldView, kernel, write_discs

AGENT = np.dtype(
    [
        ("wait_timer", np.int32),  # cycles for which its actions will be ignored
        ("is_it", np.bool_),
        ("has_changed", np.bool_),  # it became it, or stopped being it, in the last cycle
    ],
    align=True,
)


class TagState(NamedTuple):
    """The arrays of Tag. A subclass's own state may be any NamedTuple with these fields."""

    agents: Array  # (W, A) AGENT


@kernel
def write_state(worlds: Worlds, state: TagState, records: Array, viewer: int, rows: Array) -> None:
    for n, w in enumerate(worlds.active):
        row, agents = rows[n], state.agents[w]
        at, count = write_discs(row, worlds, w, viewer), len(agents)
        for i in range(count):
            row[at + i] = agents[i].is_it
            row[at + count + i] = agents[i].wait_timer / max(records[w].wait_cycles, 1)


class TagView(WorldView):
    """The truth about a world of Tag."""

    write_state = write_state

    @property
    def is_it(self) -> Any:
        """(agents,): whether each is it."""
        return self.read(self._state.agents["is_it"])

    @property
    def wait_timers(self) -> Any:
        """(agents,): the cycles for which each will still wait."""
        return self.read(self._state.agents["wait_timer"])

    @property
    def has_changed(self) -> Any:
        """(agents,): whether each tagged or was tagged in the last cycle."""
        return self.read(self._state.agents["has_changed"])

    def state_shapes(self) -> list[tuple[int, ...]]:
        seats = (self.settings.n_agents,)
        return [*super().state_shapes(), seats, seats]
