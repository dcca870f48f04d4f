"""What Friendly remembers besides the discs."""

from typing import Any, NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.compilation import helper, kernel
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.states import write_discs
from bots_env.scenarios.view import WorldView

NOBODY = -1


class FriendlyState(NamedTuple):
    """The arrays of Friendly. A subclass's own state may be any NamedTuple with these fields."""

    friends: Array  # (W, A) each agent's friend, or NOBODY
    wishes: Array  # (W, A) whom it asked for in this cycle, or NOBODY


@helper
def may_befriend(friends: Array, i: int, j: int) -> bool:
    """Friendship is never mutual, nor with a disc that a subclass has added."""
    return bool(j < len(friends) and friends[j] != i)


@kernel
def write_state(
    worlds: Worlds, state: FriendlyState, records: Array, viewer: int, rows: Array
) -> None:
    for n, w in enumerate(worlds.active):
        furthest = records[w].sight + 2 * records[w].radius
        row, discs, friends = rows[n], worlds.discs[w], state.friends[w]
        at, count = write_discs(row, worlds, w, viewer), len(friends)
        for i in range(count):
            me, friend = discs[i], discs[i if friends[i] == NOBODY else friends[i]]
            row[at + i] = friends[i] != NOBODY
            row[at + count + 2 * i] = (friend.x - me.x) / furthest
            row[at + count + 2 * i + 1] = (friend.y - me.y) / furthest


class FriendlyView(WorldView):
    """The truth about a world of Friendly."""

    write_state = write_state

    @property
    def friend(self) -> Any:
        """(agents,): the index of each one's friend, or -1."""
        return self.read(self._state.friends)

    @property
    def ring(self) -> Any:
        """(agents,): a number shared by the members of each closed chain of friends, or -1."""
        from scipy.sparse import csgraph, csr_array

        friend = self.friend
        agents = np.arange(friend.size).reshape(friend.shape)  # of all worlds, as one graph
        targets = np.where(friend == NOBODY, agents, agents[..., :1] + friend).ravel()
        targets = agents.ravel()[targets]  # scipy would trust a damaged replay's numbers
        graph = csr_array(
            (np.ones(friend.size), targets, np.arange(friend.size + 1)), (friend.size, friend.size)
        )
        _, labels = csgraph.connected_components(graph, connection="strong")
        ring = np.where(np.bincount(labels)[labels] > 1, labels, NOBODY).reshape(friend.shape)
        ring.flags.writeable = False
        return ring

    def state_shapes(self) -> list[tuple[int, ...]]:
        count = self.settings.n_agents
        return [*super().state_shapes(), (count, 1), (count, 2)]
