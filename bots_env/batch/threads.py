"""Sharing worlds among threads. Kernels release the GIL, so ordinary threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import whole_number
from bots_env.interrupts import uninterrupted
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
        self._pool: ThreadPoolExecutor | None = None
        self._pid = 0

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
        if self._pool is None or self._pid != os.getpid():  # a fork leaves the threads behind
            self._pool, self._pid = ThreadPoolExecutor(self.size - 1, "bots-env"), os.getpid()
        waiting = iter(shares)

        def work() -> None:
            for share in waiting:
                job(share, *arguments)

        others = [self._pool.submit(work) for _ in range(self.size - 1)]
        try:
            work()
        finally:
            uninterrupted(wait, others)
        for other in others:
            other.result()

    def close(self) -> None:
        if self._pool is not None and self._pid == os.getpid():
            self._pool.shutdown()
        self._pool = None
