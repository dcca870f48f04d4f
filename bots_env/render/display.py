"""An environment's render modes. pygame is imported only once there is something to draw."""

import logging
import math
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bots_env.arrays import Array
from bots_env.errors import UsageError, real_number, unknown, whole_number
from bots_env.pickling import Restorable
from bots_env.render import check_pygame
from bots_env.render.drawing.camera import Camera, Size, frame_size
from bots_env.render.drawing.trails import Trails
from bots_env.scenarios.scenario import Scenario, scene_of
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.view import WorldView, settings_of

if TYPE_CHECKING:
    from bots_env.render.window import Window

RENDER_FPS = 30
PLAYBACKS = (0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32)
"""The speeds at which an episode can be watched, in cycles per frame."""

RENDER_MODES = ("human", "rgb_array")


class Display(Restorable):
    """Pictures from a view of many worlds. A copy has the same trails, and a window of its own."""

    _window: "Window | None"
    _has_no_display: bool
    _own_attributes = ("render_mode", "_trails", "_window", "_has_no_display")

    def __init__(self, render_mode: str | None) -> None:
        if not isinstance(render_mode, str | None) or render_mode not in (None, *RENDER_MODES):
            raise UsageError(unknown("render_mode", render_mode, RENDER_MODES))
        self._restore(render_mode, None)

    def check(self, metadata: Mapping[str, Any]) -> float:
        """Before a step, refuse what `follow` could not do after it. Returns its `fps`, or 0."""
        if self.render_mode != "human":
            return 0 if self.render_mode is None else RENDER_FPS
        check_pygame()
        from bots_env.render.window import check_thread

        check_thread()
        return real_number("render_fps", metadata.get("render_fps", RENDER_FPS), 0.001, math.inf)

    def follow(self, scenario: Scenario[Settings], worlds: WorldView, fps: float) -> None:
        """Call after each reset and step. In human mode, it waits its turn and shows world 0."""
        self._trails.follow(worlds)
        if self.render_mode == "human":
            self._show(scenario, worlds, fps)

    def render(self, scenario: Scenario[Settings], worlds: WorldView, which: int) -> Array | None:
        if self.render_mode == "human":
            self._show(scenario, worlds, None)
            return None
        return self._paint(scenario, worlds, which, frame_size(worlds.settings))

    def _paint(
        self, scenario: Scenario[Settings], worlds: WorldView, which: int, size: Size
    ) -> Array:
        check_pygame()
        from bots_env.render.drawing.picture import paint

        world = worlds[which]
        camera = Camera.fitting(settings_of(world), size)
        return paint(world, scene_of(scenario, world), self._trails.of(which, world.cycle), camera)

    def _show(self, scenario: Scenario[Settings], worlds: WorldView, fps: float | None) -> None:
        from bots_env.render.drawing.floor import surface_of
        from bots_env.render.window import KEY_EVENTS, take_events

        window = self._window or self._open(scenario)
        if window is None or not window.is_open:  # once its button has closed it, it stays closed
            return
        if fps is None:
            take_events(leave=KEY_EVENTS)
        else:
            window.wait(fps)
        if window.is_open:
            surface = window.handle.get_surface()
            surface.blit(surface_of(self._paint(scenario, worlds, 0, surface.size)))
            window.handle.flip()

    def _open(self, scenario: Scenario[Settings]) -> "Window | None":
        from bots_env.render.window import Window, fitted_to_desktop, start_video

        if self._has_no_display:
            return None
        if start_video():
            self._window = Window(scenario.name, fitted_to_desktop(frame_size(scenario.settings)))
        else:
            self._has_no_display = True
            logging.getLogger("bots_env").warning(
                'bots-env: there is no display, so render_mode="human" shows nothing.'
            )
        return self._window

    def close(self) -> None:
        """Close the window. The next frame would open another."""
        if self._window is not None:
            self._window.close()
            self._window = None

    def _stored_state(self) -> dict[str, Any]:
        return {"render_mode": self.render_mode, "trails": self._trails.history}

    def _restore(self, render_mode: str | None, trails: Array | None) -> None:
        self.render_mode = render_mode
        self._trails = Trails(trails)
        self._window = None
        self._has_no_display = False

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        points, moment = attributes.pop("trails"), attributes.pop("moment")
        history = Trails.history_from(points, cycle=moment[2]) if moment else None
        return {"render_mode": attributes["render_mode"], "trails": history}


def checked_every(name: str, cycles: object) -> int:
    """For a video that has one frame for so many cycles."""
    return whole_number(name, cycles, 1, 100)


def warn_of_no_render_mode() -> None:
    warnings.warn(
        'render() was called without a render mode. Pass render_mode="rgb_array" or "human" when '
        "making the environment.",
        stacklevel=4,
    )
