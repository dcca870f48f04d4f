"""Multi-agent disc worlds: the games Friendly and Gatherers from Erik Rasmussen's Applet Bots."""

from bots_env import friendly_v0, gatherers_v0
from bots_env.conformance import check_scenario
from bots_env.errors import UsageError
from bots_env.evaluation import evaluate, tournament

__all__ = ["UsageError", "check_scenario", "evaluate", "friendly_v0", "gatherers_v0", "tournament"]

friendly_v0.entries.register("bots")
gatherers_v0.entries.register("bots")
