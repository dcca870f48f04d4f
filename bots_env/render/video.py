"""From frames to a GIF or MP4 file. Each frame is written as it comes, so memory stays flat."""

import contextlib
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, cast

import numpy as np
from PIL import GifImagePlugin, Image

from bots_env.arrays import Array
from bots_env.errors import UsageError, require_extra
from bots_env.files import replacing
from bots_env.render.drawing.camera import Size

AddFrame = Callable[[Array], None]

_GIF_COLOURS = 63  # in each frame; the next index is transparent
_LAST_FRAME_MILLISECONDS = 1500


@contextlib.contextmanager
def writing_video(
    path: str | os.PathLike[str], size: Size, fps: float, overwrite: bool = False
) -> Iterator[AddFrame]:
    """Yield a function that takes each frame. The file appears whole or not at all.

    Raises:
        UsageError: On entry, if the file cannot be written; later, if ffmpeg fails.
    """
    writer = {".gif": _writing_gif, ".mp4": _writing_mp4}.get(Path(path).suffix.lower())
    if writer is None:
        raise UsageError(f"Cannot write the video {path}: the name must end in .gif or .mp4.")
    with replacing(path, overwrite) as scratch, writer(scratch, size, fps) as add:
        yield add


@contextlib.contextmanager
def _writing_gif(path: Path, size: Size, fps: float) -> Iterator[AddFrame]:
    """`Image.save` would hold every frame until the end, so Pillow encodes them one at a time."""
    previous = np.full((size[1], size[0], 3), -1, np.int16)
    waiting: Image.Image | None = None  # the latest frame, whose duration is not yet known
    count = 0

    def write_waiting(milliseconds: int) -> None:
        if waiting is not None:
            chunks = GifImagePlugin.getdata(
                waiting,
                duration=milliseconds,
                transparency=_GIF_COLOURS,
                disposal=1,  # the next frame is laid over this one
                include_color_table=True,
            )
            file.writelines(chunks)
            chunks.clear()  # Pillow's list lives on until the next garbage collection

    def add(pixels: Array) -> None:
        nonlocal previous, waiting, count
        # Durations are whole hundredths of a second, so they vary to keep the mean rate exact.
        write_waiting(10 * (round(100 * count / fps) - round(100 * (count - 1) / fps)))
        waiting = _changes(pixels, previous)
        previous = pixels.copy()
        count += 1

    with path.open("wb") as file:
        header, _ = GifImagePlugin.getheader(Image.new("P", size), info={"loop": 0})
        file.writelines(header)
        yield add
        write_waiting(_LAST_FRAME_MILLISECONDS)
        file.write(b";")  # the end of a GIF


def _changes(pixels: Array, previous: Array) -> Image.Image:
    """A frame of a GIF, which is transparent wherever the picture has not changed."""
    differs = pixels != previous
    changed = differs[..., 0] | differs[..., 1] | differs[..., 2]
    changed[0, 0] = True  # a palette needs a colour
    # Without k-means, a rare colour such as that of the text would take on a commoner one's tint.
    colours = Image.fromarray(pixels[changed][None]).quantize(_GIF_COLOURS, kmeans=30)
    indices = np.full(changed.shape, _GIF_COLOURS, np.uint8)
    indices[changed] = np.asarray(colours)[0]
    frame = Image.fromarray(indices)
    frame.putpalette(bytes(colours.getpalette() or ()).ljust(3 * (_GIF_COLOURS + 1), b"\0"))
    return frame


@contextlib.contextmanager
def _writing_mp4(path: Path, size: Size, fps: float) -> Iterator[AddFrame]:
    """imageio's `write_frames` ignores ffmpeg's exit status, and leaves a pipe open if it fails."""
    require_extra("imageio_ffmpeg", "video", "Writing an MP4")
    import imageio_ffmpeg

    try:
        command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-v", "error"]
    except RuntimeError as error:
        raise UsageError(f"Writing an MP4 needs ffmpeg: {error}") from error
    command += f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {fps} -i -".split()
    command += ["-vcodec", "libx264", "-pix_fmt", "yuv420p", "-crf", "20", "-preset", "veryfast"]
    # ffmpeg would read a relative "a:b/c.mp4" as an address.
    command += ["-movflags", "+faststart", str(path.absolute())]
    failure = UsageError("ffmpeg failed to write the MP4, as it does when the disk is full.")

    def add(pixels: Array) -> None:
        try:
            pipe.write(pixels.tobytes())
            pipe.flush()
        except OSError as error:
            raise failure from error

    # In a session of its own, ffmpeg does not get the terminal's Ctrl-C.
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as ffmpeg:
        pipe = cast("IO[bytes]", ffmpeg.stdin)
        try:
            yield add
        finally:
            ffmpeg.communicate()  # closes the pipe, even a broken one, and waits
    if ffmpeg.returncode:
        raise failure
