"""The games that come with the package, by name."""

from typing import Any

from bots_env.errors import UsageError, unknown
from bots_env.scenarios.friendly import FriendlyGame
from bots_env.scenarios.gatherers import GatherersGame
from bots_env.scenarios.scenario import Scenario

GAMES: dict[str, type[Scenario[Any]]] = {"friendly": FriendlyGame, "gatherers": GatherersGame}


def find_game(game: Any) -> type[Scenario[Any]]:
    """The scenario class for a name such as "gatherers", a versioned module, or that class."""
    if isinstance(game, type) and issubclass(game, Scenario):
        return game
    if hasattr(game, "entries"):
        return find_game(game.entries.game)
    for name, known in GAMES.items():
        if game in (name, known.name, environment_id(known)):
            return known
    raise UsageError(unknown("game", game, GAMES))


def game_of(settings: object) -> type[Scenario[Any]] | None:
    return next((game for game in GAMES.values() if game.settings_type is type(settings)), None)


def environment_id(game: type[Scenario[Any]]) -> str:
    return f"bots/{game.name}" if game in GAMES.values() else game.name
