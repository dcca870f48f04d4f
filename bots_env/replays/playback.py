"""Any cycle of a replay, from the file alone. No kernel ever sees these numbers."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.batch import storage, varying
from bots_env.batch.snapshots import named_arrays
from bots_env.errors import UsageError
from bots_env.policies.names import members_of, printable
from bots_env.render.drawing.camera import Camera
from bots_env.render.drawing.trails import LONGEST_MOVE, trail_length
from bots_env.replays import frames
from bots_env.replays.file import Header, Tracks
from bots_env.replays.games import StandIn
from bots_env.scenarios.draws import WorldSettings
from bots_env.scenarios.scenario import Scenario, scene_of
from bots_env.scenarios.scene import Scene
from bots_env.scenarios.settings import format_setting
from bots_env.scenarios.view import WorldView, make_view


class Event(NamedTuple):
    """One of the game's `event_names`, which happened `times` times to an agent in a cycle."""

    cycle: int
    agent: str
    name: str
    times: int


class DrawingError(UsageError):
    """A cycle of a replay cannot be drawn."""


class Playback:
    """One world's arrays, which `seek` fills. `world` is the game's view of them."""

    def __init__(
        self, scenario: Scenario[Any], header: Header, tracks: Tracks, source: str
    ) -> None:
        self.scenario, self.header, self.tracks, self.source = scenario, header, tracks, source
        self.settings = settings = scenario.settings
        if (settings.seats, settings.n_discs) != (tuple(header.line_up), tracks.fine.shape[1]):
            raise ValueError("its settings do not give the seats and discs that it has")
        storage.check_size(scenario, 1)
        self._worlds, state = storage.allocate(scenario, 1)
        own = WorldSettings(settings, self._worlds)
        own.adopt(*varying.checked_vary(scenario, self.vary))
        own.pads_state = header.pads_state
        own.draw(np.ones(1, bool), self._worlds.clocks)
        self.world: WorldView = make_view(scenario.view_type, own, self._worlds, state, 0)
        self.drawn = own.of_world(0)

        self._frame, self._n_applied = np.zeros(header.lanes, np.uint16), 0
        self._copies = []
        for name, target in named_arrays(scenario, self._worlds, state).items():
            if name in header.columns and name.startswith(("measures.", "events.", "game.")):
                column = header.columns[name]
                if column.shape != target.shape[1:] or not np.can_cast(column.dtype, target.dtype):
                    raise UsageError(f"holds {name} in a form that the game no longer has")
                self._copies.append((target, column.of(self._frame)))
        self._apply(0)
        self.present: Array = self._column("marks") & frames.PRESENT > 0
        is_told = isinstance(scenario, StandIn) or (self.present == self.world.present).all()
        if not (is_told and self.present[: settings.n_seats].any()):
            raise ValueError("its settings do not give the discs that are present")
        self._worlds.discs["present"] = self.present
        self.actions: Array = self._worlds.actions[0]  # those that led to the present cycle
        self.solid: Array = self._worlds.discs["solid"][0]
        self.seek(0)

    @property
    def vary(self) -> dict[str, list[Any]]:
        """That with which an environment draws this episode's settings."""
        is_drawn = not isinstance(self.scenario, StandIn)
        return {name: [value] for name, value in self.header.drawn.items() if is_drawn}

    @property
    def title(self) -> str:
        header = self.header
        episode = f", episode {header.episode:,}" * (header.episode > 0)
        return printable(f"{header.environment_id}, seed {header.seed}{episode}")

    def facts(self) -> list[tuple[str, str]]:
        """Labels and words: who played, any unusual settings, and how it ended."""
        header, facts = self.header, []
        playing = dict(itertools.compress(header.line_up.items(), self.present))
        facts += [(team, members_of(playing, team)) for team in self.settings.teams]
        for field in dataclasses.fields(self.drawn):
            value = getattr(self.drawn, field.name)
            facts += [(field.name, format_setting(value))] * (value != field.default)
        facts.append(("cycles", f"{header.length:,}, {header.ending}"))
        scores = " to ".join(f"{score:z.6g}" for score in header.scores)
        facts += [("final score", scores)] * bool(scores)
        facts.append((header.payoff_name.replace("_", " "), f"{header.payoff:+z.4g}"))
        return [(printable(label), printable(words)) for label, words in facts]

    def _column(self, name: str) -> Array:
        return self.header.columns[name].of(self._frame)

    def _apply(self, cycle: int) -> None:
        """Changes are sums, so they can be undone, and their order does not matter."""
        done, wanted = self._n_applied, int(self.tracks.ends[cycle])
        lanes, values = self.tracks.changes[min(done, wanted) : max(done, wanted)].T
        (np.add if wanted > done else np.subtract).at(self._frame, lanes, values.astype(np.uint16))
        self._n_applied = wanted

    def seek(self, cycle: int) -> None:
        """Make `world` show a cycle, from 0 to the length."""
        self._apply(cycle)
        for target, source in self._copies:
            target[0] = source
        header, discs, marks = self.header, self._worlds.discs[0], self._column("marks")
        discs["x"], discs["y"] = self._points[cycle].T
        before, after = self._points[max(cycle - 1, 0) :][:2]
        moves = after - before
        moves[np.hypot(*moves.T) > LONGEST_MOVE * self.drawn.max_speed] = 0
        discs["vx"], discs["vy"] = moves.T
        discs["solid"], discs["collided"] = marks & frames.SOLID, marks & frames.COLLIDED
        discs["facing"] = np.where(marks & frames.TURNED, -1, 1)
        discs["hit"] = (marks // frames.HIT).astype(np.int32) - 1
        self._worlds.actions[0] = self.tracks.actions[cycle - 1] if cycle else 0
        ending = header.ending if cycle == header.length else ""
        flags = (ending == "terminated", ending == "truncated", bool(header.options))
        self._worlds.clocks[0] = (header.seed, header.episode + 1, cycle, *flags)
        self.cycle = cycle

    @contextlib.contextmanager
    def drawing(self) -> Iterator[None]:
        """For a block that runs the game's `draw`, or reads its scene, on the file's numbers."""
        try:
            yield
        except (MemoryError, DrawingError):
            raise
        except Exception as error:
            raise DrawingError(
                f"Cycle {self.cycle:,} of {self.source} cannot be drawn, so the file is damaged or "
                f"{type(self.scenario).__name__}.draw has a fault: {type(error).__name__}: {error}"
            ) from error

    def scene(self) -> Scene:
        """What the game draws of the present cycle."""
        with self.drawing():
            return scene_of(self.scenario, self.world)

    def picture(self, camera: Camera, scene: Scene | None = None) -> Array:
        """Of the present cycle, with its trails. It needs pygame."""
        from bots_env.render.drawing.picture import paint

        end = self.cycle + 1
        trails = self._points[max(end - trail_length(self.settings.n_discs), 0) : end]
        with self.drawing():
            return paint(self.world, scene or self.scene(), trails, camera)

    @cached_property
    def positions(self) -> Array:
        """(T + 1, discs, 2), with NaN for the absent."""
        positions = self._points
        if not self.present.all():
            positions = np.where(self.present[:, None], positions, np.nan)
        positions.flags.writeable = False
        return positions

    @cached_property
    def _points(self) -> Array:
        fine = self.tracks.fine
        coarse = np.zeros(fine.shape, np.uint16)
        cycles, places, _, values = self._changes_of("coarse")
        np.add.at(coarse.reshape(len(fine), -1), (cycles, places), values)
        high = coarse.cumsum(axis=0, dtype=np.uint16).view(np.int16)
        points: Array = (high * 65536.0 + fine) * self.header.unit
        points[:, ~self.present] = 0
        return points

    def _changes_of(self, name: str) -> tuple[Array, Array, Array, Array]:
        """Of each change to a column: the cycle, the number, which lane of that, and the amount."""
        column, (lanes, values) = self.header.columns[name], self.tracks.changes.T
        indices = np.indices(column.shape).reshape(len(column.shape), -1)
        firsts = (column.offset + np.array(column.strides) @ indices) // 2  # which ascend
        width = np.dtype(column.dtype).itemsize // 2
        own = (firsts[:, None] + np.arange(width)).ravel()
        found = np.flatnonzero(np.isin(lanes, own, kind="table"))
        cycles = np.searchsorted(self.tracks.ends, found, side="right")
        places, parts = np.divmod(np.searchsorted(own, lanes[found]), width)
        return cycles, places, parts, values[found].astype(np.uint16)

    @cached_property
    def happenings(self) -> dict[str, Array]:
        """For each event's name, rows of a cycle, a seat and how many times, in order."""
        names = [name for name in self.header.columns if name.startswith("events.")]
        return {name.removeprefix("events."): self._rises_of(name) for name in names}

    def _rises_of(self, name: str) -> Array:
        """A count's four lanes wrap round each on its own, so each is summed for each seat."""
        cycles, seats, parts, values = self._changes_of(name)
        keys, which = np.unique(seats * len(self.tracks.ends) + cycles, return_inverse=True)
        seats, cycles = np.divmod(keys, len(self.tracks.ends))
        added = np.zeros((len(keys), 4), np.uint16)
        np.add.at(added, (which, parts), values)
        before = added.cumsum(axis=0, dtype=np.uint16) - added
        before -= before[np.searchsorted(seats, seats)]
        times = ((before + added).view(np.int64) - before.view(np.int64)).ravel()
        order = np.lexsort((seats, cycles))
        rows: Array = np.column_stack([cycles, seats, times])[order]
        return rows[rows[:, 2].nonzero()]

    @property
    def event_labels(self) -> dict[str, str]:
        return {name: printable(name).replace("_", " ") for name in self.happenings}

    def events(self) -> list[Event]:
        events = [
            Event(cycle, self.settings.seats[seat], name, times)
            for name, rows in self.happenings.items()
            for cycle, seat, times in rows.tolist()
        ]
        return sorted(events, key=lambda event: event.cycle)
