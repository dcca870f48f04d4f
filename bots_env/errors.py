"""The errors that a caller's mistake raises, and the checks that several layers share."""

import difflib
import importlib.util
import itertools
import numbers
import os
import traceback
from collections.abc import Iterable
from pathlib import Path

import numpy as np

__all__ = [
    "FixedError",
    "KernelError",
    "NoWorldError",
    "OrderError",
    "PolicyError",
    "UsageError",
    "UsageTypeError",
    "real_number",
    "require_extra",
    "unknown",
    "whole_number",
]

# The files whose frames lead from a catcher to the user's own code.
_ON_THE_WAY = (f"{Path(__file__).parent}{os.sep}", importlib.__file__, "<frozen ")


class UsageError(ValueError):
    """Bad input. The message names the cause, and nothing has been changed."""


class UsageTypeError(UsageError, TypeError):
    """Bad input of a kind for which Python itself raises TypeError."""


class OrderError(UsageError, RuntimeError):
    """A call came at a time when it cannot be served, such as a step with no running episode."""


class NoWorldError(OrderError, AttributeError):
    """There is no world before the first reset, so `hasattr(env, "world")` is false."""


class FixedError(UsageError, AttributeError):
    """An attribute was assigned that cannot be changed."""


class KernelError(UsageError):
    """A user's kernel cannot be compiled. `cause` says where and why; numba's error is chained."""

    def __init__(self, what: str, cause: str = "") -> None:
        super().__init__(f"{what}\n{cause}" if cause else what)
        self.cause = cause


class PolicyError(UsageError):
    """A user's policy or module raised an exception, which is this one's `__cause__`."""

    def __init__(self, what: str, cause: Exception | None = None) -> None:
        if cause is not None:
            what += f": {type(cause).__name__}: {cause}"
            frames = [*traceback.extract_tb(cause.__traceback__)]
            frames = [*itertools.dropwhile(lambda f: f.filename.startswith(_ON_THE_WAY), frames)]
            own = [frame for frame in frames if frame.filename == frames[0].filename]
            if own and not isinstance(cause, ImportError | SyntaxError):
                what += f" ({own[-1].filename}, line {own[-1].lineno})"
        super().__init__(what)


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, with the nearest valid name and the list of them."""
    names = list(valid)
    listed = names if len(names) <= 40 else [*names[:20], "...", names[-1]]
    nearest = difflib.get_close_matches(str(name), names[:1000], n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"Unknown {kind} {name!r}.{hint} Valid: {', '.join(listed) or 'none'}."


def real_number(name: str, value: object, low: float, high: float) -> float:
    """Return `value` as a float, provided that it is a number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise UsageTypeError(f"{name} must be a number from {low:,} to {high:,}, not {value!r}.")
    if value < low or not value <= high:  # NaN fails the second test
        raise UsageError(f"{name} must be from {low:,} to {high:,}, not {value}.")
    return float(value)


def whole_number(name: str, value: object, low: float, high: float) -> int:
    """Return `value` as an int, provided that it is a whole number from `low` to `high`."""
    number = real_number(name, value, low, high)
    if not number.is_integer():
        raise UsageError(f"{name} must be a whole number from {low:,} to {high:,}, not {value}.")
    return int(value) if isinstance(value, numbers.Integral) else int(number)


def checked_truth(name: str, value: object) -> bool:
    """Return `value` as a bool, provided that it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise UsageTypeError(f"{name} must be True or False, not {value!r:.80}.")
    return bool(value)


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Unless `module` is installed, say that `purpose` needs the extra of bots-env that has it."""
    if importlib.util.find_spec(module) is None:
        raise UsageError(
            f"{purpose} needs the `{extra}` extra. In a clone of bots-env: pip install '.[{extra}]'"
        )
