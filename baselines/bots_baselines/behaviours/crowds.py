"""G5: Gatherers who are walled in by their own food."""

import numpy as np

from bots_baselines.behaviours.enclosure import enclosed
from bots_baselines.behaviours.findings import (
    Counts,
    Figure,
    Finding,
    Study,
    cycles,
    difference_of_ratios,
    ratio,
)
from bots_env.authoring import Array
from bots_env.evaluation import Estimate

SPELL = 200  # cycles enclosed without a break
EVERY = 10  # cycles between two looks

# One red agent behind an arc of its own food, one blue agent outside, and a piece in blue's base
# so that red has not already won.
_ARC = [(38 * np.cos(angle), 38 * np.sin(angle)) for angle in np.radians([13, 34, 56, 77])]
_TRAP: dict[str, object] = {"positions": [(12, 12), (110, 110), *_ARC, (280, 280)]}
_TRAP_SETTINGS: dict[str, object] = {"n_red": 1, "n_blue": 1, "n_food": 5, "max_cycles": 3000}


def trapped_by_food(study: Study) -> Finding:
    few, many = (_spells(study, n_red=red, n_food=10) for red in (5, 20))
    few_rich, many_rich = (_spells(study, n_red=red, n_food=30) for red in (5, 20))
    drifting = _spells(study, n_red=20, n_food=30, stationary_food=False)
    tenth = many_rich[0] / 10, many_rich[1]
    opened, escaped = _staged_trap(study)
    early = Estimate.of_share(escaped < opened)
    freed = Estimate.of_share(np.isfinite(escaped[np.isfinite(opened)]))
    moments = {1: "A staged trap"}
    if np.isfinite(escaped[0]):
        moments |= {int(opened[0]) + 8: "Blue takes a piece", int(escaped[0]) + 5: "Red is out"}
    escapes = "Staged trap: games with an escape"
    return Finding(
        "Agents get trapped by food",
        [
            Figure("Spells per 1,000 cycles, 5 v 2", ratio(*few), at_least=0.1),
            Figure("20 v 2", ratio(*many), at_least=0.1),
            Figure("5 v 2 with 30 pieces", ratio(*few_rich), at_least=0.1),
            Figure("20 v 2 with 30 pieces", ratio(*many_rich), at_least=0.1),
            Figure("20 v 2 with 30 drifting pieces", ratio(*drifting)),
        ],
        [
            Figure("20 v 2 less 5 v 2", difference_of_ratios(many, few), at_least=0),
            Figure(
                "The same with 30 pieces", difference_of_ratios(many_rich, few_rich), at_least=0
            ),
            Figure(
                "A tenth of stationary, less drifting",
                difference_of_ratios(tenth, drifting),
                at_least=0,
            ),
            Figure(f"{escapes} before any theft", early, at_most=0.05, spec=".0%"),
            Figure(f"{escapes} after a theft", freed, at_least=0.5, spec=".0%"),
        ],
        frames=study.frames(moments, "gatherers", _TRAP, **_TRAP_SETTINGS),
    )


def _spells(study: Study, **settings: object) -> Counts:
    """For each game: the spells for which an agent was enclosed, and the cycles over 1,000."""
    batch = study.start("gatherers", study.games(200), n_blue=2, max_cycles=3000, **settings)
    world, spells = batch.world, np.zeros(batch.num_worlds)
    cycles_enclosed = np.zeros((batch.num_worlds, batch.settings.n_seats))
    for playing in cycles(batch):
        if world.cycle.max() % EVERY == 0:
            is_enclosed = enclosed(world) & playing[:, None]
            cycles_enclosed = np.where(is_enclosed, cycles_enclosed + EVERY, 0)
            spells += (cycles_enclosed == SPELL).sum(axis=1)
    return spells, world.cycle / 1000


def _staged_trap(study: Study) -> tuple[Array, Array]:
    """For each game, the cycles in which the arc was first opened and red first left its base."""
    batch = study.start("gatherers", study.games(100), _TRAP, **_TRAP_SETTINGS)
    world = batch.world
    opened, escaped = np.full((2, batch.num_worlds), np.inf)
    for _ in cycles(batch):
        taken = (world.carrier[:, : len(_ARC)] >= 0).any(axis=1)
        is_out = world.positions[:, 0].max(axis=1) >= batch.settings.base_size
        opened = np.minimum(opened, np.where(taken, world.cycle, np.inf))
        escaped = np.minimum(escaped, np.where(is_out, world.cycle, np.inf))
    return opened, escaped
