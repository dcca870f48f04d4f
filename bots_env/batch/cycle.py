"""The order in which the kernels of the bots, the game and the physics are called."""

import operator
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.batch import varying
from bots_env.compilation import Kernel, kernel
from bots_env.compilation.linking import call_at
from bots_env.compilation.packing import Packed
from bots_env.physics.clock import begin_episode, settle_endings
from bots_env.physics.motion import move
from bots_env.physics.placement import scatter
from bots_env.physics.worlds import Worlds
from bots_env.policies.actions import take_actions
from bots_env.policies.bots import Move
from bots_env.policies.compiled import Call, Turn, blame, call_for
from bots_env.policies.seating import Seating
from bots_env.scenarios.draws import WorldSettings
from bots_env.scenarios.scenario import Scenario, State
from bots_env.scenarios.settings import Settings

_NO_OBSERVATIONS = np.zeros((0, 0, 0), np.float32)  # for its type
_exhaust = deque[object](maxlen=0).extend  # runs through an iterator, in C


class Listener:
    """Follows a simulation's episodes, as a recorder does. By default each method does nothing."""

    def for_copies(self) -> Callable[..., object] | None:
        """What is to be pickled with the simulation, and called with each copy of it."""
        return None

    def ending(self, which: Array) -> None:
        """The worlds of a mask have finished in a step, or are about to be reset or closed."""

    def began(self, which: Array, staged: Mapping[int, Array]) -> None:
        """The worlds of a mask are at cycle 0. `staged` has the discs that a caller placed."""

    def acted(self, worlds: Worlds) -> None:
        """In a share's thread: every seat has its action, and the rules have not yet seen them."""

    def concluded(self, worlds: Worlds) -> None:
        """In a share's thread: its cycle is over."""

    def played(self) -> None:
        """In the caller's thread: the cycle is over in every world."""

    def arrays(self) -> list[Array]:
        """Its own arrays, which go back with the worlds when a step is undone."""
        return []


class Kernels:
    """The machine code of one simulation. Each method works on one thread's share of the worlds.

    The types of the arrays never change, so each kernel is looked up once and then called directly.
    """

    def __init__(
        self,
        scenario: Scenario[Settings],
        worlds: Worlds,
        state: State,
        world_settings: WorldSettings,
        seating: Seating,
        among_threads: Callable[..., None] | None,
    ) -> None:
        """`among_threads(code, worlds, ...)` has them share the seats, if there is one world."""
        scenario.check_kernels()
        for bot in seating.bots:
            bot.compile(scenario.settings)
        self._worlds, self._state, self._world_settings = worlds, state, world_settings
        self._seating, self._among_threads = seating, among_threads
        layout = scenario.settings.layout
        self._offsets, self._bots_offsets = layout.offsets_for_observe(), layout.offsets()
        self._is_discrete = not scenario.settings.continuous_actions

        rules = (worlds, state, world_settings.records)
        self._take_actions = take_actions.compiled_for(
            worlds, worlds.active, worlds.actions, False, False
        )
        self._begin = scenario.begin.compiled_for(*rules)
        self._interact = self._code_of(scenario.interact, *rules)
        self._move = move.compiled_for(worlds)
        self._conclude = self._code_of(scenario.conclude, *rules)
        self._observe = self._code_of(scenario.observe, *rules, self._offsets, _NO_OBSERVATIONS)
        self._usual_cycle = None if among_threads else self._link(scenario)
        self.settle_endings = settle_endings.compiled_for(worlds.clocks)

    def _link(self, scenario: Scenario[Settings]) -> Callable[[Worlds, Array, Array], None] | None:
        addresses = (
            take_actions.addresses[self._take_actions],
            scenario.interact.addresses[self._interact],
            move.addresses[self._move],
            scenario.conclude.addresses[self._conclude],
            scenario.observe.addresses[self._observe],
        )
        if not all(addresses):
            return None
        worlds, learners = self._worlds, self._seating.learners
        records = self._world_settings.records
        links = _Links(addresses, records, self._offsets, learners, self._is_discrete)
        given = (links, self._state, worlds, worlds.actions, _NO_OBSERVATIONS)
        code = _usual_cycle.compiled_for(*given)
        return partial(code, links.packed(), self._state)

    def _code_of(self, rule: Kernel[..., None], *arguments: object) -> Callable[..., None]:
        if self._among_threads is None:
            return rule.compiled_for(*arguments)
        if rule.stages:
            return partial(_in_turn, [self._code_of(stage, *arguments) for stage in rule.stages])
        code = rule.compiled_for(*arguments)
        return partial(self._among_threads, code) if rule.is_by_seats else code

    @cached_property
    def _ignore_absent(self) -> Callable[..., None]:
        return varying.ignore_absent.compiled_for(self._worlds, self._world_settings.absent)

    @cached_property
    def _blank_absent(self) -> Callable[..., None]:
        return varying.blank_absent.compiled_for(
            self._worlds, self._world_settings.absent, _NO_OBSERVATIONS
        )

    def begin(self, worlds: Worlds, staged: Mapping[int, Array], seen: Array) -> None:
        """Begin the next episode. `staged` has the discs of each world that a caller has placed."""
        begin_episode(worlds)
        scattered = worlds
        if staged:
            scattered = worlds._replace(active=np.setdiff1d(worlds.active, list(staged)))
            for w in staged.keys() & worlds.active.tolist():
                for name in ("x", "y", "vx", "vy"):
                    worlds.discs[w][name] = staged[w][name]
                worlds.clocks["staged"][w] = True
        scatter(scattered, self._world_settings.keep_clear)
        self._begin(worlds, self._state, self._world_settings.records)
        self.observe(worlds, seen)

    def play(
        self,
        worlds: Worlds,
        actions: Array,
        moves: Sequence[Move],
        seen: tuple[Array, Array],
        is_last: bool,
        listener: Listener | None,
    ) -> None:
        """Play one cycle.

        Args:
            worlds: The share.
            actions: The learners', (W, learners, width).
            moves: What the bots that are not compiled have chosen.
            seen: Every seat's observations from before, and the array for the new ones.
            is_last: Whether the step ends with this cycle. If not, only the bots need to see.
            listener: It is told when the actions are taken, and when the rules have run.
        """
        seating, (before, after), world_settings = self._seating, seen, self._world_settings
        for chosen in moves:
            self._take_move(worlds, chosen)
        calls: list[Call] = []
        for bot in seating.compiled:
            arrays = (before, worlds.seat_streams, worlds.actions, self._bots_offsets)
            turn = Turn(bot.among(worlds.active), bot.seats, *arrays, world_settings.records)
            calls.append(call_for(bot.policy, turn, bot.memory))
        if self._usual_cycle and is_last and listener is None and not world_settings.counts_vary:
            if not calls:
                return self._usual_cycle(worlds, actions, after)
            calls.append((self._usual_cycle, worlds, actions, after))
        else:
            calls += self._calls(worlds, actions, after, is_last, listener)

        # This runs no bytecode between the calls, so Ctrl-C cannot come between two kernels.
        remaining = iter(calls)
        try:
            _exhaust(starmap(operator.call, remaining))
        except Exception as error:
            failed = len(calls) - operator.length_hint(remaining) - 1
            if failed < len(seating.compiled):
                blame(seating.compiled[failed].policy, error)
            raise

    def _calls(
        self, worlds: Worlds, actions: Array, seen: Array, is_last: bool, listener: Listener | None
    ) -> list[Call]:
        """Those of any cycle, after the bots have chosen."""
        seating, state, records = self._seating, self._state, self._world_settings.records
        counts_vary = self._world_settings.counts_vary
        calls: list[Call] = [
            (self._take_actions, worlds, seating.learners, actions, self._is_discrete, True)
        ]
        if counts_vary:
            calls.append((self._ignore_absent, worlds, self._world_settings.absent))
        if listener is not None:
            calls.append((listener.acted, worlds))
        calls.append((self._interact, worlds, state, records))
        calls.append((self._move, worlds))
        calls.append((self._conclude, worlds, state, records))
        if is_last or seating.has_bots or counts_vary:
            observers = worlds if is_last else worlds.for_observers(seating.span)
            calls.append((self._observe, observers, state, records, self._offsets, seen))
        if counts_vary:  # this also clears the rewards of the absent
            calls.append((self._blank_absent, worlds, self._world_settings.absent, seen))
        if listener is not None:
            calls.append((listener.concluded, worlds))
        return calls

    def _take_move(self, worlds: Worlds, chosen: Move) -> None:
        bot = chosen.bot
        if bot.plays is not None:
            worlds = worlds._replace(active=bot.among(worlds.active))
        self._take_actions(worlds, bot.seats, chosen.actions, chosen.discrete, False)
        if bot.memory is not None and chosen.memory is not None:
            bot.memory[worlds.active] = chosen.memory[worlds.active]

    def observe(self, worlds: Worlds, seen: Array) -> None:
        """Write what every seat sees into `seen`, (W, seats, D)."""
        self._observe(worlds, self._state, self._world_settings.records, self._offsets, seen)
        if self._world_settings.counts_vary:
            self._blank_absent(worlds, self._world_settings.absent, seen)


class _Parts(NamedTuple):
    addresses: tuple[int, ...]
    records: Array
    offsets: Array
    learners: Array
    is_discrete: bool


class _Links(Packed, _Parts):
    """The kernels of a usual cycle, and those of their arguments that never change."""


@kernel
def _usual_cycle(links: _Links, state: State, worlds: Worlds, actions: Array, seen: Array) -> None:
    """The five `Kernels._calls` that every cycle has, without taking the GIL between them."""
    take_actions, interact, move, conclude, observe = links.addresses
    call_at(take_actions, (worlds, links.learners, actions, links.is_discrete, True))
    call_at(interact, (worlds, state, links.records))
    call_at(move, (worlds,))
    call_at(conclude, (worlds, state, links.records))
    call_at(observe, (worlds, state, links.records, links.offsets, seen))


def _in_turn(stages: list[Callable[..., None]], *arguments: object) -> None:
    for stage in stages:
        stage(*arguments)
