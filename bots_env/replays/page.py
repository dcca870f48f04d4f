"""The HTML player: one file, with each cycle's `Scene` as data. It knows no game."""

import base64
import gzip
import hashlib
import html
import json
import math
from importlib import resources
from string import Template
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.policies.names import printable
from bots_env.render.display import PLAYBACKS, RENDER_FPS
from bots_env.render.drawing import palette
from bots_env.render.drawing.pieces import looks_of
from bots_env.render.drawing.trails import LONGEST_MOVE, trail_length
from bots_env.replays.playback import Playback
from bots_env.scenarios.scene import WHITE, Scene, format_value, notes_of
from bots_env.scenarios.settings import team_of

MAX_POINTS = 10_000_000
"""Cycles times discs."""

_NOTEBOOK_POINTS = 500_000
_NOTEBOOK_HEIGHT = 640
_SCRIPTS = ("data.js", "arena.js", "timeline.js", "player.js")


def page_of(playback: Playback, cycles: range) -> str:
    """The data is in base64 and the script only writes text, so no name can become markup."""
    if len(cycles) * playback.settings.n_discs > MAX_POINTS:
        raise UsageError(
            f"A player holds {MAX_POINTS:,} cycles x discs, which is "
            f"{MAX_POINTS // playback.settings.n_discs:,} cycles of this replay. Choose some with "
            "start and stop."
        )
    text = json.dumps(_data_of(playback, cycles), separators=(",", ":"), allow_nan=False)
    script = "\n".join(['"use strict";', *map(_source, _SCRIPTS)])
    colours = {"WHITE": WHITE} | {n: c for n, c in vars(palette).items() if n.isupper()}
    return Template(_source("player.html")).substitute(
        title=html.escape(playback.title),
        colours="".join(
            f"--{name.lower()}:{palette.as_hex(colour)};" for name, colour in colours.items()
        ),
        style=_source("player.css"),
        data=_base64(gzip.compress(text.encode(), 6, mtime=0)),
        script=script,
        digest=_base64(hashlib.sha256(script.encode()).digest()),
    )


def notebook_frame(playback: Playback) -> str | None:
    """The page in a frame of its own; or None, for plain text, if it would swamp a notebook."""
    cycles = range(playback.header.length + 1)
    if len(cycles) * playback.settings.n_discs > _NOTEBOOK_POINTS:
        return None
    return (
        f'<iframe title="{html.escape(playback.title)}" sandbox="allow-scripts" '
        f'style="width:100%;height:{_NOTEBOOK_HEIGHT}px;border:0" '
        f'srcdoc="{html.escape(page_of(playback, cycles))}"></iframe>'
    )


def _source(name: str) -> str:
    return (resources.files(__package__) / "player" / name).read_text("utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _data_of(playback: Playback, cycles: range) -> dict[str, Any]:
    settings, drawn, span = playback.settings, playback.drawn, slice(cycles.start, cycles.stop)
    shares = np.nan_to_num(playback.positions[span]) / (drawn.width, drawn.height)

    def within(rows: Array) -> Any:
        return rows[rows[:, 0] <= cycles[-1]].T.tolist()

    return {
        "facts": playback.facts(),
        "first": cycles[0],
        "last": cycles[-1],
        "fps": RENDER_FPS,
        "speeds": PLAYBACKS,
        "trail": trail_length(settings.n_discs),
        "longest_move": LONGEST_MOVE * drawn.max_speed,
        **{name: getattr(drawn, name) for name in ("width", "height", "radius", "max_speed")},
        "seats": [
            [seat, printable(policy), drawn.sight_of(team_of(seat))]
            for seat, policy in playback.header.line_up.items()
        ],
        "present": playback.present.tolist(),
        "positions": _base64((shares.clip(0, 1) * 65535).round().astype("<u2").tobytes()),
        "events": [
            [label, *within(playback.happenings[name])]
            for name, label in playback.event_labels.items()
        ],
        **_scenes(playback, cycles),
    }


def _scenes(playback: Playback, cycles: range) -> dict[str, Any]:
    """Each part of the scenes, as the cycles at which it changes and the values that it takes."""
    settings = playback.settings
    whole: dict[str, Any] = {}
    discs: list[Any] = [([], []) for _ in range(settings.n_discs)]
    notes: list[Any] = [([], []) for _ in range(settings.n_seats)]
    before = np.full((settings.n_discs, 6), np.nan)
    thrusts = np.empty((len(cycles), settings.n_seats, 2), np.int8)
    for cycle in cycles:
        playback.seek(cycle)
        facing = playback.world.facing[: settings.n_seats, None]
        thrusts[cycle - cycles.start] = 127 * facing * playback.actions[:, :2]
        with playback.drawing():
            scene = playback.scene()
            looks = looks_of(scene, settings.n_discs)
            for name, value in _words_and_zones(scene, looks.links).items():
                _note(whole.setdefault(name, ([], [])), cycle, value)
            columns = notes_of(scene, settings.n_seats)
        now = np.column_stack([looks.colours, looks.sizes, looks.hollow, playback.solid])
        for k in np.flatnonzero((now != before).any(axis=1)).tolist():
            *colour, size, hollow, solid = now[k].tolist()
            _note(
                discs[k], cycle, [palette.as_hex(colour), round(size, 3), int(hollow), int(solid)]
            )
        before = now
        _note(whole.setdefault("labels", ([], [])), cycle, [*map(str, columns)])
        for own, *values in zip(notes, *(each.tolist() for each in columns.values()), strict=True):
            _note(own, cycle, values)
    notes = [_as_words(*own) for own in notes]
    return {**whole, "discs": discs, "notes": notes, "thrusts": _base64(thrusts.tobytes())}


def _note(track: tuple[list[int], list[Any]], cycle: int, value: Any) -> None:
    cycles, values = track
    if not values or values[-1] != value:
        cycles.append(cycle)
        values.append(value)


def _as_words(cycles: list[int], rows: list[list[Any]]) -> tuple[list[int], list[Any]]:
    track: Any = ([], [])
    for cycle, row in zip(cycles, rows, strict=True):
        _note(track, cycle, [*map(format_value, row)])
    return track  # type: ignore[no-any-return]


def _words_and_zones(scene: Scene, links: Array) -> dict[str, Any]:
    return {
        "arrows": links.ravel().tolist(),
        "zones": [
            [*map(float, z.box), palette.as_hex(z.colour), str(z.label)] for z in scene.zones
        ],
        "scores": [
            [str(s.label), format_value(s.value), _for_plot(s.value), palette.as_hex(s.colour)]
            for s in scene.scores
        ],
        "status": str(scene.status),
        "banner": str(scene.banner),
    }


def _for_plot(value: float) -> float | None:
    return float(f"{value:.4g}") if math.isfinite(value) else None
