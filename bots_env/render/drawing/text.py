"""Text, in the typeface that pygame_gui ships, so that pictures and widgets match."""

import functools
import importlib.util
import threading
from pathlib import Path

import pygame

from bots_env.scenarios.scene import Colour

_lock = threading.Lock()  # environments on several threads share the fonts


@functools.lru_cache(maxsize=512)
def render_text(
    text: str, size: int, colour: Colour, bold: bool = False, wrap: int = 0
) -> pygame.Surface:
    """`text` on a clear ground, in lines of at most `wrap` pixels. Do not draw on the result."""
    with _lock:
        try:
            return _font(size, bold).render(text, True, colour, wraplength=wrap)
        except pygame.error:  # someone's pygame.quit() has closed the fonts
            _font.cache_clear()
            return _font(size, bold).render(text, True, colour, wraplength=wrap)


@functools.lru_cache(maxsize=32)
def _font(size: int, bold: bool) -> pygame.font.Font:
    pygame.font.init()
    package = importlib.util.find_spec("pygame_gui")  # importing it would take longer than a frame
    if package is not None and package.origin is not None:
        name = "NotoSans-Bold.ttf" if bold else "NotoSans-Regular.ttf"
        path = Path(package.origin).parent / "data" / name
        if path.exists():
            return pygame.font.Font(path, size)
    return pygame.font.Font(None, size)
