"""What Gatherers remembers besides the discs."""

from typing import Any, NamedTuple

import numpy as np

from bots_env.arrays import Array, Record
from bots_env.compilation import helper, kernel
from bots_env.compilation.simd import either, unsigned
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.states import WORLD, seat_at, write_discs
from bots_env.scenarios.view import WorldView

RED, BLUE = 0, 1
NONE = -1

AGENT = np.dtype(
    [
        ("food", np.int32),  # the piece that it carries, or NONE
        ("carry_timer", np.int32),  # cycles until it drops that
        ("rest_timer", np.int32),  # cycles for which its actions will be ignored
        ("from_home", np.bool_),  # it picked the piece up in its own base
        ("potential", np.float64),  # of the piece, when the agent was last rewarded for it
    ],
    align=True,
)

FOOD = np.dtype(
    [
        ("carrier", np.int32),  # or NONE
        ("base", np.int32),  # or NONE
        ("potentials", np.float64, (2,)),  # for each team, when it was last paid or charged
        ("paid", np.float64, (2,)),  # what each team's carriers have earned by it, less charges
        ("x", np.float64),  # where it was when the charges were last worked out
        ("y", np.float64),
    ],
    align=True,
)


class GatherersState(NamedTuple):
    """The arrays of Gatherers. A subclass's own state may be any NamedTuple with these fields."""

    agents: Array  # (W, A) AGENT
    food: Array  # (W, n_food) FOOD
    scores: Array  # (W, 2)


@helper
def base_at(settings: Record, disc: Record) -> int:
    """The team whose base has the disc's centre inside it, or NONE."""
    side = settings.base_size
    in_red = max(disc.x, disc.y) < side
    in_blue = (disc.x > settings.width - side) & (disc.y > settings.height - side)
    base: int = either(in_red, RED, either(in_blue, BLUE, NONE))
    return base


@helper
def way_home(settings: Record, team: int, disc: Record) -> tuple[float, float]:
    """The vector from a disc to a team's corner."""
    return team * settings.width - disc.x, team * settings.height - disc.y


@kernel
def write_state(
    worlds: Worlds, state: GatherersState, records: Array, viewer: int, rows: Array
) -> None:
    for n, w in enumerate(worlds.active):
        settings, first = records[w], RED if viewer == WORLD else worlds.discs[w, viewer].team
        row, agents, food = rows[n], state.agents[w], state.food[w]
        at, count = write_discs(row, worlds, w, viewer), len(agents)
        carry_cycles, rest_cycles = (
            float(settings.carry_cycles),
            float(max(settings.rest_cycles, 1)),
        )
        for k in range(count):
            agent = agents[unsigned(seat_at(viewer, k, count))]
            row[unsigned(at + k)] = agent.food != NONE
            row[unsigned(at + count + k)] = agent.carry_timer / carry_cycles
            row[unsigned(at + 2 * count + k)] = agent.rest_timer / rest_cycles
        at += 3 * count
        for piece in range(len(food)):
            row[unsigned(at + piece)] = food[piece].carrier != NONE
        at += len(food)
        row[at] = state.scores[w, first] / settings.n_food
        row[at + 1] = state.scores[w, 1 - first] / settings.n_food


class GatherersView(WorldView):
    """The truth about a world of Gatherers."""

    write_state = write_state

    @property
    def carrier(self) -> Any:
        """(n_food,): the disc that carries each piece, or -1."""
        return self.read(self._state.food["carrier"])

    @property
    def base(self) -> Any:
        """(n_food,): 0 for a piece in red's base, 1 for one in blue's, else -1."""
        return self.read(self._state.food["base"])

    @property
    def scores(self) -> Any:
        """(2,): the food in red's base and in blue's."""
        return self.read(self._state.scores)

    @property
    def carry_timers(self) -> Any:
        """(agents,): the cycles until each drops its food."""
        return self.read(self._state.agents["carry_timer"])

    @property
    def rest_timers(self) -> Any:
        """(agents,): the cycles for which each will still rest."""
        return self.read(self._state.agents["rest_timer"])

    def state_shapes(self) -> list[tuple[int, ...]]:
        seats = (self.settings.n_seats,)
        return [*super().state_shapes(), seats, seats, seats, (self.settings.n_food,), (2,)]
