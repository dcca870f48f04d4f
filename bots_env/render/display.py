"""An environment's render modes. pygame is imported only once there is something to draw."""

import logging
import math
import warnings
from typing import TYPE_CHECKING, Any

from bots_env.batch.simulation import Simulation
from bots_env.compilation import Array
from bots_env.errors import OrderError, UsageError, real_number, unknown
from bots_env.render.camera import Camera, Size, frame_size
from bots_env.render.trails import Trails

if TYPE_CHECKING:
    from bots_env.render.window import Window

RENDER_FPS = 30
RENDER_MODES = ("human", "rgb_array")


class Display:
    """Pictures of a simulation's world 0. A copy has the same trails, and a window of its own."""

    def __init__(self, render_mode: str | None) -> None:
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise UsageError(unknown("render_mode", render_mode, RENDER_MODES))
        self.render_mode = render_mode
        self._trails = Trails()
        self._window: Window | None = None
        self._has_no_display = False

    def follow(self, simulation: Simulation, fps: float) -> None:
        """Call after each reset and step. In human mode, it waits its turn and shows the frame."""
        self._trails.follow(simulation)
        if self.render_mode == "human":
            self._show(simulation, real_number("render_fps", fps, 0.001, math.inf))

    def render(self, simulation: Simulation) -> Array | None:
        if self.render_mode is None:
            warnings.warn(
                'render() was called without a render mode. Pass render_mode="rgb_array" or '
                '"human" when making the environment.',
                stacklevel=3,
            )
            return None
        if not simulation.started:
            raise OrderError("render() was called before reset().")
        self._trails.follow(simulation)
        if self.render_mode == "human":
            self._show(simulation, None)
            return None
        return self._paint(simulation, frame_size(simulation.settings))

    def _paint(self, simulation: Simulation, size: Size) -> Array:
        from bots_env.render.picture import paint, scene_of

        camera = Camera.fitting(simulation.settings, size)
        return paint(simulation, scene_of(simulation), self._trails, camera)

    def _show(self, simulation: Simulation, fps: float | None) -> None:
        from bots_env.render.floor import surface_of
        from bots_env.render.window import KEY_EVENTS, take_events

        window = self._window or self._open(simulation)
        if window is None or not window.is_open:  # once its button has closed it, it stays closed
            return
        if fps is None:
            take_events(leave=KEY_EVENTS)
        else:
            window.wait(fps)
        if window.is_open:
            surface = window.handle.get_surface()
            surface.blit(surface_of(self._paint(simulation, surface.size)))
            window.handle.flip()

    def _open(self, simulation: Simulation) -> "Window | None":
        from bots_env.render.window import Window, fitted_to_desktop, start_video

        if self._has_no_display:
            return None
        if start_video():
            size = fitted_to_desktop(frame_size(simulation.settings))
            self._window = Window(simulation.scenario.name, size)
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

    def __getstate__(self) -> dict[str, Any]:
        trails = self._trails
        return {"render_mode": self.render_mode, "trails": trails.points, "moment": trails.moment}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Display.__init__(self, state["render_mode"])
        self._trails.points, self._trails.moment = state["trails"], state["moment"]
