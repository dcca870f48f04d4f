"""The PettingZoo AEC environment: agents give their actions in turn, then all move at once."""

import copy
from typing import Any

from pettingzoo.utils.agent_selector import AgentSelector
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from bots_env.adapters.parallel import ParallelEnv
from bots_env.batch.environment import Environment
from bots_env.errors import OrderError, UsageError

# The state of a turn: our name for each part, and that of PettingZoo's conversion.
_TURN = {
    "agents": "agents",
    "selection": "agent_selection",
    "observations": "_observations",
    "actions": "_actions",
    "rewards": "rewards",
    "returns": "_cumulative_rewards",
    "terminations": "terminations",
    "truncations": "truncations",
    "infos": "infos",
}


class AECEnv(Environment, parallel_to_aec_wrapper):  # type: ignore[misc]
    """PettingZoo's own conversion, but a bad action is refused on its agent's turn.

    A game's `env` makes one.
    """

    _inner: ParallelEnv
    _own_attributes = (
        *_TURN.values(),
        *("env", "metadata", "render_mode", "possible_agents", "_agent_selector"),
    )

    def __init__(self, env: ParallelEnv) -> None:
        AECEnv._restore(self, env, {"agents": []})

    def observe(self, agent: str) -> Any:
        """The agent's observation (D,), from when all last moved."""
        self._check_started()
        self._inner.check_agent(agent)
        return super().observe(agent)

    def last(self, observe: bool = True) -> Any:
        """The observation, reward, termination, truncation and info of `agent_selection`."""
        self._check_started()
        return super().last(observe)

    def step(self, action: Any) -> None:
        """Take the action of `agent_selection`, which must be None once its episode is over.

        Raises:
            UsageError: The action is bad, or no agent has a turn. Nothing has changed.
        """
        if not self.agents:
            self._inner.check_running()
            raise UsageError("Bots have every seat, so no agent has a turn.")
        agent = self.agent_selection
        if not (self.terminations[agent] or self.truncations[agent]):
            self._inner.check_action(agent, action)
        elif action is not None:
            raise UsageError(f"The episode is over for {agent}, so its action must be None.")
        super().step(copy.copy(action))  # it is kept until the last agent has acted

    def _check_started(self) -> None:
        if not self._inner.started:
            raise OrderError("There is no world yet: call reset() first.")

    def _snapshot(self) -> dict[str, Any]:
        return {"env": self._inner, "turn": _turn_of(self.__dict__)}

    def _restore(self, env: ParallelEnv, turn: dict[str, Any]) -> None:
        self._inner = env
        parallel_to_aec_wrapper.__init__(self, env)
        self.metadata = env.metadata
        self.__dict__.update({_TURN[name]: value for name, value in turn.items()})
        if self.agents:
            self._agent_selector = AgentSelector(list(env.possible_agents))
            while self._agent_selector.next() != self.agent_selection:
                pass

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        del attributes["_simulation"]
        return {"env": attributes["env"], "turn": _turn_of(attributes)}


def _turn_of(attributes: dict[str, Any]) -> dict[str, Any]:
    return {ours: attributes[theirs] for ours, theirs in _TURN.items() if theirs in attributes}
