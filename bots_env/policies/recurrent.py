"""Policies whose memory, hold and random draws the environment looks after."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bots_env.arrays import Array
from bots_env.errors import FixedError, UsageTypeError, whole_number
from bots_env.policies.actions import checked_hold
from bots_env.policies.names import label_of

MAX_MEMORY_SIZE = 10**6


class Actor:
    """The base of `Recurrent` and of each wrapper of a library's model.

    Unless the user gives a hold, a policy without memory acts in every cycle. One with memory keeps
    the hold that it was trained with, because its memory counts decisions.
    """

    observation_size: int | None = None
    """The D that it was made for, if that is known."""

    observed: Mapping[str, slice] | None = None
    """The `slices` of the layout that it was made for, if those are known."""

    _size, _hold = 0, 1

    @property
    def n_discrete(self) -> int | None:
        """How many discrete actions it chooses from, if that is known."""
        return None

    @property
    def size(self) -> int:
        """The numbers that each seat remembers."""
        return self._size

    @property
    def hold(self) -> int:
        """In a seat: the cycles for which each of its actions lasts."""
        return self._hold

    @hold.setter
    def hold(self, cycles: int) -> None:
        raise FixedError(f"A policy's hold is fixed when it is made: pass hold={cycles!r:.80}.")

    def seated(self, seats: Sequence[str]) -> "Actor":
        """The policy that plays these seats. It raises `UsageError` if it cannot."""
        return self

    def act(self, observations: Array, memory: Array, seed: int) -> tuple[Any, Any]:
        """From (worlds, seats, D) and (worlds, seats, size) to the actions and the next memory.

        `seed` is for its random draws. It follows from the worlds' seeds and cycles.
        """
        raise NotImplementedError


class Recurrent(Actor):
    """A policy with a vector of memory for each seat, such as a recurrent network's hidden state.

    The environment keeps the memory, zeroes it at each restart and pickles it with the world. So
    one instance can play in any number of environments and pools.

    Args:
        step: From observations (worlds, seats, D) and memory (worlds, seats, size), both float32,
            to the actions and the next memory.
        size: The numbers that each seat remembers.
        hold: The cycles for which each action lasts: the `hold` that it was trained with.

    Raises:
        UsageError: An argument is bad.
    """

    def __init__(
        self, step: Callable[[Array, Array], tuple[Any, Any]], size: int, hold: int = 1
    ) -> None:
        if not callable(step):
            raise UsageTypeError(f"Recurrent takes a function, not {step!r:.80}.")
        self._step, self._size = step, whole_number("size", size, 1, MAX_MEMORY_SIZE)
        self.name, self._hold = label_of(step), checked_hold(hold)
        self.observation_size = getattr(step, "observation_size", None)
        self.observed = step.observed if isinstance(step, Actor) else None

    @property
    def n_discrete(self) -> int | None:
        """How many discrete actions `step` chooses from, if it is a wrapped model."""
        return self._step.n_discrete if isinstance(self._step, Actor) else None

    def __call__(self, observations: Array, memory: Array) -> tuple[Any, Any]:
        """The actions and the next memory."""
        return self._step(observations, memory)

    def act(self, observations: Array, memory: Array, seed: int) -> tuple[Any, Any]:
        """As a call. The environment uses this."""
        if isinstance(self._step, Actor):
            return self._step.act(observations, memory, seed)
        return self(observations, memory)
