"""From a replay to a file for people: which kind it is, and what may be said of that kind."""

import os
from pathlib import Path
from typing import Any

from bots_env import charts
from bots_env.errors import UsageError, UsageTypeError, whole_number
from bots_env.files import replacing
from bots_env.render import check_pygame
from bots_env.render.display import RENDER_FPS, checked_every
from bots_env.render.drawing.camera import FRAME_SIDE, Camera, checked_side, frame_size
from bots_env.replays.figures import draw_figure
from bots_env.replays.page import page_of
from bots_env.replays.playback import Playback

_VIDEOS = (".gif", ".mp4")
_KINDS_THAT_TAKE = {"figure": charts.FORMATS, "size": _VIDEOS + charts.FORMATS, "every": _VIDEOS}


def export(
    playback: Playback, path: Any, start: Any, stop: Any, overwrite: bool, **options: Any
) -> None:
    """`options` has each key of `_KINDS_THAT_TAKE`, with None where it was not given."""
    if not isinstance(path, str | os.PathLike):
        raise UsageTypeError(f"A replay is exported to the path of a file, not {path!r:.80}.")
    kind, kinds = Path(path).suffix.lower(), (".html", *_VIDEOS, *charts.FORMATS)
    if kind not in kinds:
        raise UsageError(f"Cannot export to {path}: the name must end in {', '.join(kinds)}.")
    for name, value in options.items():
        if value is not None and kind not in _KINDS_THAT_TAKE[name]:
            raise UsageError(f"{name} is for {', '.join(_KINDS_THAT_TAKE[name])}, not {kind}.")
    length, least = playback.header.length, int(kind == ".html")  # a player needs two cycles
    start = whole_number("start", start, 0, length - least)
    stop = length if stop is None else whole_number("stop", stop, start + least, length)
    side = None if options["size"] is None else checked_side("size", options["size"])
    cycles = range(start, stop + 1)
    if kind == ".html":
        with replacing(path, overwrite) as scratch:
            scratch.write_text(page_of(playback, cycles), "utf-8")
    elif kind in _VIDEOS:
        _record(playback, path, cycles, side or FRAME_SIDE, options["every"], overwrite)
    else:
        draw_figure(playback, Path(path), cycles, options["figure"], side, overwrite)


def _record(
    playback: Playback, path: Any, cycles: range, side: int, every: Any, overwrite: bool
) -> None:
    check_pygame()
    from bots_env.render.recording import recording

    every = 1 if every is None else checked_every("every", every)
    size = frame_size(playback.drawn, side)
    with recording(path, size, RENDER_FPS / every, overwrite) as add:
        for cycle in [*cycles[:-1:every], cycles[-1]]:
            playback.seek(cycle)
            add(playback.picture(Camera.fitting(playback.drawn, size)))
