"""Following a simulation, and handing each episode that it plays to a folder."""

import contextlib
import dataclasses
import functools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.cycle import Listener
from bots_env.batch.simulation import Simulation
from bots_env.errors import UsageError, UsageTypeError, whole_number
from bots_env.files import exiting_cleanly
from bots_env.physics.worlds import Worlds
from bots_env.registry import class_name, environment_id
from bots_env.replays import file, folders
from bots_env.replays.folders import Extremes, Folder
from bots_env.replays.tape import Tape, row_bytes
from bots_env.scenarios.outcomes import payoffs_of, read_outcome
from bots_env.scenarios.settings import Settings

E = TypeVar("E")

MAX_EVERY = MAX_KEEP = 10**12

_HEADER_BYTES = 200  # at most, for each disc
_log = logging.getLogger("bots_env")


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
    simulations: list[Simulation] = getattr(getattr(env, "unwrapped", env), "simulations", [])
    if not simulations:
        raise UsageTypeError(
            "RecordReplays takes a parallel environment or a batch of bots-env, or an adapter of "
            f"ours, not a {type(env).__name__}. Call it on each environment that goes into that."
        )
    path = folders.checked_folder(folder).absolute()
    recording = Recording(str(path), whole_number("every", every, 1, MAX_EVERY))
    if any(simulation.listener is not None for simulation in simulations):
        raise UsageError("This environment records replays already.")
    folders.make_folder(path)
    for simulation in simulations:
        recorder, clocks = recording(simulation), simulation.worlds.clocks
        if simulation.started:
            is_fresh = (clocks["cycle"] == 0) & ~clocks["staged"]
            recorder.began(is_fresh, {})
            if (~is_fresh & ~simulation.finished()).any():
                _log.warning(
                    "bots-env: an episode that is under way, or was staged, cannot be recorded "
                    "from here. Recording begins with the next one."
                )
    return env


@dataclasses.dataclass(frozen=True)
class Recording:
    """What `RecordReplays` was asked for, and how far it has counted. Pickles name this class."""

    folder: str
    every: int
    n_begun: int = 0

    def __call__(self, simulation: Simulation) -> "Recorder":
        folder = Folder(Path(self.folder), remembers=False)
        return _LoopRecorder(simulation, folder, self.every, self.n_begun)


@contextlib.contextmanager
def recording_all(
    simulation: Simulation, folder: object, keep: int | None, seeds: range, overwrite: bool
) -> Iterator[list[tuple[int, Path]]]:
    """Record an evaluation's episodes. Yields a list that gets each file's seed and path."""
    with folder_for(simulation.settings, folder, keep, seeds, overwrite) as target:
        recorder = Recorder(simulation, target)
        try:
            yield target.written
            target.finish()
        finally:
            recorder.abandon()
            simulation.listener = None


@contextlib.contextmanager
def folder_for(
    settings: Settings, folder: object, keep: int | None, seeds: range, overwrite: bool
) -> Iterator[Folder]:
    """Where the replays of an evaluation go. The caller calls its `finish`."""
    path = folders.checked_folder(folder)
    keep = None if keep is None else whole_number("keep", keep, 1, MAX_KEEP)
    if (size := (settings.max_cycles or 0) * row_bytes(settings)) > file.MAX_BYTES:
        raise UsageError(
            f"A replay of {settings.max_cycles:,} cycles would take {size // 2**20:,} MiB, and "
            f"the limit is {file.MAX_BYTES // 2**20:,}. Lower max_cycles, or use fewer discs."
        )
    folders.check_unused(path, seeds, overwrite)
    folders.make_folder(path)
    with exiting_cleanly():
        target = Folder(path, overwrite) if keep is None else Extremes(path, keep, overwrite)
        with contextlib.closing(target):
            yield target
        # With `keep`, what is left of an earlier evaluation would pass for this one's.
        if overwrite:
            for stale in set(folders.replays_of(path, seeds)) - {own for _, own in target.written}:
                stale.unlink()


class _Start(NamedTuple):
    seed: int
    episode: int
    options: dict[str, list[list[float]]]


class Recorder(Listener):
    """Records one episode in `every`, as they begin. One that cannot be written is an error."""

    def __init__(
        self, simulation: Simulation, folder: Folder, every: int = 1, n_begun: int = 0
    ) -> None:
        self._simulation, self._folder = simulation, folder
        self._every, self._n_begun, self._pid = every, n_begun, os.getpid()
        self._tape = Tape(simulation, folder.path)
        self._line_up = simulation.seating.line_up()
        self._plain = dataclasses.asdict(simulation.settings)  # only max_cycles can change
        self._starts: dict[int, _Start] = {}  # of the worlds that are being recorded
        self._is_any_full = False
        simulation.listener = self

    def began(self, which: Array, staged: Mapping[int, Array]) -> None:
        self._notice_fork()
        begun = np.flatnonzero(which)
        chosen = begun[-self._n_begun % self._every :: self._every].copy()
        self._n_begun += len(begun)
        for w in self._starts.keys() & begun.tolist():  # what an undone step had begun
            self._drop(w)
        for w in chosen.tolist():
            options = _options_for(staged[w]) if w in staged else {}
            self._starts[w] = _Start(*self._seed_and_episode(w), options)
        if len(chosen):
            self._tape.begin(self._simulation.worlds._replace(active=chosen))
            self._spill()

    def acted(self, worlds: Worlds) -> None:
        if self._starts:
            self._tape.note_actions(worlds)

    def concluded(self, worlds: Worlds) -> None:
        if self._starts and self._tape.note_frames(worlds):
            self._is_any_full = True

    def played(self) -> None:
        if self._is_any_full:
            self._notice_fork()
            self._spill()

    def ending(self, which: Array) -> None:
        self._notice_fork()
        self._write(np.flatnonzero(which & self._tape.heads["is_on"]))
        if which.all():
            self._tape.release_file()

    def arrays(self) -> list[Array]:
        return [self._tape.returns]

    def abandon(self) -> None:
        """Forget the episodes that are running, and remove the temporary file."""
        for w in list(self._starts):
            self._drop(w)
        self._tape.release_file()

    def _notice_fork(self) -> None:
        """In a forked child, leave the running episodes and the temporary file to the parent."""
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self.abandon()

    def _seed_and_episode(self, w: int) -> tuple[int, int]:
        clock = self._simulation.worlds.clocks[w]
        return int(clock["seed"]), int(clock["episode"]) - 1

    def _drop(self, w: int) -> None:
        self._starts.pop(w, None)
        self._tape.drop(w)

    def _fail(self, worlds: Iterable[int], error: Exception) -> None:
        self.abandon()
        raise error

    def _must_be_whole(self) -> bool:
        return self._simulation.settings.max_cycles is not None

    def _spill(self) -> None:
        """Move the full blocks to disk. An episode that would outgrow its file ends here."""
        self._is_any_full = False
        room = file.MAX_BYTES - _HEADER_BYTES * self._simulation.settings.n_discs
        limit = f"A replay has reached the limit of {file.MAX_BYTES // 2**20:,} MiB"
        for w in np.flatnonzero(self._tape.heads["is_full"]).tolist():
            if self._tape.most_bytes(w) <= room:
                try:
                    self._tape.spill(w)
                except OSError as error:
                    self._fail([w], error)
            elif self._must_be_whole():
                self._fail([w], UsageError(f"{limit}. Lower max_cycles, or use fewer discs."))
            elif self._tape.heads[w]["is_on"]:
                _log.warning("bots-env: %s, and ends there.", limit)
                self._write(np.array([w]))

    def _write(self, worlds: Array) -> None:
        """Give the episodes of these worlds to the folder, and stop recording them."""
        if not len(worlds):
            return
        try:
            headers = self._headers(worlds)
        except UsageError as error:
            self._fail(worlds.tolist(), error)
            return
        played = {
            w: header
            for w, header in zip(worlds.tolist(), headers, strict=True)
            # An undone step can have taken the world back to the episode before.
            if header.length > 0 and (header.seed, header.episode) == self._seed_and_episode(w)
        }
        wanted = self._folder.sift(played)
        for w in worlds.tolist():
            try:
                if header := wanted.get(w):
                    self._folder.add(header, functools.partial(self._tape.read, w, header.length))
            except (OSError, UsageError) as error:
                self._fail([w], error)
            finally:
                self._drop(w)

    def _headers(self, worlds: Array) -> list[file.Header]:
        simulation, layout = self._simulation, self._tape.layout
        scenario, clocks = simulation.scenario, simulation.worlds.clocks[worlds]
        returns, measures = self._tape.returns[worlds], simulation.worlds.measures[worlds]
        outcome = read_outcome(scenario, simulation.world, worlds)
        payoffs = payoffs_of(
            scenario.payoff_name,
            returns / np.maximum(clocks["cycle"], 1)[:, None],
            {name: measures[..., k] for k, name in enumerate(scenario.measures)},
            outcome.scores if outcome else None,
        )
        game_id, game_class = environment_id(type(scenario)), class_name(type(scenario))
        plain, headers = self._plain | {"max_cycles": simulation.settings.max_cycles}, []
        for k, w in enumerate(worlds.tolist()):
            start, own, clock = self._starts[w], simulation.world_settings.of_world(w), clocks[k]
            length, limit = int(clock["cycle"]), plain["max_cycles"]
            if limit is not None:  # one that was lowered in mid-episode may lie in the past
                limit = max(limit, length)
            drawn = {name: getattr(own, name) for name in simulation.world_settings.drawn}
            header = file.Header(
                environment_id=game_id,
                game_class=game_class,
                settings=plain | {"max_cycles": limit},
                drawn={name: value for name, value in drawn.items() if value != plain[name]},
                pads_state=simulation.world_settings.pads_state,
                seed=start.seed,
                episode=start.episode,
                options=start.options,
                line_up=self._line_up | simulation.seating.members_in(w),
                length=length,
                ending=_ending_of(clock),
                payoff_name=scenario.payoff_name,
                payoff=float(payoffs[k]),
                scores=outcome.scores[k].tolist() if outcome else [],
                returns=returns[k].tolist(),
                unit=float(self._tape.heads[w]["unit"]),
                lanes=layout.lanes,
                columns=layout.columns,
            )
            headers.append(header)
        return headers


class _LoopRecorder(Recorder):
    """The recorder of a user's loop. It warns of a lost replay, so that no training fails."""

    def for_copies(self) -> Recording:
        return Recording(str(self._folder.path), self._every, self._n_begun)

    def _must_be_whole(self) -> bool:
        return False

    def _fail(self, worlds: Iterable[int], error: Exception) -> None:
        for w in worlds:
            self._drop(w)
        _log.warning("bots-env: a replay for %s is lost: %s", self._folder.path, error)


def _options_for(discs: Array) -> dict[str, list[list[float]]]:
    """The options of `reset` that stage these discs."""
    return {
        "positions": np.column_stack([discs["x"], discs["y"]]).tolist(),
        "velocities": np.column_stack([discs["vx"], discs["vy"]]).tolist(),
    }


def _ending_of(clock: np.void) -> str:
    if clock["terminated"]:
        return "terminated"
    return "truncated" if clock["truncated"] else "unfinished"
