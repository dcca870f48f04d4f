"""The learning curve as a CSV file."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from bots_env.files import replacing

Point = dict[str, float]
"""One point of the learning curve: `decisions`, `seconds`, and the means of some episodes."""


def write_table(curve: Sequence[Point], path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(_table_of(curve))


def is_table_of(curve: Sequence[Point], path: Path) -> bool:
    """Whether a file is this run's, at any stage. No other has the time of its first point."""
    found = path.read_bytes() if path.exists() else b""
    return found == _table_of([]) or (bool(curve) and found.startswith(_table_of(curve[:1])))


def _table_of(curve: Sequence[Point]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, curve[0] if curve else ("decisions", "seconds", "return"))
    writer.writeheader()
    writer.writerows(curve)
    return text.getvalue().encode()
