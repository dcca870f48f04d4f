"""The one implementation of a reset and a cycle. Every environment is a thin layer over it."""

import copy
import dataclasses
import secrets
from functools import cached_property
from typing import Any

import numpy as np

from bots_env.batch import storage
from bots_env.batch.actions import read_actions, take_actions
from bots_env.batch.policy import MAX_SEED, Turn
from bots_env.batch.seats import Bot, Bots, seat_bots
from bots_env.batch.staging import staged_discs
from bots_env.batch.threads import Crew, choose_threads
from bots_env.compilation import Array
from bots_env.errors import OrderError, UsageError, whole_number
from bots_env.physics.clock import begin_cycle, begin_episode
from bots_env.physics.grid import make_grid
from bots_env.physics.motion import move
from bots_env.physics.placement import scatter
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import MAX_CYCLES

MAX_WORLDS = 10**8
PICKLE_FORMAT = 1


class _Kernels:
    """The machine code for one simulation's types of array, found once and then called bare."""

    def __init__(self, simulation: "Simulation") -> None:
        scenario, worlds = simulation.scenario, simulation.worlds
        rules = (worlds, simulation.game, simulation.record)
        sights = (simulation.offsets, simulation.observations)
        self.take_actions = take_actions.compiled_for(worlds, worlds.active, worlds.actions, False)
        self.begin_cycle = begin_cycle.compiled_for(worlds, 0)
        self.interact = scenario.interact.compiled_for(*rules)
        self.move = move.compiled_for(worlds)
        self.conclude = scenario.conclude.compiled_for(*rules)
        self.observe = scenario.observe.compiled_for(*rules, *sights)


class Simulation:
    """`num_worlds` worlds of one scenario, with their bots.

    Arrays cover all seats; `learners` are the caller's. A finished world waits for `restart`.
    With `fresh`, each step's `observations` is a new array, which may be handed out.
    """

    def __init__(
        self,
        scenario: Scenario[Any],
        num_worlds: int = 1,
        bots: Bots | None = None,
        threads: int | None = 1,
        fresh: bool = False,
    ) -> None:
        self._build(scenario, whole_number("num_worlds", num_worlds, 1, MAX_WORLDS), threads, fresh)
        self._seat(seat_bots(self.settings, bots))

    def _build(
        self, scenario: Scenario[Any], num_worlds: int, threads: int | None, fresh: bool
    ) -> None:
        self.scenario, self.settings, self.num_worlds = scenario, scenario.settings, num_worlds
        self._threads, self._fresh = threads, fresh
        self._crew = Crew(choose_threads(threads, num_worlds, self.settings.n_seats))
        self.worlds, self.game = storage.allocate(scenario, num_worlds)
        self.record, self.offsets = self.settings.record(), self.settings.layout.offsets()
        shape = (num_worlds, self.settings.n_seats, self.settings.layout.size)
        self.observations: Array = np.zeros(shape, np.float32)
        self.terminated: Array = self.worlds.clocks["terminated"]
        self.truncated: Array = self.worlds.clocks["truncated"]
        self.started = False
        self._grids = [self.worlds.grid]
        self._shares = self._share(self.worlds.active)

    def _seat(self, bots: list[Bot]) -> None:
        self.bots = bots
        self._compiled = [bot for bot in bots if bot.is_compiled]
        self._callables = [bot for bot in bots if not bot.is_compiled]
        is_learner = np.ones(self.settings.n_seats, bool)
        for bot in bots:
            is_learner[bot.seats] = False
        self.learners: Array = np.flatnonzero(is_learner).copy()
        self.agents: list[str] = [self.settings.seats[seat] for seat in self.learners]

    @cached_property
    def _kernels(self) -> _Kernels:
        return _Kernels(self)

    def _share(self, active: Array) -> list[Worlds]:
        parts, settings = self._crew.split(active), self.settings
        while len(self._grids) < len(parts):
            self._grids.append(make_grid(settings.width, settings.height, settings.n_discs))
        pairs = zip(parts, self._grids, strict=False)
        return [self.worlds._replace(active=part.copy(), grid=grid) for part, grid in pairs]

    def set_max_cycles(self, max_cycles: int | None) -> None:
        self.settings = dataclasses.replace(self.settings, max_cycles=max_cycles)
        self.scenario = copy.copy(self.scenario)
        self.scenario.settings = self.settings

    def check_started(self) -> None:
        if not self.started:
            raise OrderError("There is no world yet: call reset() first.")

    def view(self, which: int | slice) -> Any:
        self.check_started()
        return self.scenario.view_type(self.settings, self.worlds, self.game, which)

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        """Begin an episode in every world. World i takes `seed + i`; None goes on to the next."""
        if seed is not None:
            seed = whole_number("seed", seed, 0, MAX_SEED)
        elif not self.started:
            seed = secrets.randbits(64)
        staged = staged_discs(options, self.settings, self.worlds)
        self._tell_bots(np.ones(self.num_worlds, bool))
        if seed is not None:
            self.worlds.clocks["seed"] = np.uint64(seed) + self.worlds.active.astype(np.uint64)
            self.worlds.clocks["episode"] = 0
        self._renew_observations()
        self._shares = self._share(self.worlds.active)
        self._begin(self._shares, staged)
        self.started = True

    def restart(self, which: Array) -> None:
        """Begin the next episode where the mask says, writing into the present `observations`."""
        self._begin(self._share(np.flatnonzero(which)), None)
        self._tell_bots(which)

    def retire(self, which: Array) -> None:
        """Leave the worlds of the mask as they are until the next `reset`, and step the others."""
        self._shares = self._share(np.flatnonzero(~which))

    def _tell_bots(self, restarted: Array) -> None:
        for bot in self._callables:
            bot.tell_restart(restarted)

    def _begin(self, shares: list[Worlds], staged: Array | None) -> None:
        keep_clear = np.array(self.settings.keep_clear, np.float64).reshape(-1, 4)
        observe = self._kernels.observe

        def begin(worlds: Worlds) -> None:
            begin_episode(worlds)
            if staged is None:
                scatter(worlds, keep_clear)
            else:
                worlds.discs[worlds.active] = staged[worlds.active % len(staged)]
            self.scenario.begin(worlds, self.game, self.record)
            observe(worlds, self.game, self.record, self.offsets, self.observations)

        self._crew.run(begin, shares)

    def read_actions(self, actions: Any) -> Array:
        """Check the learners' actions, (W, learners, 3) or discrete (W, learners), for `step`."""
        shape = (self.num_worlds, len(self.learners))
        if actions is None and not self.agents:
            return np.zeros((*shape, 3), np.float32)
        continuous = self.settings.continuous_actions
        return read_actions(actions, shape, continuous, "The actions", self._action_of)

    def _action_of(self, w: int, k: int) -> str:
        return f"The action of {self.agents[k]}" + f" in world {w}" * (self.num_worlds > 1)

    def step(self, actions: Any = None) -> None:
        """Play one cycle. Whatever can be refused is checked before anything changes."""
        if not self.started:
            raise OrderError("step() was called before reset().")
        given = [(self.learners, self.read_actions(actions), not self.settings.continuous_actions)]
        for bot in self._callables:
            given.append((bot.seats, *bot.ask(self.observations, self.settings)))

        seen = self.observations
        self._renew_observations()
        kernels, game, record = self._kernels, self.game, self.record
        max_cycles = self.settings.max_cycles or MAX_CYCLES + 1

        def cycle(worlds: Worlds) -> None:
            for seats, chosen, discrete in given:
                kernels.take_actions(worlds, seats, chosen, discrete)
            for bot in self._compiled:
                turn = Turn(worlds.active, bot.seats, seen, worlds.seat_streams, worlds.actions)
                bot.policy.play(turn)
            kernels.begin_cycle(worlds, max_cycles)
            kernels.interact(worlds, game, record)
            kernels.move(worlds)
            kernels.conclude(worlds, game, record)
            kernels.observe(worlds, game, record, self.offsets, self.observations)

        self._crew.run(cycle, self._shares)

    def _renew_observations(self) -> None:
        if self._fresh and not self.bots:
            self.observations = np.empty(self.observations.shape, np.float32)

    def of_learners(self, array: Array) -> Array:
        """The learners' part of an array of shape (W, A, ...): itself, if there are no bots."""
        return array.take(self.learners, axis=1) if self.bots else array

    def endings(self) -> tuple[Array, Array]:
        """Which worlds are terminated, and which truncated. A win on the last cycle is a win."""
        return self.terminated.copy(), self.truncated & ~self.terminated

    def measures(self) -> dict[str, Array]:
        """A copy of each of the learners' measures, (W, learners)."""
        values = self.of_learners(self.worlds.measures).copy()
        return {name: values[..., k] for k, name in enumerate(self.scenario.measures)}

    def close(self) -> None:
        self._crew.close()

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": PICKLE_FORMAT,
            "arguments": (self.scenario, self.num_worlds, self._threads, self._fresh),
            "bots": [(bot.label, bot.policy, bot.seats.tolist()) for bot in self.bots],
            "arrays": storage.state_arrays(self.worlds, self.game),
            "started": self.started,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > PICKLE_FORMAT:
            raise UsageError(
                "This environment was pickled by a newer bots-env; upgrade to load it."
            )
        self._build(*state["arguments"])
        self._seat([Bot(label, policy, np.array(seats)) for label, policy, seats in state["bots"]])
        for name, array in storage.state_arrays(self.worlds, self.game).items():
            array[...] = state["arrays"][name]
        self.started = state["started"]
        if self.started:
            sights = (self.offsets, self.observations)
            self._kernels.observe(self.worlds, self.game, self.record, *sights)
