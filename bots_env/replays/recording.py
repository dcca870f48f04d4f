"""Recording from a training loop and from an evaluation."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from bots_env.batch.guards import Guarded
from bots_env.batch.simulated import SimulatedEnvironment
from bots_env.batch.simulation import Simulation
from bots_env.errors import UsageError, UsageTypeError, whole_number
from bots_env.files import exiting_cleanly
from bots_env.replays import file
from bots_env.replays.folders import (
    Extremes,
    Folder,
    check_unused,
    checked_folder,
    make_folder,
    replays_of,
)
from bots_env.replays.recorder import Recorder
from bots_env.replays.tape import row_bytes

E = TypeVar("E")

MAX_EVERY = MAX_KEEP = 10**12


def RecordReplays(env: E, folder: str | os.PathLike[str], every: int = 1) -> E:
    """Make an environment write a replay of its episodes, and return that same environment.

    An episode is written when it ends, or as unfinished when a `reset` or `close` cuts it short.
    One that is running now is recorded only if it is at cycle 0 and was not staged. A copy of the
    environment records too, from its next episodes. A replay that cannot be written is a warning,
    and the play goes on.

    Args:
        env: A parallel environment or a batch, or one of the package's PettingZoo, Gymnasium or
            SB3 environments over those, under any wrappers that have `unwrapped`.
        folder: It is made if need be. No file in it is overwritten.
        every: Record one episode in this many, counted over all worlds as they begin.

    Raises:
        UsageError: An argument is bad, the folder cannot be written, or `env` records already.
    """
    simulations = _simulations_in(getattr(env, "unwrapped", env))
    if not simulations:
        raise UsageTypeError(
            "RecordReplays takes a parallel environment or a batch of bots-env, or an adapter of "
            f"ours, not a {type(env).__name__}. Call it on each environment that goes into that."
        )
    path = checked_folder(folder).absolute()
    recording = Recording(str(path), whole_number("every", every, 1, MAX_EVERY))
    if any(simulation.listener is not None for simulation in simulations):
        raise UsageError("This environment records replays already.")
    make_folder(path)
    for simulation in simulations:
        recorder, clocks = recording(simulation), simulation.worlds.clocks
        if simulation.started:
            is_fresh = (clocks["cycle"] == 0) & ~clocks["staged"]
            recorder.began(is_fresh, {})
            if (~is_fresh & ~simulation.finished()).any():
                logging.getLogger("bots_env").warning(
                    "bots-env: an episode that is under way, or was staged, cannot be recorded "
                    "from here. Recording begins with the next one."
                )
    return env


def _simulations_in(env: Any) -> list[Simulation]:
    if isinstance(env, SimulatedEnvironment):
        return [env._inner]
    wrapped = env._wrapped() if isinstance(env, Guarded) else ()
    return [simulation for inner in wrapped for simulation in _simulations_in(inner)]


@dataclasses.dataclass(frozen=True)
class Recording:
    """What `RecordReplays` was asked for, and how far it has counted. Pickles name this class."""

    folder: str
    every: int
    n_begun: int = 0

    def __call__(self, simulation: Simulation) -> Recorder:
        folder = Folder(Path(self.folder), remembers=False)
        return _LoopRecorder(simulation, folder, self.every, self.n_begun)


class _LoopRecorder(Recorder):
    """No training fails for the sake of a replay."""

    def for_copies(self) -> Recording:
        return Recording(str(self._folder.path), self._every, self._n_begun)

    def _must_be_whole(self) -> bool:
        return False

    def _fail(self, worlds: Iterable[int], error: Exception) -> None:
        for w in worlds:
            self._drop(w)
        logging.getLogger("bots_env").warning(
            "bots-env: a replay for %s is lost: %s", self._folder.path, error
        )


@contextlib.contextmanager
def folder_for(
    settings: Any, folder: Any, keep: Any, seeds: range, overwrite: bool
) -> Iterator[Folder]:
    """Where the replays of an evaluation go. The caller calls its `finish`."""
    path = checked_folder(folder)
    keep = None if keep is None else whole_number("keep", keep, 1, MAX_KEEP)
    if (size := settings.max_cycles * row_bytes(settings)) > file.MAX_BYTES:
        raise UsageError(
            f"A replay of {settings.max_cycles:,} cycles would take {size // 2**20:,} MiB, and "
            f"the limit is {file.MAX_BYTES // 2**20:,}. Lower max_cycles, or use fewer discs."
        )
    check_unused(path, seeds, overwrite)
    make_folder(path)
    with exiting_cleanly():
        target = Folder(path) if keep is None else Extremes(path, keep)
        target.overwrites = overwrite
        with contextlib.closing(target):
            yield target
        if overwrite:  # with `keep`, an earlier evaluation's would be taken for this one's
            for stale in set(replays_of(path, seeds)) - {own for _, own in target.written}:
                stale.unlink()


@contextlib.contextmanager
def recording_all(
    simulation: Simulation, folder: Any, keep: Any, seeds: range, overwrite: bool
) -> Iterator[list[tuple[int, Path]]]:
    """Record the episodes of an evaluation. Yields what will hold each file's seed and path."""
    with folder_for(simulation.settings, folder, keep, seeds, overwrite) as target:
        recorder = Recorder(simulation, target)
        try:
            yield target.written
            target.finish()
        finally:
            recorder.abandon()
            simulation.listener = None
