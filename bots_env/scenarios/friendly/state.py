"""What Friendly remembers besides the discs."""

from typing import Any, NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.compilation import helper
from bots_env.scenarios.view import WorldView

NOBODY = -1


class FriendlyState(NamedTuple):
    friends: Array  # (W, A) each agent's friend, or NOBODY
    wishes: Array  # (W, A) whom it asked for in this cycle, or NOBODY


@helper
def may_befriend(friends: Array, i: int, j: int) -> bool:
    """Friendship is never mutual."""
    return bool(friends[j] != i)


class FriendlyView(WorldView):
    """The truth about a world of Friendly."""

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
        graph = csr_array(
            (np.ones(friend.size), targets, np.arange(friend.size + 1)), (friend.size, friend.size)
        )
        _, labels = csgraph.connected_components(graph, connection="strong")
        ring = np.where(np.bincount(labels)[labels] > 1, labels, NOBODY).reshape(friend.shape)
        ring.flags.writeable = False
        return ring

    def state_parts(self) -> list[Array]:
        settings, positions, friend = self.settings, self.positions, self.friend[..., None]
        to_friend = np.take_along_axis(positions, friend, axis=-2) - positions
        return [
            *super().state_parts(),
            friend != NOBODY,
            np.where(friend != NOBODY, to_friend / (settings.sight + 2 * settings.radius), 0),
        ]
