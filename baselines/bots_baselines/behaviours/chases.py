"""T1 to T3: where the players of Tag go, and how often they tag each other back."""

import itertools
from collections.abc import Iterator

import numpy as np

from bots_baselines.behaviours.findings import Counts, Figure, Finding, Study, cycles, ratio
from bots_env import TagSettings
from bots_env.authoring import Array
from bots_env.evaluation import Estimate

NEAR = 20  # the widest gap at which an agent is near a wall
CORNER = 60  # the same for two walls, so that a corner has room for most of a crowd of 60
SETTLED = 200  # the cycle from which places are counted, to the end at 1,000
SOON = 10  # the most cycles after which a tag counts as returned


def cowering_along_walls(study: Study) -> Finding:
    rules = TagSettings()
    inner = [1 - 2 * NEAR / (side - 2 * rules.radius) for side in (rules.width, rules.height)]
    area = 1 - inner[0] * inner[1]
    short, long = (_near_walls(study, sight=sight) for sight in (10, 300))
    return Finding(
        "With long sight the others cower along the walls",
        [
            Figure("Share of the area that is near a wall", Estimate(area, area, area), spec=".0%"),
            Figure("Others' time there, sight 10", Estimate.of_mean(short), spec=".0%"),
            Figure("Others' time there, sight 300", Estimate.of_mean(long), spec=".0%"),
        ],
        [
            Figure("Time over area, sight 10", Estimate.of_mean(short / area), 0.8, 1.25),
            Figure("Time over area, sight 300", Estimate.of_mean(long / area), at_least=2),
        ],
        frames=study.frames({900: "Sight 10"}, "tag", sight=10)
        | study.frames({900: "Sight 300"}, "tag", sight=300),
    )


def crowds_fill_corners(study: Study) -> Finding:
    """Count the agents in the fullest corner. Short sight shows how many chance puts there."""
    shares, crowds = {}, {}
    for count, sight in itertools.product((6, 60), (300, 10)):
        shares[count, sight], crowds[count, sight] = _corners(study, n_agents=count, sight=sight)
    few, many = (crowds[count, 300] - crowds[count, 10] for count in (6, 60))
    more_time = Estimate.of_mean(shares[60, 300] - shares[6, 300])
    return Finding(
        "Many agents crowd the corners more",
        [
            Figure(f"In the fullest corner, of {n} at sight {s}", Estimate.of_mean(x), spec=".1f")
            for (n, s), x in crowds.items()
        ],
        [
            Figure("Beyond chance, 60 less 6", Estimate.of_mean(many - few), 0, spec=".1f"),
            *(
                Figure(f"Time in corners, {n} at sight {s}", Estimate.of_mean(x), spec=".0%")
                for (n, s), x in shares.items()
            ),
            Figure("Time in corners, 60 less 6", more_time, at_least=0, spec=".0%"),
        ],
        frames=study.frames({900: "6 agents"}, "tag", sight=300, n_agents=6)
        | study.frames({900: "60 agents"}, "tag", sight=300, n_agents=60),
    )


def waiting_stops_tagging_back(study: Study) -> Finding:
    hindered, free = _returned_tags(study), _returned_tags(study, wait_cycles=0, it_speed=1)
    name = f"Tags returned within {SOON} cycles"
    return Finding(
        "The wait and the lower speed stop tagging back",
        [
            Figure(f"{name}, per game", Estimate.of_mean(hindered[0]), spec=".1f"),
            Figure("With no wait and full speed", Estimate.of_mean(free[0]), spec=".1f"),
        ],
        [
            Figure("The first over the second", ratio(hindered[0], free[0]), at_most=1),
            Figure("As a share of all tags", ratio(*hindered), spec=".0%"),
            Figure("As a share, with no wait and full speed", ratio(*free), spec=".0%"),
        ],
    )


def _settled(study: Study, **settings: object) -> Iterator[tuple[Array, Array]]:
    """For each counted cycle: the gaps to the walls (games, agents, 2 sides, 2 axes), and a mask
    of the agents who are not it.
    """
    batch = study.start("tag", study.games(100), **settings)
    rules, world = batch.settings, batch.world
    for _ in cycles(batch):
        if world.cycle[0] >= SETTLED:
            places = world.positions
            gaps = np.stack([places, (rules.width, rules.height) - places], axis=2)
            yield gaps - rules.radius, ~world.is_it


def _near_walls(study: Study, **settings: object) -> Array:
    """For each game, the share of the others' time that is spent near a wall."""
    shares = [
        (gaps.min(axis=(2, 3)) <= NEAR).mean(axis=1, where=others)
        for gaps, others in _settled(study, **settings)
    ]
    return np.asarray(np.mean(shares, axis=0))


def _corners(study: Study, **settings: object) -> tuple[Array, Array]:
    """For each game: the share of the others' time in a corner, and how many the fullest has."""
    shares, crowds = [], []
    for gaps, others in _settled(study, **settings):
        near = (gaps <= CORNER) & others[..., None, None]
        counts = (near[..., :, None, 0] & near[..., None, :, 1]).sum(axis=1)
        shares.append(counts.sum(axis=(1, 2)) / others.sum(axis=1))
        crowds.append(counts.max(axis=(1, 2)))
    return np.mean(shares, axis=0), np.mean(crowds, axis=0)


def _returned_tags(study: Study, **settings: object) -> Counts:
    """For each game with one it: the tags that gave it straight back and soon, and all tags."""
    batch = study.start("tag", study.games(100), **settings)
    it = batch.world.is_it.argmax(axis=1)
    last_it = np.full_like(it, -1)
    cycles_since_tag, returned, tags = np.zeros((3, batch.num_worlds))
    for _ in cycles(batch):
        next_it = batch.world.is_it.argmax(axis=1)
        is_tag = next_it != it
        cycles_since_tag += 1
        returned += is_tag & (next_it == last_it) & (cycles_since_tag <= SOON)
        tags += is_tag
        last_it[is_tag] = it[is_tag]
        cycles_since_tag[is_tag] = 0
        it = next_it
    return returned, tags
