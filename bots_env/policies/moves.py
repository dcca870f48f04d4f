"""The actions that scripts are written in."""

from bots_env.arrays import Record
from bots_env.compilation import helper
from bots_env.physics.streams import random_direction
from bots_env.physics.vectors import unit
from bots_env.policies.actions import Action

COAST: Action = (0.0, 0.0, 0.0)
"""No acceleration, and no interaction."""


@helper
def towards(target: tuple[float, float], interact: float = 0.0) -> Action:
    """Accelerate fully towards a relative position."""
    ax, ay = unit(target[0], target[1])
    return ax, ay, interact


@helper
def wander(stream: Record, interact: float = 0.0) -> Action:
    """Accelerate fully in a random direction."""
    ax, ay = random_direction(stream)
    return ax, ay, interact
