"""Keeping Ctrl-C and SIGTERM from leaving work half done. Only the main thread gets signals."""

import contextlib
import signal as signals

# The functions of `signal` itself, without its conversions to enums, which cost half a step.
from _signal import SIGINT, getsignal, signal  # type: ignore[import-not-found]
from collections.abc import Callable, Iterator
from threading import get_ident, main_thread
from typing import Any, TypeVar

R = TypeVar("R")

_handler: Any = None  # the program's own, for as long as ours stands in for it
_held: list[tuple[Any, ...]] = []


def _keep(*event: Any) -> None:
    _held[:] = [event]


def hold_ctrl_c() -> bool:
    """Keep any Ctrl-C for `release_ctrl_c`. Returns whether this call has to be paired with it."""
    global _handler
    if _handler is not None or not callable(getsignal(SIGINT)):
        return False
    try:
        _handler = signal(SIGINT, _keep)
    except ValueError:  # this is not the main thread
        return False
    return True


def release_ctrl_c() -> None:
    """Put the program's handler back, and give it the Ctrl-C that came meanwhile."""
    global _handler
    handler, _handler = _handler, None
    if handler is not None:
        signal(SIGINT, handler)
        if _held:
            number, frame = _held.pop()
            (handler if number == SIGINT else _exit)(number, frame)


def uninterrupted(work: Callable[..., R], *arguments: Any) -> R:
    """Call `work`, and deliver any Ctrl-C after it."""
    holds = hold_ctrl_c()
    try:
        return work(*arguments)
    finally:
        if holds:
            release_ctrl_c()


def interruptible(work: Callable[..., R], *arguments: Any) -> R:
    """Let Ctrl-C through to `work`, which may take long, and must come before any change."""
    if _handler is None or get_ident() != main_thread().ident:
        return work(*arguments)
    try:
        release_ctrl_c()
        return work(*arguments)
    finally:
        hold_ctrl_c()


def _exit(number: int, frame: object) -> None:
    if _handler is None:
        raise SystemExit(128 + number)
    _keep(number, frame)


@contextlib.contextmanager
def exiting_cleanly() -> Iterator[None]:
    """Within the block, SIGTERM and SIGHUP raise `SystemExit`, so that `finally` clauses run.

    A handler of the program's own is left alone.
    """
    names = ("SIGTERM", "SIGHUP") if get_ident() == main_thread().ident else ()
    numbers = [getattr(signals, name) for name in names if hasattr(signals, name)]
    taken = [number for number in numbers if signals.getsignal(number) == signals.SIG_DFL]
    try:
        for number in taken:
            signals.signal(number, _exit)
        yield
    finally:
        for number in taken:
            signals.signal(number, signals.SIG_DFL)
