"""What keeps an environment whole under any use: from threads, by Ctrl-C, or by assignment."""

import copy
import dataclasses
import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, TypeVar, cast

from bots_env.errors import FixedError, OrderError, UsageTypeError
from bots_env.interrupts import hold_ctrl_c, release_ctrl_c
from bots_env.snapshots import Restorable

F = TypeVar("F", bound=Callable[..., Any])

_ARGUMENTS = ("bots", "threads", "copy", "autoreset", "num_worlds", "num_envs")


class Guarded(Restorable):
    """An assignment to it takes effect, or is refused with what to do instead."""

    _lock: threading.Lock
    _own_attributes: ClassVar[tuple[str, ...]] = ("_lock", "metadata")

    _fixed: ClassVar[tuple[str, ...]] = ("agent", "agents", "possible_agents")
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
            contents = dict(value)
            self.metadata.clear()  # the one dict is shared with the environments inside
            self.metadata.update(contents)
        elif not (refusal := self._refusal(name, value)):
            super().__setattr__(name, value)
        elif not self._is_already(name, value):
            raise FixedError(refusal)

    def _refusal(self, name: str, value: Any) -> str:
        """Why `name` cannot be assigned, if it cannot."""
        declared = getattr(type(self), name, None)
        if isinstance(declared, property) and declared.fset is not None:
            return ""
        if name in _ARGUMENTS or name in self._setting_names():
            return (
                f"{name} is fixed when an environment is made: make a new one with "
                f"{name}={value!r:.80}. Of the settings, only max_cycles can be assigned."
            )
        if name in self._fixed or isinstance(declared, property):
            return (
                f"{name} cannot be assigned. It follows from the settings, the bots and the play."
            )
        return ""

    def _setting_names(self) -> list[str]:
        settings = getattr(self, "settings", None)  # a subclass may assign before it has any
        return [field.name for field in dataclasses.fields(settings)] if settings else []

    def _is_already(self, name: str, value: Any) -> bool:
        owner = self.settings if name in self._setting_names() else self
        return hasattr(owner, name) and (getattr(owner, name) == value) is True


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
