"""G3, G6 and G7: what becomes of each piece of food that is picked up and dropped."""

from dataclasses import dataclass

import numpy as np

from bots_baselines.behaviours.findings import (
    Counts,
    Figure,
    Finding,
    Study,
    cycles,
    difference_of_ratios,
    ratio,
)
from bots_env import GatherersView
from bots_env.authoring import Array
from bots_env.evaluation import Estimate

PURSUIT = 40  # the widest gap at which an opponent behind the carrier is a pursuer
CYCLES = 2000
RED, BLUE = 0, 1  # as `world.base` has them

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
        """For each game, how many of its carries the mask has."""
        return np.bincount(self.log["game"][which], minlength=len(self.lengths))

    def share(self, part: Array, whole: Array) -> Counts:
        return self.count(part & whole), self.count(whole)

    @property
    def retaken(self) -> Array:
        return np.asarray(self.log["next"] >= 0)

    @property
    def kept(self) -> Array:
        same_team = (self.log["next"] < self.n_red) == (self.log["carrier"] < self.n_red)
        return np.asarray(self.retaken & same_team)


def lone_thief_loses(study: Study) -> Finding:
    carries = _play_carries(study, 200)
    log = carries.log
    contested = log["stolen"] & log["opponent_in_sight"] & carries.retaken
    alone = carries.share(~carries.kept, contested & ~log["mate_in_sight"])
    company = carries.share(~carries.kept, contested & log["mate_in_sight"])
    difference = difference_of_ratios(alone, company)
    return Finding(
        "A lone thief loses its prize",
        [
            Figure("A defender takes it back, thief alone", ratio(*alone), 0.7, spec=".0%"),
            Figure("A defender takes it back, thief in company", ratio(*company), spec=".0%"),
        ],
        [Figure("Alone less in company", difference, at_least=0.05, spec=".0%")],
    )


def dropping_in_front_shields(study: Study) -> Finding:
    def pursuits(angle: int) -> tuple[Counts, Counts]:
        """Those after which the team kept the piece, and those after which the carrier did."""
        carries = _play_carries(study, 100, drop_angle=angle)
        log = carries.log
        pursued = log["pursued"] & ~log["delivered"] & carries.retaken
        by_carrier = log["next"] == log["carrier"]
        return carries.share(carries.kept, pursued), carries.share(by_carrier, pursued)

    front, by_itself = pursuits(0)
    behind, _ = pursuits(180)
    advantage = Estimate.of_totals(lambda a, b, c, d: (a / b) / (c / d), *front, *behind)
    return Finding(
        "Dropping in front shields the food",
        [
            Figure("Pursued team keeps it, dropped in front", ratio(*front), spec=".0%"),
            Figure("Pursued team keeps it, dropped behind", ratio(*behind), spec=".0%"),
            Figure("Carrier itself keeps it, in front", ratio(*by_itself), spec=".0%"),
        ],
        [Figure("In front over behind", advantage, at_least=2)],
    )


def drifting_food_keeps_teams_home(study: Study) -> Finding:
    def raids(**settings: object) -> Array:
        carries = _play_carries(study, 100, **settings)
        return np.asarray(carries.count(carries.log["stolen"]) / 6 / (carries.lengths / 1000))

    teams = {"n_red": 3, "n_blue": 3}
    rich = {**teams, "stationary_food": False, "n_food": 30}
    fixed, drifting, plenty = raids(**teams), raids(**teams, stationary_food=False), raids(**rich)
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
        frames=study.frames({900: "30 drifting food"}, "gatherers", **rich),
    )


def _play_carries(study: Study, games: int, **settings: object) -> _Carries:
    batch = study.start("gatherers", study.games(games), max_cycles=CYCLES, **settings)
    world, n_red = batch.world, batch.settings.n_red
    carrier, base = world.carrier, world.base
    latest = np.zeros(carrier.shape, _CARRY)  # (games, pieces): each piece's latest carry
    latest["game"] = np.arange(batch.num_worlds)[:, None]
    latest["carrier"] = latest["next"] = -1
    finished = []
    for _ in cycles(batch):
        was_carried, carrier = carrier >= 0, world.carrier
        picked = ~was_carried & (carrier >= 0)
        ended = latest[picked]
        ended["next"] = carrier[picked]
        finished.append(ended)
        latest["carrier"][picked] = carrier[picked]
        latest["stolen"][picked] = base[picked] == np.where(carrier[picked] < n_red, BLUE, RED)
        base = world.base
        _note_drops(latest, was_carried & (carrier < 0), world)
    log = np.concatenate([*finished, latest.ravel()])
    return _Carries(log[log["carrier"] >= 0], world.cycle, n_red)


def _note_drops(latest: Array, dropped: Array, world: GatherersView) -> None:
    """Fill in the carries of the pieces that have just been dropped. Masks are (drops, seats)."""
    rules, positions = world.settings, world.positions
    games, carriers = latest["game"][dropped], latest["carrier"][dropped]
    seats = np.arange(rules.n_seats)
    teams = np.where(seats < rules.n_red, RED, BLUE)
    offsets = positions[games, : rules.n_seats] - positions[games, carriers, None]
    gaps = np.linalg.norm(offsets, axis=-1) - 2 * rules.radius
    behind = (offsets * world.velocities[games, carriers, None]).sum(axis=-1) < 0
    opponents = teams != teams[carriers, None]
    mates = ~opponents & (seats != carriers[:, None])
    latest["delivered"][dropped] = world.base[dropped] == teams[carriers]
    latest["opponent_in_sight"][dropped] = (opponents & (gaps <= rules.sight)).any(axis=1)
    latest["mate_in_sight"][dropped] = (mates & (gaps <= rules.sight)).any(axis=1)
    latest["pursued"][dropped] = (opponents & behind & (gaps <= PURSUIT)).any(axis=1)
