"""F1 to F3: what Friendly agents do."""

import math

import numpy as np

from bots_baselines.behaviours.findings import Figure, Finding, Study, cycles, ratio
from bots_env.authoring import Array
from bots_env.evaluation import Estimate

SETTLED = 800  # the cycle from which motion is measured, to the end at 1,000


def never_mutual(study: Study) -> Finding:
    batch = study.start("friendly", study.games(100))
    mutual, everyone = np.zeros(batch.num_worlds), np.arange(batch.settings.n_agents)
    for _ in cycles(batch):
        friend = batch.world.friend
        chosen_back = (friend >= 0) & (np.take_along_axis(friend, friend, axis=1) == everyone)
        mutual += chosen_back.sum(axis=1) / 2
    return Finding(
        "Friendship is never mutual",
        [Figure("Mutual pairs per game, over all cycles", Estimate.of_mean(mutual), at_most=0)],
        frames=study.frames({10: "Cycle 10: each arrow points one way"}, "friendly"),
    )


def rings_spin(study: Study) -> Finding:
    games = zip(*_settled_play(study, study.games(300)), strict=True)
    spun = np.array([_most_turns(*game) >= 2 for game in games])
    name = "Games in which a ring makes 2 turns in cycles 800-1000"
    return Finding(
        "Rings of three or more spin",
        [Figure(name, Estimate.of_share(spun), at_least=0.9, spec=".0%")],
        frames=study.frames({900: "Cycle 900", 910: "Cycle 910"}, "friendly"),
    )


def long_sight_knots(study: Study) -> Finding:
    def pace(sight: int) -> Array:
        *_, positions = _settled_play(study, study.games(80), n_agents=50, sight=sight, max_speed=4)
        distances = np.linalg.norm(np.diff(positions, axis=1), axis=-1)
        return np.asarray(distances.mean(axis=(1, 2)) / 4)

    short, long = pace(60), pace(400)
    return Finding(
        "Long sight knots the snakes",
        [
            Figure("Distance per cycle over max_speed, sight 60", Estimate.of_mean(short)),
            Figure("Distance per cycle over max_speed, sight 400", Estimate.of_mean(long)),
        ],
        [Figure("Sight 400 over sight 60", ratio(long, short), at_most=1 / 3)],
        frames=study.frames({900: "Sight 60"}, "friendly", n_agents=50)
        | study.frames({900: "Sight 400"}, "friendly", n_agents=50, sight=400),
    )


def _settled_play(study: Study, games: int, **settings: object) -> list[Array]:
    """Once settled: friends and rings (games, cycles, agents), and positions (..., 2)."""
    batch = study.start("friendly", games, **settings)
    world = batch.world
    states = [
        (world.friend, world.ring, world.positions)
        for _ in cycles(batch)
        if world.cycle[0] >= SETTLED
    ]
    return [np.stack(part, axis=1) for part in zip(*states, strict=True)]


def _most_turns(friends: Array, rings: Array, positions: Array) -> float:
    """The most net turns about its centre that any ring makes while it stays whole."""
    most = 0.0
    for friend, ring in zip(friends[::20], rings[::20], strict=True):
        for number in np.unique(ring[ring >= 0]):
            members = ring == number
            whole = (friends[:, members] == friend[members]).all(axis=1)
            places = positions[:, members] @ np.array([1, 1j])  # as complex numbers
            spokes = places - places.mean(axis=1, keepdims=True)
            turns = np.angle(spokes[1:] * spokes[:-1].conj()).mean(axis=1) / math.tau
            most = max(most, abs(turns[whole[1:] & whole[:-1]].sum()))
    return most
