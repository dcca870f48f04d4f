"""Policies for bots-env, and the studies, training and command line that use them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bots_baselines.learned import Champion, Finisher, Learned
    from bots_baselines.scripted.camper import Camper
    from bots_baselines.scripted.dodger import Dodger
    from bots_baselines.scripted.friendly import Friendly
    from bots_baselines.scripted.gang import Gang
    from bots_baselines.scripted.gatherer import Gatherer
    from bots_baselines.scripted.guard import Guard
    from bots_baselines.scripted.polite import Polite
    from bots_baselines.scripted.raider import Raider
    from bots_baselines.scripted.shy import Shy
    from bots_baselines.scripted.sidestepper import Sidestepper
    from bots_baselines.scripted.tagger import Tagger
    from bots_baselines.scripted.trivial import Idle, Random

__all__ = [
    "Camper",
    "Champion",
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
    "Camper": "scripted.camper",
    "Champion": "learned",
    "Dodger": "scripted.dodger",
    "Finisher": "learned",
    "Friendly": "scripted.friendly",
    "Gang": "scripted.gang",
    "Gatherer": "scripted.gatherer",
    "Guard": "scripted.guard",
    "Idle": "scripted.trivial",
    "Learned": "learned",
    "Polite": "scripted.polite",
    "Raider": "scripted.raider",
    "Random": "scripted.trivial",
    "Shy": "scripted.shy",
    "Sidestepper": "scripted.sidestepper",
    "Tagger": "scripted.tagger",
}


def __getattr__(name: str) -> Any:
    """Policies are imported on first use, so that the command can catch Ctrl-C from its start."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
