"""The interactive application: a live world with sliders and a keyboard seat, or a replay."""

from bots_env.render.drawing.camera import FRAME_SIDE
from bots_env.viewer.watch import watch, watch_replay

__all__ = ["FRAME_SIDE", "watch", "watch_replay"]
