"""Recording from a training loop and from an evaluation."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from bots_env.batch.guards import Guarded
from bots_env.batch.simulated import SimulatedEnvironment
from bots_env.batch.simulation import Simulation
from bots_env.errors import UsageError, UsageTypeError, whole_number
from bots_env.files import exiting_cleanly
from bots_env.replays import file
from bots_env.replays.folders import Extremes, Folder, check_unused, checked_folder, make_folder
from bots_env.replays.recorder import Recorder
from bots_env.replays.tape import row_bytes

E = TypeVar("E")

MAX_EVERY = MAX_KEEP = 10**12


def RecordReplays(env: E, folder: str | os.PathLike[str], every: int = 1) -> E:
    """Make an environment write a replay of its episodes, and return that same environment.

    An episode is written when it ends, or as unfinished when a `reset` or `close` cuts it short.
    One that is past its first cycle now is not recorded. A copy of the environment records too,
    from its next episodes. A replay that cannot be written is a warning, and the play goes on.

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
            f"RecordReplays takes a parallel environment or a batch of bots-env, not {env!r:.80}. "
            "Call it before you wrap that."
        )
    recording = Recording(
        checked_folder(folder).absolute(), whole_number("every", every, 1, MAX_EVERY)
    )
    if any(simulation.listener is not None for simulation in simulations):
        raise UsageError("This environment records replays already.")
    make_folder(recording.folder)
    for simulation in simulations:
        recorder, clocks = recording(simulation), simulation.worlds.clocks
        if simulation.started:
            recorder.began((clocks["cycle"] == 0) & ~clocks["staged"], {})
    return env


def _simulations_in(env: Any) -> list[Simulation]:
    if isinstance(env, SimulatedEnvironment):
        return [env._inner]
    wrapped = env._wrapped() if isinstance(env, Guarded) else ()
    return [simulation for inner in wrapped for simulation in _simulations_in(inner)]


@dataclasses.dataclass(frozen=True)
class Recording:
    """What `RecordReplays` was asked for. Pickles name this class."""

    folder: Path
    every: int

    def __call__(self, simulation: Simulation) -> Recorder:
        folder = Folder(self.folder, remembers=False)
        recorder = Recorder(simulation, folder, self.every, goes_on=True)
        recorder.for_copies = self
        return recorder

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).of, (str(self.folder), self.every)  # a Path is of one system only

    @classmethod
    def of(cls, folder: str, every: int) -> "Recording":
        return cls(Path(folder), every)


@contextlib.contextmanager
def recording_all(
    simulation: Simulation, folder: Any, keep: Any, seeds: range
) -> Iterator[list[tuple[int, Path]]]:
    """Record the episodes of an evaluation. Yields what will hold each file's seed and path."""
    path, settings = checked_folder(folder), simulation.settings
    keep = None if keep is None else whole_number("keep", keep, 1, MAX_KEEP)
    if (size := settings.max_cycles * row_bytes(settings)) > file.MAX_BYTES:
        raise UsageError(
            f"A replay of {settings.max_cycles:,} cycles would take {size // 2**20:,} MiB, and "
            f"the limit is {file.MAX_BYTES // 2**20:,}. Lower max_cycles, or use fewer discs."
        )
    check_unused(path, seeds)
    make_folder(path)
    with exiting_cleanly():
        target = Folder(path) if keep is None else Extremes(path, keep)
        with contextlib.closing(target):
            recorder = Recorder(simulation, target)
            try:
                yield target.written
                target.finish()
            finally:
                recorder.abandon()
                simulation.close()
                simulation.listener = None
