"""Everything that a new game needs, under one supported name. See docs/new-game.md."""

from bots_env.adapters.entries import Entries
from bots_env.compilation import helper, kernel
from bots_env.conformance import check_scenario
from bots_env.physics.grid import index
from bots_env.physics.sight import look
from bots_env.physics.streams import below, uniform
from bots_env.physics.worlds import AX, AY, INTERACT, Worlds
from bots_env.scenarios.layout import Field, Group, Layout
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.scene import Scene, Score, Zone
from bots_env.scenarios.senses import sense_disc, sense_selves
from bots_env.scenarios.settings import Settings, setting
from bots_env.scenarios.view import WorldView

__all__ = [
    "AX",
    "AY",
    "INTERACT",
    "Entries",
    "Field",
    "Group",
    "Layout",
    "Scenario",
    "Scene",
    "Score",
    "Settings",
    "WorldView",
    "Worlds",
    "Zone",
    "below",
    "check_scenario",
    "helper",
    "index",
    "kernel",
    "look",
    "sense_disc",
    "sense_selves",
    "setting",
    "uniform",
]
