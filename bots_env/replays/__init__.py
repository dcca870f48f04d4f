"""Recorded episodes: the file, the recorder, the HTML player, figures and data sets."""

from bots_env.replays.playback import Event
from bots_env.replays.recording import RecordReplays
from bots_env.replays.replay import Replay

__all__ = ["Event", "RecordReplays", "Replay"]
