"""Multi-agent disc worlds: Friendly, Gatherers and Tag, from Erik Rasmussen's Applet Bots."""

from typing import TYPE_CHECKING, Any

from bots_env import friendly_v0, gatherers_v0, tag_v0
from bots_env.adapters.aec import AECEnv
from bots_env.adapters.parallel import ParallelEnv
from bots_env.batch.env import BatchEnv
from bots_env.conformance import check_scenario
from bots_env.errors import UsageError
from bots_env.evaluation import evaluate, tournament
from bots_env.policies.installed import policy_names
from bots_env.policies.pools import Pool
from bots_env.policies.recurrent import Recurrent
from bots_env.policies.seating import Bots
from bots_env.policies.specs import PolicySpec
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
    from bots_env.replays import RecordReplays, Replay

__version__ = "0.2.0"

__all__ = [
    "AECEnv",
    "BatchEnv",
    "Between",
    "Bots",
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
    "evaluate",
    "friendly_v0",
    "gatherers_v0",
    "policy_names",
    "tag_v0",
    "tournament",
    "watch",
]


def __getattr__(name: str) -> Any:
    """Replays are imported when they are asked for, so that they slow no other program's start."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from bots_env import replays

    return getattr(replays, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


friendly_v0.entries.register("bots")
gatherers_v0.entries.register("bots")
tag_v0.entries.register("bots")
