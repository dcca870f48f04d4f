"""What keeps an environment whole under any use: from threads, by Ctrl-C, or by assignment."""

import copy
import dataclasses
import difflib
import functools
import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Self, TypeVar, cast

from bots_env.errors import FixedError, OrderError, UsageTypeError
from bots_env.interrupts import hold_ctrl_c, release_ctrl_c
from bots_env.snapshots import Restorable

F = TypeVar("F", bound=Callable[..., Any])

ARGUMENTS = ("bots", "threads", "copy", "autoreset", "hold", "stats", "num_worlds", "num_envs")
"""Of an environment, besides the settings, that are fixed when it is made."""

_INSTEAD = {
    "seed": "pass the seed to reset().",
    "render_fps": 'assign metadata["render_fps"].',
    "autoreset_mode": "choose that when the environment is made.",
}
_ASSIGNABLE = ("max_cycles", "vary", "render_mode")
_LIKE_A_MISSPELLING = 0.8
_MISSING = object()


class Guarded(Restorable):
    """An assignment to it takes effect, or is refused with what to do instead."""

    _lock: threading.Lock
    _own_attributes: ClassVar[tuple[str, ...]] = ("_lock", "metadata")

    _fixed: ClassVar[tuple[str, ...]] = ("agents", "possible_agents")
    """Attributes that only report. The class itself sets them through `vars`."""

    settings: Any
    metadata: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        instance = super().__new__(cls)
        instance._lock = threading.Lock()
        return instance

    def __copy__(self) -> Self:
        """A shallow copy would be a second handle on the same world."""
        return copy.deepcopy(self)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        elif name == "metadata" and "metadata" in vars(self):
            if not isinstance(value, Mapping):
                raise UsageTypeError(f"metadata must be a dict, not {value!r:.80}.")
            vars(self)[name] = value if isinstance(value, dict) else dict(value)
            for inner in self._wrapped():
                inner.metadata = self.metadata
        elif not (refusal := self._refusal(name, value)):
            self._warn_if_misspelt(name, value)
            super().__setattr__(name, value)
        elif not self._is_already(name, value):
            raise FixedError(refusal)

    def _wrapped(self) -> Iterable["Guarded"]:
        """The environments inside, which share its metadata."""
        return ()

    @property
    def simulations(self) -> list[Any]:
        """Every simulation that it steps."""
        return [simulation for inner in self._wrapped() for simulation in inner.simulations]

    def _check_subclass(self, settings: Any, **arguments: Any) -> None:
        """First in `__init__`: refuse an attribute that reads as a setting, and would not be one.

        It may be of the class, or have been assigned before there were settings to compare with.
        """
        for name in (*_names_of(settings), *ARGUMENTS, *_ASSIGNABLE):
            value = vars(self).get(name, getattr(type(self), name, _MISSING))
            if value is _MISSING or hasattr(value, "__get__"):  # a method or a property
                continue
            given = arguments.get(name, getattr(settings, name, _MISSING))
            if name in _ASSIGNABLE or (given is not value and (given == value) is not True):
                raise FixedError(
                    f"{type(self).__name__} has an attribute {name}, which the environment would "
                    f"not follow. Rename it, and to have it take effect, pass {name}={value!r:.80} "
                    "when the game or the environment is made."
                )

    def _refusal(self, name: str, value: Any) -> str:
        """Why `name` cannot be assigned, if it cannot."""
        declared = getattr(type(self), name, None)
        if isinstance(declared, property) and declared.fset is not None:
            return ""
        is_argument = name in ARGUMENTS or (name == "state" and not callable(value))
        if is_argument or name in self._setting_names():
            return (
                f"{name} is fixed when an environment is made: make a new one with "
                f"{name}={value!r:.80}. Of the settings, only max_cycles can be assigned; vary "
                "changes others from the next episode."
            )
        if (
            name in self._fixed
            or isinstance(declared, property)
            or (name.endswith("_space") and not _is_alike(vars(self).get(name), value))
        ):
            return (
                f"{name} cannot be assigned. It follows from the settings, the bots and the play."
            )
        return ""

    def _warn_if_misspelt(self, name: str, value: Any) -> None:
        """It cannot be refused, for libraries and users keep things of their own here."""
        if name in vars(self) or callable(value) or hasattr(type(self), name):
            return
        known = [*self._setting_names(), "render_mode", "vary"]
        nearest = difflib.get_close_matches(name, known, 1, _LIKE_A_MISSPELLING)
        if advice := _INSTEAD.get(name) or (nearest and f"did you mean {nearest[0]}?"):
            logging.getLogger("bots_env").warning(
                "bots-env: an environment does not read the attribute %s; %s", name, advice
            )

    def _setting_names(self) -> list[str]:
        settings = getattr(self, "settings", None)  # a subclass may assign before it has any
        return _names_of(settings) if settings else []

    def _is_already(self, name: str, value: Any) -> bool:
        owner = self.settings if name in self._setting_names() else self
        return hasattr(owner, name) and (getattr(owner, name) == value) is True


def _names_of(settings: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(settings)]


def _is_alike(space: Any, other: Any) -> bool:
    """A space may be replaced for a library's sake, but only by one of its kind and shape."""
    return space is None or (type(other) is type(space) and other.shape == space.shape)


def atomic(method: F) -> F:
    """Make a method of a `Guarded` run alone, and to its end or not at all."""

    @functools.wraps(method)
    def guarded(self: Guarded, *args: Any, **kwargs: Any) -> Any:
        holds = hold_ctrl_c()
        try:
            if not self._lock.acquire(False):
                raise OrderError(
                    "This environment is in the middle of a step or a reset, called by another "
                    "thread or by the code that it is calling. Give each thread one of its own."
                )
            try:
                return method(self, *args, **kwargs)
            finally:
                self._lock.release()
        finally:
            if holds:
                release_ctrl_c()

    return cast(F, guarded)
