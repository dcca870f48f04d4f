"""Following a simulation, and handing each episode that it has played to a folder."""

import dataclasses
import functools
import logging
import os
from collections.abc import Iterable, Mapping

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.listeners import Listener
from bots_env.batch.simulation import Simulation
from bots_env.errors import UsageError
from bots_env.physics.worlds import Worlds
from bots_env.registry import class_name, environment_id
from bots_env.replays import file
from bots_env.replays.folders import Folder
from bots_env.replays.tape import Tape
from bots_env.scenarios.outcomes import payoffs_of, read_outcome

_HEADER_BYTES = 200  # at most, for each disc


@dataclasses.dataclass(frozen=True)
class _Start:
    seed: int
    episode: int
    options: dict[str, list[list[float]]]


class Recorder(Listener):
    """It records one episode in `every`, in the order in which they begin.

    An episode that cannot be written is an error.
    """

    def __init__(
        self, simulation: Simulation, folder: Folder, every: int = 1, n_begun: int = 0
    ) -> None:
        self._simulation, self._folder = simulation, folder
        self._every, self._n_begun, self._pid = every, n_begun, os.getpid()
        self._tape = Tape(simulation, folder.path)
        self._line_up = simulation.seating.line_up()
        self._starts: dict[int, _Start] = {}
        self._is_any_full = False
        simulation.listener = self

    def began(self, which: Array, staged: Mapping[int, Array]) -> None:
        self._notice_fork()
        worlds, begun = self._simulation.worlds, np.flatnonzero(which)
        chosen = begun[-self._n_begun % self._every :: self._every].copy()
        self._n_begun += len(begun)
        for w in self._starts.keys() & begun.tolist():  # an undone step has brought it back
            self._drop(w)
        for w in chosen.tolist():
            options = _options_for(staged[w]) if w in staged else {}
            self._starts[w] = _Start(*self._identity(w), options)
        if len(chosen):
            self._tape.begin(worlds._replace(active=chosen))
            self._spill()

    def _notice_fork(self) -> None:
        """The running episodes and the temporary file are the parent's."""
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self.abandon()

    def _identity(self, w: int) -> tuple[int, int]:
        clock = self._simulation.worlds.clocks[w]
        return int(clock["seed"]), int(clock["episode"]) - 1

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
        self._hand_over(which)
        if which.all():
            self._tape.release_file()

    def arrays(self) -> list[Array]:
        return [self._tape.returns]

    def abandon(self) -> None:
        """Forget the episodes that are running, and remove the temporary file."""
        for w in list(self._starts):
            self._drop(w)
        self._tape.release_file()

    def _drop(self, w: int) -> None:
        self._starts.pop(w, None)
        self._tape.drop(w)

    def _spill(self) -> None:
        self._is_any_full, most = False, file.MAX_BYTES
        most -= _HEADER_BYTES * self._simulation.settings.n_discs
        for w in np.flatnonzero(self._tape.heads["is_full"]).tolist():
            if self._tape.most_bytes(w) > most:
                self._cut(w)
                continue
            try:
                self._tape.spill(w)
            except OSError as error:
                self._fail([w], error)

    def _cut(self, w: int) -> None:
        limit = f"A replay has reached the limit of {file.MAX_BYTES // 2**20:,} MiB"
        if self._must_be_whole():
            self._fail([w], UsageError(f"{limit}. Lower max_cycles, or use fewer discs."))
        logging.getLogger("bots_env").warning("bots-env: %s, and ends there.", limit)
        self._hand_over(np.arange(len(self._tape.heads)) == w)

    def _must_be_whole(self) -> bool:
        return self._simulation.settings.max_cycles is not None

    def _fail(self, worlds: Iterable[int], error: Exception) -> None:
        self.abandon()
        raise error

    def _hand_over(self, which: Array) -> None:
        worlds = np.flatnonzero(which & self._tape.heads["is_on"])
        try:
            headers = self._headers(worlds) if len(worlds) else []
        except UsageError as error:
            return self._fail(worlds.tolist(), error)
        for w, header in zip(worlds.tolist(), headers, strict=True):
            try:
                if header.length and (header.seed, header.episode) == self._identity(w):
                    self._folder.add(header, functools.partial(self._tape.read, w, header.length))
            except (OSError, UsageError) as error:
                self._fail([w], error)
            finally:
                self._drop(w)
        return None

    def _headers(self, worlds: Array) -> list[file.Header]:
        simulation, layout = self._simulation, self._tape.layout
        scenario, clocks = simulation.scenario, simulation.worlds.clocks[worlds]
        returns, measures = self._tape.returns[worlds], simulation.worlds.measures[worlds]
        outcome = read_outcome(scenario, simulation.world, worlds)
        payoffs = payoffs_of(
            scenario.payoff_name,
            returns / np.maximum(clocks["cycle"], 1)[:, None],
            {name: measures[..., k] for k, name in enumerate(scenario.measures)},
            outcome and outcome.scores,
        )
        plain = dataclasses.asdict(simulation.settings)
        headers = []
        for k, w in enumerate(worlds.tolist()):
            start, own = self._starts[w], simulation.own.of_world(w)
            _, _, length, terminated, truncated, _ = clocks[k].item()
            drawn = {name: getattr(own, name) for name in simulation.own.drawn}
            # A limit that was lowered in mid-episode may lie in the past.
            limit = plain["max_cycles"] and max(plain["max_cycles"], length)
            header = file.Header(
                environment_id(type(scenario)),
                class_name(type(scenario)),
                plain | {"max_cycles": limit},
                {name: value for name, value in drawn.items() if value != plain[name]},
                simulation.own.pads_state,
                start.seed,
                start.episode,
                start.options,
                self._line_up_of(w),
                length,
                "terminated" if terminated else "truncated" if truncated else "unfinished",
                scenario.payoff_name,
                float(payoffs[k]),
                outcome.scores[k].tolist() if outcome else [],
                returns[k].tolist(),
                1 / float(self._tape.heads[w]["steps_per_length"]),
                layout.lanes,
                layout.columns,
            )
            headers.append(header)
        return headers

    def _line_up_of(self, w: int) -> dict[str, str]:
        """A pool's seats have the member that the world drew."""
        seats = self._simulation.settings.seats
        return self._line_up | {
            seats[seat]: place.members[place.drawn[w]].label
            for place in self._simulation.seating.pools
            for seat in place.seats
        }


def _options_for(discs: Array) -> dict[str, list[list[float]]]:
    pairs = {"positions": ["x", "y"], "velocities": ["vx", "vy"]}
    return {key: [*map(list, discs[names].tolist())] for key, names in pairs.items()}
