"""The PettingZoo AEC environment: agents give their actions in turn, then all move at once."""

import copy
from typing import Any

from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from bots_env.adapters.parallel import ParallelEnv
from bots_env.batch.facade import Facade
from bots_env.errors import UsageError


class AECEnv(Facade, parallel_to_aec_wrapper):  # type: ignore[misc]
    """PettingZoo's own conversion, but a bad action is refused on its agent's turn."""

    def __init__(self, env: ParallelEnv) -> None:
        super().__init__(env)
        self._simulation = env._simulation
        env.metadata = self.metadata
        self.agents: list[str] = []

    def observe(self, agent: str) -> Any:
        self._simulation.check_started()
        self.env._check_agent(agent)
        return super().observe(agent)

    def last(self, observe: bool = True) -> Any:
        self._simulation.check_started()
        return super().last(observe)

    def step(self, action: Any) -> None:
        if not self.agents:
            self.env._check_running()
            raise UsageError("Bots have every seat, so no agent has a turn.")
        agent = self.agent_selection
        if not (self.terminations[agent] or self.truncations[agent]):
            self.env._check_action(agent, action)
        elif action is not None:
            raise UsageError(f"The episode is over for {agent}, so its action must be None.")
        super().step(copy.copy(action))  # it is kept until the last agent has acted
