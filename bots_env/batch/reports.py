"""What a batch says in its info: measures, pools' draws, who plays, totals and the state."""

from typing import Literal, TypeAlias

import numpy as np

from bots_env.arrays import Array
from bots_env.batch import storage
from bots_env.batch.simulation import Simulation
from bots_env.errors import UsageError, checked_truth
from bots_env.policies.seating import Bots, checked_bots, choices_by_seat
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings, team_of

StateChoice: TypeAlias = bool | Literal["team"]

STATE_KEYS = ("state", "final_state")


def state_bytes(scenario: Scenario[Settings], bots: Bots | None, state: StateChoice) -> int:
    """What the states of one world's info take, counting the final ones."""
    if not isinstance(state, bool | str) or state not in (True, False, "team"):
        raise UsageError(f'state must be True, False or "team", not {state!r:.80}.')
    if not state:
        return 0
    settings, copies = scenario.settings, 1
    if state == "team":
        choices = choices_by_seat(settings, checked_bots(settings, bots))
        copies = len(settings.teams) + sum(choice is None for choice in choices)
    return int(2 * 4 * copies * storage.make_state_space(scenario, pads_state=False).shape[0])


class Reports:
    """`returns`, (W, A), has each learner's total in its present episode, if there are stats."""

    def __init__(self, simulation: Simulation, state: StateChoice, returns: Array | None) -> None:
        self._simulation, self.state, self.returns = simulation, state, returns
        teams = [team_of(agent) for agent in simulation.seating.agents]
        self._teams = list(dict.fromkeys(teams))
        self._team_of_learner = np.array([self._teams.index(team) for team in teams], np.intp)

    @classmethod
    def checked(cls, simulation: Simulation, state: StateChoice, stats: bool) -> "Reports":
        """From the arguments of a batch."""
        checked_truth("stats", stats)
        scenario, agents = simulation.scenario, simulation.seating.agents
        names = list(simulation.seating.draws())
        if state:
            names += STATE_KEYS
        if stats:
            names += ("episode_return", "episode_length", *scenario.event_names)
        for name in names:
            if name in scenario.measures or names.count(name) > 1:
                raise UsageError(f"info[{name!r}] would be two things; rename it in the game.")
        if state == "team":
            if not agents:
                raise UsageError('state="team" is for agents, but bots have every seat.')
            blank = storage.blank_view(scenario, False)
            blank.team_state(team_of(agents[0]))  # which the game may refuse
        returns = np.zeros((simulation.num_worlds, len(agents))) if stats else None
        return cls(simulation, state, returns)

    def count(self, rewards: Array) -> None:
        """Add a step's rewards to the totals."""
        if self.returns is not None:
            self.returns += rewards

    def follow_restarts(self) -> None:
        """Call after any episode has begun."""
        if self.returns is not None:
            self.returns[self._simulation.worlds.clocks["cycle"] == 0] = 0

    def info(self) -> dict[str, Array]:
        """All of it, in new arrays, as the worlds are now."""
        return self._without_state() | ({"state": self.states()} if self.state else {})

    def blank(self) -> dict[str, Array]:
        """Zeros like `info`."""
        simulation = self._simulation
        info = {name: np.zeros_like(values) for name, values in self._without_state().items()}
        if self.state:
            agents = self._team_of_learner.shape if self.state == "team" else ()
            shape = (simulation.num_worlds, *agents, *simulation.state_space.shape)
            info["state"] = np.zeros(shape, np.float32)
        return info

    def _without_state(self) -> dict[str, Array]:
        simulation = self._simulation
        worlds, scenario = simulation.worlds, simulation.scenario
        info = self._columns(scenario.measures, worlds.measures) | simulation.seating.draws()
        info |= self.presence()
        if self.returns is not None:
            info["episode_return"] = self.returns.astype(np.float32)
            info["episode_length"] = worlds.clocks["cycle"].copy()
            info |= self._columns(scenario.event_names, worlds.events)
        return info

    def presence(self) -> dict[str, Array]:
        """Which agents play, (W, A), once a count has varied."""
        absent = self._simulation.absent()
        return {} if absent is None else {"present": ~self._simulation.of_learners(absent)}

    def _columns(self, names: tuple[str, ...], array: Array) -> dict[str, Array]:
        values = self._simulation.of_learners(array).copy()
        return {name: values[..., k] for k, name in enumerate(names)}

    def states(self) -> Array:
        """(W, S), or with "team" (W, A, S)."""
        if self.state != "team":
            return np.asarray(self._simulation.states())
        world = self._simulation.world
        by_team = np.stack([world.team_state(team) for team in self._teams], axis=1)
        return by_team.take(self._team_of_learner, axis=1)
