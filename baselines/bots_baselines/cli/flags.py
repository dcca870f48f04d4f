"""Reading `COMMAND GAME [flags]`: the command's options, a line-up, and every setting.

tyro parses the flags, from the fields of dataclasses.
"""

import copy
import dataclasses
import itertools
import re
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import tyro

from bots_baselines.cli import values
from bots_baselines.cli.line_up import look_in_current_folder
from bots_env.authoring import Scenario, Settings
from bots_env.errors import UsageError
from bots_env.registry import find_game, game_names

T = TypeVar("T")

_LINE_UP_HELP = (
    "Who plays: a policy's name, module:attribute or a policy file; "
    "or a comma list of those, one a seat, the last filling the rest"
)


@dataclasses.dataclass(frozen=True)
class VaryFlag:
    vary: tuple[str, ...] = ()
    """Settings that each episode draws, from a range or a list: sight=40..90 n_blue=2,3,4"""


@dataclasses.dataclass(frozen=True)
class ScaleFlag:
    scale: float = 1
    """This many times the discs and the area. Settings that you give beside it are not scaled"""


@dataclasses.dataclass(frozen=True)
class Request(Generic[T]):
    options: T
    scenario: Scenario[Settings]
    line_up: dict[str, str]  # each team's flag, as typed
    vary: dict[str, values.Range]
    typed: frozenset[str]  # the options, settings and teams that were given, and are not defaults


def read_flags(
    command: str,
    options: type[T],
    arguments: Sequence[str],
    *,
    line_up: bool = True,
    first_team: str | None = None,
    defaults: Mapping[str, object] | None = None,
) -> Request[T]:
    """Parse the flags. `first_team` is that team's default player, and `defaults` are settings."""
    game = read_game(command, options, arguments)
    teams = list(game().settings.teams) if line_up else []
    players = dict.fromkeys(teams, game.baseline)
    if first_team is not None:
        players[teams[0]] = first_team
    parts = {
        "command": options,
        "line_up": _line_up_flags(players),
        "variation": VaryFlag,
        "settings": _setting_flags(game.settings_type, defaults or {}),
    }
    if "--scale" not in _flag_types(list(parts.values())):  # a game may have a setting of that name
        parts["size"] = ScaleFlag
    words = _respell(arguments[1:], list(parts.values()))
    for name in {"message_bits", "message_noise"}.difference(game.settings_type.names()):
        if f"--{name.replace('_', '-')}" in words:
            raise UsageError(game.settings_type.no_such_setting(name))
    parsed: Any = tyro.cli(
        dataclasses.make_dataclass("Flags", parts.items()),
        args=words,
        prog=f"bots-env {command} {arguments[0]}",
        description=options.__doc__,
        config=(tyro.conf.OmitArgPrefixes,),
    )
    typed = {word.partition("=")[0][2:].replace("-", "_") for word in words if word[:2] == "--"}
    settings = dataclasses.asdict(parsed.settings)
    if "scale" in typed and "size" in parts:
        usual = game().settings
        scaled = set(usual.scaled_names()) - typed
        beside = {name: value for name, value in settings.items() if name not in scaled}
        settings = dataclasses.asdict(usual.scaled(parsed.size.scale, **beside))
        typed |= scaled
    scenario = game(**settings)
    return Request(
        options=parsed.command,
        scenario=scenario,
        line_up={team: getattr(parsed.line_up, _field_of(team)) for team in teams},
        vary=values.read_vary(parsed.variation.vary, scenario.settings) if "vary" in typed else {},
        typed=frozenset(typed | {team for team in teams if _field_of(team) in typed}),
    )


def read_options(command: str, options: type[T], arguments: Sequence[str]) -> T:
    """Parse the flags of a command that takes no settings."""
    return tyro.cli(options, args=_respell(arguments, [options]), prog=f"bots-env {command}")


def read_game(command: str, options: type, arguments: Sequence[str]) -> type[Scenario[Settings]]:
    """The game that the first argument names."""
    if not arguments or arguments[0].startswith("-"):
        usage = f"usage: bots-env {command} {'|'.join(game_names())}|module:Class [flags]"
        if {"-h", "--help"} & set(arguments):
            print(f"{usage}\n\n{options.__doc__}\n\nPut --help after the game to see the flags.")
            raise SystemExit(0)
        raise UsageError(f"Name the game first; {usage}")
    look_in_current_folder(arguments[0])
    return find_game(arguments[0])


def _setting_flags(kind: type[Settings], defaults: Mapping[str, object]) -> type:
    """A dataclass with its fields and none of its checks, which wait for any `--scale`."""
    hints = typing.get_type_hints(kind)
    fields = [
        (field.name, hints[field.name], copy.copy(field)) for field in dataclasses.fields(kind)
    ]
    for name, _, field in fields:
        field.default = defaults.get(name, field.default)
    return dataclasses.make_dataclass("Settings", fields, namespace={"__doc__": kind.__doc__})


def _line_up_flags(players: dict[str, str]) -> type:
    """A dataclass with a field for each team, whose default is its player."""
    fields = [
        (_field_of(team), str, dataclasses.field(default=who, metadata={"help": _LINE_UP_HELP}))
        for team, who in players.items()
    ]
    return dataclasses.make_dataclass("LineUp", fields)


def _field_of(team: str) -> str:
    return "agents" if team == "agent" else team


def _flag_types(owners: Sequence[type]) -> dict[str, object]:
    """The type of each flag, such as "--n-red", that the fields of some dataclasses make."""
    types = {}
    for owner in owners:
        hints = typing.get_type_hints(owner)
        for field in dataclasses.fields(owner):
            flag = f"--{field.name.replace('_', '-')}"
            if flag in types:
                raise UsageError(
                    f"{flag} would be two flags of this command. Rename that setting or team of "
                    "the game, or play it from Python."
                )
            types[flag] = hints[field.name]
    return types


def _respell(arguments: Sequence[str], owners: Sequence[type]) -> list[str]:
    """Rewrite what tyro would not read: 1e4, 10,000, none, `--flag false` and a repeated list."""
    types = _flag_types(owners)
    words: list[str] = []  # those before the first flag
    given: dict[str, list[str]] = {}
    current = words
    for word in arguments:
        if not re.fullmatch(r"--.*|-[a-z]", word, re.DOTALL):
            current.append(word)
            continue
        name, equals, attached = word.partition("=")
        flag = name.replace("_", "-")
        earlier = given.pop(flag, [])
        current = given[flag] = earlier if types.get(flag) == tuple[str, ...] else []
        if equals:
            current.append(attached)
    for flag, texts in given.items():
        words += _respell_flag(flag, texts, types.get(flag))
    return words


def _respell_flag(flag: str, texts: list[str], kind: object) -> list[str]:
    text, kinds = " ".join(texts), (kind, *typing.get_args(kind))
    if not texts or kind in (None, tuple[str, ...]):
        return [flag, *texts]
    if kind is bool:
        return [flag if values.read_truth(flag, text) else f"--no-{flag[2:]}"]
    if kind == tuple[int, ...]:
        return [flag, *values.split_list(flag, text)]
    if type(None) in kinds and text.lower() == "none":
        return [f"{flag}=None"]
    if kind in (int, float) and re.search(r"\d\.\.\d", text):
        raise UsageError(f"{flag} takes one value. For a setting, type --vary {flag[2:]}={text}.")
    if int in kinds:
        return [f"{flag}={values.read_whole_number(flag, text)}"]
    if float in kinds:
        return [f"{flag}={values.read_number(flag, text)}"]
    if any(a[-1:] != "," != b[:1] for a, b in itertools.pairwise(texts)):
        raise UsageError(f'{flag} takes one word: type a list as a,b or a name as "{text}".')
    return [f"{flag}={text}"]
