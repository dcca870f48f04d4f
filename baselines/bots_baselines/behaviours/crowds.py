"""G5: Gatherers who are walled in by their own food."""

import functools
from typing import Any

import numpy as np

from bots_baselines.behaviours.findings import Figure, Finding, Study, cycles, ratio
from bots_env import BatchEnv
from bots_env.authoring import Array
from bots_env.evaluation import Estimate

SPELL = 500  # cycles at home without a break

# One red agent behind an arc of its own food, one blue agent outside, and a piece in blue's base
# so that red has not already won.
_ARC = [(38 * np.cos(angle), 38 * np.sin(angle)) for angle in np.radians([13, 34, 56, 77])]
_TRAP = {"positions": [(12, 12), (110, 110), *_ARC, (280, 280)]}
_TRAP_SETTINGS: dict[str, Any] = {"n_red": 1, "n_blue": 1, "n_food": 5, "max_cycles": 3000}


def trapped_at_home(study: Study, blocked_drop: str = "hold") -> Finding:
    spells = functools.partial(_spells, study, blocked_drop=blocked_drop)
    few, many = spells(n_red=20), spells(n_red=80)
    few_drifting, drifting = (spells(n_red=size, stationary_food=False) for size in (20, 80))
    trap = _TRAP_SETTINGS | {"blocked_drop": blocked_drop}
    opened, escaped = _staged_trap(study, trap)
    robbed = np.isfinite(opened)
    moments = {1: "A staged trap"}
    if np.isfinite(escaped[0]):
        moments |= {int(opened[0]) + 8: "Blue takes a piece", int(escaped[0]) + 5: "Red is out"}
    return Finding(
        f'Agents get trapped at home, with blocked_drop="{blocked_drop}"',
        [
            Figure(f"Spells of {SPELL} cycles at home per game, 20 v 2", Estimate.of_mean(few)),
            Figure("Spells, 80 v 2", Estimate.of_mean(many)),
            Figure("Spells, 20 v 2 with drifting food", Estimate.of_mean(few_drifting)),
            Figure("Spells, 80 v 2 with drifting food", Estimate.of_mean(drifting)),
        ],
        [
            Figure("80 v 2 less 20 v 2", Estimate.of_mean(many - few), at_least=0),
            Figure("Drifting over stationary, 80 v 2", ratio(drifting, many), at_most=0.1),
            Figure(
                "Staged trap: escapes per game before any theft",
                Estimate.of_mean(escaped < opened),
                at_most=0,
            ),
            Figure(
                "Staged trap: games with an escape after a theft",
                ratio(robbed & np.isfinite(escaped), robbed),
                at_least=0.5,
                spec=".0%",
            ),
        ],
        snapshots=study.snapshots(moments, "gatherers", _TRAP, **trap),
    )


def _spells(study: Study, **settings: Any) -> Array:
    """For each game of 3,000 cycles, how often an agent stayed in its base for a whole spell."""
    batch = study.start("gatherers", study.games(40), n_blue=2, max_cycles=3000, **settings)
    stay, spells = np.zeros(_at_home(batch).shape), np.zeros(batch.num_worlds)
    for _, playing in cycles(batch):
        stay = (stay + 1) * _at_home(batch) * playing[:, None]
        spells += (stay == SPELL).sum(axis=1)
    return spells


def _staged_trap(study: Study, settings: dict[str, Any]) -> tuple[Array, Array]:
    """For each game, the cycles in which the arc was first opened and red first left its base."""
    batch = study.start("gatherers", study.games(100), _TRAP, **settings)
    opened, escaped = np.full((2, batch.num_worlds), np.inf)
    for world, _ in cycles(batch):
        taken = (world.carrier[:, : len(_ARC)] >= 0).any(axis=1)
        opened = np.minimum(opened, np.where(taken, world.cycle, np.inf))
        escaped = np.minimum(escaped, np.where(_at_home(batch)[:, 0], np.inf, world.cycle))
    return opened, escaped


def _at_home(batch: BatchEnv) -> Array:
    """(games, agents). Blue's base is red's, seen from the opposite corner."""
    rules = batch.settings
    places = batch.world.positions[:, : rules.n_seats].copy()
    places[:, rules.n_red :] = (rules.width, rules.height) - places[:, rules.n_red :]
    return np.asarray(np.maximum(places[..., 0], places[..., 1]) < rules.base_size)
