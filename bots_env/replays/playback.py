"""Any cycle of a replay, from the file alone. No kernel ever sees these numbers."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.batch import storage, varying
from bots_env.batch.storage import named_arrays
from bots_env.errors import UsageError
from bots_env.physics.worlds import EXTRA
from bots_env.policies.names import printable
from bots_env.registry import Game
from bots_env.render.drawing.camera import Camera
from bots_env.render.drawing.trails import LONGEST_MOVE, trail_length
from bots_env.replays import frames
from bots_env.replays.file import Header, Tracks
from bots_env.scenarios.actions import ActionLayout
from bots_env.scenarios.draws import WorldSettings
from bots_env.scenarios.layout import Layout
from bots_env.scenarios.scenario import Scenario, scene_of
from bots_env.scenarios.scene import BLUE, GREY, ORANGE, RED, WHITE, YELLOW, Scene
from bots_env.scenarios.settings import Settings, team_of
from bots_env.scenarios.view import WorldView

_TEAM_COLOURS = np.array([RED, BLUE, YELLOW, ORANGE, WHITE])


class Event(NamedTuple):
    """One of the game's `event_names`, which happened `times` times to an agent in a cycle."""

    cycle: int
    agent: str
    name: str
    times: int


class DrawingError(UsageError):
    """The game's `draw` fails on a cycle of a replay."""


class Playback:
    """One world's arrays, which `seek` fills. `world` is the game's view of them.

    With None for the game, the discs are plain. `source` is what messages call the file.
    """

    def __init__(self, header: Header, tracks: Tracks, source: str, game: Game | None) -> None:
        self.header, self.tracks, self.source, self.game = header, tracks, source, game
        self.scenario = scenario = game(**header.settings) if game else _stand_in(header, tracks)
        self.settings = settings = scenario.settings
        if (settings.seats, settings.n_discs) != (tuple(header.line_up), tracks.fine.shape[1]):
            raise ValueError("its settings do not give the seats and discs that it has")
        if (width := tracks.actions.shape[2]) != settings.action_layout.width:
            raise UsageError(f"an action has {width} numbers, not {settings.action_layout.width}")
        self.vary = {name: [value] for name, value in header.drawn.items()} if game else {}
        """The `vary` under which every episode draws the settings of this one."""

        storage.check_size(scenario, 1)
        self._worlds, state = storage.allocate(scenario, 1)
        world_settings = WorldSettings(settings, self._worlds)
        world_settings.adopt(*varying.checked_vary(scenario, self.vary))
        world_settings.pads_state = header.pads_state
        world_settings.draw(np.ones(1, bool), self._worlds.clocks)
        self.worlds: WorldView = scenario.view_type(
            world_settings, self._worlds, state, slice(None)
        )
        self.world = self.worlds[0]
        self.drawn: Settings = world_settings.of_world(0)
        self.actions: Array = self._worlds.actions[0]  # those that led to the present cycle
        self.solid: Array = self._worlds.discs["solid"][0]

        self._frame, self._n_applied = np.zeros(header.lanes, np.uint16), 0
        self._marks = header.columns["marks"].of(self._frame)
        self._copies = []  # each array of the world that the frame has, and its view of the frame
        for name, target in named_arrays(scenario, self._worlds, state).items():
            if name in header.columns and name.startswith(("measures.", "events.", "game.")):
                column = header.columns[name]
                if column.shape != target.shape[1:] or not np.can_cast(column.dtype, target.dtype):
                    raise UsageError(f"it holds {name} in a form that the game no longer has")
                self._copies.append((target, column.of(self._frame)))

        self._apply_changes(0)
        self.present: Array = (self._marks & frames.PRESENT) > 0
        is_expected = game is None or (self.present == self.world.present).all()
        if not is_expected or not self.present[: settings.n_seats].any():
            raise ValueError("its settings do not give the discs that are present")
        self._worlds.discs["present"] = self.present
        self.seek(0)

    @property
    def title(self) -> str:
        header = self.header
        episode = f", episode {header.episode:,}" if header.episode else ""
        return printable(f"{header.environment_id}, seed {header.seed}{episode}")

    def advice(self) -> str:
        """What to do about a game that is not at hand."""
        name = self.header.game_class.replace("__main__:", "its_script.py:")
        return f"A replay imports nothing; if you trust {name!r:.200}, pass it as game= or --game."

    def seek(self, cycle: int) -> None:
        """Make `world` show a cycle, from 0 to the length."""
        self._apply_changes(cycle)
        for target, source in self._copies:
            target[0] = source
        header, discs, marks = self.header, self._worlds.discs[0], self._marks
        discs["x"], discs["y"] = self._points[cycle].T
        before, after = self._points[max(cycle - 1, 0) :][:2]  # cycle 0 shows the first move
        moves = after - before
        moves[np.hypot(*moves.T) > LONGEST_MOVE * self.drawn.max_speed] = 0  # it was put there
        discs["vx"], discs["vy"] = moves.T
        discs["solid"], discs["collided"] = marks & frames.SOLID, marks & frames.COLLIDED
        discs["facing"] = np.where(marks & frames.TURNED, -1, 1)
        discs["hit"] = (marks // frames.HIT).astype(np.int32) - 1
        self.actions[...] = self.tracks.actions[cycle - 1] if cycle else 0
        ending = header.ending if cycle == header.length else ""
        flags = (ending == "terminated", ending == "truncated", bool(header.options))
        self._worlds.clocks[0] = (header.seed, header.episode + 1, cycle, *flags)
        self.cycle = cycle

    @contextlib.contextmanager
    def returning(self) -> Iterator[None]:
        """For a block that looks at other cycles."""
        before = self.cycle
        try:
            yield
        finally:
            self.seek(before)

    def columns_of(self, kind: str) -> dict[str, Array]:
        """The file's "measures" or "events" by name, as views of the present cycle's."""
        return {
            name.removeprefix(f"{kind}."): column.of(self._frame)
            for name, column in self.header.columns.items()
            if name.startswith(f"{kind}.")
        }

    def _apply_changes(self, cycle: int) -> None:
        """Bring the frame to a cycle. Changes are sums, so going back subtracts them."""
        done, wanted = self._n_applied, int(self.tracks.ends[cycle])
        lanes, values = self.tracks.changes[min(done, wanted) : max(done, wanted)].T
        apply = np.add if wanted > done else np.subtract
        apply.at(self._frame, lanes, values.astype(np.uint16))
        self._n_applied = wanted

    @contextlib.contextmanager
    def drawing(self, method: str = "draw") -> Iterator[None]:
        """For a block that runs a method of the game, or reads its scene, on the file's numbers."""
        try:
            yield
        except (MemoryError, DrawingError):
            raise
        except Exception as error:
            raise DrawingError(
                f"Cycle {self.cycle:,} of {self.source} cannot be drawn, so the file is damaged or "
                f"{type(self.scenario).__name__}.{method} has a fault: "
                f"{type(error).__name__}: {error}"
            ) from error

    def scene(self) -> Scene:
        """The game's scene of the present cycle."""
        with self.drawing():
            return scene_of(self.scenario, self.world)

    def picture(self, camera: Camera, scene: Scene | None = None) -> Array:
        """The pixels of the present cycle, with its trails. It needs pygame."""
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
        """(T + 1, discs, 2), with 0 for the absent."""
        points: Array = self.track_of("coarse") * 65536.0
        points += self.tracks.fine
        points *= self.header.unit
        points[:, ~self.present] = 0
        return points

    def track_of(self, name: str) -> Array:
        """A column's values in each of the T + 1 cycles."""
        cycles, values = self._history_of(name)
        return values.repeat(np.diff(cycles, append=self.header.length + 1), axis=0)

    def _history_of(self, name: str) -> tuple[Array, Array]:
        """Cycle 0 and those in which a column changes, and the column's values in each of them."""
        column = self.header.columns[name]
        # The column's lanes, in the order of its numbers, which is also their order in the frame.
        indices = np.indices(column.shape).reshape(len(column.shape), -1)
        first_lanes = (column.offset + np.array(column.strides) @ indices) // 2
        own_lanes = (first_lanes[:, None] + np.arange(np.dtype(column.dtype).itemsize // 2)).ravel()

        lanes, amounts = self.tracks.changes.T
        found = np.flatnonzero(np.isin(lanes, own_lanes, kind="table"))
        when = np.searchsorted(self.tracks.ends, found, side="right")
        is_listed = np.zeros(len(self.tracks.ends), bool)
        is_listed[0] = is_listed[when] = True
        cycles, rows = np.flatnonzero(is_listed), is_listed.cumsum()[when] - 1
        added = np.zeros((len(cycles), len(own_lanes)), np.uint16)
        places = np.searchsorted(own_lanes, lanes[found])
        np.add.at(added, (rows, places), amounts[found].astype(np.uint16))
        values = added.cumsum(axis=0, dtype=np.uint16).view(column.dtype)
        return cycles, values.reshape(len(cycles), *column.shape)

    @cached_property
    def happenings(self) -> dict[str, Array]:
        """For each event's name, rows of a cycle, a seat and how many times, in order."""
        happenings = {}
        for name in self.columns_of("events"):
            cycles, counts = self._history_of(f"events.{name}")
            rises = np.diff(counts, axis=0, prepend=0)
            rows, seats = rises.nonzero()
            happenings[name] = np.column_stack([cycles[rows], seats, rises[rows, seats]])
        return happenings

    def events(self) -> list[Event]:
        events = [
            Event(cycle, self.settings.seats[seat], name, times)
            for name, rows in self.happenings.items()
            for cycle, seat, times in rows.tolist()
        ]
        return sorted(events, key=lambda event: event.cycle)


def _stand_in(header: Header, tracks: Tracks) -> Scenario[Settings]:
    """In place of a game that is not at hand: one with the file's sizes, and a colour a team."""
    sizes = dict(Counter(map(team_of, header.line_up)))
    colours = _TEAM_COLOURS.take(range(len(sizes)), axis=0, mode="wrap")
    n_extras = tracks.actions.shape[2] - EXTRA

    class PlainSettings(Settings):
        teams = sizes
        n_objects = tracks.fine.shape[1] - len(header.line_up)
        layout = Layout()
        action_layout = ActionLayout(tuple(f"extra_{k}" for k in range(n_extras)))

        def check(self) -> None:
            """The game's own check may have allowed more than the usual one."""

    class StandIn(Scenario[PlainSettings]):
        name = header.environment_id.rpartition("/")[2]
        settings_type = PlainSettings

        def draw(self, world: WorldView) -> Scene:
            agents = colours.repeat(list(sizes.values()), axis=0)
            objects = np.tile(GREY, (self.settings.n_objects, 1))
            goal = "The game was not at hand, so its goal is unknown and its discs are plain."
            return Scene(np.vstack([agents, objects]), goal=goal)

    values = header.settings | header.drawn
    return StandIn(**{field.name: values[field.name] for field in dataclasses.fields(Settings)})
