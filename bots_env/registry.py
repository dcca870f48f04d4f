"""Every game by its name and id. `Entries.register` adds one, ours or a user's."""

import re
from typing import TypeAlias

from bots_env.errors import UsageError, UsageTypeError, unknown
from bots_env.importing import import_attribute
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings

__all__ = ["environment_id", "find_game", "game_names", "ids_for"]

Game: TypeAlias = type[Scenario[Settings]]

OUR_NAMESPACE = "bots"

_games: dict[str, Game] = {}


def add_game(game: Game, namespace: str) -> str:
    """Returns its id. As in PettingZoo and Gymnasium, a later game takes over an id."""
    if not re.fullmatch(r".+_.+", game.name):
        raise UsageError(f"A game's name must be like 'kicker_v0', not {game.name!r}.")
    _games[f"{namespace}/{game.name}"] = game
    return f"{namespace}/{game.name}"


def registered_game(full_id: str) -> Game | None:
    """Unlike `find_game`, this never imports."""
    return _games.get(full_id)


def game_names() -> list[str]:
    """The short name of each registered game, such as "gatherers"."""
    return sorted({_short_name(game) for game in _games.values()})


def find_game(game: object) -> Game:
    """The class of a game.

    Args:
        game: A registered game's id ("bots/gatherers_v0"), name ("gatherers_v0") or short name
            ("gatherers"); a game's module or `Entries`; or the class, registered or not, which may
            be named as "module:Class" or "path.py:Class". A short name means the highest version.

    Raises:
        UsageError: No game has that name, or several do. The names of ours always mean ours.
    """
    if isinstance(game, str) and ":" in game:
        if found := _as_game(imported := import_attribute(game, "game")):
            return found
        raise UsageTypeError(
            f"The game {game!r} must be a subclass of Scenario, not {imported!r:.80}."
        )
    if isinstance(game, str) and game.endswith(".py"):
        raise UsageError(f"Say what in {game} is the game, as in {game}:MyGame.")
    if found := _as_game(game):
        return found
    ids = [key for key, known in _games.items() if game in (key, known.name, _short_name(known))]
    ids = [key for key in ids if key.startswith(f"{OUR_NAMESPACE}/")] or ids
    if not ids:
        raise UsageError(f"{unknown('game', game, game_names())} Or module:Class.")
    newest = max(_version(_games[key]) for key in ids)
    ids = [key for key in ids if _version(_games[key]) == newest]
    if len({_games[key] for key in ids}) > 1:
        raise UsageError(
            f"Several games are called {game!r}; name one by its id: {', '.join(ids)}."
        )
    return _games[ids[0]]


def _as_game(given: object) -> Game | None:
    entries = getattr(given, "entries", given)
    found = given if isinstance(given, type) else getattr(entries, "game", None)
    return found if isinstance(found, type) and issubclass(found, Scenario) else None


def environment_id(game: Game) -> str:
    """The id under which a game was first registered, or else its name.

    A changed game that has kept a registered one's name is told apart, as "Careful/gatherers_v0".
    """
    is_borrowed = any(known.name == game.name for known in _games.values())
    unregistered = f"{game.__name__}/{game.name}" if is_borrowed else game.name
    return next((key for key, known in _games.items() if known is game), unregistered)


def class_name(game: Game) -> str:
    """As "module:Class"."""
    return f"{game.__module__}:{game.__qualname__}"


def ids_for(settings: Settings) -> list[str]:
    """The ids of the games that these settings are for, or whose settings they extend."""
    return [key for key, game in _games.items() if isinstance(settings, game.settings_type)]


def _version(game: Game) -> int:
    digits = re.search(r"\d+$", game.name)
    return int(digits[0]) if digits else 0


def _short_name(game: Game) -> str:
    return game.name.rpartition("_")[0]
