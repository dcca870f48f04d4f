"""The names of the numbers in an observation."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from bots_env.arrays import Array, make_record
from bots_env.errors import FixedError, UsageError, unknown

PRESENT, DX, DY, VX, VY, SLOT_SIZE = range(6)
"""The parts of a slot. A group's own flags come after them."""


@dataclass(frozen=True)
class Field:
    """`size` numbers about the agent itself, each from `low` to `high`."""

    name: str
    size: int
    low: float
    high: float
    meaning: str


@dataclass(frozen=True)
class Group:
    """The nearest `slots` visible discs of one kind, nearest first. An empty slot is all zeros."""

    name: str
    slots: int
    meaning: str
    flags: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return self.slots * (SLOT_SIZE + len(self.flags))


class Unpacked(dict[str, Any]):
    """Named views of an observation: `seen.food` and `seen["food"]` are the same."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(unknown("field", name, self))
        return self[name]


class Layout:
    """An observation's fields and groups, in order. Every layout starts with velocity and walls."""

    parts: tuple[Field | Group, ...]
    """All of them, velocity and walls included."""

    size: int
    """D, the numbers in an observation."""

    earlier_sizes: tuple[int, ...] = ()
    """Those of the layouts that it has `extended`."""

    def __init__(self, *parts: Field | Group) -> None:
        parts = (
            Field("velocity", 2, -1, 1, "Its own velocity, over `max_speed`"),
            Field("walls", 4, 0, 1, "Gap to the wall at -x, +x, -y, +y, over `sight`; at most 1"),
            *parts,
        )
        vars(self).update(parts=parts, size=sum(part.size for part in parts))

    def extended(self, *parts: Field | Group) -> "Layout":
        """This layout with more at its end. A policy made for this one plays on, blind to that.

        Raises:
            UsageError: A part has the name of another.
        """
        names = [part.name for part in (*self.parts, *parts)]
        for name in names:
            if names.count(name) > 1:
                raise UsageError(f"The layout would have two parts called {name!r}.")
        layout = Layout(*self.parts[2:], *parts)
        vars(layout)["earlier_sizes"] = (*self.earlier_sizes, self.size)
        return layout

    def serves(self, slices: Mapping[str, slice]) -> bool:
        """Whether a policy made for these slices can play: they are ours, or what we extend."""
        own = self.slices.items()
        return any(
            slices == {name: place for name, place in own if place.stop <= size}
            for size in (self.size, *self.earlier_sizes)
        )

    def columns_of(self, slices: Mapping[str, slice]) -> Array | slice:
        """Where the parts lie, by their names, that a policy made for these slices reads.

        Raises:
            UsageError: This layout lacks one, or has it in another size.
        """
        own = self.slices
        for name, place in slices.items():
            if name not in own:
                raise UsageError(f"it observes {name}, which this environment lacks.")
            if own[name].stop - own[name].start != place.stop - place.start:
                raise UsageError(f"it observes {name} in another size, as with other slots.")
        if self.serves(slices):
            return slice(max(place.stop for place in slices.values()))
        return np.concatenate([np.arange(self.size)[own[name]] for name in slices])

    def columns_of_size(self, size: object) -> slice:
        """The same for a policy of which only the `observation_size` is known, if that.

        Raises:
            UsageError: Other extensions of the first layout would have that size too.
        """
        if not isinstance(size, int) or size not in self.earlier_sizes:
            return slice(None)
        sums = [self.earlier_sizes[0]]
        for before, after in itertools.pairwise((*self.earlier_sizes, self.size)):
            sums += [total + after - before for total in sums if after > before]
        if sums.count(size) > 1:
            raise UsageError(
                f"its {size} numbers could be either of two parts of {self}. Wrap it in a function "
                "that picks its parts by name, with layout.slices."
            )
        return slice(size)

    def __setattr__(self, name: str, value: object) -> None:
        raise FixedError("A layout cannot be changed, for kernels rely on it.")

    @property
    def slices(self) -> dict[str, slice]:
        """Where each part lies, by its name."""
        ends = itertools.accumulate(part.size for part in self.parts)
        pairs = zip(self.parts, ends, strict=True)
        return {part.name: slice(end - part.size, end) for part, end in pairs}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash(self.parts)

    def __repr__(self) -> str:
        places = (f"{name}={place.start}:{place.stop}" for name, place in self.slices.items())
        return f"Layout({', '.join(places)})"

    def unpack(self, observations: Any) -> Unpacked:
        """Split observations of shape (..., size) into named views, without copying.

        A field has shape (...) if it is one number, else (..., n). A group has `present` and its
        flags, of shape (..., slots), and `position` and `velocity`, of shape (..., slots, 2).
        Tensors are split as arrays are.
        """
        if not hasattr(observations, "shape"):
            observations = np.asarray(observations)
        self.check_shape(tuple(observations.shape))
        seen = Unpacked()
        for part, place in zip(self.parts, self.slices.values(), strict=True):
            values = observations[..., place]
            if isinstance(part, Group):
                seen[part.name] = _unpack_group(part, values)
            else:
                seen[part.name] = values[..., 0] if part.size == 1 else values
        return seen

    def check_shape(self, shape: tuple[int, ...]) -> None:
        if shape[-1:] != (self.size,):
            raise UsageError(
                f"Observations must have shape (..., {self.size}), not {shape}. "
                "Do they come from another game, or another number of slots?"
            )

    def space(self) -> spaces.Box:
        """A new space of one agent's observations."""
        return spaces.Box(*self.bounds(), dtype=np.float32)

    def bounds(self) -> tuple[Array, Array]:
        """The lowest and highest value of each number."""
        low, high = np.zeros(self.size, np.float32), np.ones(self.size, np.float32)
        for part, lowest in zip(self.parts, self.unpack(low).values(), strict=True):
            if isinstance(part, Group):
                lowest.position[:] = lowest.velocity[:] = -1
            else:
                low[self.slices[part.name]], high[self.slices[part.name]] = part.low, part.high
        return low, high

    def offsets(self) -> Array:
        """For kernels: one record that holds where each part starts, as in `seen[at.walls]`."""
        return make_record({name: place.start for name, place in self.slices.items()})

    def offsets_for_observe(self) -> Array:
        """The same, but always with `heard`, so that one kernel serves with and without bits."""
        starts = {name: place.start for name, place in self.slices.items()}
        return make_record({"heard": self.size, **starts})


def _unpack_group(group: Group, values: Any) -> Unpacked:
    slots = values.reshape(*values.shape[:-1], group.slots, group.size // group.slots)
    return Unpacked(
        present=slots[..., PRESENT],
        position=slots[..., DX : DY + 1],
        velocity=slots[..., VX : VY + 1],
        **{flag: slots[..., SLOT_SIZE + k] for k, flag in enumerate(group.flags)},
    )
