"""Gymnasium environments: one learner among bots, in one world or in a vector of them."""

import pkgutil
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bots_env.adapters.parallel import ParallelEnv
from bots_env.batch.actions import as_numbers, make_action_space
from bots_env.batch.facade import Facade
from bots_env.batch.seats import Bots, among_baselines, choices_by_seat
from bots_env.batch.simulation import Simulation
from bots_env.batch.spaces import make_observation_space
from bots_env.compilation import Array
from bots_env.errors import UsageError
from bots_env.render.display import RENDER_FPS, RENDER_MODES
from bots_env.scenarios.scenario import Scenario


def _one_learner(game: str, bots: Bots | None, settings: Mapping[str, Any]) -> tuple[Any, Bots]:
    """The baseline fills what `bots` leaves out. By default the learner has the first seat."""
    scenario: Scenario[Any] = pkgutil.resolve_name(game)(**settings)
    seats, filled = scenario.settings.seats, among_baselines(scenario, bots)
    choices = choices_by_seat(scenario.settings, filled)
    learners = [seat for seat, choice in zip(seats, choices, strict=True) if choice is None]
    if not learners and seats[0] not in filled:
        return scenario, {**filled, seats[0]: None}
    if len(learners) != 1:
        raise UsageError(
            f"A Gymnasium environment has one learner, but bots leaves {len(learners)} seats "
            "to the caller. Give None to exactly one seat."
        )
    return scenario, filled


class GymEnv(Facade, gymnasium.Env[Array, Any]):
    """`gymnasium.make` builds this. `game` is a scenario class, as `module:attribute`."""

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self, game: str, render_mode: str | None = None, bots: Bots | None = None, **settings: Any
    ) -> None:
        scenario, seated = _one_learner(game, bots, settings)
        self._env = ParallelEnv(scenario, render_mode, seated)
        self._simulation = self._env._simulation
        self.metadata = self._env.metadata
        self.render_mode = render_mode
        (self.agent,) = self._env.possible_agents
        self.observation_space = self._env.observation_space(self.agent)
        self.action_space = self._env.action_space(self.agent)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        observations, infos = self._env.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return observations[self.agent], infos[self.agent]

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        me = self.agent
        observations, rewards, terminations, truncations, infos = self._env.step({me: action})
        return observations[me], rewards[me], terminations[me], truncations[me], infos[me]

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()


class GymVectorEnv(Facade, VectorEnv[Array, Array, Array]):
    """`gymnasium.make_vec` builds this. A finished world spends its next step on restarting."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012
    _which = slice(None)

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        threads: int | None = None,
        bots: Bots | None = None,
        render_mode: None = None,
        **settings: Any,
    ) -> None:
        if render_mode is not None:
            raise UsageError('The batch does not render; use vectorization_mode="sync" for that.')
        scenario, seated = _one_learner(game, bots, settings)
        self._simulation = Simulation(scenario, num_envs, seated, threads, fresh=True)
        self.num_envs = self._simulation.num_worlds
        self.single_observation_space = make_observation_space(self.settings)
        self.single_action_space = make_action_space(self.settings.continuous_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if isinstance(options, Mapping) and "reset_mask" in options:
            raise UsageError("reset_mask is not supported: finished worlds restart by themselves.")
        self._simulation.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return self._own(self._simulation.observations), self._info()

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        simulation = self._simulation
        finished = simulation.terminated | simulation.truncated
        simulation.step(as_numbers(actions, self.action_space.shape or (), "The actions")[:, None])
        if finished.any():
            simulation.restart(finished)
        terminated, truncated = simulation.endings()
        observations, rewards = map(self._own, (simulation.observations, simulation.worlds.rewards))
        return observations, rewards, terminated, truncated, self._info()

    def _own(self, array: Array) -> Array:
        return np.array(array[:, self._simulation.learners[0]])

    def _info(self) -> dict[str, Any]:
        info: dict[str, Any] = {}
        for name, values in self._simulation.measures().items():
            info[name], info[f"_{name}"] = values[:, 0], np.ones(self.num_envs, bool)
        return info

    def close_extras(self, **kwargs: Any) -> None:
        self._simulation.close()
