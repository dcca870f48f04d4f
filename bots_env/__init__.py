"""Disc worlds: Friendly, Gatherers and Tag, from Erik Rasmussen's Applet Bots, and Couriers."""

import importlib
from typing import TYPE_CHECKING, Any

from bots_env import couriers_v0, friendly_v0, gatherers_v0, tag_v0
from bots_env.adapters.aec import AECEnv
from bots_env.adapters.parallel import ParallelEnv
from bots_env.batch.env import BatchEnv
from bots_env.conformance import check_scenario
from bots_env.errors import UsageError
from bots_env.evaluation import evaluate, tournament
from bots_env.policies.pools import Pool
from bots_env.policies.recurrent import Recurrent
from bots_env.policies.seating import Bots
from bots_env.policies.specs import PolicySpec, policy_names
from bots_env.scenarios.couriers import CouriersGame, CouriersSettings, CouriersState, CouriersView
from bots_env.scenarios.friendly import FriendlyGame, FriendlySettings, FriendlyState, FriendlyView
from bots_env.scenarios.gatherers import (
    GatherersGame,
    GatherersSettings,
    GatherersState,
    GatherersView,
)
from bots_env.scenarios.tag import TagGame, TagSettings, TagState, TagView
from bots_env.scenarios.variation import Between
from bots_env.viewer import watch

if TYPE_CHECKING:
    from bots_env.evaluation.suites import suite
    from bots_env.replays import RecordReplays, Replay

__version__ = "0.3.0"

__all__ = [
    "AECEnv",
    "BatchEnv",
    "Between",
    "Bots",
    "CouriersGame",
    "CouriersSettings",
    "CouriersState",
    "CouriersView",
    "FriendlyGame",
    "FriendlySettings",
    "FriendlyState",
    "FriendlyView",
    "GatherersGame",
    "GatherersSettings",
    "GatherersState",
    "GatherersView",
    "ParallelEnv",
    "PolicySpec",
    "Pool",
    "RecordReplays",
    "Recurrent",
    "Replay",
    "TagGame",
    "TagSettings",
    "TagState",
    "TagView",
    "UsageError",
    "__version__",
    "check_scenario",
    "couriers_v0",
    "evaluate",
    "friendly_v0",
    "gatherers_v0",
    "policy_names",
    "suite",
    "tag_v0",
    "tournament",
    "watch",
]

_LATER = {"RecordReplays": "replays", "Replay": "replays", "suite": "evaluation.suites"}


def __getattr__(name: str) -> Any:
    """These are imported when they are asked for, so that they slow no other program's start."""
    if name not in _LATER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LATER[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


couriers_v0.entries.register("bots")
friendly_v0.entries.register("bots")
gatherers_v0.entries.register("bots")
tag_v0.entries.register("bots")
