"""A bot: one policy in some seats of some worlds, with its memory."""

import functools
import hashlib
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bots_env.arrays import Array, check_bytes
from bots_env.errors import PolicyError, UsageError
from bots_env.pickling import fill, named_fields
from bots_env.policies.actions import as_numbers, read_actions
from bots_env.policies.compiled import CompiledPolicy, blank_memory, compile_for
from bots_env.policies.names import label_of, make_policy, wrapper_for
from bots_env.policies.recurrent import Actor
from bots_env.scenarios.actions import PLAIN_ACTIONS
from bots_env.scenarios.settings import Settings

OWN_INSTANCE = "Give each its own instance, as passing the class does, or use bots_env.Recurrent."

# For each policy that keeps its own memory, by id, the bot whose worlds that memory is of.
_holders: "weakref.WeakValueDictionary[int, Bot]" = weakref.WeakValueDictionary()


class Move(NamedTuple):
    """What a callable has chosen. Its rows for worlds that the bot does not play are not read."""

    bot: "Bot"
    actions: Array  # (W, seats, width)
    discrete: bool
    memory: Array | None


class Bot:
    """A policy and all the seats that it plays."""

    def __init__(
        self, label: str, policy: Any, seats: Array, settings: Settings, num_worlds: int
    ) -> None:
        self.label, self.policy, self.seats = label, policy, seats
        self._actions = settings.action_layout

        self.is_compiled = type(policy).__call__ is CompiledPolicy.__call__
        """A subclass that changes `__call__` is played through that, like any other callable."""

        self.plays: Array | None = None
        """(W,): the worlds that have drawn it from a pool; None if it plays in all."""

        self.hold: int = policy.hold if isinstance(policy, Actor) else 1
        """The cycles for which each of its actions lasts."""

        self.memory: Array | None = None
        """(W, seats, ...): that of a compiled policy or an `Actor`.

        With a hold, a seat's memory ends with its last action and whether that was discrete.
        """

        self.memory_bytes = 0
        """What that takes in one world, with the copies that a step makes."""

        if (one := self._blank_memory(1)) is not None:
            self.memory_bytes = one.nbytes * len(seats) * (1 if self.is_compiled else 4)
            check_bytes(self.memory_bytes * num_worlds, f"The memory of the policy {label!r}")
            self.memory = self._blank_memory(num_worlds, len(seats))
        self._is_displaced, self._has_acted = False, False

    def _blank_memory(self, *shape: int) -> Array | None:
        if self.is_compiled:
            return blank_memory(self.policy, shape)
        if not isinstance(self.policy, Actor):
            return None
        size = self.policy.size + (self._actions.width + 1 if self.hold > 1 else 0)
        return np.zeros((*shape, size), np.float32) if size else None

    @classmethod
    def of(cls, choice: Any, seats: Array, settings: Settings, num_worlds: int) -> "Bot":
        """From a value of `bots`."""
        label, policy = label_of(choice), make_policy(choice, settings)
        if isinstance(policy, Actor):
            try:
                policy = policy.seated([settings.seats[seat] for seat in seats])
            except UsageError as error:
                raise UsageError(f"The policy {label!r} cannot play here: {error}") from None
        bot = cls(label, policy, seats, settings, num_worlds)
        if isinstance(bot.policy, CompiledPolicy):
            bot.policy.check_can_play(settings)
        bot._columns(settings)
        if bot._n_discrete not in (None, PLAIN_ACTIONS.n_discrete, bot._actions.n_discrete):
            raise UsageError(
                f"The policy {bot.label!r} chooses from {bot._n_discrete:,} actions, and this "
                f"environment has {bot._actions.n_discrete:,}. Has it other message_bits?"
            )
        return bot

    @property
    def decides_every(self) -> int:
        """Its `hold`, or the one that a compiled policy keeps by itself."""
        return self.policy.decides_every if isinstance(self.policy, CompiledPolicy) else self.hold

    @property
    def _n_discrete(self) -> int | None:
        return self.policy.n_discrete if isinstance(self.policy, Actor) else None

    def stored(self) -> dict[str, Any]:
        """For a pickle."""
        seats = self.seats.tolist()
        return {"label": self.label, "policy": self.policy, "seats": seats, **self._named_memory()}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], settings: Settings, num_worlds: int) -> "Bot":
        memory = dict(stored)
        label, policy, seats = map(memory.pop, ("label", "policy", "seats"))
        bot = cls(label, policy, np.array(seats, np.int64), settings, num_worlds)
        fill(bot._named_memory(), memory)
        return bot

    def _named_memory(self) -> dict[str, Array]:
        return {} if self.memory is None else dict(named_fields("memory", self.memory))

    def _columns(self, settings: Settings) -> Array | slice:
        """The part of an observation that its policy was made for."""
        policy, layout = self.policy, settings.layout
        try:
            if isinstance(policy, CompiledPolicy):
                return slice(policy.settings.layout.size)
            if isinstance(policy, Actor) and policy.observed is not None:
                return layout.columns_of(policy.observed)
            return layout.columns_of_size(getattr(policy, "observation_size", None))
        except UsageError as error:
            raise UsageError(f"The policy {self.label!r} cannot play here: {error}") from None

    def compile(self, settings: Settings) -> None:
        """So that a fault shows now, and not in the middle of a step."""
        if self.is_compiled:
            compile_for(self.policy, settings)

    @property
    def keeps_own_memory(self) -> bool:
        """Such a policy knows a world only by its row, so it is shown every world."""
        return hasattr(self.policy, "reset") or self._forgets

    @property
    def _forgets(self) -> bool:
        is_called = isinstance(self.policy, CompiledPolicy) and not self.is_compiled
        return is_called and self.policy.memory_type is not None

    def among(self, worlds: Array) -> Array:
        """Those of these worlds that it plays."""
        return worlds if self.plays is None else worlds[self.plays[worlds]]

    def _claim_memory(self) -> None:
        holder = _holders.get(id(self.policy), self)
        holder._is_displaced |= holder is not self
        _holders[id(self.policy)] = self

    def act(
        self, observations: Array, settings: Settings, absent: Array | None, clocks: Array
    ) -> Move:
        """Ask the policy in each world where a decision is due. Nothing changes yet."""
        if self._is_displaced:
            raise UsageError(
                f"The policy {self.label!r} keeps its own memory, and another environment has "
                f"used it since this one's last reset. {OWN_INSTANCE}"
            )
        worlds = np.arange(len(observations))
        if self.keeps_own_memory:
            self._claim_memory()
        else:
            worlds = self.among(worlds)
        if self.hold > 1:
            worlds = worlds[clocks["cycle"][worlds] % self.hold == 0]

        # Copies, for the policy may reuse its arrays when it is asked for other seats.
        actions = np.empty((len(observations), len(self.seats), self._actions.width), np.float32)
        memory, discrete = None if self.memory is None else self.memory.copy(), False
        if len(worlds):
            rows = worlds if len(worlds) < len(actions) else slice(None)
            seen = observations[rows].take(self.seats, axis=1)[..., self._columns(settings)]
            given, remembered = self._ask(np.ascontiguousarray(seen), rows, clocks)
            actions[rows], discrete = self._read(given, worlds, settings, absent)
            if memory is not None and (size := self.policy.size):
                source = f"The memory of the policy {self.label!r}"
                memory[rows, :, :size] = as_numbers(remembered, (*seen.shape[:2], size), source)
            self._has_acted = True
        if memory is not None and self.hold > 1:
            held, was_discrete = memory[..., self.policy.size : -1], memory[..., -1]
            held[worlds], was_discrete[worlds] = actions[worlds], discrete
            actions[:], discrete = held, bool(was_discrete.any())
        return Move(self, actions, discrete, memory)

    def _ask(self, seen: Array, rows: Array | slice, clocks: Array) -> tuple[Any, Any]:
        """The policy's actions and its next memory, both unchecked."""
        try:
            if not isinstance(self.policy, Actor):
                return self.policy(seen), None
            memory = np.zeros((*seen.shape[:2], 0), np.float32)
            if self.memory is not None:
                memory = self.memory[rows, :, : self.policy.size].copy()
            if self._has_own_call:
                call: Any = self.policy
                return _as_pair(call(seen, memory)) if memory.size else (call(seen), None)
            return _as_pair(self.policy.act(seen, memory, _seed_of(clocks[rows], self.seats)))
        except Exception as error:
            what = f"The policy {self.label!r}{self._caveat()} failed on observations of shape"
            raise PolicyError(f"{what} {seen.shape}", error) from error

    @functools.cached_property
    def _has_own_call(self) -> bool:
        """A subclass of an `Actor` that changes `__call__` is played through that."""
        names = (vars(kind).keys() & {"act", "__call__"} for kind in type(self.policy).__mro__)
        return next(filter(None, names)) == {"__call__"}

    def _read(
        self, given: Any, worlds: Array, settings: Settings, absent: Array | None
    ) -> tuple[Array, bool]:
        """The checked actions, (worlds, seats, width), and whether they were discrete."""

        def who(k: int, j: int) -> str:
            seat = settings.seats[self.seats[j]]
            return f"The action of the policy {self.label!r} for {seat} in world {worlds[k]}"

        source = f"The actions of the policy {self.label!r}{self._caveat()}"
        shape = (len(worlds), len(self.seats))
        try:
            values = np.asarray(given)
        except (ValueError, TypeError, RuntimeError):  # `read_actions` will say why
            values = np.zeros(0)
        # Under continuous settings only integers are discrete actions: floats there are a slip.
        may_be_discrete = values.dtype.kind in "iu" or not settings.continuous_actions
        discrete = values.ndim == 2 and may_be_discrete
        # A policy may leave out the game's extras, which are then 0.
        is_plain = values.shape[2:] == (PLAIN_ACTIONS.width,)
        is_plain |= discrete and self._n_discrete == PLAIN_ACTIONS.n_discrete
        layout = PLAIN_ACTIONS if is_plain else self._actions
        ignored = None if absent is None else absent[worlds[:, None], self.seats]
        actions = read_actions(given, shape, layout, not discrete, source, who, ignored)
        if layout.width < self._actions.width:
            actions = np.pad(actions, [(0, 0), (0, 0), (0, len(self._actions.extras))])
        return actions, discrete

    def _caveat(self) -> str:
        if self._has_acted or not self.keeps_own_memory:
            return wrapper_for(self.policy)
        return " (whose memory may be of other seats, if this instance has been in another line-up)"

    def notify_reset(self, restarted: Array) -> None:
        """Tell a policy that keeps its own memory, for which a world that it leaves is over too."""
        if not self.keeps_own_memory:
            return
        over = restarted.copy() if self.plays is None else restarted | ~self.plays
        self._is_displaced &= not over.all()
        self._claim_memory()
        try:
            if self._forgets:
                self.policy.forget(over)
            if hasattr(self.policy, "reset"):
                self.policy.reset(over)
        except Exception as error:
            what = f"The policy {self.label!r}{self._caveat()} failed to reset"
            raise PolicyError(what, error) from error


def _seed_of(clocks: Array, seats: Array) -> int:
    """It differs in each cycle and for each bot, and takes nothing from any stream."""
    parts = (clocks["seed"], clocks["episode"], clocks["cycle"], seats)
    digest = hashlib.blake2b(b"".join(part.tobytes() for part in parts), digest_size=4)
    return int.from_bytes(digest.digest())


def _as_pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple) or len(result) != 2:
        raise TypeError("a recurrent policy returns the pair (actions, memory)")
    return result
