"""The reward that training uses: the game's own, fading towards its payoff."""

from typing import Any

import numpy as np

from bots_env import BatchEnv, Bots
from bots_env.authoring import Array, Scenario


class BlendedBatch(BatchEnv):
    """Where the game's payoff is a measure, `sparse_share` of each reward becomes its change.

    A shaped reward can be farmed: a team that is paid for carrying has more to carry if it lets
    itself be robbed. The payoff is what counts, but a whole team shares it, so it is noisy: its
    share must start small, or it drowns the first lessons.
    """

    def __init__(
        self, scenario: Scenario[Any], num_worlds: int, bots: Bots, vary: Any = None
    ) -> None:
        super().__init__(scenario, num_worlds, threads=1, copy=False, bots=bots, vary=vary)
        self.sparse_share = 0.0
        self._payoff = scenario.payoff_name
        self._last: Array = np.zeros((num_worlds, 1), np.float32)  # an episode starts from 0

    def step(self, actions: Any = None) -> tuple[Array, Array, Array, Array, dict[str, Array]]:
        observations, rewards, terminated, truncated, info = super().step(actions)
        if self._payoff in info:
            rewards += self.sparse_share * (info[self._payoff] - self._last - rewards)
            self._last = info[self._payoff] * ~(terminated | truncated)[:, None]
        return observations, rewards, terminated, truncated, info
