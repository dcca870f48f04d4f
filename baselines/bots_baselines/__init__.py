"""Policies for bots-env, and the studies, training and command line that use them."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bots_baselines.learned import Champion, Finisher, Learned
    from bots_baselines.scripted.couriers import Courier
    from bots_baselines.scripted.friendly import Friendly, Polite, Shy
    from bots_baselines.scripted.gatherers import Camper, Gang, Gatherer, Guard, Raider
    from bots_baselines.scripted.tag import Dodger, Sidestepper, Tagger
    from bots_baselines.scripted.trivial import Idle, Random

__all__ = [
    "Camper",
    "Champion",
    "Courier",
    "Dodger",
    "Finisher",
    "Friendly",
    "Gang",
    "Gatherer",
    "Guard",
    "Idle",
    "Learned",
    "Polite",
    "Raider",
    "Random",
    "Shy",
    "Sidestepper",
    "Tagger",
]

_MODULES = {
    "learned": ("Champion", "Finisher", "Learned"),
    "scripted.couriers": ("Courier",),
    "scripted.friendly": ("Friendly", "Polite", "Shy"),
    "scripted.gatherers": ("Camper", "Gang", "Gatherer", "Guard", "Raider"),
    "scripted.tag": ("Dodger", "Sidestepper", "Tagger"),
    "scripted.trivial": ("Idle", "Random"),
}


def __getattr__(name: str) -> object:
    """Policies are imported on first use, so that the command can catch Ctrl-C from its start."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
