"""The reward that training uses: the game's own, fading towards the margin."""

from typing import Any

import numpy as np

from bots_env.batch.env import BatchEnv
from bots_env.batch.seats import Bots
from bots_env.compilation import Array
from bots_env.scenarios.scenario import Scenario


class BlendedBatch(BatchEnv):
    """In a game that has a margin, `sparse_share` of each reward is replaced by its change.

    The dense reward is mostly for carrying, and a team that lets itself be robbed has more to
    carry. The margin is what counts, but the whole team shares it, so it is noisy: its share
    must start small, or it drowns the first lessons.
    """

    def __init__(self, scenario: Scenario[Any], num_worlds: int, bots: Bots) -> None:
        super().__init__(scenario, num_worlds, threads=1, copy=False, bots=bots)
        self.sparse_share = 0.0
        self._margins: Array = np.zeros((num_worlds, 1), np.float32)  # all food starts outside

    def step(self, actions: Any = None) -> tuple[Array, Array, Array, Array, dict[str, Array]]:
        observations, rewards, terminated, truncated, info = super().step(actions)
        if "margin" in info:
            rewards += self.sparse_share * (info["margin"] - self._margins - rewards)
            self._margins = info["margin"] * ~(terminated | truncated)[:, None]
        return observations, rewards, terminated, truncated, info
