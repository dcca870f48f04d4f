"""The batch environment: many worlds as arrays. Every adapter for many worlds is built on it."""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from gymnasium import spaces

from bots_env.arrays import Array
from bots_env.batch.base import Environment
from bots_env.batch.guards import DeferredCtrlC
from bots_env.batch.reports import Reports, StateChoice, state_bytes
from bots_env.batch.simulation import Simulation
from bots_env.batch.varying import Objection, may_be_absent
from bots_env.errors import UsageError, checked_truth, unknown, whole_number
from bots_env.policies.actions import checked_hold
from bots_env.policies.seating import Bots
from bots_env.render.display import Display
from bots_env.scenarios.outcomes import read_outcome
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings, team_of
from bots_env.scenarios.variation import Vary

Autoreset: TypeAlias = Literal["same_step", "next_step", "disabled"]
Step: TypeAlias = tuple[Array, Array, Array, Array, dict[str, Array]]

# What the vector APIs would assign to one environment. Here it could not take effect.
_OF_A_ROW = ("agent", "action_space", "observation_space", "np_random", "np_random_seed")


class BatchEnv(Environment):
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
        hold: The cycles for which each action lasts, whose rewards are summed. Bots act in every
            cycle, and an episode's end cuts the hold short.
        state: If true, `info["state"]`, (W, S), goes with the observations. With "team" it is
            (W, A, S), in each agent's frame and with its team first.
        stats: If true, the info has the episode's totals so far: `episode_return` (W, A),
            `episode_length` (W,) in cycles, and the count of each of the game's events (W, A).
        render_mode: "rgb_array", or "human" for a window on world 0.
        vary: From a setting to a `Between` or a list, from which each world draws it for each
            episode. Once a count varies, `info["present"]`, (W, A), marks the agents that play.

    Raises:
        UsageError: An argument is bad, or the batch would be too large.
    """

    num_worlds: int
    """W."""

    _autoreset: Autoreset
    _read_only = (*Environment._read_only, *_OF_A_ROW)
    _own_attributes = (
        "_autoreset",
        "_reports",
        "num_worlds",
        "single_observation_space",
        "single_action_space",
    )

    def __init__(
        self,
        scenario: Scenario[Settings],
        num_worlds: int,
        threads: int | None = None,
        copy: bool = True,
        bots: Bots | None = None,
        *,
        autoreset: Autoreset = "same_step",
        hold: int = 1,
        state: StateChoice = False,
        stats: bool = False,
        render_mode: str | None = None,
        vary: Vary = None,
    ) -> None:
        given = {"num_worlds": num_worlds, "threads": threads, "copy": copy, "stats": stats}
        self._check_subclass(scenario.settings, bots=bots, hold=hold, autoreset=autoreset, **given)
        copy = checked_truth("copy", copy)
        autoreset, hold = _checked_autoreset(autoreset), checked_hold(hold)
        display = Display(render_mode)
        info_bytes = state_bytes(scenario, bots, state)
        simulation = Simulation(scenario, num_worlds, bots, threads, copy, vary, info_bytes)
        reports = Reports.checked(simulation, state, stats)
        BatchEnv._restore(
            self, simulation, autoreset, display, hold=hold, state=state, returns=reports.returns
        )

    @property
    def autoreset(self) -> Autoreset:
        """When a finished world restarts."""
        return self._autoreset

    @property
    def n_finished(self) -> int:
        """How many worlds are waiting to restart."""
        return self._simulation.n_finished

    @property
    def possible_agents(self) -> list[str]:
        """The names of the seats that no bot has."""
        return list(self._simulation.seating.agents)

    @property
    def calls_policies(self) -> bool:
        """Whether the next step may call a bot that is not compiled, which can make it fail."""
        return not all(bot.is_compiled for bot in self._simulation.seating.bots)

    def reset(self, seed: Any = None, options: Any = None) -> tuple[Array, dict[str, Array]]:
        """Start an episode in every world, or in those of a mask.

        Args:
            seed: World i plays as `parallel_env` would with `seed + i`. With None, each goes on
                to its next episode. A list has a seed or None for each world.
            options: A dict that may stage the start with `positions` and `velocities`, and pick
                the worlds with `reset_mask`, (W,) bool. A list has a dict or None for each world.

        Returns:
            Observations (W, A, D), and the `current_info`.

        Raises:
            UsageError: The seed or the options are bad. Nothing has changed.
        """
        with self._simulation.guard.whole():
            self._start(seed, options)
            self._reports.follow_restarts()
            return self._simulation.observations.hand_out(), self._reports.info()

    def step(self, actions: Any = None) -> Step:
        """Play one cycle in every world, or `hold` of them.

        Args:
            actions: (W, A, width), or (W, A) if discrete. None will do when bots have every seat.

        Returns:
            Observations (W, A, D), rewards (W, A), terminated (W,), truncated (W,) and info.
            With "same_step", only the observations, `info["state"]` and `info["present"]` are from
            after a restart; "final_obs", "final_state" and "final_present" have those from before.

        Raises:
            UsageError: An action is bad, a bot has failed, or there has been no reset. Nothing
                has changed.
        """
        simulation, has_totals = self._simulation, self._reports.returns is not None
        if has_totals or simulation.n_finished or not simulation.steps_in_one_call:
            with simulation.guard.whole():
                return self._step(actions)
        with simulation.guard.alone():
            try:
                return self._step(actions)
            except BaseException:  # Ctrl-C may come between the cycle and the restarts
                if self._autoreset == "same_step" and simulation.n_finished:
                    self._restart(simulation.finished())
                raise

    def _step(self, actions: Any) -> Step:
        simulation, reports, mode = self._simulation, self._reports, self._autoreset
        fps = simulation.display.check(self.metadata)
        due = simulation.finished() if mode == "next_step" and simulation.n_finished else None
        rewards = simulation.of_learners(simulation.step(actions, fps)).copy()
        reports.count(rewards)
        if due is not None:
            self._restart(due)

        terminated, truncated = BatchEnv.flags(self)
        info = reports.info()
        if mode == "same_step" and reports.state:
            info["final_state"] = info["state"]
        if mode == "same_step" and simulation.world_settings.counts_vary:
            info["final_present"] = info["present"]
        if mode == "same_step" and simulation.n_finished:
            info["final_obs"] = simulation.observations.copy()
            self._restart(simulation.finished())
            if reports.state:
                info["state"] = reports.states()
            info |= reports.presence()
        observations = simulation.observations.hand_out()
        if mode == "same_step":
            info.setdefault("final_obs", observations)
        if fps:
            simulation.show(fps)
        return observations, rewards, terminated, truncated, info

    def _restart(self, which: Array) -> None:
        with DeferredCtrlC():
            try:
                self._simulation.restart(which)
            finally:
                self._reports.follow_restarts()

    @contextlib.contextmanager
    def stepping(self, autoreset: Autoreset) -> Iterator[None]:
        """For adapters: within the block, `step` follows a library's rule for restarts."""
        before = self._autoreset
        try:
            self._autoreset = _checked_autoreset(autoreset)
            yield
        finally:
            self._autoreset = before

    def limit_steps(self, steps: int) -> None:
        """For adapters: also truncate each episode after this many steps, whatever `max_cycles`."""
        self._simulation.cut_after = (steps - 1) * self._simulation.hold

    def at_last_step(self) -> Array | bool:
        """For adapters: the worlds, (W,), whose next step is the last that `limit_steps` allows."""
        simulation = self._simulation
        if simulation.cut_after is None:
            return False
        is_due = simulation.worlds.clocks["cycle"] == simulation.cut_after
        return np.asarray(is_due & ~simulation.finished())

    def undoing_on_error(self) -> contextlib.AbstractContextManager[None]:
        """For adapters of several batches: if the block raises, its steps have not happened."""
        return self._simulation.undoing_on_error(self._reports.returns)

    def object_to_absence(self, adapter: object, objection: Objection) -> None:
        """For adapters: while `adapter` lives, refuse a `vary` whose absent agents it cannot serve.

        Args:
            adapter: It is not kept alive, so `objection` must not refer to it.
            objection: From the agents that may be absent to the reason, or to "" if they may.

        Raises:
            UsageError: It objects to the present `vary`.
        """
        self._simulation.objections.add(adapter, objection, self._simulation.world_settings.extent)

    def check_actions(self, actions: Any) -> None:
        """Raise the `UsageError` that `step` would for these actions, without stepping."""
        self._simulation.read_actions(actions)

    def check_reset(self, seed: Any = None, options: Any = None) -> None:
        """Raise the `UsageError` that `reset` would for these arguments, without resetting."""
        self._simulation.read_start(seed, options)

    def check_vary(self, ranges: Vary) -> None:
        """Raise the `UsageError` that assigning this to `vary` would, without assigning it."""
        self._simulation.read_vary(ranges)

    def check_common_reward(self) -> None:
        """Raise `UsageError` if the agents' rewards cancel out, so that they cannot share one."""
        scenario, agents = self._simulation.scenario, self.possible_agents
        extent, learners = self._simulation.world_settings.extent, set(agents)
        teams = list(dict.fromkeys(map(team_of, agents)))
        bots = [seat for seat in self.settings.seats if seat not in learners]
        if len(teams) > 1:
            reason = f"the learners of {' and '.join(teams)} are opposed"
        elif scenario.is_zero_sum and may_be_absent(bots, extent) == bots:
            reason = f"the rewards of {scenario.name} add up to 0"
        else:
            return
        raise UsageError(
            f"A common reward would teach nothing, because {reason}. Give the opponents' seats to "
            "bots, or give each agent its own reward: common_reward=False, or --no-common-reward."
        )

    def winners(self) -> Array:
        """(W, A): the agents whose team has won a world that is waiting to restart."""
        agents, worlds = self.possible_agents, np.arange(self.num_worlds)
        outcome = read_outcome(self._simulation.scenario, self.world, worlds)
        if outcome is None:
            return np.zeros((len(worlds), len(agents)), bool)
        teams = list(self.settings.teams)
        return outcome.won[:, [teams.index(team_of(agent)) for agent in agents]]

    def state(self) -> Array:
        """The full picture, for centralised critics: (W, S)."""
        return self._simulation.states()

    def observe_all(self) -> Array:
        """What every seat observes now, bots included: (W, seats, D)."""
        return self._simulation.observe_all()

    def current_info(self) -> dict[str, Array]:
        """The info of the present moment, after any restart.

        It has each of the game's measures, (W, A); each pool's draw, such as `pool_blue`, (W,);
        and what `state`, `stats` and `vary` ask for.
        """
        self._simulation.check_started()
        return self._reports.info()

    def blank_info(self) -> dict[str, Array]:
        """Zeros in the shapes and types of `current_info`, which needs no reset."""
        return self._reports.blank()

    def flags(self) -> tuple[Array, Array]:
        """Whether each world is now terminated, and whether truncated, after any restart: (W,)."""
        return self._simulation.terminated.copy(), self._simulation.truncated.copy()

    def render(self, world: int = 0) -> Array | None:
        """With "rgb_array", a new uint8 picture (height, width, 3) of one world.

        With "human" it returns None, for each step has already shown world 0.

        Raises:
            UsageError: There is no such world, or there has been no reset.
        """
        return self._render(whole_number("world", world, 0, self.num_worlds - 1))

    def _stored_state(self) -> dict[str, Any]:
        return super()._stored_state() | {
            "autoreset": self._autoreset,
            "state": self._reports.state,
            "returns": self._reports.returns,
            "observation_space": self.single_observation_space,
            "action_space": self.single_action_space,
        }

    def _restore(
        self,
        simulation: Simulation,
        autoreset: Autoreset,
        display: Display | None = None,
        *,
        metadata: dict[str, Any] | None = None,
        observation_space: spaces.Box | None = None,
        action_space: spaces.Box | spaces.Discrete | None = None,
        hold: int = 1,
        state: StateChoice = False,
        returns: Array | None = None,
    ) -> None:
        settings = simulation.settings
        self._adopt(simulation, display or Display(None), metadata, hold)
        self._reports = Reports(simulation, state, None if returns is None else np.array(returns))
        self._autoreset, self.__dict__["num_worlds"] = autoreset, simulation.num_worlds
        self.single_observation_space = observation_space or settings.layout.space()
        self.single_action_space = action_space or settings.action_layout.space(
            settings.continuous_actions
        )

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {
            "simulation": attributes.pop("_simulation"),
            "autoreset": "same_step",
            "observation_space": attributes["single_observation_space"],
            "action_space": attributes["single_action_space"],
        }


def _checked_autoreset(mode: Autoreset) -> Autoreset:
    if not isinstance(mode, str) or mode not in get_args(Autoreset):
        raise UsageError(unknown("autoreset", mode, get_args(Autoreset)))
    return mode
