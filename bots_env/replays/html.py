"""The HTML player: one file, with each cycle's `Scene` as data. It knows no game."""

import base64
import gzip
import hashlib
import html
import json
import math
from collections import defaultdict
from importlib import resources
from string import Template
from typing import NamedTuple

import numpy as np

from bots_env.errors import UsageError
from bots_env.physics.worlds import AX, AY
from bots_env.policies.names import printable
from bots_env.render.display import PLAYBACKS, RENDER_FPS
from bots_env.render.drawing import legend, palette
from bots_env.render.drawing.pieces import Looks, looks_of
from bots_env.render.drawing.trails import LONGEST_MOVE, trail_length
from bots_env.replays.commentary import Commentary
from bots_env.replays.playback import Playback
from bots_env.replays.standings import label_of
from bots_env.scenarios.scene import WHITE, Scene, format_value, notes_of
from bots_env.scenarios.settings import team_of

MAX_POINTS = 10_000_000
"""Cycles times discs."""

_NOTEBOOK_POINTS = 500_000
_NOTEBOOK_HEIGHT = 720
_SCRIPTS = ("data.js", "arena.js", "timeline.js", "panel.js", "player.js")


def page_of(playback: Playback, cycles: range) -> str:
    """The player of some cycles. Its data is in base64 and its script writes only text.

    So no name of a policy or a game can become markup.
    """
    if len(cycles) * playback.settings.n_discs > MAX_POINTS:
        raise UsageError(
            f"A player holds {MAX_POINTS:,} cycles x discs, which is "
            f"{MAX_POINTS // playback.settings.n_discs:,} cycles of this replay. Choose some with "
            "start and stop."
        )
    text = json.dumps(_data_of(playback, cycles), separators=(",", ":"), allow_nan=False)
    script = "\n".join(['"use strict";', *map(_source, _SCRIPTS)])
    colours = {n: c for n, c in vars(palette).items() if n.isupper()}
    colours |= {"WHITE": WHITE, "EVENT": legend.EVENT_COLOUR}
    length = playback.header.length
    part = f": a part, cycles {cycles[0]:,} to {cycles[-1]:,} of {length:,}"
    return Template(_source("player.html")).substitute(
        title=html.escape(playback.title + ("" if len(cycles) > length else part)),
        colours="".join(
            f"--{name.lower()}:{palette.as_hex(colour)};" for name, colour in colours.items()
        ),
        style=_source("player.css"),
        data=_base64(gzip.compress(text.encode(), 6, mtime=0)),
        script=script,
        digest=_base64(hashlib.sha256(script.encode()).digest()),
    )


def notebook_frame(playback: Playback) -> str:
    """The page in a frame of its own; or, if it would swamp a notebook, what to do instead."""
    cycles, n_discs = range(playback.header.length + 1), playback.settings.n_discs
    if (points := len(cycles) * n_discs) > _NOTEBOOK_POINTS:
        stop = f", stop={MAX_POINTS // n_discs - 1}" if points > MAX_POINTS else ""
        return (
            f"<p>This replay is too large to embed ({points:,} cycles x discs; the limit is "
            f'{_NOTEBOOK_POINTS:,}), so call <code>replay.export("replay.html"{stop})</code> and '
            "open that file.</p>"
        )
    return (
        f'<iframe title="{html.escape(playback.title)}" sandbox="allow-scripts" '
        f'style="width:100%;height:{_NOTEBOOK_HEIGHT}px;border:0" '
        f'srcdoc="{html.escape(page_of(playback, cycles))}"></iframe>'
    )


def _source(name: str) -> str:
    return (resources.files(__package__) / "player" / name).read_text("utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _data_of(playback: Playback, cycles: range) -> dict[str, object]:
    """What the class `Episode` of player/data.js reads."""
    settings, drawn, span = playback.settings, playback.drawn, slice(cycles.start, cycles.stop)
    shares = np.nan_to_num(playback.positions[span]) / (drawn.width, drawn.height)
    commentary = Commentary(playback)
    return {
        "facts": commentary.facts(),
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
        "groups": [*commentary.standings.groups.values()],
        "sample_size": legend.SAMPLE_SIZE,
        "events": [_events(playback, commentary, name, cycles) for name in playback.happenings],
        **_scenes(playback, cycles),
        **_standings(playback, commentary, cycles),
    }


def _events(playback: Playback, commentary: Commentary, name: str, cycles: range) -> list[object]:
    """Those of one kind. Any before the first cycle only count, and have no story."""
    rows = playback.happenings[name]
    rows = rows[rows[:, 0] <= cycles[-1]]
    n_before = int(rows[:, 0].searchsorted(cycles[0]))
    stories: list[object] = [None] * n_before
    for cycle, seat, times in rows[n_before:].tolist():
        if cycle != playback.cycle:
            playback.seek(cycle)
        stories.append(commentary.story(name, seat, times))
    return [label_of(name), *rows.T.tolist(), stories]


class _Track(NamedTuple):
    """The cycles at which something changes, and the value that it then takes."""

    cycles: list[int]
    values: list[object]

    def note(self, cycle: int, value: object) -> None:
        if not self.values or self.values[-1] != value:
            self.cycles.append(cycle)
            self.values.append(value)


def _standings(playback: Playback, commentary: Commentary, cycles: range) -> dict[str, object]:
    """A track for each place in the table, of its group's index and its cells."""
    places: dict[int, _Track] = defaultdict(lambda: _Track([], []))
    note = _Track([], [])
    indices = {name: k for k, name in enumerate(commentary.standings.groups)}
    for cycle in cycles:
        playback.seek(cycle)
        table = commentary.table()
        note.note(cycle, table.note)
        for place, (group, cells) in enumerate(table.rows):
            places[place].note(cycle, [indices[group.name], *cells])
    return {"columns": table.columns, "places": [*places.values()], "note": note}


def _scenes(playback: Playback, cycles: range) -> dict[str, object]:
    """A track for each part of the scenes, for each disc's looks and for each seat's notes."""
    n_discs, n_seats = playback.settings.n_discs, playback.settings.n_seats
    parts: dict[str, _Track] = defaultdict(lambda: _Track([], []))
    discs = [_Track([], []) for _ in range(n_discs)]
    notes = [_Track([], []) for _ in range(n_seats)]
    said = np.empty((len(cycles), *playback.world.said.shape), np.int8)
    has_events = bool(playback.happenings)
    last_looks = np.full((n_discs, 6), np.nan)
    last_notes: dict[int, list[object]] = {}
    thrusts = np.empty((len(cycles), n_seats, 2), np.int8)
    for cycle in cycles:
        playback.seek(cycle)
        facing = playback.world.facing[:n_seats, None]
        thrusts[cycle - cycles.start] = 127 * facing * playback.actions[:, [AX, AY]]
        said[cycle - cycles.start] = playback.world.said
        with playback.drawing():
            scene = playback.scene()
            looks, columns = looks_of(scene, n_discs), notes_of(scene, n_seats)
            for name, value in _words_and_zones(scene, looks).items():
                parts[name].note(cycle, value)
            parts["goal"].note(cycle, legend.goal_of(playback.scenario, scene))
            parts["legend"].note(cycle, legend.legend_of(scene, playback.world, has_events))
        parts["labels"].note(cycle, [*map(str, columns)])

        # Formatting is slow, so only the looks and the notes that have changed are formatted.
        now = np.column_stack([looks.colours, looks.sizes, looks.hollow, playback.solid])
        for k in np.flatnonzero((now != last_looks).any(axis=1)).tolist():
            *colour, size, hollow, solid = now[k].tolist()
            discs[k].note(cycle, [palette.as_hex(colour), round(size, 3), int(hollow), int(solid)])
        last_looks = now
        lists = [column.tolist() for column in columns.values()]
        for k, *values in zip(range(n_seats), *lists, strict=True):
            if values != last_notes.get(k):
                notes[k].note(cycle, [*map(format_value, values)])
                last_notes[k] = values
    arrays = {"thrusts": _base64(thrusts.tobytes()), "said": _base64(said.tobytes())}
    return {**parts, **arrays, "discs": discs, "notes": notes, "bits": said.shape[2]}


def _words_and_zones(scene: Scene, looks: Looks) -> dict[str, object]:
    return {
        "arrows": looks.links.ravel().tolist(),
        "captions": [*looks.labels.items()],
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
