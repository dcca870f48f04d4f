"""The legend of a scene. Its samples are strokes, which the window and the player both draw."""

import itertools
from typing import Any, NamedTuple, get_args

import numpy as np

from bots_env.errors import UsageError, unknown
from bots_env.render.drawing.palette import MUTED, WALL, tint
from bots_env.render.drawing.pieces import looks_of
from bots_env.scenarios.messages import bits_of
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.scene import PINK, WHITE, Colour, Mark, Scene
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.view import WorldView

SAMPLE_SIZE = (30, 20)
"""In pixels. The strokes of a sample count from its middle."""

EVENT_COLOUR = PINK
"""Of the ring round those whom an event involves."""

_SHAPES = get_args(Mark.__annotations__["shape"])
_MOST_LOOKS = 3  # of one kind of disc, in the legend of a game that has given none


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
_SELECTED = Entry(
    "Selected. One alone shows its range of sight, what it sees, and an arrow for its acceleration",
    [*_ring(9.5, WHITE), _dot(5, MUTED)],
)


def goal_of(scenario: Scenario[Settings], scene: Scene) -> str:
    """The scene's goal, or else what follows from how the game is scored."""
    if scene.goal:
        return str(scene.goal)
    if scenario.payoff_name == "margin":
        win = scenario.win_condition and f"; a win is {scenario.win_condition}"
        return f"Each team tries to end with the higher score{win}."
    return f"Each agent tries for the most {scenario.payoff_name.replace('_', ' ')}."


def legend_of(scene: Scene, world: WorldView, marks_events: bool = False) -> list[Entry]:
    """The scene's marks, and then those that are drawn for every game."""
    marks: Any = scene.legend or _plain_marks(scene, world)
    if not isinstance(marks, list | tuple) or not all(isinstance(mark, Mark) for mark in marks):
        raise UsageError(f"Scene.legend must be a list of Marks, not {marks!r:.80}.")
    entries = [Entry(str(mark.meaning), _sample_of(mark)) for mark in marks]
    entries += [_MOVING, *([_MESSAGE] if bits_of(world.settings) else [])]
    return [*entries, *([_EVENT] if marks_events else []), _SELECTED]


def _sample_of(mark: Mark) -> list[Stroke]:
    colour = _checked(mark.colour)
    if mark.shape not in _SHAPES:
        raise UsageError(f"Scene.legend: {unknown('shape', mark.shape, _SHAPES)}")
    if mark.shape == "arrow":
        return _arrow(colour)
    if mark.shape == "line":
        return _path(colour, (-11, 5), (-4, 5), (-4, 0), (4, 0), (4, -5), (11, -5))
    if mark.shape == "zone":
        fill = [Stroke((-9, y), (9, y), 2, tint(colour, 0.16)) for y in range(-6, 7, 2)]
        return fill + _path(colour, (-10, -8), (10, -8), (10, 8), (-10, 8), (-10, -8))
    strokes = [_dot(8, colour)]
    if mark.hollow:
        strokes.append(_dot(6.4, tint(colour, 0.2)))
    if mark.shape == "agent":
        strokes.append(_dot(1.8, tint(colour, 1 if mark.hollow else 0.12), 4))
    if mark.centre is not None:
        strokes.append(_dot(4.4, _checked(mark.centre)))
    return strokes


def _checked(colour: Any) -> Colour:
    try:
        red, green, blue = (min(max(round(part), 0), 255) for part in colour)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"A Mark's colour is three numbers, not {colour!r:.80}.") from None
    return red, green, blue


def _plain_marks(scene: Scene, world: WorldView) -> list[Mark]:
    """For a game that does not say what its picture means: what can be told without it."""
    settings, looks = world.settings, looks_of(scene, world.settings.n_discs)
    teams = [f"An agent of {team}" for team in settings.teams]
    meanings = [*(teams if len(teams) > 1 else ["An agent"]), "An object"]
    kinds = np.arange(len(meanings)).repeat([*settings.teams.values(), settings.n_objects])
    shown = world.present & (looks.sizes > 0)
    marks = []
    for kind, meaning in enumerate(meanings):
        own = np.column_stack([looks.colours, looks.hollow])[shown & (kinds == kind)]
        for *colour, hollow in sorted({*map(tuple, own.tolist())})[:_MOST_LOOKS]:
            shape: Any = "agent" if kind < len(teams) else "object"
            marks.append(Mark(meaning, tuple(colour), shape, bool(hollow)))
    zones = {str(zone.label) or "A zone": zone.colour for zone in scene.zones}
    marks += [Mark(label, colour, "zone") for label, colour in zones.items()]
    if len(looks.links):
        marks.append(Mark("From one disc to another", MUTED, "arrow"))
    return marks + [Mark(score.label, score.colour, "line") for score in scene.scores]
