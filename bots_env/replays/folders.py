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

from bots_env.errors import UsageError, UsageTypeError
from bots_env.files import check_writable, exiting_cleanly, expanded, replacing
from bots_env.replays.file import SUFFIX, Header, Tracks, write_replay

_LONGEST_LABEL = 60


def checked_folder(given: object) -> Path:
    """The path of a folder for replays, which need not exist."""
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise UsageTypeError(f"Replays need the path of a folder, not {given!r:.80}.")
    path = expanded(given)
    if path.suffix.lower() == ".npz" and not path.is_dir():
        raise UsageError(f"Replays go to a folder, a file for each episode; {given} names a file.")
    return path


def make_folder(path: Path) -> None:
    """Make a folder, and refuse now one that could not be written later."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"Cannot make the folder {path}: {reason}.") from error
    check_writable(path / f"seed-0{SUFFIX}")


def replays_of(path: Path, seeds: range) -> Iterator[Path]:
    """The files in a folder that an evaluation of these seeds would write."""
    for file in path.glob(f"seed-*{SUFFIX}"):
        number = re.fullmatch(r"seed-([0-9]+)", file.name.removesuffix(SUFFIX))
        if number and int(number[1]) in seeds:
            yield file


def check_unused(path: Path, seeds: range, overwrite: bool) -> None:
    """Refuse a folder that has the replay of one of these seeds, unless it may be replaced."""
    for taken in replays_of(path, seeds):
        check_writable(taken, overwrite)


def folder_names(labels: Iterable[str]) -> dict[str, str]:
    """A name for each of a tournament's labels, such that every "a-vs-b" is another folder."""
    names = {x: re.sub(r"[^A-Za-z0-9_]+", "-", x)[-_LONGEST_LABEL:].strip("-") for x in labels}
    folded = {name.lower() for name in names.values()}  # some file systems ignore case
    are_clear = all(name and "vs" not in name.split("-") for name in folded)
    if are_clear and len(folded) == len(names):
        return names
    return {label: f"{k + 1}_{name}" for k, (label, name) in enumerate(names.items())}


class Folder:
    """Writes every episode that it is given. Without `overwrite`, a used name gets a "-take-".

    If it `remembers`, `written` has the seed and the path of each file.
    """

    def __init__(self, path: Path, overwrite: bool = False, *, remembers: bool = True) -> None:
        self.path, self._overwrite, self._remembers = path, overwrite, remembers
        self.written: list[tuple[int, Path]] = []

    def sift(self, headers: dict[int, Header]) -> dict[int, Header]:
        """Of the episodes that some worlds have ended together, those that are worth adding."""
        return headers

    def add(self, header: Header, read: Callable[[], Tracks]) -> None:
        with self._new_file(header) as scratch:
            write_replay(scratch, header, read())

    def finish(self) -> None:
        """Call once the last episode has been added."""

    def close(self) -> None:
        """Call in any case."""

    @contextlib.contextmanager
    def _new_file(self, header: Header) -> Iterator[Path]:
        """Yield an empty scratch file, which becomes the episode's if the block succeeds."""
        stem = f"seed-{header.seed}"
        if header.episode > 0:
            stem += f"-episode-{header.episode}"
        if header.ending == "unfinished":
            stem += "-unfinished"
        if self._overwrite:
            target = self._path_of(stem, 1)
            with replacing(target) as scratch:
                yield scratch
        else:
            with exiting_cleanly():
                scratch, target = self._claim_name(stem)
                try:
                    yield scratch
                    scratch.rename(target)
                except BaseException:
                    scratch.unlink(missing_ok=True)
                    raise
        if self._remembers:
            self.written.append((header.seed, target))

    def _path_of(self, stem: str, take: int) -> Path:
        return self.path / (f"{stem}-take-{take}{SUFFIX}" if take > 1 else stem + SUFFIX)

    def _claim_name(self, stem: str) -> tuple[Path, Path]:
        """Make a scratch file for a free name, and return both paths.

        The scratch file is named after its target, so no other process can claim that meanwhile.
        """
        if not self.path.is_dir():
            make_folder(self.path)
        take = 1
        while True:
            target = self._path_of(stem, take)
            scratch = self.path / f".{target.name}.partial"
            with contextlib.suppress(FileExistsError):
                scratch.touch(exist_ok=False)
                if not target.exists():
                    return scratch, target
                scratch.unlink()
            take = self._free_take(stem, take + 1)

    def _free_take(self, stem: str, least: int) -> int:
        """Search by halves, since a loop that repeats one seed has thousands of takes."""

        def is_free(take: int) -> bool:
            return not self._path_of(stem, take).exists()

        most = next(filter(is_free, (least * 2**k for k in itertools.count())))
        return bisect.bisect(range(most), False, least, key=is_free)


class Extremes(Folder):
    """Keeps the `keep` episodes of highest payoff and of lowest, hidden until `finish`."""

    def __init__(self, path: Path, keep: int, overwrite: bool) -> None:
        super().__init__(path, overwrite)
        self._keep = keep
        self._hidden = tempfile.TemporaryDirectory(dir=path, prefix=".", suffix=".partial")
        self._ranked: list[Header] = []  # by payoff, and then by seed

    def sift(self, headers: dict[int, Header]) -> dict[int, Header]:
        ranked = self._ranked.copy()
        for header in headers.values():
            self._rank(ranked, header)
        kept = {header.seed for header in ranked}
        return {w: header for w, header in headers.items() if header.seed in kept}

    def add(self, header: Header, read: Callable[[], Tracks]) -> None:
        dropped = self._rank(self._ranked, header)
        if dropped is header:
            return
        if dropped is not None:
            self._hiding_place(dropped).unlink()
        self._hiding_place(header).touch()
        write_replay(self._hiding_place(header), header, read())

    def finish(self) -> None:
        for header in self._ranked:
            with self._new_file(header) as scratch:
                self._hiding_place(header).replace(scratch)

    def close(self) -> None:
        self._hidden.cleanup()

    def _rank(self, ranked: list[Header], header: Header) -> Header | None:
        """Put an episode in its place, and return the one for which there is then no room."""
        bisect.insort(ranked, header, key=lambda each: (_payoff_of(each), each.seed))
        if len(ranked) <= 2 * self._keep:
            return None
        # The middle one goes. If others equal it, the last seed goes, as `argmax` would say.
        middle = _payoff_of(ranked[self._keep])
        return ranked.pop(bisect.bisect(ranked, middle, key=_payoff_of) - 1)

    def _hiding_place(self, header: Header) -> Path:
        return Path(self._hidden.name, str(header.seed))


def _payoff_of(header: Header) -> float:
    return -math.inf if math.isnan(header.payoff) else header.payoff
