"""The legend of a scene. Its samples are strokes, which the window and the player both draw."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

import numpy as np

from bots_env.errors import UsageError, unknown
from bots_env.render.drawing.palette import MUTED, WALL, clipped, tint
from bots_env.render.drawing.pieces import looks_of
from bots_env.scenarios.messages import bits_of
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.scene import PINK, WHITE, Colour, Mark, Scene, format_name
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.view import WorldView

SAMPLE_SIZE = (30, 20)
"""In pixels. The strokes of a sample count from its middle."""

EVENT_COLOUR = PINK
"""Of the ring round those whom an event involves."""

_SHAPES = get_args(Mark.__annotations__["shape"])
_MOST_COLOURS = 3  # of one kind of thing that a game has not explained; more share one line


class Stroke(NamedTuple):
    """A line with round ends. One of no length is a disc."""

    start: tuple[float, float]
    end: tuple[float, float]
    radius: float
    colour: Colour


class Entry(NamedTuple):
    meaning: str
    sample: list[Stroke]


def _dot(radius: float, colour: Colour, x: float = 0) -> Stroke:
    return Stroke((x, 0), (x, 0), radius, colour)


def _path(colour: Colour, *points: tuple[float, float]) -> list[Stroke]:
    return [Stroke(start, end, 0.8, colour) for start, end in itertools.pairwise(points)]


def _ring(radius: float, colour: Colour) -> list[Stroke]:
    return [_dot(radius, colour), _dot(radius - 1.5, tint(colour, 0))]


def _arrow(colour: Colour) -> list[Stroke]:
    return _path(colour, (-11, 0), (11, 0), (6, -3.5)) + _path(colour, (11, 0), (6, 3.5))


_MOVING = Entry(
    "The eye looks ahead, and a trail lies behind",
    [Stroke((-11, 0), (0, 0), 2.5, tint(MUTED, 0.4)), _dot(7, MUTED, 5), _dot(1.7, WALL, 8.5)],
)
_MESSAGE = Entry(
    "What an agent says, with + or - for each bit",
    [
        Stroke((-5, 0), (5, 0), 7, WALL),
        Stroke((-5, 0), (5, 0), 6, tint(WALL, 0)),
        *_path(WHITE, (-8, 0), (-2, 0)),
        *_path(WHITE, (-5, -3), (-5, 3)),
        *_path(WHITE, (2, 0), (8, 0)),
    ],
)
_EVENT = Entry("An agent that takes part in an event", [*_ring(9.5, EVENT_COLOUR), _dot(5, MUTED)])
_SELECTION = (
    Entry("A selected agent", [*_ring(9.5, WHITE), _dot(5, MUTED)]),
    Entry(
        "A disc that it sees. A large circle is its range of sight",
        [_dot(9, tint(WHITE, 0.7)), _dot(8, tint(WHITE, 0)), _dot(5, MUTED)],
    ),
    Entry("Its acceleration", _arrow(WHITE)),
)


def goal_of(scenario: Scenario[Settings], scene: Scene) -> str:
    """The scene's goal, or else what follows from how the game is scored."""
    if scene.goal:
        return str(scene.goal)
    if scenario.payoff_name == "margin":
        win = scenario.win_condition and f"; a win is {scenario.win_condition}"
        return f"Each team tries to end with the higher score{win}."
    return f"Each agent tries for the most {format_name(scenario.payoff_name)}."


def legend_of(scene: Scene, world: WorldView, marks_events: bool = False) -> list[Entry]:
    """The scene's marks, plain ones for what it has not explained, and those of every game."""
    given: Any = scene.legend
    if not isinstance(given, list | tuple) or not all(isinstance(mark, Mark) for mark in given):
        raise UsageError(f"Scene.legend must be a list of Marks, not {given!r:.80}.")
    entries = []
    for mark in [*given, *_unexplained(scene, world)]:
        centre = None if mark.centre is None else _checked(mark.centre)
        sample = _sample_of(mark.shape, _checked(mark.colour), bool(mark.hollow), centre)
        entries.append(Entry(f"{'In the plot: ' * (mark.shape == 'line')}{mark.meaning}", sample))
    entries += [_MOVING, *([_MESSAGE] if bits_of(world.settings) else [])]
    return [*entries, *([_EVENT] if marks_events else []), *_SELECTION]


@functools.lru_cache(maxsize=256)
def _sample_of(shape: str, colour: Colour, hollow: bool, centre: Colour | None) -> list[Stroke]:
    if shape not in _SHAPES:
        raise UsageError(f"Scene.legend: {unknown('shape', shape, _SHAPES)}")
    if shape == "arrow":
        return _arrow(colour)
    if shape == "line":
        return _path(colour, (-11, 5), (-4, 5), (-4, 0), (4, 0), (4, -5), (11, -5))
    if shape == "zone":
        fill = [Stroke((-9, y), (9, y), 2, tint(colour, 0.16)) for y in range(-6, 7, 2)]
        return fill + _path(colour, (-10, -8), (10, -8), (10, 8), (-10, 8), (-10, -8))
    strokes = [_dot(8, colour)]
    if hollow:
        strokes.append(_dot(6.4, tint(colour, 0.2)))
    if shape == "agent":
        strokes.append(_dot(1.8, tint(colour, 1 if hollow else 0.12), 4))
    if centre is not None:
        strokes.append(_dot(4.4, centre))
    return strokes


def _checked(colour: Any) -> Colour:
    try:
        return clipped(colour)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"A Mark's colour is three numbers, not {colour!r:.80}.") from None


def _unexplained(scene: Scene, world: WorldView) -> Iterator[Mark]:
    """Marks for what is drawn in a colour that the scene's legend lacks."""
    settings, looks = world.settings, looks_of(scene, world.settings.n_discs)
    known = {(mark.shape, _checked(mark.colour)) for mark in scene.legend}
    of_discs = {colour for shape, colour in known if shape not in ("arrow", "line")}
    teams = [f"An agent of {team}" for team in settings.teams]
    meanings = [*(teams if len(teams) > 1 else ["An agent"]), "An object"]
    sizes = [*settings.teams.values(), settings.n_objects]
    codes = looks.colours.round() @ (65536, 256, 1)  # a number for each colour, or -1 if unseen
    codes[~world.present | (looks.sizes <= 0)] = -1
    for kind, own in enumerate(np.split(codes.astype(int), np.cumsum(sizes[:-1]))):
        some = np.unique(own[own >= 0])[: len(of_discs) + _MOST_COLOURS + 1].tolist()
        colours = {clipped(code.to_bytes(3, "big")) for code in some}
        shape = "agent" if kind < len(teams) else "object"
        yield from _few(dict.fromkeys(sorted(colours - of_discs), meanings[kind]), shape)

    zones: dict[Colour, str] = {}
    for zone in scene.zones:
        if ("zone", colour := _checked(zone.colour)) not in known:
            zones[colour] = "A zone" if colour in zones else str(zone.label) or "A zone"
    yield from _few(zones, "zone")
    if len(looks.links) and not any(mark.shape == "arrow" for mark in scene.legend):
        yield Mark("From one disc to another", MUTED, "arrow")
    for score in scene.scores:
        if ("line", _checked(score.colour)) not in known:
            yield Mark(score.label, score.colour, "line")


def _few(meanings: dict[Colour, str], shape: Any) -> list[Mark]:
    if len(meanings) <= _MOST_COLOURS:
        return [Mark(meaning, colour, shape) for colour, meaning in meanings.items()]
    meaning = "A zone" if shape == "zone" else next(iter(meanings.values()))
    return [Mark(f"{meaning}, in one of many colours", MUTED, shape)]
