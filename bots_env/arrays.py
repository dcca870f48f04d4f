"""Names for the types of numpy's arrays, the limit of their size, and the making of a record."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bots_env.errors import UsageError

MAX_BYTES = 16 * 2**30

Array: TypeAlias = NDArray[Any]
"""A numpy array of any dtype."""

Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""


def check_bytes(size: int, what: str, advice: str = "Use fewer worlds, agents or slots.") -> None:
    """Refuse arrays of more than `MAX_BYTES`, before they are made."""
    if size > MAX_BYTES:
        raise UsageError(
            f"{what} would take {size / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_BYTES // 2**30} GiB. {advice}"
        )


def make_record(values: dict[str, Any]) -> Array:
    """An array of one record, from which a kernel reads numbers and flags by name."""
    # With a last field of its own no record is the start of another, of which numba would warn.
    fields = values | {"_end": False}
    dtype = np.dtype([(name, type(value)) for name, value in fields.items()], align=True)
    return np.array([tuple(fields.values())], dtype)
