"""Sharing worlds among threads. Kernels release the GIL, so ordinary threads are enough."""

import os
import threading
import weakref
from collections.abc import Callable, Sequence
from queue import SimpleQueue

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.guards import DeferredCtrlC
from bots_env.errors import whole_number
from bots_env.physics.worlds import Worlds

MAX_THREADS = 256

_AGENTS_PER_THREAD = 2000  # a thread with fewer takes longer to wake than it saves
_SHARES = (0.8, 0.2)  # of each thread's worlds


def choose_threads(threads: int | None, num_worlds: int, n_seats: int) -> int:
    """The number asked for, or with None as many as the cores and the work make worthwhile."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        cores = len(affinity(0)) if affinity else os.cpu_count() or 1
        threads = max(min(cores, MAX_THREADS, num_worlds * n_seats // _AGENTS_PER_THREAD), 1)
    return min(whole_number("threads", threads, 1, MAX_THREADS), num_worlds)


class WorkerPool:
    """Runs a job on every share of the worlds. The calling thread is one of them."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._others: _Threads | None = None

    def split(self, worlds: Array) -> list[Array]:
        """Large shares, then small ones for whoever is free first, as cores are seldom equal."""
        if self.size == 1:
            return [worlds]
        ends = np.cumsum(np.repeat(_SHARES, self.size)) / self.size
        parts = np.split(worlds, np.rint(ends[:-1] * len(worlds)).astype(int))
        return [part for part in parts if len(part)]

    def run(self, job: Callable[..., None], shares: Sequence[Worlds], *arguments: object) -> None:
        """Call `job(share, *arguments)` for each share. No job is still running when this ends."""
        if len(shares) <= 1:
            for share in shares:
                job(share, *arguments)
            return
        if self._others is None or self._others.pid != os.getpid():  # a fork leaves them behind
            self._others = _Threads(self.size - 1)
        waiting = iter(shares)

        def work() -> None:
            for share in waiting:
                job(share, *arguments)

        with DeferredCtrlC():
            self._others.help_with(work)

    def close(self) -> None:
        if self._others is not None and self._others.pid == os.getpid():
            self._others.end()
        self._others = None


_Task = tuple[Callable[[], None], SimpleQueue[BaseException | None]]
"""Work, and where to say how it ended."""


class _Threads:
    """Plain queues, since the futures of a `ThreadPoolExecutor` take a seventh of a step."""

    def __init__(self, count: int) -> None:
        self.pid, self._threads = os.getpid(), list[threading.Thread]()
        self._tasks: SimpleQueue[_Task | None] = SimpleQueue()
        self._dismiss = weakref.finalize(self, self._tasks.put, None)
        for k in range(count):
            thread = threading.Thread(None, _serve, f"bots-env_{k}", [self._tasks], daemon=True)
            thread.start()
            self._threads.append(thread)

    def help_with(self, work: Callable[[], None]) -> None:
        """Call `work` here and once for each thread, and raise the first error."""
        # A new queue, for a signal's handler may have ended the last wait early.
        endings: SimpleQueue[BaseException | None] = SimpleQueue()
        for _ in self._threads:
            self._tasks.put((work, endings))
        try:
            work()
        finally:
            errors = [endings.get() for _ in self._threads]
        for error in errors:
            if error is not None:
                raise error

    def end(self) -> None:
        self._dismiss()
        for thread in self._threads:
            thread.join()


def _serve(tasks: SimpleQueue[_Task | None]) -> None:
    while task := tasks.get():
        _carry_out(*task)
        del task  # which would keep its environment alive
    tasks.put(None)  # for the next thread


def _carry_out(work: Callable[[], None], endings: SimpleQueue[BaseException | None]) -> None:
    try:
        work()
    except BaseException as error:
        endings.put(error)
    else:
        endings.put(None)
