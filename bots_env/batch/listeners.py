"""How something outside a simulation follows its episodes, as a recorder does."""

from collections.abc import Callable, Mapping
from typing import Any

from bots_env.arrays import Array
from bots_env.physics.worlds import Worlds


class Listener:
    """A simulation's `listener`. Each method does nothing, unless a subclass says otherwise."""

    def for_copies(self) -> Callable[[Any], object] | None:
        """What is to be pickled with the simulation, and called with each copy of it."""
        return None

    def ending(self, which: Array) -> None:
        """The worlds of a mask have finished in a step, or are about to be reset or closed."""

    def began(self, which: Array, staged: Mapping[int, Array]) -> None:
        """The worlds of a mask are at cycle 0. `staged` has the discs that a caller placed."""

    def acted(self, worlds: Worlds) -> None:
        """In a share's thread: every seat has its action, and the rules have not yet seen them."""

    def concluded(self, worlds: Worlds) -> None:
        """In a share's thread: its cycle is over, but the absent may yet have rewards."""

    def played(self) -> None:
        """In the caller's thread: the cycle is over in every world."""

    def arrays(self) -> list[Array]:
        """Those of its own that go back with the worlds when a step is undone."""
        return []
