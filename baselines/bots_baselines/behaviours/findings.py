"""What the experiments share: scripted worlds to watch, and verdicts that follow from intervals."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from bots_env import BatchEnv
from bots_env.authoring import Array, Entries
from bots_env.errors import real_number, whole_number
from bots_env.evaluation import Estimate
from bots_env.registry import find_game
from bots_env.seeds import first_world_seed

Options: TypeAlias = dict[str, object] | None
"""Those of a reset, which can stage a start."""

Counts: TypeAlias = tuple[Array, Array]
"""For each game, the numerator and the denominator of a ratio."""


@dataclass(frozen=True)
class Study:
    """How the experiments are run. `effort` scales the number of games in each."""

    seed: int = 0
    effort: float = 1.0
    pictures: bool = False

    def __post_init__(self) -> None:
        whole_number("seed", self.seed, 0, 2**63 - 1)
        real_number("effort", self.effort, 0.001, 100)

    def games(self, at_full_effort: int) -> int:
        return max(round(at_full_effort * self.effort), 2)

    def start(self, game: str, games: int, options: Options = None, /, **settings: Any) -> BatchEnv:
        """A batch of worlds that wait at their ends, with the script in every seat."""
        kind = find_game(game)
        bots = dict.fromkeys(kind().settings.teams, kind.baseline)
        batch = Entries(kind).batch_env(games, bots=bots, autoreset="disabled", **settings)
        batch.reset(first_world_seed(self.seed), options)
        return batch

    def frames(
        self, captions: dict[int, str], game: str, options: Options = None, /, **settings: object
    ) -> dict[str, Array]:
        """Pictures of the first game at some cycles, by caption; none unless they are wanted."""
        if not self.pictures:
            return {}
        batch = self.start(game, 1, options, render_mode="rgb_array", **settings)
        frames = {}
        with contextlib.closing(batch):
            for cycle in range(1, max(captions) + 1):
                batch.step()
                if cycle in captions:
                    frames[captions[cycle]] = np.asarray(batch.render())
        return frames


def cycles(batch: BatchEnv) -> Iterator[Array]:
    """Play each world to its end. After each cycle, yield the mask of those that played it."""
    playing = np.ones(batch.num_worlds, bool)
    with contextlib.closing(batch):
        while playing.any():
            _, _, terminated, truncated, _ = batch.step()
            yield playing
            playing = ~(terminated | truncated)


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
        if -math.inf < self.at_least and self.at_most < math.inf:
            return f"{self.at_least:{self.spec}} to {self.at_most:{self.spec}}"
        if self.at_least > -math.inf:
            return f">= {self.at_least:{self.spec}}"
        return f"<= {self.at_most:{self.spec}}" if self.at_most < math.inf else ""

    @property
    def is_met(self) -> bool:
        low, high = self.estimate.low, self.estimate.high
        return not self.target or self.at_least <= low <= high <= self.at_most

    @property
    def is_missed(self) -> bool:
        return self.estimate.high < self.at_least or self.estimate.low > self.at_most


@dataclass(frozen=True)
class Finding:
    claim: str
    figures: list[Figure]  # these are of one kind, and a chart shows them on one axis
    further: list[Figure] = field(default_factory=list)
    frames: dict[str, Array] = field(default_factory=dict)

    @property
    def all_figures(self) -> list[Figure]:
        return self.figures + self.further

    @property
    def verdict(self) -> str:
        """A claim is reproduced only if each whole interval is on the right side of its target."""
        if any(figure.is_missed for figure in self.all_figures):
            return "not reproduced"
        return "reproduced" if all(figure.is_met for figure in self.all_figures) else "inconclusive"


def ratio(numerators: Array, denominators: Array) -> Estimate:
    return Estimate.of_totals(np.divide, numerators, denominators)


def difference_of_ratios(first: Counts, second: Counts) -> Estimate:
    return Estimate.of_totals(lambda a, b, c, d: a / b - c / d, *first, *second)
