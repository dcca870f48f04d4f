"""What a game says about its picture. It is plain data: `bots_env.render` makes the pixels."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.scenarios.settings import Box

Colour = tuple[int, int, int]

# After Okabe and Ito's palette, so that they stay apart for colour-blind viewers.
RED: Colour = (232, 94, 50)
BLUE: Colour = (86, 180, 233)
YELLOW: Colour = (245, 235, 110)
ORANGE: Colour = (240, 165, 20)
GREEN: Colour = (40, 190, 140)
PINK: Colour = (220, 135, 185)
GREY: Colour = (140, 148, 164)
WHITE: Colour = (232, 236, 244)


@dataclass(frozen=True)
class Zone:
    """A tinted box on the floor, in the arena's units."""

    box: Box
    colour: Colour
    label: str = ""


@dataclass(frozen=True)
class Score:
    """A number that is shown in the status line, and plotted over time in the viewer."""

    label: str
    value: float
    colour: Colour = WHITE


@dataclass(frozen=True)
class Mark:
    """A line of the legend: a sample of something that is drawn, and what it means."""

    meaning: str
    colour: Colour = GREY
    shape: Literal["agent", "object", "arrow", "zone", "line"] = "agent"
    """A "line" is that of a `Score` in the plot."""

    hollow: bool = False
    centre: Colour | None = None
    """The colour of a smaller disc that lies on it, as a load does."""


class Story(NamedTuple):
    """One event in words."""

    text: str
    """Who did what, as in "agent_3 tags agent_5"."""

    marked: Sequence[int] = ()
    """The discs that it involves, besides the agent whose event it is. They get a ring too."""


@dataclass(frozen=True)
class Scene:
    """One world's picture. Where the discs are, and how they move, is known without it."""

    colours: ArrayLike = GREY
    """(discs, 3): red, green and blue from 0 to 255. One colour will do for all."""

    sizes: ArrayLike = 1.0
    """(discs,): the share of the radius at which each is drawn. Later discs cover earlier ones."""

    hollow: ArrayLike = False
    """(discs,): which are drawn as outlines."""

    arrows: ArrayLike = ()
    """(arrows, 2): the disc that each leaves, whose colour it has, and the disc it points at."""

    zones: Sequence[Zone] = ()
    scores: Sequence[Score] = ()

    status: str = ""
    """A few more words for the status line."""

    banner: str = ""
    """Large words across the picture, such as who has won."""

    result: str = ""
    """A sentence on how things stand, which `watch` prints at the end."""

    notes: Mapping[str, ArrayLike] = field(default_factory=dict)
    """Labelled values, each of shape (agents,), which the viewer lists for the selected agent."""

    labels: Mapping[int, str] = field(default_factory=dict)
    """From the index of a disc to a word or two, which are written under it."""

    goal: str = ""
    """For the legend: what the agents try to do, in a sentence."""

    legend: Sequence[Mark] = ()
    """What each colour and shape means. Any that it leaves out gets a plain line.

    If `dataclasses.replace` changes the colours and not the legend, the discs' marks are dropped.
    """

    _explained: tuple[object, object] | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        """`replace` copies `_explained`, which has the legend and the colours that it came with."""
        legend, colours = self._explained or (None, None)
        if legend is self.legend and colours is not self.colours:
            kept = [mark for mark in self.legend if mark.shape not in ("agent", "object")]
            object.__setattr__(self, "legend", kept)
        if self.colours is not GREY:
            object.__setattr__(self, "_explained", (self.legend, self.colours))


def notes_of(scene: Scene, n_seats: int) -> dict[str, Array]:
    """Its checked `notes`."""
    notes = {label: np.asarray(values) for label, values in scene.notes.items()}
    for label, values in notes.items():
        if values.shape != (n_seats,):
            shape = values.shape
            raise UsageError(f"Scene.notes[{label!r}] needs one value an agent, not {shape}.")
    return notes


def format_name(name: str) -> str:
    """An event's or a measure's name as the viewer writes it."""
    return name.replace("_", " ")


def format_value(value: object) -> str:
    """A value as the viewer writes it."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return f"{int(value):,}"
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return f"{float(value):z,.2f}"
    return "none" if value is None else str(value)
