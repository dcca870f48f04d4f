"""Keeping a step or a reset whole, when another thread calls too or Ctrl-C comes.

Python runs a signal's handler only between bytecodes, and an ordinary step is one call into
compiled code. So that step needs no more than a lock. Other work has Python in the middle of it,
such as a reset, a hold or a recorder, and Ctrl-C waits for that to end.
"""

import contextlib
import threading

# `signal` has the same functions, but converts each handler to an enum, which takes half a step.
from _signal import SIGINT, getsignal, signal  # type: ignore[import-not-found]
from collections.abc import Callable, Iterator

from bots_env.errors import OrderError


class Guard:
    """One caller at a time may change an environment."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    @property
    def is_busy(self) -> bool:
        return self._lock.locked()

    def alone(self) -> contextlib.AbstractContextManager[object]:
        """A block that no other caller can enter."""
        if self._lock.locked():
            raise OrderError(
                "This environment is in the middle of a step or a reset, called by another "
                "thread or by the code that it is calling. Give each thread one of its own."
            )
        return self._lock

    @contextlib.contextmanager
    def whole(self) -> Iterator[None]:
        """A block that no other caller can enter, and that Ctrl-C waits for."""
        with DeferredCtrlC(), self.alone():
            yield


class DeferredCtrlC:
    """A Ctrl-C that comes in this block reaches the program's handler when the block ends."""

    _handler: Callable[..., object] | None = None
    _signal: tuple[object, ...] = ()
    is_allowed = False

    def __enter__(self) -> None:
        handler = getsignal(SIGINT)
        is_deferred = isinstance(handler, DeferredCtrlC) and not handler.is_allowed
        if callable(handler) and not is_deferred and _gets_signals():
            self._handler = signal(SIGINT, self)

    def __call__(self, *number_and_frame: object) -> None:
        self._signal = number_and_frame
        if self.is_allowed:
            self.deliver()

    def __exit__(self, *error: object) -> None:
        if self._handler is not None:
            signal(SIGINT, self._handler)
            self.deliver()

    def deliver(self) -> None:
        if self._signal and self._handler is not None:
            number_and_frame, self._signal = self._signal, ()
            self._handler(*number_and_frame)


@contextlib.contextmanager
def allowing_ctrl_c() -> Iterator[None]:
    """For work that may take long, and that comes before any change or can be undone."""
    deferred = getsignal(SIGINT)
    if not isinstance(deferred, DeferredCtrlC) or deferred.is_allowed or not _gets_signals():
        yield
        return
    try:
        deferred.is_allowed = True
        deferred.deliver()
        yield
    finally:
        deferred.is_allowed = False


def _gets_signals() -> bool:
    return threading.get_ident() == threading.main_thread().ident
