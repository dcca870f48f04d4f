"""Multi-agent disc worlds: the games Friendly and Gatherers from Erik Rasmussen's Applet Bots."""

from bots_env import friendly_v0, gatherers_v0
from bots_env.errors import UsageError

__all__ = ["UsageError", "friendly_v0", "gatherers_v0"]

friendly_v0.entries.register("bots")
gatherers_v0.entries.register("bots")
