"""What the experiments share: scripted worlds to watch, and verdicts that follow from intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bots_env.batch.policy import MAX_SEED
from bots_env.batch.seats import among_baselines
from bots_env.batch.simulation import Simulation
from bots_env.compilation import Array
from bots_env.errors import real_number, whole_number
from bots_env.evaluation.estimates import CONFIDENCE, Estimate
from bots_env.evaluation.matches import play_out
from bots_env.games import find_game
from bots_env.render.display import RENDER_FPS, Display


@dataclass(frozen=True)
class Study:
    """How the experiments are run. `effort` scales the number of games in each."""

    seed: int = 0
    effort: float = 1.0
    pictures: bool = False

    def __post_init__(self) -> None:
        whole_number("seed", self.seed, 0, MAX_SEED // 2)
        real_number("effort", self.effort, 0.001, 100)

    def games(self, at_full_effort: int) -> int:
        return max(round(at_full_effort * self.effort), 2)

    def start(self, game: str, games: int, options: Any = None, **settings: Any) -> Simulation:
        """A batch of worlds, with the script in every seat."""
        scenario = find_game(game)(**settings)
        simulation = Simulation(scenario, games, among_baselines(scenario, None), threads=None)
        simulation.reset(self.seed, options)
        return simulation

    def snapshots(
        self, captions: dict[int, str], game: str, options: Any = None, **settings: Any
    ) -> dict[str, Array]:
        """Pictures of the first game at some cycles, by caption; none unless they are wanted."""
        if not self.pictures:
            return {}
        simulation, display, frames = (
            self.start(game, 1, options, **settings),
            Display("rgb_array"),
            {},
        )
        for cycle in range(1, max(captions) + 1):
            simulation.step()
            display.follow(simulation, RENDER_FPS)
            if cycle in captions:
                frames[captions[cycle]] = np.asarray(display.render(simulation))
        return frames


def cycles(simulation: Simulation) -> Iterator[tuple[Any, Array]]:
    """Play each world to its end. After a cycle, yields their view and which of them played it."""
    world = simulation.view(slice(None))
    try:
        for playing in play_out(simulation):
            mask = np.zeros(simulation.num_worlds, bool)
            mask[playing] = True
            yield world, mask
    finally:
        simulation.close()


@dataclass(frozen=True)
class Figure:
    """A measured figure, and the range in which the claim needs it to lie, if any."""

    name: str
    estimate: Estimate
    at_least: float = -math.inf
    at_most: float = math.inf
    spec: str = ".2f"

    @property
    def target(self) -> str:
        if self.at_least > -math.inf:
            return f">= {self.at_least:{self.spec}}"
        return f"<= {self.at_most:{self.spec}}" if self.at_most < math.inf else ""

    @property
    def is_met(self) -> bool:
        return (
            not self.target
            or self.at_least <= self.estimate.low <= self.estimate.high <= self.at_most
        )

    @property
    def is_missed(self) -> bool:
        return self.estimate.high < self.at_least or self.estimate.low > self.at_most


@dataclass(frozen=True)
class Finding:
    claim: str
    figures: list[Figure]  # of one kind, so that they can share an axis
    further: list[Figure] = field(default_factory=list)
    snapshots: dict[str, Array] = field(default_factory=dict)

    @property
    def all_figures(self) -> list[Figure]:
        return self.figures + self.further

    @property
    def verdict(self) -> str:
        """A claim is reproduced only if each whole interval is on the right side of its target."""
        if any(figure.is_missed for figure in self.all_figures):
            return "not reproduced"
        return "reproduced" if all(figure.is_met for figure in self.all_figures) else "inconclusive"


def resampled(statistic: Any, *totals: Array) -> Estimate:
    """A statistic of sums over games, with an interval from resampling whole games.

    Events within a game are not independent, so counting each as a trial would overstate the case.
    """

    def of_sums(*samples: Array, axis: int = -1) -> Any:
        return statistic(*(sample.sum(axis=axis) for sample in samples))

    with np.errstate(divide="ignore", invalid="ignore"):
        rng, mean = np.random.default_rng(0), float(of_sums(*totals))
        games = rng.integers(len(totals[0]), size=(2000, len(totals[0])))
        draws = of_sums(*(total[games] for total in totals))
    if not np.isfinite(draws).all():  # too few events to say anything
        return Estimate(mean, -math.inf, math.inf)
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(mean, float(low), float(high))


def ratio(numerators: Array, denominators: Array) -> Estimate:
    return resampled(np.divide, numerators, denominators)
