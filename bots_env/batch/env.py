"""The batch environment: many worlds as arrays."""

from typing import Any, ClassVar

import numpy as np

from bots_env.batch.actions import make_action_space
from bots_env.batch.facade import Facade
from bots_env.batch.seats import Bots
from bots_env.batch.simulation import Simulation
from bots_env.batch.spaces import make_observation_space
from bots_env.compilation import Array
from bots_env.errors import UsageTypeError
from bots_env.scenarios.scenario import Scenario


class BatchEnv(Facade):
    """W worlds, each with the A agents of `possible_agents`. Finished worlds restart at once.

    `info` holds each of the game's measures as (W, A). After a step it also holds `final_obs`,
    the observations before any restart; like the rewards, the measures are from before it too.
    With `copy=False`, the next step may overwrite the observations that were returned.
    """

    _which: ClassVar[int | slice] = slice(None)
    render_mode = None

    def __init__(
        self,
        scenario: Scenario[Any],
        num_worlds: int,
        threads: int | None = None,
        copy: bool = True,
        bots: Bots | None = None,
    ) -> None:
        if not isinstance(copy, bool):
            raise UsageTypeError(f"copy must be True or False, not {copy!r}.")
        self._simulation = Simulation(scenario, num_worlds, bots, threads, fresh=copy)
        self.num_worlds = self._simulation.num_worlds
        self.possible_agents = list(self._simulation.agents)
        self.single_observation_space = make_observation_space(self.settings)
        self.single_action_space = make_action_space(self.settings.continuous_actions)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Array]]:
        """Start every world, world i as `parallel_env` would with `seed + i`."""
        simulation = self._simulation
        simulation.reset(seed, options)
        return simulation.of_learners(simulation.observations), simulation.measures()

    def step(self, actions: Any = None) -> tuple[Array, Array, Array, Array, dict[str, Array]]:
        """Take (W, A, 3), or (W, A) if discrete; None will do when bots have every seat.

        Returns observations (W, A, D), rewards (W, A), terminated (W,), truncated (W,) and info.
        """
        simulation = self._simulation
        simulation.step(actions)
        rewards = simulation.of_learners(simulation.worlds.rewards).copy()
        terminated, truncated = simulation.endings()
        observations = simulation.of_learners(simulation.observations)
        info = simulation.measures()
        info["final_obs"] = observations
        finished = terminated | truncated
        if np.count_nonzero(finished):
            if observations is simulation.observations:
                info["final_obs"] = observations.copy()
            simulation.restart(finished)
            observations = simulation.of_learners(simulation.observations)
        return observations, rewards, terminated, truncated, info

    def close(self) -> None:
        """End the worker threads. They start again if needed."""
        self._simulation.close()
