"""The path at which the viewer imports `Recorder`."""

from bots_env.replays.recording import Recorder

__all__ = ["Recorder"]
