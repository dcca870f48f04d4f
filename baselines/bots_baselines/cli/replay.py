"""`bots-env replay`"""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import tyro

from bots_baselines.cli.flags import read_options
from bots_baselines.cli.line_up import look_in_current_folder
from bots_env import Replay
from bots_env.errors import UsageError
from bots_env.files import expanded
from bots_env.viewer import watch_replay


@dataclasses.dataclass(frozen=True)
class Options:
    """Show a replay in a window with a time line, or write it as a player, a video or a figure."""

    file: tyro.conf.Positional[Path]
    """A .replay.npz file, from --replays of evaluate, tournament or watch"""
    out: Annotated[Path | None, tyro.conf.arg(aliases=["-o", "--output"])] = None
    """Write this in place of a window: .html, .gif, .mp4, or a figure as .png, .svg or .pdf"""
    overwrite: bool = False
    """Replace the file of --out if it exists"""
    start: int = 0
    """The first cycle"""
    stop: int | None = None
    """The last cycle to write; None for the episode's"""
    figure: Literal["paths", "time"] | None = None
    """For a figure: the agents' paths, as with None, or where each team spends its time"""
    size: int | None = None
    """For a video or a figure: pixels on the arena's longer side; None for about 700"""
    every: int | None = None
    """For a video: one cycle in this many is a frame"""
    game: str | None = None
    """Your own game, as module:Class. A replay never imports one by itself"""


def main(arguments: Sequence[str]) -> None:
    if not {"-h", "--help"} & set(arguments):
        _check_one_file(arguments)
    options = read_options("replay", Options, arguments)
    look_in_current_folder(options.game or "")
    replay = Replay.load(options.file, options.game)
    of_file = {name: getattr(options, name) for name in ("stop", "figure", "size", "every")}
    if options.overwrite:
        of_file["overwrite"] = True
    if options.out is None:
        for name, value in of_file.items():
            if value is not None:
                raise UsageError(f"--{name} is for a file, so it needs --out.")
        watch_replay(replay, start=options.start)
    else:
        replay.export(options.out, start=options.start, **of_file)
    print(replay)
    if options.out is not None:
        print(f"Wrote {options.out}")


def _check_one_file(arguments: Sequence[str]) -> None:
    names = list(itertools.takewhile(lambda word: not word.startswith("-"), arguments))
    if len(names) != 1:
        raise UsageError("Name one replay first; usage: bots-env replay FILE [--out X] [flags]")
    path = expanded(names[0])
    if path.is_dir() and (inside := min(path.rglob("*.replay.npz"), default=None)):
        raise UsageError(f"{path} is a folder. Name one replay in it, such as {inside}.")
    if not path.exists() and Path(f"{path}.replay.npz").exists():
        raise UsageError(f"There is no {path}. Did you mean {path}.replay.npz?")
