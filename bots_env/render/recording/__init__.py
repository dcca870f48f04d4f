"""Frames to a GIF or MP4 file, which appears whole or not at all."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.files import replacing
from bots_env.render.drawing.camera import Size
from bots_env.render.recording.gif import write_gif
from bots_env.render.recording.mp4 import write_mp4


@contextlib.contextmanager
def recording(
    path: str | os.PathLike[str], size: Size, fps: float, overwrite: bool = False
) -> Iterator[Callable[[Array], None]]:
    """Yield a function that takes each frame. What cannot be written is refused on entry."""
    writer = {".gif": write_gif, ".mp4": write_mp4}.get(Path(path).suffix.lower())
    if writer is None:
        raise UsageError(f"Cannot record to {str(path)!r}: the name must end in .gif or .mp4.")
    with replacing(path, overwrite) as scratch, writer(scratch, size, fps) as add:
        yield add
