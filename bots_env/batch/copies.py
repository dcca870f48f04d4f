"""Which copies of a simulation would all play the same episodes after an unseeded reset.

A vectoriser copies one environment many times, or sends it to its workers, and then resets each
without a seed. A checkpoint is one copy, which must go on as its original would. So of the copies
of one moment, the first to be reset goes on, and the others are duplicates.
"""

import multiprocessing
import os
import secrets
from typing import Any, NamedTuple

this_pid = os.getpid()  # a step cannot afford the system call
_gone_on: dict[int, int] = {}  # from a moment to the pickle whose copy went on from it


def _note_fork() -> None:
    global this_pid
    this_pid = os.getpid()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


class Source(NamedTuple):
    """The pickle that a copy was loaded from."""

    pid: int | None  # the process that wrote it; None if that was of a worker's copy
    moment: int
    pickle: int


class Lineage:
    """Where a simulation came from, until it is next stepped or reset."""

    stepped_in: int | None
    """The process in which a further step has nothing to note."""

    def __init__(self) -> None:
        self.needs_seed = True  # whether an unseeded reset takes a fresh seed, even in a lone copy
        self.stepped = False  # since the last reset
        self.forget()

    def note_play(self, is_step: bool) -> None:
        """It has been stepped, or else reset."""
        self.forget()
        self.needs_seed, self.stepped = False, is_step
        self.stepped_in = this_pid if is_step else None

    def forget(self) -> None:
        """From now on it is an original."""
        self._pid = this_pid  # the process that it was played or loaded in
        self._moment: int | None = None  # shared with its copies
        self._source: Source | None = None
        self.stepped_in = None

    def is_duplicate(self) -> bool:
        """Whether others have the same next episode, so that it should take a fresh seed."""
        return self._is_a_workers() or (self._source is not None and self._moment in _gone_on)

    def _is_a_workers(self) -> bool:
        """Workers cannot tell which of them is first. While one starts, it has no parent yet."""
        parent = multiprocessing.parent_process()
        writers = (None, parent and parent.pid)
        return self._pid != this_pid or (self._source is not None and self._source.pid in writers)

    def go_on(self) -> None:
        """Note that it has been reset to its seed's next episode."""
        if self._source is not None:
            _gone_on.setdefault(self._source.moment, self._source.pickle)

    def stored(self) -> dict[str, Any]:
        """The `Source` of one pickle."""
        self._moment, self.stepped_in = self._moment or secrets.randbits(63), None
        pid = None if self._is_a_workers() else this_pid
        return Source(pid, self._moment, secrets.randbits(63))._asdict()

    def restore(self, source: Source) -> None:
        self._moment, self._source = source.moment, source
        if _gone_on.get(source.moment) == source.pickle:  # a checkpoint that is loaded again
            del _gone_on[source.moment]
