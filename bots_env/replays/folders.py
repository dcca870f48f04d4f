"""Where replays go, under what names, and which of them are kept. None is replaced unasked."""

import bisect
import contextlib
import itertools
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from bots_env.errors import UsageError, UsageTypeError
from bots_env.files import check_writable, creating, expanded, replacing
from bots_env.replays.file import SUFFIX, Header, Tracks, write_replay

_LONGEST_LABEL = 60


def checked_folder(given: Any) -> Path:
    """The path of a folder for replays, which need not exist."""
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise UsageTypeError(f"Replays need the path of a folder, not {given!r:.80}.")
    path = expanded(given)
    if path.suffix.lower() == ".npz" and not path.is_dir():
        raise UsageError(f"Replays go to a folder, a file for each episode; {given} names a file.")
    return path


def make_folder(path: Path) -> None:
    """Refuse now a folder that could not be written later."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"Cannot make the folder {path}: {reason}.") from error
    check_writable(path / f"seed-0{SUFFIX}")


def replays_of(path: Path, seeds: range) -> Iterator[Path]:
    """Those that a folder has of an evaluation's seeds."""
    for file in path.glob(f"seed-*{SUFFIX}"):
        number = re.fullmatch(r"seed-([0-9]+)", file.name.removesuffix(SUFFIX))
        if number and int(number[1]) in seeds:
            yield file


def check_unused(path: Path, seeds: range, overwrite: bool) -> None:
    """Refuse a folder that has the replay of one of these seeds, unless it may be replaced."""
    for taken in replays_of(path, seeds):
        check_writable(taken, overwrite)


def folder_names(labels: Iterable[str]) -> dict[str, str]:
    """For each label, a plain name that differs from the others', even ignoring case."""
    plain = {x: re.sub(r"[^A-Za-z0-9_]+", "-", x)[-_LONGEST_LABEL:].strip("-") for x in labels}
    names = [name.lower() for name in plain.values()]
    if (
        all(names)
        and len(set(names)) == len(names)
        and not any("vs" in n.split("-") for n in names)
    ):
        return plain
    return {label: f"{k + 1}_{name}" for k, (label, name) in enumerate(plain.items())}


class Folder:
    """Writes every episode that it is given. `written` has the seed and the path of each file."""

    overwrites = False
    """Whether a replay replaces one of its name. Otherwise it gets the next free "-take-"."""

    def __init__(self, path: Path, remembers: bool = True) -> None:
        self.path, self._remembers = path, remembers
        self.written: list[tuple[int, Path]] = []

    def add(self, header: Header, read: Callable[[], Tracks]) -> None:
        with self._creating(header) as (scratch, target):
            write_replay(scratch, header, read())
        if self._remembers:
            self.written.append((header.seed, target))

    @contextlib.contextmanager
    def _creating(self, header: Header) -> Iterator[tuple[Path, Path]]:
        stem = f"seed-{header.seed}" + f"-episode-{header.episode}" * (header.episode > 0)
        stem += "-unfinished" * (header.ending == "unfinished")

        def path_of(take: int) -> Path:
            return self.path / (stem + (f"-take-{take}" if take > 1 else "") + SUFFIX)

        if self.overwrites:
            with replacing(path_of(1)) as scratch:
                yield scratch, path_of(1)
            return
        # By halves, since a loop that plays one seed again and again has thousands of takes.
        free = next(2**k for k in itertools.count() if not path_of(2**k).exists())
        first = bisect.bisect(range(free), False, 1, key=lambda take: not path_of(take).exists())
        if not self.path.is_dir():
            make_folder(self.path)
        with creating(map(path_of, itertools.count(first))) as paths:
            yield paths

    def finish(self) -> None:
        """Call once the last episode has been added."""

    def close(self) -> None:
        """Call in any case."""


class Extremes(Folder):
    """Keeps the `keep` episodes of highest payoff and of lowest, hidden until the end."""

    def __init__(self, path: Path, keep: int) -> None:
        super().__init__(path)
        self._keep = keep
        self._hidden = tempfile.TemporaryDirectory(dir=path, prefix=".", suffix=".partial")
        self._ranked: list[tuple[float, int, Header]] = []

    def add(self, header: Header, read: Callable[[], Tracks]) -> None:
        payoff = -math.inf if math.isnan(header.payoff) else header.payoff
        ranked, keep = self._ranked, self._keep
        bisect.insort(ranked, (payoff, header.seed, header), key=lambda entry: entry[:2])
        if len(ranked) > 2 * keep:  # of equals the first seed stays, as `argmax` would name it
            last_equal = bisect.bisect(ranked, ranked[keep][0], key=lambda entry: entry[0]) - 1
            *_, middling = ranked.pop(last_equal)
            if middling is header:
                return
            self._hiding_place(middling).unlink()
        self._hiding_place(header).touch()
        write_replay(self._hiding_place(header), header, read())

    def _hiding_place(self, header: Header) -> Path:
        return Path(self._hidden.name, str(header.seed))

    def finish(self) -> None:
        for *_, header in self._ranked:
            with self._creating(header) as (scratch, target):
                self._hiding_place(header).replace(scratch)
            self.written.append((header.seed, target))

    def close(self) -> None:
        self._hidden.cleanup()
