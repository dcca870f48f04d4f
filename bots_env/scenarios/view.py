"""The truth about a world, for people and tests to read. Agents never get it."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from bots_env.arrays import Array
from bots_env.compilation import Kernel
from bots_env.errors import FixedError, UsageError, UsageTypeError, unknown
from bots_env.physics.worlds import EXTRA, Worlds
from bots_env.scenarios.draws import Drawn, WorldSettings
from bots_env.scenarios.messages import bits_of
from bots_env.scenarios.states import WORLD, write_messages, write_presence, write_state


class WorldView:
    """A live, read-only view: each attribute is a frozen copy of the present state.

    Shapes are given for one world. A batch's view has the worlds as a further, first axis, and
    `view[i]` is the view of world i. A game's subclass finds its arrays in `self._state`.
    """

    write_state: ClassVar[Kernel[..., None]] = write_state
    """Takes `(worlds, state, settings, viewer, rows)`, and fills a row for each active world."""

    def __init__(
        self, world_settings: WorldSettings, worlds: Worlds, state: Any, which: int | slice
    ) -> None:
        self._world_settings, self._worlds = world_settings, worlds
        self._state, self._which = state, which

    def __getitem__(self, world: int) -> Self:
        if not isinstance(self._which, slice):
            raise UsageTypeError("This is already the view of one world.")
        which = range(len(self._worlds.clocks))[operator.index(world)]
        return type(self)(self._world_settings, self._worlds, self._state, which)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(getattr(type(self), name, None), property):
            raise FixedError(f"world.{name} is read-only. A reset's options can stage a start.")
        super().__setattr__(name, value)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        """Release 0.2 had another name for the worlds' settings."""
        vars(self).update({"_world_settings": stored.get("_own"), **stored})

    def read(self, array: Array) -> Any:
        """For subclasses: a frozen copy of this view's part of an array over all worlds."""
        return _frozen(np.array(array[self._which]))

    def _pairs(self, first: str, second: str) -> Any:
        discs = self._worlds.discs[self._which]
        pairs = np.empty((*discs.shape, 2))
        pairs[..., 0], pairs[..., 1] = discs[first], discs[second]
        return _frozen(pairs)

    @property
    def settings(self) -> Any:
        """The plain settings, which fix the shapes."""
        return self._world_settings.plain

    @property
    def drawn(self) -> Mapping[str, Any]:
        """Each setting by its name, as this episode has it: drawn if it varies, and else plain."""
        return Drawn(self._world_settings, self._which)

    @property
    def present(self) -> Any:
        """(discs,): whether each takes part in this episode. All do unless a count varies."""
        return self.read(self._worlds.discs["present"])

    @property
    def positions(self) -> Any:
        """(discs, 2): the agents, team by team, then the other discs."""
        return self._pairs("x", "y")

    @property
    def velocities(self) -> Any:
        """(discs, 2)"""
        return self._pairs("vx", "vy")

    @property
    def facing(self) -> Any:
        """(discs,): 1, or -1 for an agent whose frame is turned by 180 degrees."""
        return self.read(self._worlds.discs["facing"])

    @property
    def collided(self) -> Any:
        """(discs,): whether each met another disc in the last cycle."""
        return self.read(self._worlds.discs["collided"])

    @property
    def hit(self) -> Any:
        """(discs,): the disc that each ran into in its last move, or -1."""
        return self.read(self._worlds.discs["hit"])

    @property
    def cycle(self) -> Any:
        """The cycles played in this episode."""
        return self.read(self._worlds.clocks["cycle"])

    @property
    def seed(self) -> Any:
        """The last seed that this world was given, or drew for itself."""
        return self.read(self._worlds.clocks["seed"])

    @property
    def terminated(self) -> Any:
        """Whether the game's rules have ended the episode."""
        return self.read(self._worlds.clocks["terminated"])

    @property
    def measures(self) -> Any:
        """In shape (agents, measures), the present value of each of the game's `measures`."""
        return self.read(self._worlds.measures)

    @property
    def events(self) -> Any:
        """In shape (agents, events), this episode's count of each of the game's `event_names`."""
        return self.read(self._worlds.events)

    @property
    def said(self) -> Any:
        """(agents, message_bits): what each said in the last cycle, as -1, +1, or 0 for silence."""
        bits = slice(EXTRA, EXTRA + bits_of(self.settings))
        return _frozen(np.sign(self._worlds.actions[self._which, :, bits]).astype(np.int8))

    def state_shapes(self) -> list[tuple[int, ...]]:
        """The shapes of the pieces that `write_state` writes for one world."""
        return [(self.settings.n_discs, 2), (self.settings.n_discs, 2), ()]

    def state_parts(self) -> list[Array]:
        """The pieces of `state`, all within [-1, 1]. A subclass may add its own, in numpy."""
        shapes, state = _padded_shapes(self), self._written(WORLD)
        parts = np.split(state, np.cumsum([math.prod(shape) for shape in shapes])[:-1], axis=-1)
        pairs = zip(parts, shapes, strict=True)
        return [part.reshape(state.shape[:-1] + shape) for part, shape in pairs]

    def state(self) -> Array:
        """The full picture as one float32 vector, for centralised critics."""
        if type(self).state_parts is WorldView.state_parts:
            return self._written(WORLD)
        worlds = np.shape(self.cycle)
        parts = [np.reshape(part, (*worlds, -1)) for part in self.state_parts()]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def team_state(self, team: str) -> Array:
        """`state` in a team's own frame, with that team first, so that one critic serves all.

        Raises:
            UsageError: The team has no seat, or the game adds to its state in numpy, which cannot
                be turned round.
        """
        sizes = self.settings.teams
        seated = [name for name, size in sizes.items() if size]
        if team not in seated:
            raise UsageError(unknown("team", team, seated))
        if is_written(self):
            return self._written(sum(sizes[name] for name in seated[: seated.index(team)]))
        if len(sizes) > 1:
            raise UsageError(
                f"{type(self).__name__} adds to its state in numpy, so there is no state for one "
                "team. Write those parts in its `write_state` kernel instead."
            )
        return self.state()

    def _written(self, viewer: int) -> Array:
        rows = state_writer(self, viewer)()
        return rows if isinstance(self._which, slice) else rows[0]


def state_writer(
    view: WorldView, viewer: int = WORLD, is_kept: bool = False
) -> Callable[[], Array]:
    """A function that writes the present states of the view's worlds, (worlds, S), by kernels.

    If it `is_kept` for many calls, their types are resolved now, which halves a small batch's time.
    """
    worlds, settings = view._worlds, view._world_settings  # all the worlds are `active`
    if view._which != slice(None):
        worlds = worlds._replace(active=np.arange(len(worlds.clocks))[view._which].flatten())
    calls: list[tuple[Any, tuple[Any, ...], tuple[int, ...]]] = [
        (view.write_state, (view._state, settings.records), ())
    ]
    if bits := bits_of(view.settings):
        calls.append((write_messages, (), (sum(map(math.prod, view.state_shapes())), bits)))
    if settings.pads_state:
        calls.append((write_presence, (), ()))
    shape = (len(worlds.active), state_size(view))
    if is_kept:
        worlds, like = worlds.packed(), np.empty(shape, np.float32)
        calls = [(f.compiled_for(worlds, *a, viewer, like, *b), a, b) for f, a, b in calls]

    def write() -> Array:
        rows = np.empty(shape, np.float32)
        for kernel, before, after in calls:
            kernel(worlds, *before, viewer, rows, *after)
        return rows

    return write


def settings_of(view: WorldView) -> Any:
    """What a view of one world has `drawn`, as settings."""
    return view._world_settings.of_world(operator.index(view._which))  # type: ignore[arg-type]


def finished_in(view: WorldView) -> Array:
    """(W,): the worlds whose episodes are over."""
    clocks = view._worlds.clocks
    return np.asarray(clocks["terminated"] | clocks["truncated"])


def is_written(view: WorldView) -> bool:
    """Whether the whole of its state comes from its kernel."""
    kind = type(view)
    return kind.state is WorldView.state and kind.state_parts is WorldView.state_parts


def state_size(view: WorldView) -> int:
    """How many numbers are written by kernels."""
    return sum(map(math.prod, _padded_shapes(view)))


def _padded_shapes(view: WorldView) -> list[tuple[int, ...]]:
    """The game's pieces, then any messages, then any flags of presence."""
    shapes = list(view.state_shapes())
    if bits := bits_of(view.settings):
        shapes.append((view.settings.n_seats, bits))
    return [*shapes, (view.settings.n_discs,)] if view._world_settings.pads_state else shapes


def _frozen(values: Array) -> Any:
    values.flags.writeable = False
    return values.item() if values.ndim == 0 else values
