"""Writing an MP4 frame by frame, through ffmpeg."""

import contextlib
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bots_env.arrays import Array
from bots_env.errors import UsageError, require_extra
from bots_env.render.drawing.camera import Size


@contextlib.contextmanager
def write_mp4(path: Path, size: Size, fps: float) -> Iterator[Callable[[Array], None]]:
    """imageio-ffmpeg supplies the program. Its own writer would not report a failure at the end."""
    require_extra("imageio_ffmpeg", "video", "Recording an MP4")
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
            except OSError:  # a broken pipe, which Windows reports as EINVAL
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
