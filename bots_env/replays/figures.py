"""Figures for papers, on a light ground: the discs' paths, and where each team spends its time."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bots_env.arrays import Array
from bots_env.charts import check_can_plot, new_chart
from bots_env.errors import UsageError, unknown
from bots_env.policies.names import printable
from bots_env.render.drawing.pieces import looks_of
from bots_env.replays.playback import Playback
from bots_env.scenarios.scene import Scene, format_value
from bots_env.scenarios.settings import team_of

FIGURES = ("paths", "time")

_SIDE, _DPI = 3.6, 200  # inches of the arena's longer side
_LIGHTEST = 0.62  # a game's colours are chosen for a dark ground
_LUMA = (0.299, 0.587, 0.114)
_STRETCHES = 100  # of a path, each with the colour that its disc then had
_MOST_VECTORS = 100_000  # beyond so many points, an SVG or a PDF has the paths as pixels
_CELLS = 40
_MOST_PANELS = 4
_LONGEST_TITLE = 48
_AS_TEXT: Any = {"pdf.fonttype": 42, "svg.fonttype": "none"}  # many venues refuse Type 3 fonts


def draw_figure(
    playback: Playback, path: Path, cycles: range, kind: Any, side: int | None, overwrite: bool
) -> None:
    if kind is not None and (not isinstance(kind, str) or kind not in FIGURES):
        raise UsageError(unknown("figure", kind, FIGURES))
    check_can_plot(path, overwrite)
    from matplotlib import rc_context

    settings = playback.drawn
    groups = _groups_of(playback) if kind == "time" else {"": np.arange(0)}
    longer = max(settings.width, settings.height)
    width, height = (_SIDE * length / longer for length in (settings.width, settings.height))
    size = max(width, 2) * len(groups) + 0.9 * (kind == "time"), max(height, 1.2) + 0.6
    dpi = _DPI if side is None else side / _SIDE
    with rc_context(_AS_TEXT), new_chart(path, *size, dpi, overwrite=overwrite) as chart:
        panels = chart.subplots(1, len(groups), squeeze=False)[0]
        if kind == "time":
            _draw_time(chart, panels, playback, cycles, groups)
        else:
            _draw_paths(panels[0], playback, cycles)


def _groups_of(playback: Playback) -> dict[str, Array]:
    """Each panel's title and seats: one for each policy of each team, or if too many, each team."""
    by_policy, by_team = defaultdict(list), defaultdict(list)
    for seat, (name, policy) in enumerate(playback.header.line_up.items()):
        if playback.present[seat]:
            team = team_of(name)
            by_policy[team, policy].append(seat)
            by_team[team].append(seat)
    if len(by_policy) > _MOST_PANELS:
        return {team: np.array(seats) for team, seats in by_team.items()}
    return {
        f"{team}: {len(seats):,} x {policy}": np.array(seats)
        for (team, policy), seats in by_policy.items()
    }


def _inks(colours: ArrayLike) -> Array:
    """From 0 to 1, and dark enough for white paper."""
    inks = np.asarray(colours, float).clip(0, 255) / 255
    return np.asarray(inks * _LIGHTEST / np.maximum(inks @ _LUMA, _LIGHTEST)[..., None])


def _draw_arena(axes: Any, settings: Any, scene: Scene, title: str) -> None:
    from matplotlib.patches import Rectangle

    axes.set(xlim=(0, settings.width), ylim=(settings.height, 0), xticks=[], yticks=[], aspect=1)
    shown = title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 3]}..."
    axes.set_title(printable(shown), fontsize=9, parse_math=False)
    for zone in scene.zones:
        (x0, y0, x1, y1), ink = zone.box, _inks(zone.colour)
        axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, ec=ink, lw=0.9, ls="--"))


def _span(cycles: range) -> str:
    return f"cycles {cycles[0]:,} to {cycles[-1]:,}" if cycles[1:] else f"cycle {cycles[0]:,}"


def _draw_paths(axes: Any, playback: Playback, cycles: range) -> None:
    """An agent's path grows stronger with time. Outlines mark where the discs began."""
    from matplotlib.collections import EllipseCollection, LineCollection

    settings, plain = playback.drawn, playback.settings
    discs = np.flatnonzero(playback.present)
    is_agent = discs < plain.n_seats
    bounds = np.unique(np.linspace(cycles[0], cycles[-1], _STRETCHES + 1).round().astype(int))
    width = float(np.clip(25 / (len(cycles) * is_agent.sum()) ** 0.4, 0.25, 1.2))
    as_pixels = len(cycles) * len(discs) > _MOST_VECTORS
    for first, last in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
        playback.seek(first)
        inks = _inks(looks_of(playback.scene(), plain.n_discs).colours)[discs]
        paths = playback.positions[first : last + 1, discs].swapaxes(0, 1)
        moves = is_agent & (paths != paths[:, :1]).any(axis=(1, 2))
        strength = 0.2 + 0.7 * (last - cycles[0]) / (len(cycles) - 1)
        lines = LineCollection(list(paths[moves]), colors=inks[moves], lw=width, alpha=strength)
        lines.set(capstyle="butt", rasterized=as_pixels)
        axes.add_collection(lines)

    playback.seek(cycles[0])
    begun = _inks(looks_of(playback.scene(), plain.n_discs).colours)[discs]
    playback.seek(cycles[-1])
    scene = playback.scene()
    looks = looks_of(scene, plain.n_discs)
    inks = _inks(looks.colours)[discs]
    fills = np.where(looks.hollow[discs, None], 1.0, inks)
    for cycle, shares, style in (
        (cycles[0], np.where(is_agent, 0.35, 1), {"fc": "none", "ec": begun, "lw": 0.5}),
        (cycles[-1], looks.sizes[discs], {"fc": fills, "ec": 0.7 * inks, "lw": 0.7}),
    ):
        sizes, centres = 2 * settings.radius * shares, playback.positions[cycle, discs]
        place = {"offsets": centres, "offset_transform": axes.transData, "zorder": 3}
        axes.add_collection(EllipseCollection(sizes, sizes, 0, units="xy", **place, **style))
    scores = ", ".join(f"{score.label} {format_value(score.value)}" for score in scene.scores)
    _draw_arena(axes, settings, scene, _span(cycles).capitalize())
    axes.set_xlabel(printable(scores), fontsize=9, parse_math=False)


def _draw_time(
    chart: Any, panels: Any, playback: Playback, cycles: range, groups: dict[str, Array]
) -> None:
    """All panels have one scale: a cell's share of the group's time, over an even share."""
    from matplotlib.colors import PowerNorm

    settings = playback.drawn
    sides = (settings.height, settings.width)
    cells = [max(round(_CELLS * side / max(sides)), 1) for side in sides]
    shares = {}
    for title, seats in groups.items():
        x, y = playback.positions[cycles.start : cycles.stop, seats].reshape(-1, 2).T
        counts = np.histogram2d(y, x, cells, [(0, side) for side in sides])[0]
        shares[title] = counts * counts.size / len(x)
    most = max(1, *(share.max() for share in shares.values()))
    scale = PowerNorm(0.5, 0, most)
    playback.seek(cycles[-1])
    scene, extent = playback.scene(), (0, settings.width, settings.height, 0)
    for axes, (title, share) in zip(panels, shares.items(), strict=True):
        image = axes.imshow(share, "bone_r", scale, extent=extent, interpolation="nearest")
        _draw_arena(axes, settings, scene, title)
        axes.set_xlabel(_span(cycles), fontsize=9)
    ticks = [0, 1, *(round(most * share) for share in (0.25, 0.6, 0.95) if most * share > 2)]
    bar = chart.colorbar(image, ax=panels, shrink=0.9, pad=0.02, ticks=ticks)
    bar.set_label("Time (1 is even)", fontsize=9)
    bar.ax.tick_params(labelsize=8)
