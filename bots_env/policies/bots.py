"""A bot: one policy in some seats of some worlds, with its memory."""

import weakref
from typing import Any, NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import PolicyError, UsageError
from bots_env.policies.actions import as_numbers, read_actions
from bots_env.policies.compiled import CompiledPolicy, blank_memory, compile_for
from bots_env.policies.names import label_of, make_policy, wrapper_for
from bots_env.policies.recurrent import Recurrent
from bots_env.scenarios.settings import Settings

OWN_INSTANCE = "Give each its own instance, as passing the class does, or use bots_env.Recurrent."

# For each policy that keeps its own memory, by id, the bot whose worlds that memory is of.
_holders: "weakref.WeakValueDictionary[int, Bot]" = weakref.WeakValueDictionary()


class Move(NamedTuple):
    """What a callable has chosen. Its rows for worlds that the bot does not play are not read."""

    bot: "Bot"
    actions: Array  # (W, seats, 3)
    discrete: bool
    memory: Array | None


class Bot:
    """A policy and all the seats that it plays."""

    def __init__(self, label: str, policy: Any, seats: Array, num_worlds: int) -> None:
        self.label, self.policy, self.seats = label, policy, seats

        self.is_compiled = type(policy).__call__ is CompiledPolicy.__call__
        """A subclass that changes `__call__` is played through that, like any other callable."""

        self.plays: Array | None = None
        """(W,): the worlds that have drawn it from a pool; None if it plays in all."""

        self.memory: Array | None = None
        """(W, seats, ...): that of a compiled or a `Recurrent` policy."""

        if self.is_compiled:
            self.memory = blank_memory(policy, (num_worlds, len(seats)))
        elif isinstance(policy, Recurrent):
            self.memory = np.zeros((num_worlds, len(seats), policy.size), np.float32)
        self._is_displaced, self._has_acted = False, False

    @classmethod
    def of(cls, choice: Any, seats: Array, settings: Settings, num_worlds: int) -> "Bot":
        """From a value of `bots`."""
        bot = cls(label_of(choice), make_policy(choice, settings), seats, num_worlds)
        if bot.is_compiled:
            bot.policy.check_can_play(settings)
        return bot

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

    def act(self, observations: Array, settings: Settings, absent: Array | None) -> Move:
        """Call the policy on its seats' observations, and check what it gives those present."""
        if self._is_displaced:
            raise UsageError(
                f"The policy {self.label!r} keeps its own memory, and another environment has "
                f"used it since this one's last reset. {OWN_INSTANCE}"
            )
        if self.keeps_own_memory:
            self._claim_memory()
        worlds = np.arange(len(observations))
        if self.plays is None or self.keeps_own_memory:
            seen = observations.take(self.seats, axis=1)
        else:
            worlds = self.among(worlds)
            seen = observations[worlds[:, None], self.seats]
        size = getattr(self.policy, "observation_size", None)
        if isinstance(self.policy, CompiledPolicy):
            size = self.policy.settings.layout.size
        if isinstance(size, int) and size in settings.layout.earlier_sizes:
            seen = seen[..., :size].copy()
        shape, remembered = seen.shape[:2], None
        try:
            if self.memory is None:
                given = self.policy(seen)
            else:
                given, remembered = _as_pair(self.policy(seen, self.memory[worlds]))
            discrete = not settings.continuous_actions and np.ndim(given) == len(shape)
        except Exception as error:
            what = f"The policy {self.label!r}{self._caveat()} failed on observations of shape"
            raise PolicyError(f"{what} {(*shape, settings.layout.size)}", error) from error

        def who(k: int, j: int) -> str:
            seat = settings.seats[self.seats[j]]
            return f"The action of the policy {self.label!r} for {seat} in world {worlds[k]}"

        source = f"The actions of the policy {self.label!r}{self._caveat()}"
        # A copy, for the policy may reuse its array when it is asked for other seats.
        actions = np.empty((len(observations), len(self.seats), 3), np.float32)
        rows = worlds if len(worlds) < len(actions) else slice(None)
        ignored = None if absent is None else absent[rows][:, self.seats]
        actions[rows] = read_actions(given, shape, not discrete, source, who, ignored)
        memory = None
        if self.memory is not None:
            memory, source = self.memory.copy(), f"The memory of the policy {self.label!r}"
            memory[rows] = as_numbers(remembered, (*shape, memory.shape[-1]), source)
        self._has_acted = True
        return Move(self, actions, discrete, memory)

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


def _as_pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple) or len(result) != 2:
        raise TypeError("a recurrent policy returns the pair (actions, memory)")
    return result
