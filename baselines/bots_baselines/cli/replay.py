"""`bots-env replay`"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import tyro

from bots_baselines.cli.line_up import look_in_current_folder
from bots_baselines.cli.spelling import respell
from bots_env import Replay
from bots_env.errors import UsageError
from bots_env.files import expanded
from bots_env.viewer import watch_replay


@dataclasses.dataclass(frozen=True)
class Options:
    """Show a replay in a window with a time line, or write it as a player, a video or a figure."""

    file: tyro.conf.Positional[Path]
    """A .replay.npz file, from --replays of evaluate, tournament or watch"""
    out: Path | None = None
    """Write this in place of a window: .html, .gif, .mp4, or a figure as .png, .svg or .pdf"""
    start: int = 0
    """The first cycle"""
    stop: int | None = None
    """The last cycle to write; by default the episode's"""
    figure: Literal["paths", "time"] | None = None
    """For a figure: the discs' paths, which is the default, or where each team spends its time"""
    size: int | None = None
    """For a video: pixels on the longer side; by default 700"""
    every: int | None = None
    """For a video: one cycle in this many is a frame"""
    game: str | None = None
    """Your own game, as module:Class. A replay never imports one by itself"""


def main(arguments: Sequence[str]) -> None:
    if arguments and arguments[0].startswith("-") and not {"-h", "--help"} & set(arguments):
        raise UsageError("Name the file first; usage: bots-env replay FILE [flags]")
    options = tyro.cli(Options, args=respell(arguments, [Options]), prog="bots-env replay")
    _refuse_folder(options.file)
    look_in_current_folder(options.game or "")
    replay = Replay.load(options.file, options.game)
    of_file = {name: getattr(options, name) for name in ("stop", "figure", "size", "every")}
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


def _refuse_folder(path: Path) -> None:
    if expanded(path).is_dir() and (inside := next(expanded(path).rglob("*.replay.npz"), None)):
        raise UsageError(f"{path} is a folder. Name one replay in it, such as {inside}.")
