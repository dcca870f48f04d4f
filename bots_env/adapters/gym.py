"""Gymnasium environments: one learner among bots, in one world or in a vector of them."""

import pkgutil
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bots_env.adapters.parallel import ParallelEnv
from bots_env.arrays import Array
from bots_env.batch.env import BatchEnv
from bots_env.batch.environment import Environment
from bots_env.errors import UsageError
from bots_env.policies.actions import as_numbers
from bots_env.policies.seating import Bots, choices_by_seat, with_baselines
from bots_env.render.display import RENDER_FPS, RENDER_MODES
from bots_env.scenarios.scenario import Scenario


def _one_learner(game: str, bots: Bots | None, settings: Mapping[str, Any]) -> tuple[Any, Bots]:
    """The baseline fills what `bots` leaves out. By default the learner has the first seat."""
    scenario: Scenario[Any] = pkgutil.resolve_name(game)(**settings)
    seats, filled = scenario.settings.seats, with_baselines(scenario, bots)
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


class GymEnv(Environment, gymnasium.Env[Array, Any]):
    """`gymnasium.make` builds this. `game` is a scenario class, as `module:attribute`."""

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012
    _inner: ParallelEnv
    _own_attributes = ("metadata", "render_mode", "agent")

    def __init__(
        self, game: str, render_mode: str | None = None, bots: Bots | None = None, **settings: Any
    ) -> None:
        scenario, seated = _one_learner(game, bots, settings)
        GymEnv._restore(self, ParallelEnv(scenario, render_mode, seated))
        self.observation_space = self._inner.observation_space(self.agent)
        self.action_space = self._inner.action_space(self.agent)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        observations, infos = self._inner.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return observations[self.agent], infos[self.agent]

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        me = self.agent
        observations, rewards, terminations, truncations, infos = self._inner.step({me: action})
        return observations[me], rewards[me], terminations[me], truncations[me], infos[me]

    def render(self) -> Any:
        return self._inner.render()

    def close(self) -> None:
        self._inner.close()

    def _snapshot(self) -> dict[str, Any]:
        return {"env": self._inner}

    def _restore(self, env: ParallelEnv) -> None:
        self._inner, self.metadata, self.render_mode = env, env.metadata, env.render_mode
        (self.agent,) = env.possible_agents

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        del attributes["_simulation"]
        return {"env": attributes.pop("_env")}


class GymVectorEnv(Environment, VectorEnv[Array, Array, Array]):
    """`gymnasium.make_vec` builds this. A finished world spends its next step on restarting."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012
    _inner: BatchEnv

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
        batch = self._inner = BatchEnv(
            scenario, num_envs, threads, bots=seated, autoreset="next_step"
        )
        self.num_envs = batch.num_worlds
        self.single_observation_space = batch.single_observation_space
        self.single_action_space = batch.single_action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if isinstance(options, Mapping) and "reset_mask" in options:
            raise UsageError("reset_mask is not supported: finished worlds restart by themselves.")
        observations, info = self._inner.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return observations[:, 0], self._info(info)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        rows = as_numbers(actions, self.action_space.shape or (), "The actions")
        observations, rewards, terminated, truncated, info = self._inner.step(rows[:, None])
        return observations[:, 0], rewards[:, 0], terminated, truncated, self._info(info)

    def _info(self, measures: dict[str, Array]) -> dict[str, Any]:
        info: dict[str, Any] = {}
        for name, values in measures.items():
            info[name], info[f"_{name}"] = values[:, 0], np.ones(self.num_envs, bool)
        return info

    def close_extras(self, **kwargs: Any) -> None:
        self._inner.close()

    def _snapshot(self) -> dict[str, Any]:
        return {"batch": self._inner}

    def _restore(self, batch: BatchEnv) -> None:
        self._inner = batch

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        simulation = attributes.pop("_simulation")
        return {"batch": BatchEnv.from_state(simulation=simulation, autoreset="next_step")}
