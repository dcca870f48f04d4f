"""Everything that a new game or a compiled policy needs, under one supported name."""

from bots_env.adapters.entries import Entries
from bots_env.arrays import Array, Record
from bots_env.compilation import by_seats, helper, kernel
from bots_env.compilation.simd import either, unsigned
from bots_env.conformance import check_scenario
from bots_env.errors import UsageError
from bots_env.physics.grid import index
from bots_env.physics.motion import limit_speed
from bots_env.physics.sight import look, may_see
from bots_env.physics.streams import below, random_direction, uniform
from bots_env.physics.vectors import length, unit
from bots_env.physics.worlds import AX, AY, EXTRA, INTERACT, NO_DISC, Worlds
from bots_env.policies.actions import Action
from bots_env.policies.compiled import CompiledPolicy
from bots_env.policies.moves import COAST, towards, wander
from bots_env.policies.networks import weighted_sum
from bots_env.scenarios.actions import ActionLayout
from bots_env.scenarios.groups import UNSEEN, label, label_all, sense_groups
from bots_env.scenarios.layout import SLOT_SIZE, Field, Group, Layout
from bots_env.scenarios.messages import MessageSettings, hear
from bots_env.scenarios.scenario import Outcome, Scenario
from bots_env.scenarios.scene import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    WHITE,
    YELLOW,
    Mark,
    Scene,
    Score,
    Story,
    Zone,
)
from bots_env.scenarios.senses import (
    NO_SLOT,
    position,
    sees,
    sense_disc,
    sense_selves,
    vector,
    velocity,
)
from bots_env.scenarios.settings import MAX_DISCS, MAX_SLOTS, Settings, setting, team_of
from bots_env.scenarios.states import WORLD, seat_at, write_discs
from bots_env.scenarios.view import WorldView

__all__ = [
    "AX",
    "AY",
    "BLUE",
    "COAST",
    "EXTRA",
    "GREEN",
    "GREY",
    "INTERACT",
    "MAX_DISCS",
    "MAX_SLOTS",
    "NO_DISC",
    "NO_SLOT",
    "ORANGE",
    "PINK",
    "RED",
    "SLOT_SIZE",
    "UNSEEN",
    "WHITE",
    "WORLD",
    "YELLOW",
    "Action",
    "ActionLayout",
    "Array",
    "CompiledPolicy",
    "Entries",
    "Field",
    "Group",
    "Layout",
    "Mark",
    "MessageSettings",
    "Outcome",
    "Record",
    "Scenario",
    "Scene",
    "Score",
    "Settings",
    "Story",
    "UsageError",
    "WorldView",
    "Worlds",
    "Zone",
    "below",
    "by_seats",
    "check_scenario",
    "either",
    "hear",
    "helper",
    "index",
    "kernel",
    "label",
    "label_all",
    "length",
    "limit_speed",
    "look",
    "may_see",
    "position",
    "random_direction",
    "seat_at",
    "sees",
    "sense_disc",
    "sense_groups",
    "sense_selves",
    "setting",
    "team_of",
    "towards",
    "uniform",
    "unit",
    "unsigned",
    "vector",
    "velocity",
    "wander",
    "weighted_sum",
    "write_discs",
]
