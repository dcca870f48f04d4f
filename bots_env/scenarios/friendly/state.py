"""What Friendly remembers besides the discs."""

from typing import Any, NamedTuple

import numpy as np

from bots_env.compilation import Array, helper
from bots_env.scenarios.view import WorldView

NOBODY = -1


class Game(NamedTuple):
    friends: Array  # (W, A) each agent's friend, or NOBODY
    wishes: Array  # (W, A) whom it asked for in this cycle, or NOBODY


@helper
def may_befriend(friends: Array, i: int, j: int) -> bool:
    """Friendship is never mutual."""
    return bool(friends[j] != i)


class FriendlyView(WorldView):
    @property
    def friend(self) -> Any:
        """(agents,): the index of each one's friend, or -1."""
        return self.read(self._game.friends)

    def state_parts(self) -> list[Array]:
        settings, positions, friend = self._settings, self.positions, self.friend[..., None]
        to_friend = np.take_along_axis(positions, friend, axis=-2) - positions
        return [
            *super().state_parts(),
            friend != NOBODY,
            np.where(friend != NOBODY, to_friend / (settings.sight + 2 * settings.radius), 0),
        ]
