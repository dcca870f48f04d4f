"""Sharing work among threads. Kernels release the GIL, so ordinary threads are enough."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from queue import SimpleQueue

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.guards import DeferredCtrlC
from bots_env.batch.shares import share_seats
from bots_env.compilation import kernel
from bots_env.compilation.simd import pause_and_read
from bots_env.errors import whole_number
from bots_env.physics.grid import Grid
from bots_env.physics.worlds import Worlds

MAX_THREADS = 256

_AGENTS_PER_THREAD = 2000  # a thread with fewer takes longer to wake than it saves
_IN_ONE_WORLD = 8  # more threads gain little there, and each has a grid of its own
_LEAST_SEATS = 100  # of one world, for a thread
_LEADS = range(-50, 101, 2)  # see `WorkerPool.lead`
_LOOKS = 5000  # before a thread sleeps: about 0.1 ms, or a few times what it takes to wake one
_MOST_SAVED = 0.05  # seconds that the other threads can lose before they have to rest
_MOST_LOST = 0.02  # the share of the time that trying them again may cost

_POSTED, _ENDED = 0, 1


def choose_threads(threads: int | None, num_worlds: int, n_seats: int, by_seats: bool) -> int:
    """The number asked for, or with None as many as the cores and the work make worthwhile."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        cores = len(affinity(0)) if affinity else os.cpu_count() or 1
        threads = max(min(cores, MAX_THREADS, num_worlds * n_seats // _AGENTS_PER_THREAD), 1)
    parts = max(min(n_seats // _LEAST_SEATS, _IN_ONE_WORLD), 1) if by_seats else num_worlds
    return min(whole_number("threads", threads, 1, MAX_THREADS), parts)


class WorkerPool:
    """Runs a job on every share of the work. The calling thread is one of them.

    If `may_rest`, the others are left out for as long as they cost more time than they save, as
    they do when other programs, or a virtual machine's host, keep the cores busy.
    """

    def __init__(self, size: int, may_rest: bool = False) -> None:
        self.size, self._may_rest, self._saved = size, may_rest, _MOST_SAVED
        self._others: _Threads | None = None
        self.lead = 0
        """By how many percent the first share, the caller's, should exceed each other thread's.

        It grows whenever the caller has to wait, and else shrinks, so that all end together.
        """

    def run(self, job: Callable[..., None], shares: Sequence[Worlds], *arguments: object) -> None:
        """Call `job(share, *arguments)` for each share. No job is still running when this ends."""
        began = time.perf_counter()
        if len(shares) <= 1 or self._saved < 0:
            for share in shares:
                job(share, *arguments)
            if self._saved < 0:
                self._saved += _MOST_LOST * (time.perf_counter() - began)
            return
        if self._others is None or self._others.pid != os.getpid():  # a fork leaves them behind
            self._others = _Threads(self.size - 1)
        with DeferredCtrlC():
            own, seconds, has_waited = self._others.carry_out(_Task(job, shares, arguments))
        if (lead := self.lead + (_LEADS.step if has_waited else -_LEADS.step)) in _LEADS:
            self.lead = lead
        if self._may_rest and own:
            alone = seconds * _size(shares) / _size(own)
            self._saved = min(self._saved + alone - (time.perf_counter() - began), _MOST_SAVED)

    def run_by_seats(
        self, grids: list[Grid], job: Callable[..., None], worlds: Worlds, *arguments: object
    ) -> None:
        """The same for shares of the seats of one world, each of which has one of the grids."""
        self.run(job, share_seats(worlds, grids), *arguments)

    def close(self) -> None:
        if self._others is not None and self._others.pid == os.getpid():
            self._others.end()
        self._others = None


class _Task:
    """One `run`. It has its own queue, for a signal's handler may end the wait for it early."""

    def __init__(
        self, job: Callable[..., None], shares: Sequence[Worlds], arguments: tuple[object, ...]
    ) -> None:
        self._job, self._arguments = job, arguments
        self.shares, self._waiting = shares, iter(shares)
        self.endings: SimpleQueue[BaseException | None] = SimpleQueue()

    def work(self) -> list[Worlds]:
        """Do shares until none is waiting, and return them."""
        done = []
        for share in self._waiting:
            try:
                self._job(share, *self._arguments)
            except BaseException as error:
                self.endings.put(error)
            else:
                self.endings.put(None)
            done.append(share)
        return done


class _Threads:
    """They meet through plain queues, since futures would take a seventh of a step.

    Waking a thread takes as long. So before one waits on a queue, it watches a count for a moment.
    """

    def __init__(self, count: int) -> None:
        self.pid, self._threads = os.getpid(), list[threading.Thread]()
        self._tasks: SimpleQueue[_Task | None] = SimpleQueue()
        self._counts = np.zeros(2, np.int64)
        self._watch = _watch.compiled_for(self._counts, 0, 0)
        self._dismiss = weakref.finalize(self, self._tasks.put, None)
        for k in range(count):
            arguments = self._tasks, self._counts, self._watch
            thread = threading.Thread(None, _serve, f"bots-env_{k}", arguments, daemon=True)
            thread.start()
            self._threads.append(thread)

    def carry_out(self, task: _Task) -> tuple[list[Worlds], float, bool]:
        """Returns this thread's shares, its CPU time for them, and whether others ended later.

        It waits only for shares that others have begun, and then raises the first error.
        """
        for _ in range(len(self._threads) - self._tasks.qsize()):
            self._tasks.put(task)
        began = time.thread_time()
        self._counts[_POSTED] += 1
        own = task.work()
        seconds, errors = time.thread_time() - began, []
        has_waited = task.endings.qsize() < len(task.shares)
        for _ in task.shares:
            ended = self._counts.item(_ENDED)
            if task.endings.empty():
                self._watch(self._counts, _ENDED, ended)
            if (error := task.endings.get()) is not None:
                errors.append(error)
        if errors:
            raise errors[0]
        return own, seconds, has_waited

    def end(self) -> None:
        self._dismiss()
        for thread in self._threads:
            thread.join()


def _size(shares: Sequence[Worlds]) -> int:
    return sum([len(share.active) for share in shares])


def _serve(tasks: SimpleQueue[_Task | None], counts: Array, watch: Callable[..., None]) -> None:
    while task := tasks.get():
        task.work()
        del task  # which would keep its environment alive
        posted = counts.item(_POSTED)
        if tasks.empty():
            watch(counts, _POSTED, posted)
    tasks.put(None)  # for the next thread


@kernel
def _watch(counts: Array, which: int, last: int) -> None:
    """Wait a moment for a count to change. Whoever waits for a task has ended its work.

    That is said here, without the GIL, for the caller would go to sleep if it found that taken.
    """
    if which == _POSTED:
        counts[_ENDED] += 1
    for _ in range(_LOOKS):
        if pause_and_read(counts, which) != last:
            return
