"""The learning curve as a CSV file."""

import csv
import itertools
from collections.abc import Sequence
from pathlib import Path

from bots_env.files import replacing

Point = dict[str, float]
"""One point of the learning curve: `decisions`, `seconds`, and the means of some episodes."""


def write_table(curve: Sequence[Point], path: Path) -> None:
    columns = dict.fromkeys(itertools.chain(("decisions", "seconds", "return"), *curve))
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(curve)


def is_table_of(curve: Sequence[Point], path: Path) -> bool:
    """Whether a file is this run's, at any stage. No other has the time of its first point."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    if not curve or len(lines) < 2:
        return lines == [b"decisions,seconds,return"]
    return lines[1].startswith(f"{curve[0]['decisions']},{curve[0]['seconds']},".encode())
