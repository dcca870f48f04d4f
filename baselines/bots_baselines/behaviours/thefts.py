"""G3, G6 and G7: what becomes of each piece of food that is picked up and dropped."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bots_baselines.behaviours.findings import Figure, Finding, Study, cycles, ratio
from bots_env.authoring import Array
from bots_env.evaluation import Estimate

PURSUIT = 40  # the widest gap at which an opponent behind the carrier is a pursuer
CYCLES = 2000

_CARRY = np.dtype(
    [
        ("game", int),
        ("carrier", int),
        ("stolen", bool),  # picked up in the enemy's base
        # At the drop:
        ("delivered", bool),  # in the carrier's own base
        ("opponent_in_sight", bool),
        ("mate_in_sight", bool),
        ("pursued", bool),
        ("next", int),  # who picked the piece up next, or -1
    ]
)


@dataclass(frozen=True)
class _Carries:
    """Every carry of some games, each from its pick-up to the piece's next."""

    log: Array
    lengths: Array
    n_red: int

    def count(self, which: Array) -> Array:
        return np.bincount(self.log["game"][which], minlength=len(self.lengths))

    @property
    def retaken(self) -> Array:
        return np.asarray(self.log["next"] >= 0)

    @property
    def kept(self) -> Array:
        same_team = (self.log["next"] < self.n_red) == (self.log["carrier"] < self.n_red)
        return np.asarray(self.retaken & same_team)


def lone_thief_loses(study: Study) -> Finding:
    carries = _record(study, 200)
    log = carries.log
    contested = log["stolen"] & log["opponent_in_sight"] & carries.retaken
    alone, company = (
        (carries.count(thefts & ~carries.kept), carries.count(thefts))
        for thefts in (contested & ~log["mate_in_sight"], contested & log["mate_in_sight"])
    )
    difference = Estimate.of_totals(lambda a, b, c, d: a / b - c / d, *alone, *company)
    return Finding(
        "A lone thief loses its prize",
        [
            Figure("A defender takes it back, thief alone", ratio(*alone), 0.7, spec=".0%"),
            Figure("A defender takes it back, thief in company", ratio(*company), spec=".0%"),
        ],
        [
            Figure("Alone less in company", difference, at_least=0.05, spec=".0%"),
        ],
    )


def dropping_in_front_shields(study: Study) -> Finding:
    def pursuits(angle: int) -> tuple[Array, Array, Array]:
        carries = _record(study, 100, drop_angle=angle)
        log = carries.log
        pursued = log["pursued"] & ~log["delivered"] & carries.retaken
        by_itself = pursued & (log["next"] == log["carrier"])
        return (
            carries.count(pursued & carries.kept),
            carries.count(pursued),
            carries.count(by_itself),
        )

    (*front, by_itself), (*behind, _) = pursuits(0), pursuits(180)
    advantage = Estimate.of_totals(lambda a, b, c, d: (a / b) / (c / d), *front, *behind)
    return Finding(
        "Dropping in front shields the food",
        [
            Figure("Pursued team keeps it, dropped in front", ratio(*front), spec=".0%"),
            Figure("Pursued team keeps it, dropped behind", ratio(*behind), spec=".0%"),
            Figure("Carrier itself keeps it, in front", ratio(by_itself, front[1]), spec=".0%"),
        ],
        [
            Figure("In front over behind", advantage, at_least=2),
        ],
    )


def drifting_food_keeps_teams_home(study: Study) -> Finding:
    def raids(**settings: Any) -> Array:
        carries = _record(study, 100, n_red=3, n_blue=3, **settings)
        return np.asarray(carries.count(carries.log["stolen"]) / 6 / (carries.lengths / 1000))

    fixed, drifting = raids(), raids(stationary_food=False)
    plenty = raids(stationary_food=False, n_food=30)
    return Finding(
        "Drifting food keeps teams at home",
        [
            Figure("Thefts per agent per 1,000 cycles, stationary", Estimate.of_mean(fixed)),
            Figure("Thefts, drifting", Estimate.of_mean(drifting)),
            Figure("Thefts, drifting with 30 food", Estimate.of_mean(plenty)),
        ],
        [
            Figure("Drifting over stationary", ratio(drifting, fixed), at_most=0.5),
            Figure("30 drifting over stationary", ratio(plenty, fixed), at_most=0.1),
        ],
        snapshots=study.snapshots(
            {900: "30 drifting food"},
            "gatherers",
            n_red=3,
            n_blue=3,
            n_food=30,
            stationary_food=False,
        ),
    )


def _record(study: Study, games: int, **settings: Any) -> _Carries:
    batch = study.start("gatherers", study.games(games), max_cycles=CYCLES, **settings)
    rules, world = batch.settings, batch.world
    carrier, bases = world.carrier, world.base
    current = np.zeros(carrier.shape, _CARRY)  # each piece's latest carry
    current["game"], current["carrier"] = np.arange(len(carrier))[:, None], -1
    current["next"] = -1
    finished = []
    for _ in cycles(batch):
        before, carrier = carrier, world.carrier
        picked = (before < 0) & (carrier >= 0)
        ended = current[picked]
        ended["next"] = carrier[picked]
        finished.append(ended)
        current["carrier"][picked] = carrier[picked]
        current["stolen"][picked] = bases[picked] == (carrier[picked] < rules.n_red)
        bases = world.base
        _note_drops(current, (before >= 0) & (carrier < 0), rules, world)
    log = np.concatenate([*finished, current.ravel()])
    return _Carries(log[log["carrier"] >= 0], world.cycle, rules.n_red)


def _note_drops(current: Array, dropped: Array, rules: Any, world: Any) -> None:
    games, agents = current["game"][dropped], current["carrier"][dropped]
    positions, seats = world.positions, np.arange(rules.n_seats)
    offsets = positions[games, : rules.n_seats] - positions[games, agents, None]
    gaps = np.linalg.norm(offsets, axis=-1) - 2 * rules.radius
    behind = (offsets * world.velocities[games, agents, None]).sum(axis=-1) < 0
    opponents = (seats < rules.n_red) != (agents < rules.n_red)[:, None]
    mates = ~opponents & (seats != agents[:, None])
    current["delivered"][dropped] = world.base[dropped] == (agents >= rules.n_red)
    current["opponent_in_sight"][dropped] = (opponents & (gaps <= rules.sight)).any(axis=1)
    current["mate_in_sight"][dropped] = (mates & (gaps <= rules.sight)).any(axis=1)
    current["pursued"][dropped] = (opponents & behind & (gaps <= PURSUIT)).any(axis=1)
