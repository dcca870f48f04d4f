"""The reward that training adds to the game's own."""

from typing import Any

import numpy as np

from bots_env.batch.env import BatchEnv
from bots_env.batch.seats import Bots
from bots_env.compilation import Array
from bots_env.scenarios.scenario import Scenario


class TrainingBatch(BatchEnv):
    """A batch that pays `bonus` for each point of margin gained, in a game that has a margin.

    The dense reward is mostly for carrying, and a team that lets itself be robbed has more to
    carry. The bonus makes keeping the food worth more than fetching it back. It is shared by
    the team and so is noisy: it must start small, or it drowns the first lessons.
    """

    def __init__(self, scenario: Scenario[Any], num_worlds: int, bots: Bots) -> None:
        super().__init__(scenario, num_worlds, threads=1, copy=False, bots=bots)
        self.bonus = 0.0
        self._margins: Array = np.zeros((num_worlds, 1), np.float32)  # all food starts outside

    def step(self, actions: Any = None) -> tuple[Array, Array, Array, Array, dict[str, Array]]:
        observations, rewards, terminated, truncated, info = super().step(actions)
        if "margin" in info:
            rewards += self.bonus * (info["margin"] - self._margins)
            self._margins = info["margin"] * ~(terminated | truncated)[:, None]
        return observations, rewards, terminated, truncated, info
