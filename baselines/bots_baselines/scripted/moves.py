"""The actions that scripts are written in."""

from bots_env.batch.policy import Action
from bots_env.compilation import Record, helper
from bots_env.physics.streams import random_direction
from bots_env.physics.vectors import unit

COAST: Action = (0.0, 0.0, 0.0)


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
