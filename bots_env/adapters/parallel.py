"""The PettingZoo parallel environment: a batch of one world, in dicts."""

from collections.abc import Mapping
from typing import Any

import pettingzoo
from gymnasium import spaces

from bots_env.arrays import Array
from bots_env.batch.env import BatchEnv
from bots_env.batch.environment import Environment
from bots_env.batch.spaces import make_observation_space
from bots_env.errors import OrderError, UsageError, UsageTypeError, unknown
from bots_env.policies.actions import make_action_space, read_actions
from bots_env.policies.seating import Bots
from bots_env.scenarios.scenario import Scenario

Infos = dict[str, dict[str, float]]


class ParallelEnv(Environment, pettingzoo.ParallelEnv):  # type: ignore[misc]
    """One world. A game's `parallel_env` makes one.

    Args:
        scenario: A game with its settings.
        render_mode: None, "rgb_array" or "human".
        bots: From a team or a seat to the policy that plays it, which is then not an agent.
    """

    _inner: BatchEnv
    _own_attributes = (
        *("agents", "possible_agents", "metadata", "render_mode"),
        *("_agents", "_observation_spaces", "_action_spaces"),
    )

    def __init__(
        self, scenario: Scenario[Any], render_mode: str | None = None, bots: Bots | None = None
    ) -> None:
        batch = BatchEnv(scenario, 1, 1, bots=bots, autoreset="disabled", render_mode=render_mode)
        batch.metadata["is_parallelizable"] = True
        ParallelEnv._restore(self, batch, {}, {})

    @property
    def world(self) -> Any:
        """A read-only view of the truth: the game's `WorldView`."""
        return self._inner.world[0]

    @property
    def started(self) -> bool:
        """Whether there has been a reset."""
        return self._inner.started

    # Spaces are made on demand: a large world has 100,000 agents, each with its own to seed.
    def observation_space(self, agent: str) -> spaces.Box:
        """The space of one agent's observations, which is equal for all."""
        if agent not in self._observation_spaces:
            self.check_agent(agent)
            self._observation_spaces[agent] = make_observation_space(self.settings)
        return self._observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The space of one agent's actions, which is equal for all."""
        if agent not in self._action_spaces:
            self.check_agent(agent)
            self._action_spaces[agent] = make_action_space(self.settings.continuous_actions)
        return self._action_spaces[agent]

    @property
    def observation_spaces(self) -> dict[str, spaces.Box]:
        return {agent: self.observation_space(agent) for agent in self._agents}

    @property
    def action_spaces(self) -> dict[str, spaces.Space[Any]]:
        return {agent: self.action_space(agent) for agent in self._agents}

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[dict[str, Array], Infos]:
        """Start an episode.

        Args:
            seed: With None, the last seed's next episode.
            options: A dict that may stage the start with `positions` and `velocities`.

        Returns:
            Each agent's observation (D,), and each agent's info.

        Raises:
            UsageError: The seed or the options are bad. Nothing has changed.
        """
        observations, info = self._inner.reset(seed, options)
        self.agents = list(self._agents)
        return dict(zip(self._agents, observations[0])), self._infos(info)

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play one cycle.

        Args:
            actions: For every agent, three numbers, or one if discrete.

        Returns:
            Dicts of observations, rewards, terminations, truncations and infos.

        Raises:
            UsageError: An action is bad or missing, or no episode is running. Nothing has changed.
        """
        agents = self._agents
        self.check_running()
        if not isinstance(actions, Mapping) or actions.keys() != agents.keys():
            self._check_each(actions)
        try:
            rows = [[*map(actions.__getitem__, agents)]] if agents else None
            observations, rewards, terminated, truncated, info = self._inner.step(rows)
        except UsageError:
            self._check_each(actions)  # which can name the agent
            raise
        if self._inner.n_finished:
            self.agents = []
        return (
            dict(zip(agents, observations[0])),
            dict(zip(agents, rewards.tolist()[0])),
            dict.fromkeys(agents, terminated.item()),
            dict.fromkeys(agents, truncated.item()),
            self._infos(info),
        )

    def _infos(self, info: dict[str, Array]) -> Infos:
        infos: Infos = {agent: {} for agent in self._agents}
        for name, values in info.items():
            for own, value in zip(infos.values(), values.tolist()[0]):
                own[name] = value
        return infos

    def check_running(self) -> None:
        """Raise `UsageError` unless an episode is running."""
        if self._inner.n_finished or not self._inner.started:
            when = "after the episode's end" if self.started else "before reset()"
            raise OrderError(f"step() was called {when}; call reset() to start an episode.")

    def check_agent(self, agent: str) -> None:
        """Raise `UsageError` unless this is one of the agents."""
        if agent in self._agents:
            return
        if agent in self.settings.seats:
            raise UsageError(f"{agent} is played by a bot, so it is not one of the agents.")
        raise UsageError(unknown("agent", agent, self._agents))

    def check_action(self, agent: str, action: Any) -> None:
        """Raise the `UsageError` that `step` would for this one action."""
        source = f"The action of {agent}"
        read_actions(action, (), self.settings.continuous_actions, source, lambda: source)

    def _check_each(self, actions: Any) -> None:
        if not isinstance(actions, Mapping):
            kind = type(actions).__name__
            raise UsageTypeError(f"step() takes a dict from agent to action, not {kind}.")
        for agent in actions:
            self.check_agent(agent)
        for agent in self._agents:
            if agent not in actions:
                raise UsageError(f"The action of {agent} is missing; every agent must act.")
            self.check_action(agent, actions[agent])

    def render(self) -> Array | None:
        """With "rgb_array", the picture. With "human", each step has already shown it."""
        return self._inner.render()

    def close(self) -> None:
        """Close the window."""
        self._inner.close()

    def _snapshot(self) -> dict[str, Any]:
        return {
            "batch": self._inner,
            "observation_spaces": self._observation_spaces,
            "action_spaces": self._action_spaces,
        }

    def _restore(
        self,
        batch: BatchEnv,
        observation_spaces: dict[str, spaces.Box],
        action_spaces: dict[str, spaces.Space[Any]],
    ) -> None:
        self._inner, self.metadata, self.render_mode = batch, batch.metadata, batch.render_mode
        self._observation_spaces, self._action_spaces = observation_spaces, action_spaces
        self._agents = dict.fromkeys(batch.possible_agents)  # in order, and quick to search
        self.possible_agents = list(self._agents)
        self.agents = list(self._agents) if batch.started and not batch.n_finished else []

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        del attributes["_running"]
        batch = BatchEnv.from_state(
            simulation=attributes.pop("_simulation"),
            autoreset="disabled",
            display=attributes.pop("_display"),
            metadata=attributes["metadata"],
        )
        return {
            "batch": batch,
            "observation_spaces": attributes["_observation_spaces"],
            "action_spaces": attributes["_action_spaces"],
        }
