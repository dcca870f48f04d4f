"""The interactive application: a match with sliders and a keyboard seat, or a replay."""

from bots_env.render.drawing.camera import FRAME_SIDE
from bots_env.viewer.watching import watch, watch_replay

__all__ = ["FRAME_SIDE", "watch", "watch_replay"]
