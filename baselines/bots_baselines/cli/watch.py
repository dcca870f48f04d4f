"""`bots-env watch`"""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from bots_baselines.cli.flags import read_flags
from bots_baselines.cli.line_up import bots_of
from bots_env import watch
from bots_env.viewer import FRAME_SIDE


@dataclasses.dataclass(frozen=True)
class Options:
    """Play a match in a window, or record it, and print the result."""

    seed: int | None = None
    """The episode's seed; by default a fresh one, which is printed"""
    play: str | None = None
    """A seat to steer from the keyboard, such as red_0"""
    record: Path | None = None
    """Write the match to this .gif or .mp4 file; no window opens unless a seat is played"""
    record_size: int = FRAME_SIDE
    """Pixels on the longer side of the video"""
    record_every: int = 1
    """Record one cycle in this many, for a smaller file of the same duration"""
    overwrite: bool = False
    """Replace the file of --record if it exists"""
    replays: Path | None = None
    """Write a replay of each episode in this folder"""


def main(arguments: Sequence[str]) -> None:
    request = read_flags("watch", Options, arguments)
    line_up = functools.partial(bots_of, request.line_up)
    options = dataclasses.asdict(request.options)
    print(watch(request.scenario, line_up, vary=request.vary, **options))
    if request.options.record is not None:
        print(f"Wrote {request.options.record}")
