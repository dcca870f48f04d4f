"""Charts. matplotlib is the `plot` extra, and is imported only when one is drawn."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bots_env.authoring import Array
from bots_env.errors import UsageError, require_extra
from bots_env.files import check_writable, replacing

BLUE, ORANGE = "#0072b2", "#d55e00"

_FORMATS = (".png", ".svg", ".pdf")


def check_can_plot(path: Path) -> None:
    """Refuse, before the work, a chart that could not be written after it."""
    require_extra("matplotlib", "plot", "Drawing a chart")
    if path.suffix.lower() not in _FORMATS:
        raise UsageError(f"The name of a chart must end in {', '.join(_FORMATS)}; not {path}.")
    check_writable(path)


@contextlib.contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Any]:
    """A figure, of a size in inches, that is saved when the block ends."""
    from matplotlib.figure import Figure

    with replacing(path) as scratch:
        chart = Figure((width, height), dpi=90, layout="constrained")
        yield chart
        chart.savefig(scratch)


def learning_curve(curve: Sequence[dict[str, float]], path: Path) -> None:
    """The last figure of each point is drawn: the game's payoff, or else the return."""
    name = [*curve[0]][-1] if curve else "return"
    with figure(path, 4, 3) as chart:
        axes = chart.subplots()
        millions = [point["decisions"] / 1e6 for point in curve]
        axes.plot(millions, [point[name] for point in curve], ".-", color=BLUE)
        minutes = curve[-1]["seconds"] / 60 if curve else 0
        axes.set(xlabel="Million decisions", ylabel=f"Mean {name} of training episodes")
        axes.set_title(f"{path.stem}: {minutes:.1f} minutes" if curve else "No episode has ended")
        axes.grid(alpha=0.3)


def heat_map(axes: Any, values: Array, ticks: Sequence[Any], spec: str) -> None:
    """A square table of numbers, shaded red above 0 and blue below."""
    extent = np.abs(values).max() or 1
    axes.imshow(values, cmap="RdBu_r", vmin=-extent, vmax=extent)
    axes.set_xticks(range(len(ticks)), map(str, ticks))
    axes.set_yticks(range(len(ticks)), map(str, ticks))
    for (row, column), value in np.ndenumerate(values):
        ink = "white" if abs(value) > 0.6 * extent else "black"
        axes.text(column, row, format(value, spec), ha="center", va="center", color=ink)
