"""The PettingZoo AEC environment: agents give their actions in turn, then all move at once."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pettingzoo.utils.agent_selector import AgentSelector
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from bots_env.adapters.parallel import ParallelEnv
from bots_env.arrays import Array
from bots_env.batch.base import Environment
from bots_env.batch.guards import Guard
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
_OF_THE_CONVERSION = {*_TURN.values(), "new_agents", "new_values"}


class _LoopError(OrderError, AssertionError):
    """PettingZoo's own environments raise AssertionError for these."""


class _Repeatable:
    """As in PettingZoo, what `agent_iter` returns can be looped over again."""

    def __init__(self, start: Callable[[], Iterator[str]]) -> None:
        self._start = start

    def __iter__(self) -> Iterator[str]:
        return self._start()


class AECEnv(Environment, parallel_to_aec_wrapper):  # type: ignore[misc]
    """PettingZoo's own conversion, which also checks the order of calls and each action.

    A game's `env` makes one.

    Raises:
        UsageError: Bots have every seat.
    """

    env: ParallelEnv
    _read_only = ("env", "possible_agents", *_TURN.values())
    _own_attributes = (
        *_TURN.values(),
        *("env", "possible_agents", "_agent_selector", "_calls"),
    )

    def __init__(self, env: ParallelEnv) -> None:
        self._check_subclass(env.settings, hold=env.hold)
        if not env.possible_agents:
            raise UsageError(
                "Bots have every seat, so no agent would have a turn. Leave a seat to the caller, "
                "or use parallel_env and step({})."
            )
        AECEnv._restore(self, env, list(env.possible_agents), env.metadata, {"agents": []})

    @property
    def np_random(self) -> Any:
        """That of the parallel environment inside."""
        return self.env.np_random

    @np_random.setter
    def np_random(self, generator: Any) -> None:
        self.env.np_random = generator

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        """Start an episode, as `ParallelEnv.reset` does."""
        with self._guard.whole():
            super().reset(seed, options)
            self._calls += 1

    def agent_iter(self, max_iter: int = 2**63) -> Iterable[str]:
        """Each agent whose turn it is, until the episode is over. Call `step` for each."""
        if not self.env.started:
            raise _LoopError("agent_iter() was called before reset().")
        return _Repeatable(lambda: self._turns(max_iter))

    def _turns(self, max_iter: int) -> Iterator[str]:
        for _ in range(max_iter):
            if not self.agents:
                return
            calls = self._calls
            yield self.agent_selection
            if self._calls == calls:
                raise _LoopError("A loop over agent_iter() needs to call step() or reset().")

    def observe(self, agent: str) -> Any:
        """The agent's observation (D,), from when all last moved."""
        self.simulation.check_started()
        self.env.check_present(agent)
        return super().observe(agent)

    def last(self, observe: bool = True) -> Any:
        """The observation, reward, termination, truncation and info of `agent_selection`."""
        self.simulation.check_started()
        return super().last(observe)

    def step(self, action: Any) -> None:
        """Take the action of `agent_selection`, which must be None once its episode is over.

        Raises:
            UsageError: The action is bad, or no agent has a turn. Nothing has changed.
        """
        with self._guard.whole():
            self._take_turn(action)

    def _take_turn(self, action: Any) -> None:
        if not self.agents:
            self.env.check_running()
        agent = self.agent_selection
        if not (self.terminations[agent] or self.truncations[agent]):
            self.env.check_action(agent, action)
        elif action is not None:
            raise UsageError(f"The episode is over for {agent}, so its action must be None.")
        super().step(copy.copy(action))  # it is kept until the last agent has acted
        self._calls += 1
        self.env.simulation.lineage.forget()

    def render(self) -> Array | None:
        """With "rgb_array", the picture. With "human", each cycle has already been shown."""
        return self._render(0)

    def __setattr__(self, name: str, value: object) -> None:
        """During our own calls, it is PettingZoo's conversion that assigns the state of a turn."""
        if name in _OF_THE_CONVERSION and self._guard.is_busy:
            self.__dict__[name] = value
        else:
            super().__setattr__(name, value)

    def _stored_state(self) -> dict[str, Any]:
        return _state_of(self.__dict__)

    def _restore(
        self,
        env: ParallelEnv,
        possible_agents: list[str],
        metadata: dict[str, Any],
        turn: dict[str, Any],
    ) -> None:
        """It reads nothing from `env`, which is not yet whole if one of its bots holds this."""
        self._inner, self._guard, self._calls, self.metadata = (env,), Guard(), 0, metadata
        self.__dict__.update(env=env, possible_agents=possible_agents)
        self.__dict__.update({_TURN[name]: value for name, value in turn.items()})
        if self.agents:
            self._agent_selector = AgentSelector(list(self.agents))
            for _ in range(self.agents.index(self.agent_selection) + 1):
                self._agent_selector.next()

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        del attributes["_simulation"], attributes["render_mode"]
        return _state_of(attributes)


def _state_of(attributes: dict[str, Any]) -> dict[str, Any]:
    turn = {ours: attributes[theirs] for ours, theirs in _TURN.items() if theirs in attributes}
    return {name: attributes[name] for name in ("env", "possible_agents", "metadata")} | {
        "turn": turn
    }
