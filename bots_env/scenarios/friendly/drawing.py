"""The picture of Friendly."""

import numpy as np

from bots_env.scenarios.friendly.state import NOBODY, FriendlyView
from bots_env.scenarios.scene import BLUE, GREY, ORANGE, Mark, Scene, Score
from bots_env.scenarios.view import settings_of

_LONELY_CHASING_RINGED = np.array([GREY, BLUE, ORANGE])
_LEGEND = (
    Mark("An agent with no friend", GREY, hollow=True),
    Mark("An agent that has a friend", BLUE),
    Mark("An agent in a ring: a closed chain of friends", ORANGE),
    Mark("From an agent to its friend", BLUE, "arrow"),
    Mark("how near the agents are to their friends, from 0 to 1", BLUE, "line"),
)


def draw(world: FriendlyView) -> Scene:
    settings, friend, positions = settings_of(world), world.friend, world.positions
    positions, objects = positions[: len(friend)], (0, len(positions) - len(friend))
    has_friend = friend != NOBODY
    chasers = np.flatnonzero(has_friend)
    gaps = np.hypot(*(positions[friend] - positions).T) - 2 * settings.radius
    closeness = np.where(has_friend, np.clip(1 - gaps / settings.sight, 0, 1), 0)
    mean = float(closeness[: settings.n_agents].mean())
    ring = world.ring
    in_ring = ring != NOBODY
    n_rings = len(np.unique(ring[in_ring]))
    rings = f"{n_rings:,} ring{'s' * (n_rings != 1)}"
    return Scene(
        colours=_LONELY_CHASING_RINGED[np.pad(has_friend.astype(int) + in_ring, objects)],
        hollow=np.pad(~has_friend, objects),
        arrows=np.column_stack([chasers, friend[chasers]]),
        scores=(Score("mean closeness", mean, BLUE),),
        status=rings,
        result=(
            f"After {world.cycle:,} cycles, {len(chasers):,} of {settings.n_agents:,} agents "
            f"have a friend, with {rings} and a mean closeness of {mean:.2f}."
        ),
        notes={"friend": np.take([*world.settings.seats, "none"], friend), "closeness": closeness},
        goal=(
            "Each agent chooses a friend, who cannot choose it back, and is paid for staying "
            "close to it and fined for collisions."
        ),
        legend=_LEGEND,
    )
