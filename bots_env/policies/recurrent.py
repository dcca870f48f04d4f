"""A callable policy whose memory the environment keeps."""

from collections.abc import Callable
from typing import Any

from bots_env.arrays import Array
from bots_env.errors import UsageTypeError, whole_number
from bots_env.policies.names import label_of

MAX_MEMORY_SIZE = 10**6


class Recurrent:
    """A policy with a vector of memory for each seat, such as a recurrent network's hidden state.

    The environment keeps the memory, zeroes it at each restart and pickles it with the world. So
    one instance can play in any number of environments and pools.

    Args:
        step: From observations (worlds, seats, D) and memory (worlds, seats, size), both float32,
            to the actions and the next memory.
        size: The numbers that each seat remembers.

    Raises:
        UsageError: An argument is bad.
    """

    def __init__(self, step: Callable[[Array, Array], tuple[Any, Any]], size: int) -> None:
        if not callable(step):
            raise UsageTypeError(f"Recurrent takes a function, not {step!r:.80}.")
        self._step, self._size = step, whole_number("size", size, 1, MAX_MEMORY_SIZE)
        self.name = label_of(step)
        self.observation_size = getattr(step, "observation_size", None)

    @property
    def size(self) -> int:
        """The numbers that each seat remembers."""
        return self._size

    def __call__(self, observations: Array, memory: Array) -> tuple[Any, Any]:
        """The actions and the next memory."""
        return self._step(observations, memory)
