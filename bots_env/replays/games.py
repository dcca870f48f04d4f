"""Finding the game of a replay. Nothing here imports what a file names."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from bots_env.registry import Game, class_name, registered_game
from bots_env.replays.file import Header
from bots_env.scenarios.layout import Layout
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.scene import BLUE, GREY, ORANGE, RED, WHITE, YELLOW, Scene
from bots_env.scenarios.settings import Settings, team_of

_TEAM_COLOURS = np.array([RED, BLUE, YELLOW, ORANGE, WHITE])


def known_game(header: Header) -> Game | None:
    """The game that is registered with its id, or else the class, if that is loaded already."""
    loaded = [game for game in _subclasses(Scenario) if class_name(game) == header.game_class]
    return registered_game(header.environment_id) or (loaded[-1] if loaded else None)


def _subclasses(kind: Any) -> Iterator[Any]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PlainSettings(Settings):
    """Those that every game has. `stand_in` adds the sizes."""

    @property
    def layout(self) -> Layout:
        return Layout()

    def check(self) -> None:
        """The game's own check may have been kinder than the usual one."""


class StandIn(Scenario[Any]):
    """Draws the discs of a game that is not at hand, in a colour for each team."""

    def draw(self, world: Any) -> Scene:
        sizes = list(self.settings.teams.values())
        agents = _TEAM_COLOURS[np.arange(len(sizes)) % len(_TEAM_COLOURS)].repeat(sizes, axis=0)
        return Scene(np.vstack([agents, np.tile(GREY, (self.settings.n_objects, 1))]))


def stand_in(header: Header, n_discs: int) -> StandIn:
    sizes = {
        "teams": dict(Counter(team_of(seat) for seat in header.line_up)),
        "n_objects": n_discs - len(header.line_up),
    }
    own = {
        "name": header.environment_id.rpartition("/")[2],
        "settings_type": type("PlainSettings", (PlainSettings,), sizes),
    }
    values = header.settings | header.drawn
    game: type[StandIn] = type("StandIn", (StandIn,), own)
    return game(**{field.name: values[field.name] for field in dataclasses.fields(Settings)})
