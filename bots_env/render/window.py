"""Windows, each with a life of its own, and the one queue of events that they share."""

import os
import sys
import threading
import time
import weakref
from collections.abc import Sequence

import pygame

from bots_env.errors import UsageError
from bots_env.render.drawing.camera import Size

KEY_EVENTS = (pygame.KEYDOWN, pygame.KEYUP)

_UNSEEN_DRIVERS = ("dummy", "offscreen", "evdev")
_LONGEST_SLEEP = 0.05
_open: "weakref.WeakSet[Window]" = weakref.WeakSet()
_lost: list[pygame.Window] = []  # kept, as dropping one would free whatever now has its address


def check_thread() -> None:
    """macOS ends a program that touches a window from any thread but the first."""
    if sys.platform == "darwin" and threading.current_thread() is not threading.main_thread():
        raise UsageError(
            "On macOS only the main thread can have a window. Step this environment there, or "
            'use render_mode="rgb_array".'
        )


def start_video() -> bool:
    """Start SDL's video, and nothing else of it. Say whether windows can be made."""
    check_thread()
    _drop_lost()
    if pygame.display.get_init():
        return True
    named = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
    if sys.platform == "linux" and not any(map(os.environ.get, named)):
        return False  # SDL's search for a display would print complaints
    # Otherwise SDL turns SIGTERM into an event, and a training run could not be stopped by it.
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    try:
        pygame.display.init()
    except pygame.error:
        return False
    if pygame.display.get_driver() in _UNSEEN_DRIVERS and not os.environ.get("SDL_VIDEODRIVER"):
        pygame.display.quit()  # SDL's last resort, when the display that was named is not there
        return False
    return True


def has_display() -> bool:
    """Whether a person could see a window."""
    return start_video() and pygame.display.get_driver() not in _UNSEEN_DRIVERS


def fitted_to_desktop(size: Size) -> Size:
    width, height = pygame.display.get_desktop_sizes()[0]
    return min(size[0], int(0.95 * width)), min(size[1], int(0.92 * height))


def take_events(leave: Sequence[int] = ()) -> list[pygame.Event]:
    """Empty the queue of all but the types in `leave`, and obey every close button."""
    if not pygame.display.get_init():
        return []
    events = pygame.event.get(exclude=leave or None)
    for event in events:
        for window in list(_open):
            is_ours = event.type == pygame.WINDOWCLOSE and event.window is window.handle
            if is_ours or event.type == pygame.QUIT:
                window.close()
    return events


def _drop_lost() -> None:
    """Someone's `pygame.display.quit()` frees every window, and tells none of them."""
    for window in list(_open):
        if not window.exists():
            _open.discard(window)
            _lost.append(window.handle)


def _close_all() -> None:
    for window in list(_open):
        window.close()


class Window:
    """A resizable window. Call `start_video` first."""

    def __init__(self, title: str, size: Size) -> None:
        self.handle = pygame.Window(title, size, resizable=True)
        self._identity = (self.handle.id, self.handle.title)
        self._due = time.perf_counter()
        if not _open:
            # Other environments call pygame.quit() as they close, which frees every window.
            pygame.register_quit(_close_all)
        _open.add(self)

    @property
    def is_open(self) -> bool:
        _drop_lost()
        return self in _open

    def exists(self) -> bool:
        try:
            return self._identity == (self.handle.id, self.handle.title)
        except pygame.error:
            return False

    def wait(self, fps: float) -> None:
        """Sleep until the next frame is due. Keys stay queued, for a program that wants them."""
        # A frame that is late is not made up for by hurrying those after it.
        self._due = max(self._due + 1 / fps, time.perf_counter())
        take_events(leave=KEY_EVENTS)
        while self.is_open and (remaining := self._due - time.perf_counter()) > 0:
            time.sleep(min(remaining, _LONGEST_SLEEP))
            take_events(leave=KEY_EVENTS)

    def close(self) -> None:
        if self.is_open:
            _open.discard(self)
            self.handle.destroy()
