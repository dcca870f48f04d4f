"""The one implementation of a reset and a step. Every environment is a thin layer over it."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from gymnasium import spaces

from bots_env.arrays import Array
from bots_env.batch import copies, storage, varying
from bots_env.batch.cycle import Kernels, Listener
from bots_env.batch.guards import Guard, allowing_ctrl_c
from bots_env.batch.observations import Observations
from bots_env.batch.resets import Start, read_start
from bots_env.batch.shares import Shares, count_shares
from bots_env.batch.threads import WorkerPool, choose_threads
from bots_env.errors import NoWorldError, OrderError, UsageError, whole_number
from bots_env.physics.grid import make_grid
from bots_env.pickling import Restorable, fill
from bots_env.policies.actions import read_actions
from bots_env.policies.bots import Move
from bots_env.policies.seating import Bots, Seating, Stored
from bots_env.render.display import Display
from bots_env.scenarios.draws import WorldSettings
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.variation import Extent, Variation, Vary
from bots_env.scenarios.view import WorldView, is_written, state_writer

MAX_WORLDS = 10**8


class Simulation(Restorable):
    """`num_worlds` worlds of one scenario, with their bots. Its arrays cover all seats.

    A world whose episode is over waits, unchanged and unrewarded, for `restart` or `reset`.
    """

    hold: int
    """The cycles that a step plays."""

    cut_after: int | None
    """A step that takes an episode past this cycle also truncates it."""

    def __init__(
        self,
        scenario: Scenario[Settings],
        num_worlds: int = 1,
        bots: Bots | None = None,
        threads: int | None = 1,
        copy: bool = True,
        vary: Vary = None,
        info_bytes: int = 0,
    ) -> None:
        """`info_bytes` is what the caller will add for each world, towards the limit of size."""
        scenario.check_setting_names()
        num_worlds = whole_number("num_worlds", num_worlds, 1, MAX_WORLDS)
        storage.check_size(scenario, num_worlds, info_bytes)
        seating = Seating.of(scenario.settings, num_worlds, bots)
        if memory_bytes := sum(bot.memory_bytes for bot in seating.bots):
            storage.check_size(scenario, num_worlds, info_bytes + memory_bytes)
        self._build(scenario, num_worlds, seating, threads, copy)
        self.vary = vary
        self.world_settings.pads_state = self.world_settings.counts_vary

    def _build(
        self,
        scenario: Scenario[Settings],
        num_worlds: int,
        seating: Seating,
        threads: int | None,
        copy: bool,
    ) -> None:
        settings = scenario.settings
        self.scenario, self.settings, self.num_worlds = scenario, settings, num_worlds
        self.seating, self._threads, self._copy = seating, threads, copy
        observe = getattr(scenario, "observe", None)  # its absence is explained at a reset
        by_seats = num_worlds == 1 and getattr(observe, "is_by_seats", False)
        size = choose_threads(threads, num_worlds, settings.n_seats, by_seats)
        self._workers = WorkerPool(size, may_rest=threads is None)
        self._action_layout = settings.action_layout
        self._learners_shape = (num_worlds, len(seating.agents))
        self.worlds, self.state = storage.allocate(scenario, num_worlds)
        self.terminated: Array = self.worlds.clocks["terminated"]
        self.truncated: Array = self.worlds.clocks["truncated"]
        self.world_settings = WorldSettings(settings, self.worlds)
        shape = (num_worlds, settings.n_seats, settings.layout.size)
        self.observations = Observations(shape, seating.learners, copy)
        self.objections = varying.Objections(seating.agents)
        self.guard, self.lineage, self.display = Guard(), copies.Lineage(), Display(None)
        self.listener: Listener | None = None
        self.started, self.n_finished, self.hold, self.cut_after = False, 0, 1, None
        more = range((size if by_seats else count_shares(size)) - 1)
        self._grids = [self.worlds.grid]
        self._grids += [make_grid(settings.width, settings.height, settings.n_discs) for _ in more]
        self._all_shares = self._share(np.ones(num_worlds, bool))
        self._playing_shares: Shares | None = None
        self._write_states: Callable[[], Array] | None = None

    def _compile(self) -> None:
        among_threads = None
        if self.num_worlds == 1 < self._workers.size:
            among_threads = partial(self._workers.run_by_seats, self._grids)
        self._kernels = Kernels(
            self.scenario, self.worlds, self.state, self.world_settings, self.seating, among_threads
        )

    def _share(self, which: Array) -> Shares:
        return Shares(self.worlds, which, min(self._workers.size, self.num_worlds), self._grids)

    # Reading the worlds

    def check_started(self) -> None:
        if not self.started:
            raise NoWorldError("There is no world yet: call reset() first.")

    @property
    def world(self) -> WorldView:
        """The view of all worlds."""
        self.check_started()
        return self.scenario.view_type(self.world_settings, self.worlds, self.state, slice(None))

    def states(self) -> Array:
        """What `world.state()` gives, (W, S), in less time."""
        if self._write_states is None:
            if not is_written(self.world):
                return self.world.state()
            self._write_states = state_writer(self.world, is_kept=True)
        return self._write_states()

    @cached_property
    def state_space(self) -> spaces.Box:
        return storage.make_state_space(self.scenario, self.world_settings.pads_state)

    def finished(self) -> Array:
        """(W,): the worlds whose episodes are over. There are `n_finished` of them."""
        return np.asarray(self.terminated | self.truncated)

    def absent(self) -> Array | None:
        """(W, seats): those that sit out their world's episode; None if counts never varied."""
        return self.world_settings.absent if self.world_settings.counts_vary else None

    def of_learners(self, array: Array) -> Array:
        """The learners' part of an array (W, seats, ...). With no bots that is the array itself."""
        return array.take(self.seating.learners, 1) if self.seating.has_bots else array

    def observe_all(self) -> Array:
        """What every seat sees now, in a new array (W, seats, D)."""
        self.check_started()
        settings = self.settings
        seen = np.empty((self.num_worlds, settings.n_seats, settings.layout.size), np.float32)
        self._kernels.observe(self.worlds, seen)
        return seen

    def _observe(self, which: Array, seen: Array) -> None:
        self._kernels.observe(self.worlds._replace(active=np.flatnonzero(which).copy()), seen)

    def show(self, fps: float) -> None:
        """Give the display this moment."""
        self.display.follow(self.scenario, self.world, fps)

    # Changing the settings

    def limit_cycles(self, limit: int | None) -> None:
        if "max_cycles" in self.world_settings.variation:
            raise UsageError("max_cycles varies, so change it by assigning vary.")
        self.world_settings.limit_cycles(limit)
        self.scenario = copy.copy(self.scenario)
        self.scenario.settings = self.settings = self.world_settings.plain

    @property
    def vary(self) -> Variation:
        return self.world_settings.variation

    @vary.setter
    def vary(self, given: Vary) -> None:
        variation, extent = self.read_vary(given)
        self._make_room(extent.n_movable)
        self.world_settings.adopt(variation, extent)

    def read_vary(self, given: Vary) -> tuple[Variation, Extent]:
        variation, extent = varying.checked_vary(self.scenario, given)
        self.objections.check(extent)
        return variation, extent

    def _make_room(self, n_movable: int) -> None:
        """For worlds in which more discs move than in the plain one."""
        if n_movable > self.worlds.order.shape[1]:
            self.worlds = self.worlds._replace(order=storage.make_order(self.num_worlds, n_movable))
            self._all_shares = self._share(np.ones(self.num_worlds, bool))
            self._playing_shares = self._write_states = None

    # Beginning and ending episodes

    def read_start(self, seed: object, options: object) -> Start:
        """Check the arguments of `reset`."""
        reseed = self.lineage.needs_seed or self.lineage.is_duplicate()
        return read_start(seed, options, self.world_settings, self.worlds, self.started, reseed)

    def reset(self, seed: object = None, options: object = None) -> None:
        """Begin episodes, as `BatchEnv.reset` describes. What can be refused is checked first."""
        with allowing_ctrl_c():
            which, seeds, seeded, staged = self.read_start(seed, options)
            if not self.started:
                self._compile()
        self.seating.notify_reset(which)
        if self.listener is not None:
            self.listener.ending(which)
        clocks = self.worlds.clocks
        clocks["seed"][seeded], clocks["episode"][seeded] = seeds[seeded], 0
        if self.observations.renew() and not which.all():
            self._observe(~which, self.observations.all)
        self._begin(which, staged)
        if not seeded.all():
            self.lineage.go_on()
        self.lineage.note_play(is_step=False)
        self.started = True

    def reset_to(self, seed: int, episode: int, options: object, pads_state: bool) -> None:
        """Begin a seed's episode, counted from 0. `pads_state` is as in `WorldSettings`."""
        self.world_settings.pads_state, self._write_states = pads_state, None
        self.reset(seed)
        self.worlds.clocks["episode"] = episode
        self.reset(None, options)

    def restart(self, which: Array) -> None:
        """Begin the next episode where the mask says, after a step and before `hand_out`."""
        self._begin(which, {})
        self.seating.notify_reset(which)

    def _begin(self, which: Array, staged: dict[int, Array]) -> None:
        self.world_settings.draw(which, self.worlds.clocks)
        shares = self._all_shares if which.all() else self._share(which)
        self._workers.run(self._kernels.begin, shares[0], staged, self.observations.all)
        self.seating.begin(which, self.worlds.clocks)
        self._count_finished()
        if self.listener is not None:
            self.listener.began(which, staged)

    def retire(self, which: Array) -> None:
        """Cut short the episodes of the mask."""
        self.truncated[which] = True
        self._count_finished()

    def _count_finished(self) -> None:
        count = self._kernels.settle_endings(self.worlds.clocks)
        if count != self.n_finished:
            self._playing_shares, self.n_finished = None, count

    def close(self) -> None:
        self._workers.close()
        if self.listener is not None:
            self.listener.ending(np.ones(self.num_worlds, bool))
        self.display.close()

    # Stepping

    @property
    def steps_in_one_call(self) -> bool:
        """Whether the next step changes the worlds in one call, with no Python in the middle."""
        return (
            self.hold == self._workers.size == 1
            and self.listener is None
            and self.cut_after is None
            and self.display.render_mode is None
            and not self.seating.callables
        )

    def read_actions(self, actions: object) -> Array:
        """Check the learners' actions, (W, learners, width) or discrete (W, learners)."""
        shape, layout = self._learners_shape, self._action_layout
        if actions is None and not self.seating.agents:
            return np.zeros((*shape, layout.width), np.float32)
        absent = None
        if self.world_settings.counts_vary:
            absent = self.of_learners(self.world_settings.absent)
        continuous = self.settings.continuous_actions
        return read_actions(
            actions, shape, layout, continuous, "The actions", self._name_action, absent
        )

    def _name_action(self, w: int, k: int) -> str:
        where = f" in world {w}" if self.num_worlds > 1 else ""
        return f"The action of {self.seating.agents[k]}{where}"

    def step(self, actions: object = None, fps: float = 0) -> Array:
        """Play the actions for `hold` cycles, or to an episode's end; or fail and change nothing.

        Given `fps`, it shows each cycle but the last, which the caller shows after any restart.
        Returns each seat's rewards, summed, in an array that the next step may overwrite.
        """
        if not self.started:
            raise OrderError("step() was called before reset().")
        return self.play(self.read_actions(actions), fps)

    def play(self, chosen: Array, fps: float) -> Array:
        """`step`, for actions that have been checked."""
        if self.hold == 1:
            self._play_cycle(chosen)
            rewards = self.worlds.rewards
        else:
            rewards = self._play_hold(chosen, fps)
        if self.cut_after is not None:
            self.retire(self.worlds.clocks["cycle"] > self.cut_after)
        if self.n_finished and self.listener is not None:
            self.listener.ending(self.finished())
        return rewards

    def _play_hold(self, chosen: Array, fps: float) -> Array:
        # A user's policy or drawing can fail in a later cycle, when the worlds have changed.
        may_fail = fps or self.seating.callables
        if may_fail:
            chosen = chosen.copy()  # that code may also write to the caller's array
        total = np.zeros_like(self.worlds.rewards)
        with self.undoing_on_error() if may_fail else contextlib.nullcontext():
            for k in range(self.hold):
                if k > 0 and self.n_finished == self.num_worlds:
                    break
                if k > 0 and fps:
                    self.show(fps)
                self._play_cycle(chosen, is_first=k == 0, is_last=k == self.hold - 1)
                total += self.worlds.rewards
            if self.n_finished:  # perhaps in a cycle that left out the learners' observations
                self._observe(self.finished(), self.observations.all)
        return total

    def _play_cycle(self, chosen: Array, is_first: bool = True, is_last: bool = True) -> None:
        """The users' policies are asked before anything changes."""
        observations, listener = self.observations, self.listener
        before = observations.all
        moves: Sequence[Move] = ()
        if self.seating.callables:
            with allowing_ctrl_c():
                moves = self.seating.ask(before, self.absent(), self.worlds.clocks)
        if self.lineage.stepped_in != copies.this_pid:  # the first since a reset, a copy or a fork
            self.lineage.note_play(is_step=True)
        playing = self._leave_finished() if self.n_finished else self._all_shares
        shares = playing[self._workers.lead]
        if is_first and observations.renew() and self.n_finished:
            self._observe(self.finished(), observations.all)
        kernels, seen = self._kernels, (before, observations.all)
        try:
            if len(shares) == 1:
                kernels.play(shares[0], chosen, moves, seen, is_last, listener)
            else:
                self._workers.run(kernels.play, shares, chosen, moves, seen, is_last, listener)
            self._count_finished()
        except BaseException:  # a Ctrl-C that came during the kernels is raised right after them
            self._count_finished()
            raise
        if listener is not None:
            listener.played()

    def _leave_finished(self) -> Shares:
        """Stop paying the worlds that wait, and return the shares of the others."""
        if self._playing_shares is None:
            self.worlds.rewards[self.finished()] = 0
            self._playing_shares = self._share(~self.finished())
        return self._playing_shares

    # Going back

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
        kept += self.world_settings.arrays() + (self.listener.arrays() if self.listener else [])
        kept += [bot.memory for bot in seating.bots] + [place.drawn for place in seating.pools]
        saved = [(array, array.copy()) for array in kept if array is not None]

        def go_back() -> None:
            for array, before in saved:
                array[...] = before
            if self.started:
                seating.follow_draws()
                self.observations.renew()
                self._derive()

        return go_back

    def _derive(self) -> None:
        """Work out what follows from the arrays, after they were written from outside."""
        self._kernels.observe(self.worlds, self.observations.all)
        self._playing_shares = None
        self._count_finished()

    # Pickling

    def _stored_state(self) -> dict[str, Any]:
        state: dict[str, Any] = {
            "scenario": self.scenario,
            "num_worlds": self.num_worlds,
            "threads": self._threads,
            "copy": self._copy,
            **self.seating.stored(),
            "source": self.lineage.stored(),
            "stepped": self.lineage.stepped,
            "started": self.started,
            "cut_after": self.cut_after,
            "arrays": storage.named_arrays(self.scenario, self.worlds, self.state),
        }
        if self.world_settings.drawn or self.world_settings.counts_vary:
            state["varying"] = self.world_settings.stored()
        if self.listener is not None:
            state["listen"] = self.listener.for_copies()
        return state

    def _restore(
        self,
        *,
        scenario: Scenario[Settings],
        num_worlds: int,
        threads: int | None,
        copy: bool,
        bots: Stored,
        started: bool,
        arrays: dict[str, Array],
        pools: Stored = (),
        varying: dict[str, Any] | None = None,
        listen: Callable[["Simulation"], object] | None = None,
        cut_after: int | None = None,
        source: dict[str, Any] | None = None,
        stepped: bool = False,
    ) -> None:
        seating = Seating.from_stored(scenario.settings, num_worlds, bots, pools)
        self._build(scenario, num_worlds, seating, threads, copy)
        if varying is not None:
            self.vary = varying["vary"]
            self.world_settings.restore(varying)
            self._make_room(int(self.worlds.arena["n_movable"].max()))
        # Older pickles have the last cycle's order of turns, which no later cycle reads.
        arrays = {name: array for name, array in arrays.items() if name != "order"}
        fill(storage.named_arrays(scenario, self.worlds, self.state), arrays)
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
        """Version 1 had tuples for names, and whole records."""
        scenario, num_worlds, threads, copy = attributes["arguments"]
        names = ("label", "policy", "seats")
        return {
            "scenario": scenario,
            "num_worlds": num_worlds,
            "threads": threads,
            "copy": copy,
            "bots": [dict(zip(names, bot, strict=True)) for bot in attributes["bots"]],
            "started": attributes["started"],
            "arrays": storage.split_by_name(scenario, attributes["arrays"]),
        }

    def _without_own(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {}
