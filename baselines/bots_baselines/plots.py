"""The charts of trainings and tournaments."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from bots_env.authoring import Array
from bots_env.charts import new_chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE = "#0072b2", "#d55e00"

_LABEL_WIDTH = 36
_CURVE_INCHES, _DPI = (4, 3), 90


def learning_curve(curve: Sequence[dict[str, float]], path: Path, overwrite: bool) -> None:
    """Plot the last figure of each point, which is the game's payoff or else the return."""
    name = [*curve[0]][-1] if curve else "return"
    with new_chart(path, *_CURVE_INCHES, _DPI, overwrite=overwrite, Source=_stamp(curve)) as chart:
        axes = chart.subplots()
        millions = [point["decisions"] / 1e6 for point in curve]
        axes.plot(millions, [point[name] for point in curve], ".-", color=BLUE)
        minutes = curve[-1]["seconds"] / 60 if curve else 0
        axes.set(xlabel="Million decisions", ylabel=f"Mean {name} of training episodes")
        axes.set_title(
            f"{path.stem}: {minutes:.1f} minutes" if curve else "No episode has ended",
            parse_math=False,
        )
        axes.grid(alpha=0.3)


def is_curve_of(curve: Sequence[dict[str, float]], path: Path) -> bool:
    """Whether a file is this run's curve, at any stage. One with no stamp is known by its size."""
    try:
        with Image.open(path) as picture:
            if "Source" in picture.info:
                return picture.info["Source"] in (_stamp(curve), _stamp([]))
            is_chart = "Matplotlib" in picture.info.get("Software", "")
            return is_chart and picture.size == tuple(_DPI * side for side in _CURVE_INCHES)
    except OSError:
        return False


def _stamp(curve: Sequence[dict[str, float]]) -> str:
    """A text that no other run has, because the first point includes its time."""
    return f"bots-env train {curve[:1]}"


def cross_play(
    path: Path,
    means: Array,
    rows: Sequence[str],
    columns: Sequence[str],
    titles: dict[str, str],
    overwrite: bool = False,
) -> None:
    """The table of a tournament. Names are wrapped and given room, and never read as formulas."""
    wrapped = [textwrap.wrap(name, _LABEL_WIDTH) or [""] for name in rows]
    cell = max(0.8, 0.2 * max(map(len, wrapped)), 0.1 * max(map(len, columns)))
    margin = 1.3 + 0.09 * min(max(map(len, rows)), _LABEL_WIDTH)
    width, height = margin + cell * max(len(rows), 3), 1 + cell * len(rows)
    with new_chart(path, width, height, overwrite=overwrite) as chart:
        axes = chart.subplots()
        heat_map(axes, means, [*map("\n".join, wrapped)], columns, decimals=2)
        axes.set(**titles)


def heat_map(
    axes: "Axes", values: Array, rows: Sequence[object], columns: Sequence[object], decimals: int
) -> None:
    """A square table of numbers, shaded red above 0 and blue below."""
    extent = np.abs(values).max() or 1
    axes.imshow(values, cmap="RdBu_r", vmin=-extent, vmax=extent)
    axes.set_xticks(range(len(columns)), map(str, columns), parse_math=False)
    axes.set_yticks(range(len(rows)), map(str, rows), parse_math=False)
    for (row, column), value in np.ndenumerate(values):
        ink = "white" if abs(value) > 0.6 * extent else "black"
        text = format(value, f"+z.{decimals}f")
        axes.text(column, row, text, ha="center", va="center", color=ink)
