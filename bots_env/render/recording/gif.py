"""Writing a GIF frame by frame. Each frame holds only the pixels that have changed.

The usual writers keep every frame until the end, which for one episode is over a gigabyte.
"""

import contextlib
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from bots_env.arrays import Array

_COLOURS = 63  # in one frame; with the transparent one, a power of two
_CLEAR = _COLOURS
_STEADY_COLOURS = 8
_MOST_CANDIDATES = 4096
_KEEP_PREVIOUS = 1
_LOOP_FOR_EVER = b"!\xff\x0bNETSCAPE2.0\x03\x01\x00\x00\x00"
_LAST_FRAME_SECONDS = 1.5


@contextlib.contextmanager
def write_gif(path: Path, size: tuple[int, int], fps: float) -> Iterator[Callable[[Array], None]]:
    with path.open("wb") as file:
        writer = _GifWriter(file, size, fps)
        yield writer.add
        writer.finish()


class _GifWriter:
    def __init__(self, file: BinaryIO, size: tuple[int, int], fps: float) -> None:
        self._file, self._fps = file, fps
        self._count = 0
        self._previous = np.full(size[::-1], -1, np.int32)
        self._steady: Array = np.zeros(0, np.int32)
        self._waiting: tuple[Image.Image, tuple[int, int]] | None = None
        file.write(b"GIF89a" + struct.pack("<HHBBB", *size, 0x70, 0, 0) + _LOOP_FOR_EVER)

    def add(self, pixels: Array) -> None:
        # Delays are whole hundredths of a second, so they vary to keep the mean rate exact.
        start, end = (round(100 * k / self._fps) for k in (self._count - 1, self._count))
        self._write_waiting(end - start)
        codes = pixels[..., 0].astype(np.int32) << 16
        codes |= pixels[..., 1].astype(np.int32) << 8 | pixels[..., 2]
        if self._count == 0:  # the floor must come back exactly, or discs would leave smears
            colours, counts = np.unique(codes, return_counts=True)
            self._steady = colours[np.argsort(-counts)[:_STEADY_COLOURS]]
        changed = codes != self._previous
        changed[0, 0] |= not changed.any()  # a frame cannot be empty
        self._waiting = self._patch(codes, changed)
        self._previous, self._count = codes, self._count + 1

    def finish(self) -> None:
        self._write_waiting(round(100 * _LAST_FRAME_SECONDS))
        self._file.write(b";")

    def _patch(self, codes: Array, changed: Array) -> tuple[Image.Image, tuple[int, int]]:
        colours, places, counts = np.unique(codes[changed], return_inverse=True, return_counts=True)
        rgb = _rgb(colours)
        palette = _choose_palette(rgb, counts, _rgb(self._steady))
        nearest = ((palette**2).sum(axis=1) - 2 * rgb @ palette.T).argmin(axis=1)
        indices = np.full(codes.shape, _CLEAR, np.uint8)
        indices[changed] = nearest[places]
        rows, columns = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
        image = Image.fromarray(indices[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])
        image.putpalette(palette.astype(np.uint8).tobytes().ljust(3 * (_COLOURS + 1), b"\0"))
        return image, (int(columns[0]), int(rows[0]))

    def _write_waiting(self, hundredths: int) -> None:
        if self._waiting is not None:
            chunks = GifImagePlugin.getdata(
                *self._waiting,
                duration=10 * hundredths,
                transparency=_CLEAR,
                disposal=_KEEP_PREVIOUS,
                include_color_table=True,
            )
            self._file.writelines(chunks)
            chunks.clear()  # Pillow's list lives on until the next garbage collection


def _rgb(codes: Array) -> Array:
    return np.column_stack([codes >> 16, codes >> 8 & 255, codes & 255]).astype(np.int32)


def _choose_palette(colours: Array, counts: Array, steady: Array) -> Array:
    """After the steady colours, again and again the one whose absence does most harm."""
    commonest = np.argsort(-counts)[:_MOST_CANDIDATES]
    colours, counts = colours[commonest], counts[commonest]
    palette = list(steady)
    errors = ((colours[:, None] - steady) ** 2).sum(axis=2).min(axis=1)
    while len(palette) < _COLOURS and errors.any():
        palette.append(colours[(errors * counts).argmax()])
        errors = np.minimum(errors, ((colours - palette[-1]) ** 2).sum(axis=1))
    return np.array(palette)
