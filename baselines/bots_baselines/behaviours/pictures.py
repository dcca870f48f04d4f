"""A picture for each finding, and the map of win rates."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bots_baselines import plots
from bots_baselines.behaviours.findings import Figure, Finding
from bots_baselines.behaviours.outcomes import MAP_CYCLES, MAP_SIZES
from bots_env.authoring import Array
from bots_env.charts import new_chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_finding(finding: Finding, path: Path, overwrite: bool) -> None:
    """Bars for the figures, beside scenes of the first game."""
    widths = [1.4] + [1] * len(finding.frames)
    height = 3.6 if finding.frames else 2.2
    with new_chart(path, 3.2 * sum(widths), height, overwrite=overwrite) as chart:
        bars, *scenes = chart.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
        chart.suptitle(finding.claim)
        _draw_bars(bars, finding.figures)
        for axes, (caption, frame) in zip(scenes, finding.frames.items(), strict=True):
            axes.imshow(frame)
            axes.set_title(caption, fontsize=10)
            axes.axis("off")


def _draw_bars(axes: "Axes", figures: list[Figure]) -> None:
    for row, figure in enumerate(figures):
        estimate = figure.estimate
        axes.barh(row, np.nan_to_num(estimate.mean, posinf=0), 0.5, color=plots.BLUE)
        axes.plot([estimate.low, estimate.high], [row, row], "|-", color=plots.ORANGE)
    labels = (f"{textwrap.fill(f.name, 22)}: {f.estimate.mean:z{f.spec}}" for f in figures)
    axes.set_yticks(range(len(figures)), labels, fontsize=9)
    axes.set(ylim=(len(figures) - 0.3, -0.7), xlim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)


def draw_win_rates(rates: Array, path: Path, overwrite: bool) -> None:
    with new_chart(path, 5.2, 5, overwrite=overwrite) as chart:
        axes = chart.subplots()
        plots.heat_map(axes, 100 * rates, MAP_SIZES, MAP_SIZES, decimals=0)
        axes.invert_yaxis()
        axes.set(xlabel="Blue agents", ylabel="Red agents")
        axes.set_title(f"Red's wins less blue's in {MAP_CYCLES:,} cycles, %")
