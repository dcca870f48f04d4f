"""The one implementation of a reset and a cycle. Every environment is a thin layer over it."""

import copy
import dataclasses
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from bots_env.arrays import Array
from bots_env.batch import snapshots, storage
from bots_env.batch.observations import Observations
from bots_env.batch.spaces import make_state_space
from bots_env.batch.starts import Start, read_start
from bots_env.batch.threads import WorkerPool, choose_threads
from bots_env.errors import NoWorldError, OrderError, whole_number
from bots_env.interrupts import interruptible
from bots_env.physics.clock import begin_episode, settle_endings
from bots_env.physics.grid import make_grid
from bots_env.physics.motion import move
from bots_env.physics.placement import scatter
from bots_env.physics.worlds import Worlds
from bots_env.policies.actions import read_actions, take_actions
from bots_env.policies.compiled import Turn, play
from bots_env.policies.seating import Bot, Bots, Seating, seat_bots
from bots_env.scenarios.scenario import Scenario
from bots_env.snapshots import Restorable

MAX_WORLDS = 10**8


class _Kernels:
    """The machine code for one simulation's types of array, found once and then called bare."""

    def __init__(self, simulation: "Simulation") -> None:
        scenario, worlds = simulation.scenario, simulation.worlds
        rules = (worlds, simulation.state, simulation.record)
        sights = (simulation.offsets, np.zeros((0, 0, 0), np.float32))
        self.take_actions = take_actions.compiled_for(
            worlds, worlds.active, worlds.actions, False, False
        )
        self.interact = scenario.interact.compiled_for(*rules)
        self.move = move.compiled_for(worlds)
        self.conclude = scenario.conclude.compiled_for(*rules)
        self.observe = scenario.observe.compiled_for(*rules, *sights)
        self.settle_endings = settle_endings.compiled_for(worlds.clocks)
        for bot in simulation.seating.compiled:  # a fault shows now, not in the middle of a step
            nowhere = Turn(worlds.active[:0], bot.seats, sights[1], *simulation.turn_arrays)
            play(bot.policy, nowhere)


class Simulation(Restorable):
    """`num_worlds` worlds of one scenario, with their bots. Its arrays cover all seats.

    A world whose episode is over waits, unchanged and unrewarded, for `restart` or `reset`.
    """

    def __init__(
        self,
        scenario: Scenario[Any],
        num_worlds: int = 1,
        bots: Bots | None = None,
        threads: int | None = 1,
        copy: bool = True,
    ) -> None:
        num_worlds = whole_number("num_worlds", num_worlds, 1, MAX_WORLDS)
        storage.check_size(scenario, num_worlds)
        self._build(scenario, num_worlds, seat_bots(scenario.settings, bots), threads, copy)

    def _build(
        self,
        scenario: Scenario[Any],
        num_worlds: int,
        bots: list[Bot],
        threads: int | None,
        copy: bool,
    ) -> None:
        settings = scenario.settings
        self.scenario, self.settings, self.num_worlds = scenario, settings, num_worlds
        self._threads, self._copy = threads, copy
        self._pool = WorkerPool(choose_threads(threads, num_worlds, settings.n_seats))
        self.seating = Seating(settings, bots)
        self.worlds, self.state = storage.allocate(scenario, num_worlds)
        self.record, self.offsets = settings.record(), settings.layout.offsets()
        self.turn_arrays = (
            self.worlds.seat_streams,
            self.worlds.actions,
            self.offsets,
            self.record,
        )
        self._is_discrete = not settings.continuous_actions
        self._learners_shape = (num_worlds, len(self.seating.agents))
        shape = (num_worlds, settings.n_seats, settings.layout.size)
        self.observations = Observations(shape, self.seating.learners, copy)
        self.terminated: Array = self.worlds.clocks["terminated"]
        self.truncated: Array = self.worlds.clocks["truncated"]
        self.started, self.n_finished = False, 0
        self._reseed = True  # whether an unseeded reset would now take a fresh seed
        self._grids = [self.worlds.grid]
        self._all_shares = self._share(np.ones(num_worlds, bool))
        self._playing_shares: list[Worlds] | None = None

    @cached_property
    def _kernels(self) -> _Kernels:
        return _Kernels(self)

    @cached_property
    def state_space(self) -> spaces.Box:
        return make_state_space(self.scenario)

    @property
    def max_cycles(self) -> int | None:
        limit: int | None = self.settings.max_cycles
        return limit

    @max_cycles.setter
    def max_cycles(self, value: int | None) -> None:
        self.settings = dataclasses.replace(self.settings, max_cycles=value)
        self.scenario = copy.copy(self.scenario)
        self.scenario.settings = self.settings
        self.worlds.arena["max_cycles"] = self.settings.max_cycles or 0

    def check_started(self) -> None:
        if not self.started:
            raise NoWorldError("There is no world yet: call reset() first.")

    @property
    def world(self) -> Any:
        """The view of all worlds."""
        self.check_started()
        return self.scenario.view_type(self.settings, self.worlds, self.state, slice(None))

    def finished(self) -> Array:
        """(W,): the worlds whose episodes are over. There are `n_finished` of them."""
        return np.asarray(self.terminated | self.truncated)

    def _share(self, which: Array) -> list[Worlds]:
        """The worlds of a mask, split for the threads."""
        parts, settings = self._pool.split(np.flatnonzero(which)), self.settings
        while len(self._grids) < len(parts):
            self._grids.append(make_grid(settings.width, settings.height, settings.n_discs))
        pairs = zip(parts, self._grids, strict=False)
        return [self.worlds._replace(active=part.copy(), grid=grid) for part, grid in pairs]

    def read_start(self, seed: Any, options: Any) -> Start:
        """Check the arguments of `reset`."""
        return read_start(seed, options, self.settings, self.worlds, self.started, self._reseed)

    def reset(self, seed: Any = None, options: Any = None) -> None:
        """Begin episodes, as `BatchEnv.reset` describes. What can be refused is checked first."""
        which, seeds, seeded, staged = interruptible(self.read_start, seed, options)
        if not self.started:
            interruptible(getattr, self, "_kernels")
        self.seating.notify_reset(which)
        clocks, is_whole = self.worlds.clocks, which.all()
        clocks["seed"][seeded], clocks["episode"][seeded] = seeds[seeded], 0
        self.observations.prepare(None if is_whole else lambda seen: self.observe(seen, ~which))
        self._begin(self._all_shares if is_whole else self._share(which), staged)
        self.started, self._reseed = True, False

    def restart(self, which: Array) -> None:
        """Begin the next episode where the mask says, after a step and before `hand_out`."""
        self._begin(self._share(which), {})
        self.seating.notify_reset(which)

    def retire(self, which: Array) -> None:
        """Cut short the episodes of the mask."""
        self.truncated[which] = True
        self._playing_shares = None
        self._settle_endings()

    def _begin(self, shares: list[Worlds], staged: dict[int, Array]) -> None:
        keep_clear = np.array(self.settings.keep_clear, np.float64).reshape(-1, 4)
        observe, seen = self._kernels.observe, self.observations.all

        def begin(worlds: Worlds) -> None:
            begin_episode(worlds)
            unstaged = worlds
            if staged:
                unstaged = worlds._replace(active=np.setdiff1d(worlds.active, list(staged)))
                for w in staged.keys() & worlds.active.tolist():
                    worlds.discs[w] = staged[w]
            scatter(unstaged, keep_clear)
            self.scenario.begin(worlds, self.state, self.record)
            observe(worlds, self.state, self.record, self.offsets, seen)

        self._pool.run(begin, shares)
        self._settle_endings()

    def _settle_endings(self) -> None:
        before, self.n_finished = self.n_finished, self._kernels.settle_endings(self.worlds.clocks)
        if self.n_finished != before:
            self._playing_shares = None

    def read_actions(self, actions: Any) -> Array:
        """Check the learners' actions, (W, learners, 3) or discrete (W, learners), for `step`."""
        shape = self._learners_shape
        if actions is None and not self.seating.agents:
            return np.zeros((*shape, 3), np.float32)
        return read_actions(actions, shape, not self._is_discrete, "The actions", self._action_of)

    def _action_of(self, w: int, k: int) -> str:
        return f"The action of {self.seating.agents[k]}" + f" in world {w}" * (self.num_worlds > 1)

    def step(self, actions: Any = None) -> None:
        """Play one cycle. Whatever can be refused is checked before anything changes."""
        if not self.started:
            raise OrderError("step() was called before reset().")
        chosen, before, of_bots = self.read_actions(actions), self.observations.all, []
        for bot in self.seating.callables:
            of_bots.append((bot.seats, *interruptible(bot.act, before, self.settings)))

        self._reseed = False
        shares = self._leave_finished() if self.n_finished else self._all_shares
        self.observations.prepare(self._observe_finished if self.n_finished else None)
        if self._pool.size == 1 and shares:
            self._cycle(shares[0], chosen, of_bots, before)
        else:
            self._pool.run(self._cycle, shares, chosen, of_bots, before)
        self._settle_endings()

    def _cycle(self, worlds: Worlds, chosen: Array, of_bots: list[Any], before: Array) -> None:
        kernels, state, record = self._kernels, self.state, self.record
        for seats, actions, discrete in of_bots:
            kernels.take_actions(worlds, seats, actions, discrete, False)
        for bot in self.seating.compiled:
            play(bot.policy, Turn(worlds.active, bot.seats, before, *self.turn_arrays))
        kernels.take_actions(worlds, self.seating.learners, chosen, self._is_discrete, True)
        kernels.interact(worlds, state, record)
        kernels.move(worlds)
        kernels.conclude(worlds, state, record)
        kernels.observe(worlds, state, record, self.offsets, self.observations.all)

    def of_learners(self, array: Array) -> Array:
        """The learners' part of an array (W, seats, ...). With no bots that is the array itself."""
        return array.take(self.seating.learners, 1) if self.seating.bots else array

    def _leave_finished(self) -> list[Worlds]:
        """Stop paying the worlds that wait, and return the shares of the others."""
        if self._playing_shares is None:
            self.worlds.rewards[self.finished()] = 0
            self._playing_shares = self._share(~self.finished())
        return self._playing_shares

    def _observe_finished(self, seen: Array) -> None:
        self.observe(seen, self.finished())

    def observe(self, seen: Array, which: Array) -> None:
        """Write what every seat sees in the worlds of a mask, into an array like `all`."""
        worlds = self.worlds._replace(active=np.flatnonzero(which).copy())
        self._kernels.observe(worlds, self.state, self.record, self.offsets, seen)

    def close(self) -> None:
        self._pool.close()

    def _snapshot(self) -> dict[str, Any]:
        return {
            "scenario": self.scenario,
            "num_worlds": self.num_worlds,
            "threads": self._threads,
            "copy": self._copy,
            "bots": [vars(bot) | {"seats": bot.seats.tolist()} for bot in self.seating.bots],
            "started": self.started,
            "arrays": snapshots.named_arrays(self.scenario, self.worlds, self.state),
        }

    def _restore(
        self,
        scenario: Scenario[Any],
        num_worlds: int,
        threads: int | None,
        copy: bool,
        bots: list[dict[str, Any]],
        started: bool,
        arrays: dict[str, Array],
    ) -> None:
        seated = [Bot(bot["label"], bot["policy"], np.array(bot["seats"])) for bot in bots]
        self._build(scenario, num_worlds, seated, threads, copy)
        snapshots.fill(snapshots.named_arrays(scenario, self.worlds, self.state), arrays)
        self.started = started
        # Vectorisers copy one environment that has just been reset, then reset each copy unseeded.
        self._reseed = not self.worlds.clocks["cycle"].any()
        if started:
            self.observe(self.observations.all, np.ones(num_worlds, bool))
            self._settle_endings()

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return snapshots.simulation_from_version_1(attributes)

    def _without_own(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {}
