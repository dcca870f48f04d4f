"""The batch environment: many worlds as arrays. Every adapter for many worlds is built on it."""

from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.guards import atomic
from bots_env.batch.simulated import SimulatedEnvironment
from bots_env.batch.simulation import Simulation
from bots_env.batch.spaces import make_observation_space
from bots_env.errors import UsageError, UsageTypeError, unknown, whole_number
from bots_env.policies.actions import make_action_space
from bots_env.policies.seating import Bots
from bots_env.render.display import Display
from bots_env.scenarios.scenario import Scenario

Autoreset: TypeAlias = Literal["same_step", "next_step", "disabled"]


class BatchEnv(SimulatedEnvironment):
    """W worlds, each with the A agents of `possible_agents`. A game's `batch_env` makes one.

    Args:
        scenario: A game with its settings.
        num_worlds: W.
        threads: How many share the worlds; None for as many as pay.
        copy: If false, the next step may overwrite the observations that were returned.
        bots: From a team or a seat to the policy that plays it, which is then not an agent.
        autoreset: When a finished world restarts: in the "same_step"; in the "next_step", which
            ignores its actions; or, if "disabled", only at a reset. Until then it waits,
            unchanged and unrewarded.
        render_mode: "rgb_array", or "human" for a window on world 0.

    Raises:
        UsageError: An argument is bad, or the batch would be too large.
    """

    num_worlds: int
    """W."""

    _own_attributes = (
        "_autoreset",
        "num_worlds",
        "single_observation_space",
        "single_action_space",
    )

    def __init__(
        self,
        scenario: Scenario[Any],
        num_worlds: int,
        threads: int | None = None,
        copy: bool = True,
        bots: Bots | None = None,
        *,
        autoreset: Autoreset = "same_step",
        render_mode: str | None = None,
    ) -> None:
        if not isinstance(copy, bool):
            raise UsageTypeError(f"copy must be True or False, not {copy!r}.")
        if not isinstance(autoreset, str) or autoreset not in get_args(Autoreset):
            raise UsageError(unknown("autoreset", autoreset, get_args(Autoreset)))
        display = Display(render_mode)
        simulation = Simulation(scenario, num_worlds, bots, threads, copy)
        BatchEnv._restore(self, simulation, autoreset, display)

    @property
    def autoreset(self) -> Autoreset:
        """When a finished world restarts."""
        return self._autoreset

    @property
    def n_finished(self) -> int:
        """How many worlds are waiting to restart."""
        return self._inner.n_finished

    @atomic
    def reset(self, seed: Any = None, options: Any = None) -> tuple[Array, dict[str, Array]]:
        """Start an episode in every world, or in those of a mask.

        Args:
            seed: World i plays as `parallel_env` would with `seed + i`. With None, each goes on
                to its next episode. A list has a seed or None for each world.
            options: A dict that may stage the start with `positions` and `velocities`, and pick
                the worlds with `reset_mask`, (W,) bool. A list has a dict or None for each world.

        Returns:
            Observations (W, A, D), and an info with each of the game's measures as (W, A).

        Raises:
            UsageError: The seed or the options are bad. Nothing has changed.
        """
        self._reset(seed, options)
        return self._inner.observations.hand_out(), self.measures()

    @atomic
    def step(self, actions: Any = None) -> tuple[Array, Array, Array, Array, dict[str, Array]]:
        """Play one cycle in every world.

        Args:
            actions: (W, A, 3), or (W, A) if discrete. None will do when bots have every seat.

        Returns:
            Observations (W, A, D), rewards (W, A), terminated (W,), truncated (W,) and info.
            With "same_step", only the observations are from after a restart, and
            `info["final_obs"]` has those from before.

        Raises:
            UsageError: An action is bad, a bot has failed, or there has been no reset. Nothing
                has changed.
        """
        simulation, mode = self._inner, self._autoreset
        fps = self._display.check(self.metadata)
        due = simulation.finished() if mode == "next_step" and simulation.n_finished else None
        simulation.step(actions)
        if due is not None:
            simulation.restart(due)

        rewards = simulation.of_learners(simulation.worlds.rewards).copy()
        terminated, truncated = simulation.terminated.copy(), simulation.truncated.copy()
        info = self.measures()
        if mode == "same_step" and simulation.n_finished:
            info["final_obs"] = simulation.observations.copy()
            simulation.restart(simulation.finished())
        observations = simulation.observations.hand_out()
        if mode == "same_step":
            info.setdefault("final_obs", observations)
        if fps:
            self._follow(fps)
        return observations, rewards, terminated, truncated, info

    def check_actions(self, actions: Any) -> None:
        """Raise the `UsageError` that `step` would for these actions, without stepping."""
        self._inner.read_actions(actions)

    def check_reset(self, seed: Any = None, options: Any = None) -> None:
        """Raise the `UsageError` that `reset` would for these arguments, without resetting."""
        self._inner.read_start(seed, options)

    def observe_all(self) -> Array:
        """What every seat observes now, bots included: (W, seats, D)."""
        self._inner.check_started()
        seen = np.empty((self.num_worlds, self.settings.n_seats, self.layout.size), np.float32)
        self._inner.observe(seen, np.ones(self.num_worlds, bool))
        return seen

    def measures(self) -> dict[str, Array]:
        """Each of the game's measures as it is now, after any restart: (W, A)."""
        simulation = self._inner
        simulation.check_started()
        values = simulation.of_learners(simulation.worlds.measures).copy()
        return {name: values[..., k] for k, name in enumerate(simulation.scenario.measures)}

    def render(self, world: int = 0) -> Array | None:
        """With "rgb_array", a new uint8 picture (height, width, 3) of one world.

        With "human" it returns None, for each step has already shown world 0.

        Raises:
            UsageError: There is no such world, or there has been no reset.
        """
        return self._render(whole_number("world", world, 0, self.num_worlds - 1))

    def _snapshot(self) -> dict[str, Any]:
        return super()._snapshot() | {
            "autoreset": self._autoreset,
            "observation_space": self.single_observation_space,
            "action_space": self.single_action_space,
        }

    def _restore(
        self,
        simulation: Simulation,
        autoreset: Autoreset,
        display: Display | None = None,
        metadata: dict[str, Any] | None = None,
        observation_space: Any = None,
        action_space: Any = None,
    ) -> None:
        settings = simulation.settings
        self._adopt(simulation, display or Display(None), metadata)
        self._autoreset, self.__dict__["num_worlds"] = autoreset, simulation.num_worlds
        self.single_observation_space = observation_space or make_observation_space(settings)
        self.single_action_space = action_space or make_action_space(settings.continuous_actions)

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {
            "simulation": attributes.pop("_simulation"),
            "autoreset": "same_step",
            "observation_space": attributes["single_observation_space"],
            "action_space": attributes["single_action_space"],
        }
