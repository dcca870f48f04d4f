"""The interactive application: a match with sliders, a keyboard seat and a recorder."""

from bots_env.render.drawing.camera import FRAME_SIDE
from bots_env.viewer.watching import watch

__all__ = ["FRAME_SIDE", "watch"]
