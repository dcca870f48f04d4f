"""Holding Ctrl-C back from work that must not stop half way."""

# The functions of `signal` itself, without its conversions to enums, which cost half a step.
from _signal import SIGINT, getsignal, signal  # type: ignore[import-not-found]
from collections.abc import Callable
from typing import Any, TypeVar

R = TypeVar("R")


def uninterrupted(work: Callable[..., R], *arguments: Any) -> R:
    """Call `work`, and deliver after it any Ctrl-C that came meanwhile."""
    handler, held = getsignal(SIGINT), []
    try:
        if callable(handler):
            signal(SIGINT, lambda *event: held.append(event))
    except ValueError:  # this is not the main thread, so no signal is handled here
        handler = None
    try:
        return work(*arguments)
    finally:
        if callable(handler):
            signal(SIGINT, handler)
            if held:
                handler(*held[0])
