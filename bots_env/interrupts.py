"""Holding Ctrl-C back from work that must not stop half way. Only the main thread ever gets it."""

# The functions of `signal` itself, without its conversions to enums, which cost half a step.
from _signal import SIGINT, getsignal, signal  # type: ignore[import-not-found]
from collections.abc import Callable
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
    if (
        _handler is not None
        or get_ident() != main_thread().ident
        or not callable(getsignal(SIGINT))
    ):
        return False
    _handler = signal(SIGINT, _keep)
    return True


def release_ctrl_c() -> None:
    """Put the program's handler back, and give it the Ctrl-C that came meanwhile."""
    global _handler
    handler, _handler = _handler, None
    if handler is not None:
        signal(SIGINT, handler)
        if _held:
            handler(*_held.pop())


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
