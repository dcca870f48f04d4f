"""Reading `COMMAND GAME [flags]`: the command's options, a line-up, and every setting."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import tyro

from bots_baselines.cli.line_up import look_in_current_folder
from bots_baselines.cli.spelling import respell
from bots_baselines.cli.vary import VaryFlag, read_vary
from bots_env.authoring import Scenario
from bots_env.errors import UsageError
from bots_env.registry import find_game, game_names

T = TypeVar("T")

_LINE_UP_HELP = (
    "Who plays: a policy's name, module:attribute or a policy file; "
    "or a comma list of those, one a seat, the last filling the rest"
)


@dataclasses.dataclass(frozen=True)
class Request(Generic[T]):
    options: T
    scenario: Scenario[Any]
    line_up: dict[str, str]  # each team's flag, as typed
    vary: dict[str, Any]
    typed: frozenset[str]  # the options, settings and teams that were given, and are not defaults


def read_flags(
    command: str,
    options: type[T],
    arguments: Sequence[str],
    *,
    line_up: bool = True,
    first_team: str | None = None,
) -> Request[T]:
    """Parse the flags; `first_team` replaces the baseline as that team's default line-up."""
    game = _read_game(command, options, arguments)
    defaults = game().settings
    teams = list(defaults.teams) if line_up else []
    line_up_type = dataclasses.make_dataclass(
        "LineUp",
        [
            (_flag(team), str, dataclasses.field(default=who, metadata={"help": _LINE_UP_HELP}))
            for team in teams
            for who in [first_team if first_team and team == teams[0] else game.baseline]
        ],
    )
    parts = [("command", options), ("line_up", line_up_type), ("variation", VaryFlag)]
    _check_names_are_free(type(defaults), [kind for _, kind in parts])
    parts.append(("settings", type(defaults)))
    words = respell(arguments[1:], (kind for _, kind in parts))
    parsed = _parse(dataclasses.make_dataclass("Flags", parts), words, command, arguments, options)
    given = {word.partition("=")[0][2:].replace("-", "_") for word in words if word[:2] == "--"}
    return Request(
        parsed.command,
        game(**dataclasses.asdict(parsed.settings)),
        {team: getattr(parsed.line_up, _flag(team)) for team in teams},
        read_vary(parsed.variation.vary, parsed.settings),
        frozenset(given | {team for team in teams if _flag(team) in given}),
    )


def read_options(command: str, options: type[T], arguments: Sequence[str]) -> tuple[Any, T]:
    """The game's class and the options, for a command that takes no settings."""
    game = _read_game(command, options, arguments)
    return game, _parse(options, respell(arguments[1:], [options]), command, arguments, options)


def _read_game(command: str, options: type, arguments: Sequence[str]) -> type[Scenario[Any]]:
    if not arguments or arguments[0].startswith("-"):
        usage = f"usage: bots-env {command} {'|'.join(game_names())}|module:Class [flags]"
        if {"-h", "--help"} & set(arguments):
            print(f"{usage}\n\n{options.__doc__}\n\nPut --help after the game to see the flags.")
            raise SystemExit(0)
        raise UsageError(f"Name the game first; {usage}")
    look_in_current_folder(arguments[0])
    return find_game(arguments[0])


def _parse(
    flags: type, words: list[str], command: str, arguments: Sequence[str], options: type
) -> Any:
    return tyro.cli(
        flags,
        args=words,
        prog=f"bots-env {command} {arguments[0]}",
        description=options.__doc__,
        config=(tyro.conf.OmitArgPrefixes,),
    )


def _check_names_are_free(settings: type, others: list[Any]) -> None:
    taken = [field.name for kind in (*others, settings) for field in dataclasses.fields(kind)]
    for name in taken:
        if taken.count(name) > 1:
            raise UsageError(
                f"--{name.replace('_', '-')} would be two flags of this command. Rename that "
                "setting or team of the game, or play it from Python."
            )


def _flag(team: str) -> str:
    return "agents" if team == "agent" else team
