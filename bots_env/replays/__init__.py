"""Recorded episodes: the file, the recorder, the HTML player, figures and data sets."""

# To record: `recording` follows a simulation, `tape` buffers its cycles, `folders` names each
# episode's file, and `file` writes it. `frames` is the form in which a cycle is stored.
# To read: `replay` is the public class. `playback` shows any cycle from the file alone, `rerun`
# plays the episode again in a simulation, `commentary` and `standings` put it into words, and
# `export` and `html` write files for people.

from bots_env.replays.playback import Event
from bots_env.replays.recording import RecordReplays
from bots_env.replays.replay import Replay

__all__ = ["Event", "RecordReplays", "Replay"]
