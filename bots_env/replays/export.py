"""From a replay to a file for people: the player, a video, or a figure for a paper."""

import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bots_env import charts
from bots_env.arrays import Array
from bots_env.errors import UsageError, UsageTypeError, unknown, whole_number
from bots_env.files import replacing
from bots_env.policies.names import printable
from bots_env.render import check_pygame
from bots_env.render.display import RENDER_FPS, checked_every
from bots_env.render.drawing.camera import FRAME_SIDE, Camera, checked_side, frame_size
from bots_env.render.drawing.pieces import Looks, looks_of
from bots_env.replays.html import page_of
from bots_env.replays.playback import Playback
from bots_env.replays.standings import groups_of
from bots_env.scenarios.scene import format_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_VIDEOS = (".gif", ".mp4")
_KINDS = (".html", *_VIDEOS, *charts.FORMATS)
_KINDS_THAT_TAKE = {"figure": charts.FORMATS, "size": _VIDEOS + charts.FORMATS, "every": _VIDEOS}
_FIGURES = ("paths", "time")

_SIDE, _DPI = 3.6, 200  # of a figure: inches on the arena's longer side
_LIGHTEST = 0.62  # a game's colours are chosen for a dark ground, and a figure's is white
_LUMA = (0.299, 0.587, 0.114)
_STRETCHES = 100  # of a path, each with the colour that its disc then had
_MOST_VECTORS = 100_000  # beyond so many points, an SVG or a PDF has the paths as pixels
_CELLS = 40
_MOST_PANELS = 4
_LONGEST_TITLE = 48


class Options(NamedTuple):
    """The keywords of `Replay.export`, not yet checked."""

    start: int
    stop: int | None
    figure: str | None
    size: int | None
    every: int | None
    overwrite: bool


def export(playback: Playback, path: str | os.PathLike[str], options: Options) -> None:
    if not isinstance(path, str | os.PathLike):
        raise UsageTypeError(f"A replay is exported to the path of a file, not {path!r:.80}.")
    kind = Path(path).suffix.lower()
    if kind not in _KINDS:
        raise UsageError(f"Cannot export to {path}: the name must end in {', '.join(_KINDS)}.")
    for name, kinds in _KINDS_THAT_TAKE.items():
        if getattr(options, name) is not None and kind not in kinds:
            raise UsageError(f"{name} is for {', '.join(kinds)}, not {kind}.")
    length = playback.header.length
    least = 1 if kind == ".html" else 0  # a player needs two cycles
    start = whole_number("start", options.start, 0, length - least)
    stop = length if options.stop is None else options.stop
    cycles = range(start, whole_number("stop", stop, start + least, length) + 1)

    if kind == ".html":
        with replacing(path, options.overwrite) as scratch:
            scratch.write_text(page_of(playback, cycles), "utf-8")
    elif kind in _VIDEOS:
        _write_video(playback, path, cycles, options)
    else:
        _write_figure(playback, Path(path), cycles, options)


def _write_video(
    playback: Playback, path: str | os.PathLike[str], cycles: range, options: Options
) -> None:
    check_pygame()
    from bots_env.render.video import writing_video

    every = 1 if options.every is None else checked_every("every", options.every)
    side = FRAME_SIDE if options.size is None else checked_side("size", options.size)
    size = frame_size(playback.drawn, side)
    with writing_video(path, size, RENDER_FPS / every, options.overwrite) as add:
        for cycle in [*cycles[:-1:every], cycles[-1]]:
            playback.seek(cycle)
            add(playback.picture(Camera.fitting(playback.drawn, size)))


def _write_figure(playback: Playback, path: Path, cycles: range, options: Options) -> None:
    if options.figure not in (None, *_FIGURES):
        raise UsageError(unknown("figure", options.figure, _FIGURES))
    dpi = _DPI if options.size is None else checked_side("size", options.size) / _SIDE
    charts.check_can_plot(path, options.overwrite)
    from matplotlib import rc_context

    arena = playback.drawn
    longer = max(arena.width, arena.height)
    width = max(_SIDE * arena.width / longer, 2)
    height = max(_SIDE * arena.height / longer, 1.2) + 0.6  # with the title and the label
    if options.figure == "time":
        width = width * len(_groups_of(playback)) + 0.9  # with the colour bar
    with (
        rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}),  # venues refuse Type 3 fonts
        charts.new_chart(path, width, height, dpi, overwrite=options.overwrite) as chart,
    ):
        if options.figure == "time":
            _plot_time(chart, playback, cycles)
        else:
            _plot_paths(chart.subplots(), playback, cycles)


def _plot_paths(axes: "Axes", playback: Playback, cycles: range) -> None:
    """An agent's path grows stronger with time. Outlines mark where the discs began."""
    from matplotlib.collections import EllipseCollection, LineCollection

    discs = np.flatnonzero(playback.present)
    is_agent = discs < playback.settings.n_seats
    bounds = np.unique(np.linspace(cycles[0], cycles[-1], _STRETCHES + 1).round().astype(int))
    width = float(np.clip(25 / (len(cycles) * is_agent.sum()) ** 0.4, 0.25, 1.2))
    as_pixels = len(cycles) * len(discs) > _MOST_VECTORS
    for first, last in itertools.pairwise(bounds.tolist()):
        inks = _inks(_looks_at(playback, first).colours)[discs]
        paths = playback.positions[first : last + 1, discs].swapaxes(0, 1)
        moves = is_agent & (paths != paths[:, :1]).any(axis=(1, 2))
        strength = 0.2 + 0.7 * (last - cycles[0]) / (len(cycles) - 1)
        lines = LineCollection(list(paths[moves]), colors=inks[moves], lw=width, alpha=strength)
        lines.set(capstyle="butt", rasterized=as_pixels)
        axes.add_collection(lines)

    def add_discs(cycle: int, shares: Array, **style: object) -> None:
        sizes, centres = 2 * playback.drawn.radius * shares, playback.positions[cycle, discs]
        place = {"offsets": centres, "offset_transform": axes.transData, "zorder": 3}
        axes.add_collection(EllipseCollection(sizes, sizes, 0, units="xy", **place, **style))

    inks = _inks(_looks_at(playback, cycles[0]).colours)[discs]
    add_discs(cycles[0], np.where(is_agent, 0.35, 1), fc="none", ec=inks, lw=0.5)
    looks = _looks_at(playback, cycles[-1])
    inks = _inks(looks.colours)[discs]
    fills = np.where(looks.hollow[discs, None], 1.0, inks)
    add_discs(cycles[-1], looks.sizes[discs], fc=fills, ec=0.7 * inks, lw=0.7)
    scores = [f"{score.label} {format_value(score.value)}" for score in playback.scene().scores]
    _plot_arena(axes, playback, _span(cycles).capitalize(), ", ".join(scores))


def _plot_time(chart: "Figure", playback: Playback, cycles: range) -> None:
    """All panels have one scale: a cell's share of the group's time, over an even share."""
    from matplotlib.colors import PowerNorm

    sides = height, width = playback.drawn.height, playback.drawn.width
    cells = [max(round(_CELLS * side / max(sides)), 1) for side in sides]
    shares = {}
    for title, seats in _groups_of(playback).items():
        x, y = playback.positions[cycles.start : cycles.stop, seats].reshape(-1, 2).T
        counts = np.histogram2d(y, x, cells, [(0, height), (0, width)])[0]
        shares[title] = counts * counts.size / len(x)
    most = max(1, *(share.max() for share in shares.values()))
    scale, extent = PowerNorm(0.5, 0, most), (0, width, height, 0)
    playback.seek(cycles[-1])
    panels = chart.subplots(1, len(shares), squeeze=False)[0]
    for axes, (title, share) in zip(panels, shares.items(), strict=True):
        image = axes.imshow(share, "bone_r", scale, extent=extent, interpolation="nearest")
        _plot_arena(axes, playback, title, _span(cycles))
    ticks = [0, 1, *(round(most * share) for share in (0.25, 0.6, 0.95) if most * share > 2)]
    bar = chart.colorbar(image, ax=panels, shrink=0.9, pad=0.02, ticks=ticks)
    bar.set_label("Time (1 is even)", fontsize=9)
    bar.ax.tick_params(labelsize=8)


def _groups_of(playback: Playback) -> dict[str, list[int]]:
    """Each panel's title and seats: one for each policy of each team, or if too many, each team."""
    groups = groups_of(playback.header.line_up, playback.present)
    level = "Team" if sum(group.level == "Policy" for group in groups) > _MOST_PANELS else "Policy"
    return {group.name: group.seats for group in groups if group.level == level}


def _plot_arena(axes: "Axes", playback: Playback, title: str, label: str) -> None:
    """The walls, the zones of the present cycle, a title above and a label below."""
    from matplotlib.patches import Rectangle

    arena = playback.drawn
    axes.set(xlim=(0, arena.width), ylim=(arena.height, 0), xticks=[], yticks=[], aspect=1)
    if len(title) > _LONGEST_TITLE:
        title = f"{title[: _LONGEST_TITLE - 3]}..."
    axes.set_title(printable(title), fontsize=9, parse_math=False)
    axes.set_xlabel(printable(label), fontsize=9, parse_math=False)
    for zone in playback.scene().zones:
        (x0, y0, x1, y1), ink = zone.box, _inks(zone.colour)
        axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, ec=ink, lw=0.9, ls="--"))


def _looks_at(playback: Playback, cycle: int) -> Looks:
    playback.seek(cycle)
    return looks_of(playback.scene(), playback.settings.n_discs)


def _inks(colours: ArrayLike) -> Array:
    """The colours from 0 to 1, and dark enough for white paper."""
    inks = np.asarray(colours, float).clip(0, 255) / 255
    return np.asarray(inks * _LIGHTEST / np.maximum(inks @ _LUMA, _LIGHTEST)[..., None])


def _span(cycles: range) -> str:
    return f"cycles {cycles[0]:,} to {cycles[-1]:,}" if len(cycles) > 1 else f"cycle {cycles[0]:,}"
