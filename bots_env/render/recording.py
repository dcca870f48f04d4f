"""Frames to a GIF or MP4 file, which appears whole or not at all."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias

from bots_env.compilation import Array
from bots_env.errors import UsageError
from bots_env.extras import require
from bots_env.files import replacing
from bots_env.render.camera import Size

AddFrame: TypeAlias = Callable[[Array], None]


@contextlib.contextmanager
def recording(path: str | os.PathLike[str], size: Size, fps: float) -> Iterator[AddFrame]:
    """Yield a function that takes each frame. What cannot be written is refused on entry."""
    writer = {".gif": _gif, ".mp4": _mp4}.get(Path(path).suffix.lower())
    if writer is None:
        raise UsageError(f"Cannot record to {str(path)!r}: the name must end in .gif or .mp4.")
    with replacing(path) as scratch, writer(scratch, size, fps) as add:
        yield add


@contextlib.contextmanager
def _gif(path: Path, size: Size, fps: float) -> Iterator[AddFrame]:
    from bots_env.render.gif import GifWriter

    with path.open("wb") as file:
        writer = GifWriter(file, size, fps)
        yield writer.add
        writer.finish()


@contextlib.contextmanager
def _mp4(path: Path, size: Size, fps: float) -> Iterator[AddFrame]:
    """imageio-ffmpeg supplies the program. Its own writer would not report a failure at the end."""
    require("imageio_ffmpeg", "video", "Recording an MP4")
    import imageio_ffmpeg

    try:
        program = imageio_ffmpeg.get_ffmpeg_exe()
    except RuntimeError as error:
        raise UsageError(f"Recording an MP4 needs ffmpeg: {error}") from error
    source = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {fps} -i -"
    target = "-c:v libx264 -preset veryfast -crf 20 -pix_fmt yuv420p -movflags +faststart"
    command = [program, "-y", "-v", "error", *source.split(), *target.split(), f"file:{path}"]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)

        def check_exit() -> None:
            process.communicate()
            if process.returncode != 0:
                log.seek(0)
                reason = log.read().decode(errors="replace").strip()[-400:]
                raise UsageError(f"ffmpeg failed with status {process.returncode}: {reason}")

        def add(pixels: Array) -> None:
            assert process.stdin is not None
            try:
                process.stdin.write(pixels.data)
            except BrokenPipeError:
                check_exit()
                raise

        try:
            yield add
            check_exit()
        finally:
            process.kill()
            process.wait()
            with contextlib.suppress(OSError):
                if process.stdin is not None:
                    process.stdin.close()
