"""The one implementation of a reset and a cycle. Every environment is a thin layer over it."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from bots_env.arrays import Array
from bots_env.batch import copies, snapshots, storage, varying
from bots_env.batch.compiled import Kernels
from bots_env.batch.listeners import Listener
from bots_env.batch.observations import Observations
from bots_env.batch.spaces import make_state_space
from bots_env.batch.staging import stage
from bots_env.batch.starts import Start, read_start
from bots_env.batch.threads import WorkerPool, choose_threads
from bots_env.errors import NoWorldError, OrderError, UsageError, whole_number
from bots_env.interrupts import interruptible
from bots_env.physics.clock import begin_episode
from bots_env.physics.grid import make_grid
from bots_env.physics.placement import scatter
from bots_env.physics.worlds import Worlds
from bots_env.policies.actions import read_actions
from bots_env.policies.bots import Move
from bots_env.policies.compiled import Turn, play
from bots_env.policies.seating import Bots, Seating
from bots_env.scenarios.draws import WorldSettings
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.variation import Extent, Variation, Vary
from bots_env.scenarios.view import make_view
from bots_env.snapshots import Restorable

MAX_WORLDS = 10**8


class Simulation(Restorable):
    """`num_worlds` worlds of one scenario, with their bots. Its arrays cover all seats.

    A world whose episode is over waits, unchanged and unrewarded, for `restart` or `reset`.
    """

    cut_after: int | None = None
    """A step that takes an episode past this cycle also truncates it."""

    def __init__(
        self,
        scenario: Scenario[Any],
        num_worlds: int = 1,
        bots: Bots | None = None,
        threads: int | None = 1,
        copy: bool = True,
        vary: Vary = None,
        info_bytes: int = 0,
    ) -> None:
        """`info_bytes` is what the caller will add for each world, towards the limit of size."""
        num_worlds = whole_number("num_worlds", num_worlds, 1, MAX_WORLDS)
        storage.check_size(scenario, num_worlds, info_bytes)
        seating = Seating.of(scenario.settings, num_worlds, bots)
        if memory_bytes := sum(bot.memory_bytes for bot in seating.bots):
            storage.check_size(scenario, num_worlds, info_bytes + memory_bytes)
        self._build(scenario, num_worlds, seating, threads, copy)
        self.vary = vary
        self.own.pads_state = self.own.counts_vary

    def _build(
        self,
        scenario: Scenario[Any],
        num_worlds: int,
        seating: Seating,
        threads: int | None,
        copy: bool,
    ) -> None:
        settings = scenario.settings
        self.scenario, self.settings, self.num_worlds = scenario, settings, num_worlds
        self._threads, self._copy = threads, copy
        self._pool = WorkerPool(choose_threads(threads, num_worlds, settings.n_seats))
        self.seating = seating
        self.worlds, self.state = storage.allocate(scenario, num_worlds)
        self.own, self.objections = (
            WorldSettings(settings, self.worlds),
            varying.Objections(seating.agents),
        )
        self.record, self.offsets = self.own.records, settings.layout.offsets()
        worlds = self.worlds
        self._turn_arrays = (worlds.seat_streams, worlds.actions, self.offsets, self.record)
        self._actions, self._is_discrete = settings.action_layout, not settings.continuous_actions
        self._learners_shape = (num_worlds, len(self.seating.agents))
        shape = (num_worlds, settings.n_seats, settings.layout.size)
        self.observations = Observations(shape, self.seating.learners, copy)
        self.terminated: Array = self.worlds.clocks["terminated"]
        self.truncated: Array = self.worlds.clocks["truncated"]
        self._absent: Array = np.zeros(shape[:2], bool)
        self.started, self.n_finished = False, 0
        self.listener: Listener | None = None
        self.lineage = copies.Lineage()
        self._grids = [self.worlds.grid]
        self._all_shares = self._share(np.ones(num_worlds, bool))
        self._playing_shares: list[Worlds] | None = None

    def _compile(self) -> None:
        for bot in self.seating.bots:
            bot.compile(self.settings)
        self._kernels = Kernels(self.scenario, self.worlds, self.state, self.record, self.offsets)

    @cached_property
    def state_space(self) -> spaces.Box:
        return make_state_space(self.scenario, self.own.pads_state)

    @property
    def max_cycles(self) -> int | None:
        limit: int | None = self.settings.max_cycles
        return limit

    @max_cycles.setter
    def max_cycles(self, value: int | None) -> None:
        if "max_cycles" in self.own.variation:
            raise UsageError("max_cycles varies, so change it by assigning vary.")
        self.own.limit_cycles(value)
        self.scenario = copy.copy(self.scenario)
        self.scenario.settings = self.settings = self.own.plain

    @property
    def vary(self) -> Variation:
        return self.own.variation

    @vary.setter
    def vary(self, given: Vary) -> None:
        variation, extent = self.read_vary(given)
        self._make_room(extent.n_movable)
        self.own.adopt(variation, extent)

    def read_vary(self, given: Vary) -> tuple[Variation, Extent]:
        variation, extent = varying.checked_vary(self.scenario, given)
        self.objections.check(extent)
        return variation, extent

    def _make_room(self, n_movable: int) -> None:
        """For worlds in which more discs move than in the plain one."""
        if n_movable > self.worlds.order.shape[1]:
            self.worlds = self.worlds._replace(order=storage.make_order(self.num_worlds, n_movable))
            self._all_shares = self._share(np.ones(self.num_worlds, bool))
            self._playing_shares = None

    def absent(self) -> Array | None:
        """(W, seats): those that sit out their world's episode; None if counts never varied."""
        return self._absent if self.own.counts_vary else None

    def _note_absence(self) -> None:
        """The discs have it too, but too far apart to be read in every step."""
        if self.own.counts_vary:
            self._absent = ~self.worlds.discs["present"][:, : self.settings.n_seats]

    def check_started(self) -> None:
        if not self.started:
            raise NoWorldError("There is no world yet: call reset() first.")

    @property
    def world(self) -> Any:
        """The view of all worlds."""
        self.check_started()
        return make_view(self.scenario.view_type, self.own, self.worlds, self.state, slice(None))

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
        reseed = self.lineage.needs_seed or self.lineage.is_duplicate()
        return read_start(seed, options, self.own, self.worlds, self.started, reseed)

    def reset(self, seed: Any = None, options: Any = None) -> None:
        """Begin episodes, as `BatchEnv.reset` describes. What can be refused is checked first."""
        which, seeds, seeded, staged = interruptible(self.read_start, seed, options)
        if not self.started:
            interruptible(self._compile)
        self.seating.notify_reset(which)
        if self.listener is not None:
            self.listener.ending(which)
        clocks, is_whole = self.worlds.clocks, which.all()
        clocks["seed"][seeded], clocks["episode"][seeded] = seeds[seeded], 0
        self.observations.prepare(None if is_whole else lambda seen: self.observe(seen, ~which))
        self._begin(which, staged)
        if not seeded.all():
            self.lineage.go_on()
        self.lineage.note_play(is_step=False)
        self.started = True

    def reset_to(self, seed: int, episode: int, options: Any, pads_state: bool) -> None:
        """Begin a seed's episode, counted from 0. `pads_state` is as in `WorldSettings`."""
        self.own.pads_state = pads_state
        self.reset(seed)
        self.worlds.clocks["episode"] = episode
        self.reset(None, options)

    def restart(self, which: Array) -> None:
        """Begin the next episode where the mask says, after a step and before `hand_out`."""
        self._begin(which, {})
        self.seating.notify_reset(which)

    def retire(self, which: Array) -> None:
        """Cut short the episodes of the mask."""
        self.truncated[which] = True
        self._playing_shares = None
        self._settle_endings()

    def _begin(self, which: Array, staged: dict[int, Array]) -> None:
        kernels, seen = self._kernels, self.observations.all
        self.own.draw(which, self.worlds.clocks)
        self._note_absence()

        def begin(worlds: Worlds) -> None:
            begin_episode(worlds)
            unstaged = worlds
            if staged:
                unstaged = worlds._replace(active=np.setdiff1d(worlds.active, list(staged)))
                for w in staged.keys() & worlds.active.tolist():
                    stage(worlds.discs[w], staged[w])
                    worlds.clocks["staged"][w] = True
            scatter(unstaged, self.own.keep_clear)
            kernels.begin(worlds, self.state, self.record)
            self._observe(worlds, seen)

        self._pool.run(begin, self._all_shares if which.all() else self._share(which))
        self.seating.begin(which, self.worlds.clocks)
        self._settle_endings()
        if self.listener is not None:
            self.listener.began(which, staged)

    def _settle_endings(self) -> None:
        before, self.n_finished = self.n_finished, self._kernels.settle_endings(self.worlds.clocks)
        if self.n_finished != before:
            self._playing_shares = None

    def read_actions(self, actions: Any) -> Array:
        """Check the learners' actions, (W, learners, 3) or discrete (W, learners), for `step`."""
        shape = self._learners_shape
        if actions is None and not self.seating.agents:
            return np.zeros((*shape, self._actions.width), np.float32)
        absent = self.of_learners(self._absent) if self.own.counts_vary else None
        return read_actions(
            actions,
            shape,
            self._actions,
            not self._is_discrete,
            "The actions",
            self._action_of,
            absent,
        )

    def _action_of(self, w: int, k: int) -> str:
        return f"The action of {self.seating.agents[k]}" + f" in world {w}" * (self.num_worlds > 1)

    def step(
        self, actions: Any = None, hold: int = 1, show: Callable[[], None] | None = None
    ) -> Array:
        """Play the actions for `hold` cycles, or to an episode's end; or fail and change nothing.

        `show` is called after each cycle but the last. Returns each seat's rewards, summed, in an
        array that the next step may overwrite.
        """
        if not self.started:
            raise OrderError("step() was called before reset().")
        chosen = self.read_actions(actions)
        if hold == 1:
            self._advance(chosen, True, True)
            rewards = self.worlds.rewards
        else:
            rewards = self._hold(chosen, hold, show)
        if (
            self.cut_after is not None
            and (cut := self.worlds.clocks["cycle"] > self.cut_after).any()
        ):
            self.retire(cut)
        if self.n_finished and self.listener is not None:
            self.listener.ending(self.finished())
        return rewards

    def _hold(self, chosen: Array, hold: int, show: Callable[[], None] | None) -> Array:
        # Only users' code can fail, and after the first cycle it is too late to check.
        may_fail = show is not None or self.seating.callables
        chosen, total = chosen.copy() if may_fail else chosen, np.zeros_like(self.worlds.rewards)
        with self.undoing_on_error() if may_fail else contextlib.nullcontext():
            for k in range(hold):
                if k > 0 and self.n_finished == self.num_worlds:
                    break
                if k > 0 and show is not None:
                    show()
                self._advance(chosen, k == 0, k == hold - 1)
                total += self.worlds.rewards
            if self.n_finished:  # perhaps in a cycle that left out the learners' observations
                self._observe_finished(self.observations.all)
        return total

    @contextlib.contextmanager
    def undoing_on_error(self, *others: Array | None) -> Iterator[None]:
        """If the block raises, put the worlds back as they were, and the `others` with them."""
        go_back = self.bookmark(*others)
        try:
            yield
        except BaseException:
            go_back()
            raise

    def bookmark(self, *others: Array | None) -> Callable[[], None]:
        """A function that puts the worlds back as they are now, and the `others` with them."""
        seating = self.seating
        kept = [*storage.state_arrays(self.worlds, self.state).values(), *others]
        kept += self.own.arrays() + (self.listener.arrays() if self.listener else [])
        kept += [bot.memory for bot in seating.bots] + [place.drawn for place in seating.pools]
        saved = [(array, array.copy()) for array in kept if array is not None]

        def go_back() -> None:
            for array, before in saved:
                array[...] = before
            if self.started:
                seating.follow_draws()
                self.observations.prepare(None)
                self._derive()

        return go_back

    def _derive(self) -> None:
        """What follows from arrays that were written from outside."""
        self._note_absence()
        self.observe(self.observations.all, np.ones(self.num_worlds, bool))
        self._playing_shares = None
        self._settle_endings()

    def _advance(self, chosen: Array, is_first: bool, is_last: bool) -> None:
        """One cycle of a hold. The users' policies are asked before anything changes."""
        before, seating = self.observations.all, self.seating
        moves: Sequence[Move] = ()
        if seating.callables:
            moves = interruptible(seating.ask, before, self.absent(), self.worlds.clocks)
        if self.lineage.stepped_in != copies.this_pid:  # the first since a reset, a copy or a fork
            self.lineage.note_play(is_step=True)
        shares = self._leave_finished() if self.n_finished else self._all_shares
        if is_first:
            self.observations.prepare(self._observe_finished if self.n_finished else None)
        if self._pool.size == 1 and shares:
            self._cycle(shares[0], chosen, moves, before, is_last)
        else:
            self._pool.run(self._cycle, shares, chosen, moves, before, is_last)
        self._settle_endings()
        if self.listener is not None:
            self.listener.played()

    def _cycle(
        self, worlds: Worlds, chosen: Array, moves: Sequence[Move], before: Array, is_last: bool
    ) -> None:
        kernels, state, record = self._kernels, self.state, self.record
        for bot, actions, discrete, memory in moves:
            own = worlds if bot.plays is None else worlds._replace(active=bot.among(worlds.active))
            kernels.take_actions(own, bot.seats, actions, discrete, False)
            if bot.memory is not None and memory is not None:
                bot.memory[own.active] = memory[own.active]
        for bot in self.seating.compiled:
            turn = Turn(bot.among(worlds.active), bot.seats, before, *self._turn_arrays)
            play(bot.policy, turn, bot.memory)
        kernels.take_actions(worlds, self.seating.learners, chosen, self._is_discrete, True)
        if self.own.counts_vary:
            kernels.ignore_absent(worlds, self._absent)
        if self.listener is not None:
            self.listener.acted(worlds)
        kernels.interact(worlds, state, record)
        kernels.move(worlds)
        kernels.conclude(worlds, state, record)
        if self.listener is not None:
            self.listener.concluded(worlds)
        if is_last:
            self._observe(worlds, self.observations.all)
        elif self.seating.has_bots or self.own.counts_vary:  # for bots, and the absent's rewards
            self._observe(worlds.for_observers(self.seating.span), self.observations.all)

    def _observe(self, worlds: Worlds, seen: Array) -> None:
        self._kernels.observe(worlds, self.state, self.record, self.offsets, seen)
        if self.own.counts_vary:
            self._kernels.blank_absent(worlds, self._absent, seen)

    def of_learners(self, array: Array) -> Array:
        """The learners' part of an array (W, seats, ...). With no bots that is the array itself."""
        return array.take(self.seating.learners, 1) if self.seating.has_bots else array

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
        self._observe(self.worlds._replace(active=np.flatnonzero(which).copy()), seen)

    def observe_all(self) -> Array:
        """What every seat sees now, in a new array."""
        self.check_started()
        settings = self.settings
        seen = np.empty((self.num_worlds, settings.n_seats, settings.layout.size), np.float32)
        self.observe(seen, np.ones(self.num_worlds, bool))
        return seen

    def close(self) -> None:
        self._pool.close()
        if self.listener is not None:
            self.listener.ending(np.ones(self.num_worlds, bool))

    def _snapshot(self) -> dict[str, Any]:
        listen = self.listener and self.listener.for_copies()
        return {
            "scenario": self.scenario,
            "num_worlds": self.num_worlds,
            "threads": self._threads,
            "copy": self._copy,
            **snapshots.of_seating(self.seating),
            **({"varying": self.own.stored()} if self.own.drawn or self.own.counts_vary else {}),
            **({"listen": listen} if listen else {}),
            **({} if self.cut_after is None else {"cut_after": self.cut_after}),
            "source": self.lineage.stored(),
            "stepped": self.lineage.stepped,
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
        pools: Sequence[dict[str, Any]] = (),
        varying: dict[str, Any] | None = None,
        listen: Callable[["Simulation"], object] | None = None,
        cut_after: int | None = None,
        source: dict[str, Any] | None = None,
        stepped: bool = False,
    ) -> None:
        seating = snapshots.seating_from(scenario.settings, num_worlds, bots, pools)
        self._build(scenario, num_worlds, seating, threads, copy)
        if varying is not None:
            self.vary = varying["vary"]
            self.own.restore(varying)
            self._make_room(int(self.worlds.arena["n_movable"].max()))
        snapshots.fill(snapshots.named_arrays(scenario, self.worlds, self.state), arrays)
        self.started, self.lineage.stepped, self.cut_after = started, stepped, cut_after
        if source is not None:
            self.lineage.restore(copies.Source(**source))
        # Vectorisers copy one environment that has just been reset, then reset each copy unseeded.
        self.lineage.needs_seed = not (stepped or self.worlds.clocks["cycle"].any())
        if started:
            self._compile()
            self._derive()
        if listen is not None:
            listen(self)

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return snapshots.simulation_from_version_1(attributes)

    def _without_own(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {}
