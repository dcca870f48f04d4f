"""T1 to T3: where the players of Tag go, and how often they tag each other back."""

from typing import Any

import numpy as np

from bots_baselines.behaviours.findings import Figure, Finding, Study, cycles, ratio
from bots_env import TagSettings
from bots_env.authoring import Array
from bots_env.evaluation import Estimate

NEAR = 20  # the widest gap at which an agent is near a wall
CORNER = 60  # the same for two walls, so that a corner has room for most of a crowd of 60
SETTLED = 200  # the cycle from which places are counted, to the end at 1,000
SOON = 10  # the most cycles after which a tag counts as returned


def cowering_along_walls(study: Study) -> Finding:
    rules = TagSettings()
    inner = np.prod(
        [1 - 2 * NEAR / (side - 2 * rules.radius) for side in (rules.width, rules.height)]
    )
    area = float(1 - inner)
    short, long = (_near_walls(study, 1, NEAR, sight=sight)[0] for sight in (10, 300))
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
        snapshots=study.snapshots({900: "Sight 10"}, "tag", sight=10)
        | study.snapshots({900: "Sight 300"}, "tag", sight=300),
    )


def crowds_fill_corners(study: Study) -> Finding:
    (few, few_close), (many, many_close) = (
        _near_walls(study, 2, CORNER, NEAR, sight=300, n_agents=count) for count in (6, 60)
    )
    return Finding(
        "Many agents crowd the corners more",
        [
            Figure(f"Others' time within {gap} of a corner, {count} agents", mean, spec=".0%")
            for gap, count, mean in (
                (CORNER, 6, Estimate.of_mean(few)),
                (CORNER, 60, Estimate.of_mean(many)),
                (NEAR, 6, Estimate.of_mean(few_close)),
                (NEAR, 60, Estimate.of_mean(many_close)),
            )
        ],
        [
            Figure(f"60 less 6, within {gap}", Estimate.of_mean(more), at_least=0, spec=".0%")
            for gap, more in ((CORNER, many - few), (NEAR, many_close - few_close))
        ],
        snapshots=study.snapshots({900: "6 agents"}, "tag", sight=300, n_agents=6)
        | study.snapshots({900: "60 agents"}, "tag", sight=300, n_agents=60),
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


def _near_walls(study: Study, walls: int, *limits: float, **settings: Any) -> Array:
    """(limits, games): the share of the others' time that is spent so near to so many walls."""
    batch = study.start("tag", study.games(100), **settings)
    rules, shares = batch.settings, []
    for world, _ in cycles(batch):
        if world.cycle[0] >= SETTLED:
            places, others = world.positions, ~world.is_it
            gaps = np.minimum(places, (rules.width, rules.height) - places) - rules.radius
            is_near = np.greater_equal.outer(limits, gaps).sum(axis=-1) >= walls
            shares.append((is_near & others).sum(axis=-1) / others.sum(axis=1))
    return np.asarray(np.mean(shares, axis=0))


def _returned_tags(study: Study, **settings: Any) -> tuple[Array, Array]:
    """For each game with one it: the tags that gave it straight back and soon, and all tags."""
    batch = study.start("tag", study.games(100), **settings)
    it = batch.world.is_it.argmax(axis=1)
    tagger, since, returned, tags = np.full_like(it, -1), *np.zeros((3, len(it)))
    for world, _ in cycles(batch):
        now, since = world.is_it.argmax(axis=1), since + 1
        passed = now != it
        returned += passed & (now == tagger) & (since <= SOON)
        tags += passed
        tagger, since, it = np.where(passed, it, tagger), since * ~passed, now
    return returned, tags
