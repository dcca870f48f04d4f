"""Policies for bots-env, and the studies, training and command line that use them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bots_baselines.learned import Learned
    from bots_baselines.scripted.friendly import Friendly
    from bots_baselines.scripted.gatherer import Gatherer
    from bots_baselines.scripted.raider import Raider
    from bots_baselines.scripted.tagger import Tagger
    from bots_baselines.scripted.trivial import Idle, Random

__all__ = ["Friendly", "Gatherer", "Idle", "Learned", "Raider", "Random", "Tagger"]

_MODULES = {
    "Friendly": "scripted.friendly",
    "Gatherer": "scripted.gatherer",
    "Idle": "scripted.trivial",
    "Learned": "learned",
    "Raider": "scripted.raider",
    "Random": "scripted.trivial",
    "Tagger": "scripted.tagger",
}


def __getattr__(name: str) -> Any:
    """Policies are imported on first use, so that the command can catch Ctrl-C from its start."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
