"""The PettingZoo parallel environment: a simulation of one world, in dicts.

It stands beside `BatchEnv`, not on it: the batch's arrays on the way would cost it a quarter of
its speed.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces

from bots_env.adapters import seeding
from bots_env.adapters.wrappers import hook_wrappers
from bots_env.arrays import Array
from bots_env.batch.base import Environment
from bots_env.batch.simulation import Simulation
from bots_env.errors import OrderError, UsageError, UsageTypeError, unknown
from bots_env.policies.actions import checked_hold, read_actions, stacked
from bots_env.policies.seating import Bots
from bots_env.render.display import Display
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.variation import Vary

Infos = dict[str, dict[str, float]]
_Player = tuple[str, int, dict[str, float]]
Step = tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], Infos]


class ParallelEnv(Environment, pettingzoo.ParallelEnv):  # type: ignore[misc]
    """One world. A game's `parallel_env` makes one.

    Args:
        scenario: A game with its settings.
        render_mode: None, "rgb_array" or "human".
        bots: From a team or a seat to the policy that plays it, which is then not an agent.
        hold: The cycles for which each action lasts, whose rewards are summed.
        vary: From a setting to a `Between` or a list, from which it is drawn for each episode.
            An agent who is absent is not in `agents`, and an action for it is ignored.
    """

    possible_agents: list[str]
    """The names of the seats that no bot has."""

    np_random, np_random_seed = seeding.np_random, seeding.np_random_seed

    _playing: dict[str, Any]
    _last_infos: tuple[bytes | None, list[_Player]]
    _own_attributes = (
        *("agents", "possible_agents", "_agents", "_playing", "_listed", "_names", "_in_order"),
        *("_observation_spaces", "_action_spaces", "_last_infos", "_final_infos"),
        *("_places", "_width"),
    )

    def __init__(
        self,
        scenario: Scenario[Settings],
        render_mode: str | None = None,
        bots: Bots | None = None,
        *,
        hold: int = 1,
        vary: Vary = None,
    ) -> None:
        self._check_subclass(scenario.settings, bots=bots, hold=hold)
        display, hold = Display(render_mode), checked_hold(hold)
        simulation = Simulation(scenario, bots=bots, vary=vary)
        ParallelEnv._restore(self, simulation, display, None, {}, {}, hold)
        self.metadata["is_parallelizable"] = True

    @property
    def world(self) -> Any:
        """A read-only view of the truth: the game's `WorldView`."""
        return self._simulation.world[0]

    @property
    def agents(self) -> list[str]:
        """Those of `possible_agents` who play in the running episode; none between episodes."""
        return self._listed if self._simulation.started and not self._simulation.n_finished else []

    # Spaces are made on demand: a large world has 100,000 agents, each with its own to seed.
    def observation_space(self, agent: str) -> spaces.Box:
        """The space of one agent's observations, which is equal for all."""
        if agent not in self._observation_spaces:
            self.check_agent(agent)
            self._observation_spaces[agent] = self.layout.space()
        return self._observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The space of one agent's actions, which is equal for all."""
        if agent not in self._action_spaces:
            self.check_agent(agent)
            self._action_spaces[agent] = self.settings.action_layout.space(
                self.settings.continuous_actions
            )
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
        simulation = self._simulation
        with simulation.guard.whole():
            is_supersuits = any("terminal_observation" in info for info in self._final_infos)
            truncated = simulation.truncated.item()
            seeding.seeded_reset(self, self._start, seed, options)
            self._follow_start()
            seen = self._by_agent(simulation.observations.hand_out())
            infos = {agent: info.copy() for agent, _, info in self._players()}
        if is_supersuits:
            infos = {agent: _RestartInfo(info, truncated) for agent, info in infos.items()}
        return seen, infos

    def _follow_start(self) -> None:
        simulation, agents = self._simulation, self._agents
        self._playing, self._last_infos = agents, (None, [])
        self._final_infos: list[dict[str, float]] = []  # as the caller has them
        self._in_order: Callable[[Any], Any] = itemgetter(*agents) if len(agents) > 1 else _values
        if (absent := simulation.absent()) is not None:
            pairs = zip(agents, simulation.of_learners(absent)[0].tolist(), strict=True)
            self._playing = {agent: False for agent, is_absent in pairs if not is_absent}
            nothing = np.zeros(self.settings.action_shape, np.float32)
            self._in_order = partial(_filled, agents, self._playing, nothing)
        self._width = sum(self.settings.action_shape)  # of rows to stack; 0 to try none
        self._names = list(self._playing)
        self._places = [(agent, k) for k, agent in enumerate(agents) if agent in self._playing]
        self._listed = list(self._playing)  # what `agents` returns, and a caller may change

    def _by_agent(self, values: Array) -> dict[str, Array]:
        """From (1, agents, ...) to a dict of those who play."""
        return {agent: values[0, k] for agent, k in self._places}

    def step(self, actions: Mapping[str, Any]) -> Step:
        """Play one cycle, or `hold` of them.

        Args:
            actions: For every agent, its numbers, or one number if discrete.

        Returns:
            Dicts of observations, rewards, terminations, truncations and infos. After the end of
            an episode there are no agents, so `step({})` returns five empty dicts.

        Raises:
            UsageError: An action is bad or missing, or no episode is running. Nothing has changed.
        """
        simulation, guard = self._simulation, self._simulation.guard
        with guard.alone() if simulation.steps_in_one_call else guard.whole():
            return self._step(actions)

    def _step(self, actions: Mapping[str, Any]) -> Step:
        agents, playing, simulation = self._agents, self._playing, self._simulation
        if simulation.n_finished or not simulation.started:
            if simulation.started and agents and isinstance(actions, Mapping) and not actions:
                return {}, {}, {}, {}, {}
            self.check_running()
        is_usual = type(actions) is dict and [*actions] == self._names  # which is quick to test
        if not is_usual and (not isinstance(actions, Mapping) or actions.keys() != playing.keys()):
            actions = dict(actions) if hasattr(actions, "keys") else actions
            self._check_each(actions)
        display = simulation.display
        fps = display.check(self.metadata) if display.render_mode else 0
        rows = self._in_order(actions)
        chosen = stacked(rows, self._width) if self._width else None
        if chosen is None:
            self._width = 0  # the next will hardly be of another kind
            try:
                chosen = simulation.read_actions((rows,) if agents else None)
            except UsageError:
                self._check_each(actions)  # which can name the agent
                raise
        earned = simulation.play(chosen, fps)
        if fps:
            simulation.show(fps)

        # Filling copies of a dict that has the keys, in one loop, saves a tenth of a step.
        observations, rewards, infos = playing.copy(), playing.copy(), playing.copy()
        seen = simulation.observations.hand_out()[0]
        (totals,) = simulation.of_learners(earned).tolist()
        for agent, k, info in self._players():
            observations[agent] = seen[k]
            rewards[agent] = totals[k]
            infos[agent] = info.copy()
        if not simulation.n_finished:
            return observations, rewards, playing.copy(), playing.copy(), infos
        self._final_infos = list(infos.values())
        terminations = dict.fromkeys(playing, simulation.terminated.item())
        truncations = dict.fromkeys(playing, simulation.truncated.item())
        return observations, rewards, terminations, truncations, infos

    def _players(self) -> list[_Player]:
        """Each who plays, with its index and an info to copy. Kept, as measures seldom change."""
        simulation = self._simulation
        measures = simulation.of_learners(simulation.worlds.measures)
        if measures.tobytes() != self._last_infos[0]:
            names, rows = simulation.scenario.measures, measures[0].tolist()
            for name, drawn in simulation.seating.draws().items():
                names, rows = (*names, name), [[*row, drawn.item()] for row in rows]
            players = [(agent, k, dict(zip(names, rows[k]))) for agent, k in self._places]
            self._last_infos = measures.tobytes(), players
        return self._last_infos[1]

    def current_observations(self) -> dict[str, Array]:
        """What each agent observes now, (D,), as the last step or reset gave it.

        Raises:
            UsageError: There has been no reset.
        """
        return self._by_agent(self._simulation.of_learners(self._simulation.observe_all()))

    def check_running(self) -> None:
        """Raise `UsageError` unless an episode is running."""
        if self._simulation.n_finished or not self._simulation.started:
            when = "after the episode's end" if self.started else "before reset()"
            raise OrderError(f"step() was called {when}; call reset() to start an episode.")

    def check_agent(self, agent: str) -> None:
        """Raise `UsageError` unless this is one of the agents."""
        if agent in self._agents:
            return
        if agent in self.settings.seats:
            raise UsageError(f"{agent} is played by a bot, so it is not one of the agents.")
        raise UsageError(unknown("agent", agent, self._agents))

    def check_present(self, agent: str) -> None:
        """Raise `UsageError` unless this is one of the agents, and plays in the last episode."""
        self.check_agent(agent)
        if agent not in self._playing:
            raise UsageError(f"{agent} is absent from this episode, as its team's size varies.")

    def check_action(self, agent: str, action: object) -> None:
        """Raise the `UsageError` that `step` would for this one action."""
        source = f"The action of {agent}"
        settings = self._simulation.settings
        layout, continuous = settings.action_layout, settings.continuous_actions
        read_actions(action, (), layout, continuous, source, lambda: source)

    def _check_each(self, actions: object) -> None:
        if not isinstance(actions, Mapping):
            kind = type(actions).__name__
            raise UsageTypeError(f"step() takes a dict from agent to action, not {kind}.")
        for agent in actions:
            self.check_agent(agent)
        for agent in self._playing:
            if agent not in actions:
                raise UsageError(f"The action of {agent} is missing; every agent must act.")
            self.check_action(agent, actions[agent])

    def render(self) -> Array | None:
        """With "rgb_array", the picture. With "human", each step has already shown it."""
        return self._render(0)

    def _stored_state(self) -> dict[str, Any]:
        return super()._stored_state() | {
            "observation_spaces": self._observation_spaces,
            "action_spaces": self._action_spaces,
        }

    def _restore(
        self,
        simulation: Simulation,
        display: Display,
        metadata: dict[str, Any] | None,
        observation_spaces: dict[str, spaces.Box],
        action_spaces: dict[str, spaces.Space[Any]],
        hold: int = 1,
    ) -> None:
        self._adopt(simulation, display, metadata, hold)
        self._observation_spaces, self._action_spaces = observation_spaces, action_spaces
        self._agents = dict.fromkeys(simulation.seating.agents, False)  # also the usual end flags
        self.__dict__["possible_agents"] = list(self._agents)
        self._follow_start()
        objection = partial(_needs_an_agent, len(self._agents))
        simulation.objections.add(self, objection, simulation.world_settings.extent)
        hook_wrappers(simulation.settings)

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        del attributes["_running"], attributes["render_mode"]
        names = ("_simulation", "_display", "metadata", "_observation_spaces", "_action_spaces")
        return {name.lstrip("_"): attributes.pop(name) for name in names}


class _RestartInfo(dict[str, float]):
    """The info of a reset that SuperSuit's vector makes at the end of an episode.

    SuperSuit marks the last step's infos with "terminal_observation", resets, and returns
    `{**step_info, **reset_info}`. The new episode's measures would replace the final ones, so this
    lists none, though a wrapper can look them up. It does list the key on which SB3 bootstraps.
    """

    def __init__(self, start: Mapping[str, float], truncated: bool) -> None:
        super().__init__({"TimeLimit.truncated": truncated})
        self._start = start

    def __missing__(self, name: str) -> float:
        return self._start[name]

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name, self._start.get(name, default))


def _values(actions: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(actions.values())


def _filled(
    agents: Iterable[str], playing: Mapping[str, Any], nothing: Any, actions: Mapping[str, Any]
) -> tuple[Any, ...]:
    return tuple(actions[agent] if agent in playing else nothing for agent in agents)


def _needs_an_agent(n_agents: int, absent: list[str]) -> str:
    return "the environment needs an agent in every episode." if len(absent) == n_agents else ""
