"""Figures with 95% intervals. benchmarks/intervals.py measures how often they hold the truth."""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bots_env.arrays import Array

CONFIDENCE = 0.95


@functools.lru_cache(maxsize=64)
def _critical_t(degrees: int) -> float:
    """It is kept, for a large world has an estimate for each seat."""
    from scipy import stats

    return float(stats.t.ppf((1 + CONFIDENCE) / 2, degrees))


@functools.lru_cache(maxsize=1024)
def _wilson(count: int, total: int) -> tuple[float, float]:
    from scipy import stats

    low, high = stats.binomtest(count, total).proportion_ci(CONFIDENCE, "wilson")
    return float(low), float(high)


@dataclass(frozen=True)
class Estimate:
    """A figure and its interval. An end is infinite if the episodes do not bound it."""

    mean: float
    low: float
    high: float

    @classmethod
    def of_mean(cls, values: Array) -> "Estimate":
        """Student's t interval for the mean of one value per episode."""
        mean = float(np.mean(values)) if len(values) else math.nan
        if len(values) < 2:
            return cls(mean, -math.inf, math.inf)
        error = np.std(values, ddof=1) / math.sqrt(len(values))
        half = float(_critical_t(len(values) - 1) * error)
        return cls(mean, mean - half, mean + half)

    @classmethod
    def of_share(cls, happened: Array) -> "Estimate":
        """Wilson's interval for the share of episodes; it stays honest at none and at all."""
        count = int(np.count_nonzero(happened))
        return cls(count / len(happened), *_wilson(count, len(happened)))

    @classmethod
    def of_totals(cls, statistic: Callable[..., Any], *totals: Array) -> "Estimate":
        """A jackknife interval for a statistic of sums over episodes, such as a ratio of counts.

        Events within an episode are not independent, so whole episodes are left out.

        Args:
            statistic: Takes the sum of each of `totals`, and works on arrays of such sums.
            *totals: Each (episodes,).
        """
        table = np.array(totals, float)
        sums = table.sum(axis=1)
        with np.errstate(all="ignore"):  # of 0 / 0
            figure = float(statistic(*sums))
            if figure == statistic(*2 * sums):  # of a ratio, an episode of zeros says nothing
                table = table[:, table.any(axis=0)]
            return jackknife(figure, statistic(*sums[:, None] - table))

    def __format__(self, spec: str) -> str:
        spec = re.sub(r"^((?:.?[<>=^])?[-+ ]?)z?", r"\1z", spec or ".2f")  # z: 0.0 for -0.0
        return f"{self.mean:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"

    def __str__(self) -> str:
        return format(self)

    def to_dict(self) -> dict[str, float | None]:
        """For JSON, which has no infinity."""
        return {name: value if math.isfinite(value) else None for name, value in vars(self).items()}


def jackknife(figure: float, left_out: Array) -> Estimate:
    """Of a figure, from its value without each of the independent units in turn."""
    if len(left_out) < 2 or not np.isfinite(left_out).all():
        return Estimate(figure, -math.inf, math.inf)
    return around(figure, Estimate.of_mean((len(left_out) - 1) * left_out))


def around(figure: float, *sources: Estimate) -> Estimate:
    """Of a figure with independent sources of error, each as far each way as in its estimate."""
    below = math.hypot(*(source.mean - source.low for source in sources))
    above = math.hypot(*(source.high - source.mean for source in sources))
    return Estimate(figure, figure - below, figure + above)
