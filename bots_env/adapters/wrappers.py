"""Taking over what a user has assigned to another library's wrapper, which would only keep it.

A wrapper tells the environment nothing when it is made or assigned to. The only trace of it is
that it calls `reset` and `step`, so the wrappers are looked for among the callers.
"""

import functools
import inspect
import weakref
from collections.abc import Iterator
from typing import Any, ClassVar

import gymnasium
import pettingzoo
from pettingzoo.utils.conversions import aec_to_parallel_wrapper, parallel_to_aec_wrapper

from bots_env.batch.guards import Guarded
from bots_env.errors import UsageError

_KINDS = (gymnasium.Env, gymnasium.vector.VectorEnv, pettingzoo.ParallelEnv, pettingzoo.AECEnv)
_NAMES = ("vary", "render_mode", "bots", "hold")  # besides the settings
_CONVERSIONS = (aec_to_parallel_wrapper, parallel_to_aec_wrapper)


class Wrapped(Guarded):
    """An environment whose `reset` calls `_find_wrappers`, and whose `step` follows them."""

    _inner: Any
    render_mode: Any
    _own_attributes: ClassVar[tuple[str, ...]] = ("_wrappers",)

    _wrappers: tuple[tuple[weakref.ref[Any], frozenset[str]], ...] | None = None
    """Each, with the names that are not its own. None until they have been looked for."""

    def _find_wrappers(self) -> None:
        callers = list(_callers())
        names = frozenset((*_NAMES, *self._setting_names()) if callers else ())
        self._wrappers = tuple((weakref.ref(w), names - _own_names(w.__class__)) for w in callers)
        self._follow_wrappers()

    def _follow_wrappers(self) -> None:
        if self._wrappers is None:
            self._find_wrappers()
            return
        for depth, (reference, names) in enumerate(self._wrappers):
            if (wrapper := reference()) is not None and not names.isdisjoint(vars(wrapper)):
                for name in sorted(names.intersection(vars(wrapper))):
                    self._take(wrapper, depth, name)

    def _take(self, wrapper: Any, depth: int, name: str) -> None:
        """Once for each value. It stays on the wrapper, which may have other environments."""
        value, taken = vars(wrapper)[name], vars(self).setdefault("_taken", {})
        (before, last), now = taken.get((depth, name), (None, value)), repr(value)
        is_new = now != before or (isinstance(value, dict) and value is not last)
        # A conversion copies render_mode when it is made, and ours may have been assigned since.
        is_copy = name == "render_mode" and isinstance(wrapper, _CONVERSIONS) and before is None
        if is_new and not (is_copy and self.render_mode):
            try:
                setattr(self._inner if name == "vary" else self, name, value)  # we hold the lock
            except UsageError as error:
                delattr(wrapper, name)
                raise type(error)(
                    f"{name} was assigned to {type(wrapper).__name__}, which wraps this "
                    f"environment, and has been taken off it again: {error}"
                ) from None
        taken[depth, name] = now, value


def _callers() -> Iterator[Any]:
    """The other libraries' environments and vectors that this call has come through."""
    frame, last = inspect.currentframe(), None
    while frame := frame and frame.f_back:
        if frame.f_code.co_name in ("reset", "step", "step_wait"):
            caller = frame.f_locals.get("self")
            is_env = isinstance(caller, _KINDS) or hasattr(type(caller), "step_wait")  # SB3's
            if is_env and caller is not last and not isinstance(caller, Guarded):
                yield (last := caller)


@functools.lru_cache(maxsize=256)
def _own_names(kind: type) -> set[str]:
    """Those that a wrapper's code uses, such as the `hold` of one that repeats actions."""
    members = (member for base in kind.__mro__ for member in vars(base).values())
    functions = (inspect.unwrap(member) for member in members if inspect.isfunction(member))
    names = {name for function in functions for name in function.__code__.co_names}
    return names - {"vary", "render_mode"} if issubclass(kind, _CONVERSIONS) else names - {"vary"}
