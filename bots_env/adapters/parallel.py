"""The PettingZoo parallel environment: a batch of one world, in dicts."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces

from bots_env.batch.actions import make_action_space, read_actions
from bots_env.batch.facade import Facade
from bots_env.batch.seats import Bots
from bots_env.batch.simulation import Simulation
from bots_env.batch.spaces import make_observation_space
from bots_env.compilation import Array
from bots_env.errors import OrderError, UsageError, UsageTypeError, unknown
from bots_env.render.display import RENDER_FPS, RENDER_MODES, Display
from bots_env.scenarios.scenario import Scenario

Infos = dict[str, dict[str, float]]


class ParallelEnv(Facade, pettingzoo.ParallelEnv):  # type: ignore[misc]
    """One world. Seats that `bots` fills are played by the environment, and are not agents."""

    # The last measures, and the infos that were made of them.
    _measured: bytes | None = None
    _last_infos: Sequence[tuple[str, dict[str, float]]] = ()

    def __init__(
        self, scenario: Scenario[Any], render_mode: str | None = None, bots: Bots | None = None
    ) -> None:
        self._display = Display(render_mode)
        self._simulation = Simulation(scenario, bots=bots, fresh=True)
        self.render_mode = render_mode
        self.metadata: dict[str, Any] = {
            "name": scenario.name,
            "render_modes": list(RENDER_MODES),
            "render_fps": RENDER_FPS,
            "is_parallelizable": True,
        }
        self.possible_agents = list(self._simulation.agents)
        self.agents: list[str] = []
        self._running = False
        # Made on demand: a large world has 100,000 agents, each with its own seedable spaces.
        self._observation_spaces: dict[str, spaces.Box] = {}
        self._action_spaces: dict[str, spaces.Space[Any]] = {}

    @cached_property
    def _all_false(self) -> dict[str, bool]:
        return dict.fromkeys(self._simulation.agents, False)

    def __getstate__(self) -> dict[str, Any]:
        """Pickles must load in later releases, so they leave out what can be worked out again."""
        derived = ("_all_false", "_measured", "_last_infos", "state_space")
        return {name: value for name, value in vars(self).items() if name not in derived}

    def observation_space(self, agent: str) -> spaces.Box:
        if agent not in self._observation_spaces:
            self._check_agent(agent)
            self._observation_spaces[agent] = make_observation_space(self.settings)
        return self._observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        if agent not in self._action_spaces:
            self._check_agent(agent)
            self._action_spaces[agent] = make_action_space(self.settings.continuous_actions)
        return self._action_spaces[agent]

    @property
    def observation_spaces(self) -> dict[str, spaces.Box]:
        return {agent: self.observation_space(agent) for agent in self.possible_agents}

    @property
    def action_spaces(self) -> dict[str, spaces.Space[Any]]:
        return {agent: self.action_space(agent) for agent in self.possible_agents}

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[dict[str, Array], Infos]:
        """Start an episode. `options` may stage it with `positions` and `velocities`."""
        self._simulation.reset(seed, options)
        self.agents = list(self._simulation.agents)
        self._running = True
        self._follow()
        return self._observations(), self._infos()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play one cycle. A refused call changes nothing, and can be corrected and repeated."""
        self._check_running()
        simulation = self._simulation
        agents = simulation.agents
        try:
            if len(actions) != len(agents):
                raise KeyError
            simulation.step(np.array([*map(actions.__getitem__, agents)])[None] if agents else None)
        except (AttributeError, LookupError, TypeError, ValueError, RuntimeError):
            self._explain(actions)
            raise

        terminations, truncations = self._all_false.copy(), self._all_false.copy()
        if simulation.terminated.item() or simulation.truncated.item():
            terminations, truncations = (
                dict.fromkeys(agents, a.item()) for a in simulation.endings()
            )
            self.agents, self._running = [], False
        self._follow()
        rewards = dict(zip(agents, simulation.of_learners(simulation.worlds.rewards).tolist()[0]))
        return self._observations(), rewards, terminations, truncations, self._infos()

    def _observations(self) -> dict[str, Array]:
        simulation = self._simulation
        return dict(zip(simulation.agents, simulation.of_learners(simulation.observations)[0]))

    def _infos(self) -> Infos:
        simulation = self._simulation
        measures = simulation.of_learners(simulation.worlds.measures)
        if measures.tobytes() != self._measured:  # copying dicts is quicker than making them
            names, self._measured = simulation.scenario.measures, measures.tobytes()
            rows = zip(simulation.agents, measures[0].tolist())
            self._last_infos = [(agent, dict(zip(names, row))) for agent, row in rows]
        return {agent: info.copy() for agent, info in self._last_infos}

    def _check_running(self) -> None:
        if not self._running:
            when = "after the episode's end" if self._simulation.started else "before reset()"
            raise OrderError(f"step() was called {when}; call reset() to start an episode.")

    def _check_action(self, agent: str, action: Any) -> None:
        """Raise the error that `step` would for this one action."""
        source = f"The action of {agent}"
        read_actions(action, (), self.settings.continuous_actions, source, lambda: source)

    def _check_agent(self, agent: str) -> None:
        if agent in self._all_false:
            return
        if agent in self.settings.seats:
            raise UsageError(f"{agent} is played by a bot, so it is not one of the agents.")
        raise UsageError(unknown("agent", agent, self.possible_agents))

    def _explain(self, actions: Any) -> None:
        """After a step has failed, look agent by agent for the cause, and raise it if found."""
        try:
            if not isinstance(actions, Mapping):
                kind = type(actions).__name__
                raise UsageTypeError(f"step() takes a dict from agent to action, not {kind}.")
            for agent in actions:
                self._check_agent(agent)
            for agent in self._simulation.agents:
                if agent not in actions:
                    raise UsageError(f"The action of {agent} is missing; every agent must act.")
                self._check_action(agent, actions[agent])
        except UsageError as cause:
            raise cause from None

    def _follow(self) -> None:
        if self.render_mode is not None:
            self._display.follow(self._simulation, self.metadata["render_fps"])

    def render(self) -> Array | None:
        """With "rgb_array", the picture. With "human", each step has already shown it."""
        return self._display.render(self._simulation)

    def close(self) -> None:
        self._display.close()
