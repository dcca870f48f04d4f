"""Each world's own settings: the plain ones, or those that it drew for its episode."""

import dataclasses
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import unknown
from bots_env.physics.clock import draw_for_episodes
from bots_env.physics.worlds import Worlds, skin_of
from bots_env.scenarios.settings import Settings, kernel_value
from bots_env.scenarios.variation import (
    Between,
    Extent,
    Range,
    Variation,
    group_sizes,
    movable_in,
    with_values,
)

_OF_THE_ARENA = ("width", "height", "radius", "sight", "max_speed", "max_acceleration")


class WorldSettings:
    """The owner of `worlds.arena`, of the settings' `records`, and of which discs are present.

    `drawn` has the values, (W,), of each setting that has ever varied. All else follows from it.
    """

    def __init__(self, plain: Settings, worlds: Worlds) -> None:
        count = len(worlds.clocks)
        self.plain, self.records = plain, plain.record().repeat(count)
        self.keep_clear = np.array(plain.keep_clear, np.float64).reshape(1, -1, 4).repeat(count, 0)
        self.variation = Variation({})
        self.extent = Extent(plain.teams, frozenset(), frozenset(), plain.n_movable)
        self.drawn: dict[str, Array] = {}

        self.counts_vary = False
        """Whether some ever have, so that discs may be absent."""

        self.absent: Array = np.zeros((count, plain.n_seats), bool)
        """(W, seats): who sits out. The discs say so too, but are slower to read in each step."""

        self.pads_state = False
        """Whether the state ends with presence flags. It is so for life, or never."""

        self._arena, self._discs = worlds.arena, worlds.discs
        self._arena["n_movable"] = plain.n_movable
        self._write_arenas(slice(None))

    def adopt(self, variation: Variation, extent: Extent) -> None:
        """From each world's next episode on."""
        self.variation, self.extent = variation, extent
        self.counts_vary |= bool(extent.counts)
        self.drawn |= {name: self.values(name) for name in variation}

    def limit_cycles(self, limit: int | None) -> None:
        self.plain = dataclasses.replace(self.plain, max_cycles=limit)
        self.drawn.pop("max_cycles", None)
        self._write_arenas(slice(None))

    def values(self, name: str) -> Array:
        """(W,): a setting in each world, in a new array. None is 0."""
        if name in self.drawn:
            return self.drawn[name].copy()
        field, value = self.plain.__dataclass_fields__[name], getattr(self.plain, name)
        if choices := field.metadata["choices"]:
            return np.full(len(self.records), value or "", np.array(choices).dtype)
        return np.full(len(self.records), kernel_value(field, value))

    def of_world(self, w: int) -> Any:
        """One world's settings."""
        if not self.drawn:
            return self.plain
        values = {name: column[w].item() for name, column in self.drawn.items()}
        for name, value in values.items():
            if not value and getattr(self.plain, name) is None:
                values[name] = None
        return with_values(self.plain, values)

    def draw(self, which: Array, clocks: Array) -> None:
        """Before the worlds of a mask begin their next episodes, give them their settings."""
        if not self.drawn:
            return
        worlds, coming = np.flatnonzero(which), clocks[which]
        coming["episode"] += 1
        for name, column in self.drawn.items():
            if name in self.variation:
                step = self.plain.__dataclass_fields__[name].metadata["step"]
                column[worlds] = _draw(self.variation[name], coming, name, step)
            else:
                column[worlds] = getattr(self.plain, name) or column.dtype.type()
        self.derive(worlds)

    def derive(self, worlds: Array) -> None:
        """Write what follows from `drawn` for these worlds."""
        for name, column in self.drawn.items():
            choices = self.plain.__dataclass_fields__[name].metadata["choices"]
            for choice in choices:
                self.records[f"{name}_{choice}"][worlds] = column[worlds] == choice
            if not choices and name != "max_cycles":
                self.records[name][worlds] = column[worlds]
        self._write_arenas(worlds)

        rooms = group_sizes(self.plain)
        sizes = np.empty((len(worlds), len(rooms)), np.int64)
        for k, w in enumerate(worlds.tolist()):
            own = self.of_world(w)
            sizes[k], self._arena["n_movable"][w] = group_sizes(own), movable_in(self.plain, own)
            if self.keep_clear.size:
                self.keep_clear[w] = own.keep_clear
        ranks = np.concatenate([np.arange(room) for room in rooms])
        self._discs["present"][worlds] = ranks < sizes.repeat(rooms, axis=1)
        self.absent[worlds] = ~self._discs["present"][worlds, : self.plain.n_seats]

    def _write_arenas(self, worlds: Array | slice) -> None:
        arenas, records = self._arena[worlds], self.records[worlds]
        for name in _OF_THE_ARENA:
            arenas[name] = records[name]
        arenas["skin"] = skin_of(arenas["width"], arenas["height"])
        arenas["per_speed"], arenas["per_sight"] = 1 / arenas["max_speed"], 1 / arenas["sight"]
        arenas["per_range"] = 1 / (arenas["sight"] + 2 * arenas["radius"])
        arenas["max_cycles"] = self.values("max_cycles")[worlds]
        self._arena[worlds] = arenas

    def stored(self) -> dict[str, Any]:
        """For a pickle."""
        flags = {"counts_vary": self.counts_vary, "pads_state": self.pads_state}
        return {"vary": dict(self.variation), "drawn": self.drawn, **flags}

    def restore(self, stored: Mapping[str, Any]) -> None:
        """From what `stored` gave, once its variation has been adopted."""
        self.counts_vary, self.pads_state = stored["counts_vary"], stored["pads_state"]
        self.drawn = {name: np.array(column) for name, column in stored["drawn"].items()}
        self.derive(np.arange(len(self.records)))

    def arrays(self) -> list[Array]:
        """All that a draw writes, besides the discs."""
        if not self.drawn:
            return []
        return [*self.drawn.values(), self.records, self.keep_clear, self.absent, self._arena]


def _draw(given: Range, clocks: Array, name: str, step: int) -> Array:
    """Each setting has a stream of its own, so varying one more changes no other's draws."""
    draws = np.empty(len(clocks))
    draw_for_episodes(clocks, -2 - zlib.crc32(name.encode()), draws)
    if not isinstance(given, Between):
        return np.asarray(np.array(given)[(draws * len(given)).astype(np.int64)])
    if isinstance(given.low, int):
        n_values = (given.high - given.low) // step + 1
        return given.low + step * (draws * n_values).astype(np.int64)
    return np.asarray(np.minimum(given.low + draws * (given.high - given.low), given.high))


class Drawn(Mapping[str, Any]):
    """What `world.drawn` gives: every setting by its name, as the worlds of a view have it."""

    def __init__(self, source: WorldSettings, which: int | slice) -> None:
        self._source, self._which = source, which

    def __getitem__(self, name: str) -> Any:
        if name not in list(self):
            raise KeyError(unknown("setting", name, self))
        if not isinstance(self._which, slice):
            return getattr(self._source.of_world(self._which), name)
        values = self._source.values(name)
        values.flags.writeable = False
        return values

    def __iter__(self) -> Iterator[str]:
        return iter(self._source.plain.names())

    def __len__(self) -> int:
        return len(self._source.plain.names())

    def __repr__(self) -> str:
        return repr(dict(self))
