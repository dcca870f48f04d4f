"""Figures with 95% intervals. benchmarks/coverage.py measures how often they hold the truth."""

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
        """Student's t interval for the mean of one value per episode, longer on a skewed side.

        If the values are all equal, it allows for as large a share of others as they could have
        missed, each off by the value itself, or by 1 if that is 0.
        """
        n, mean = len(values), float(np.mean(values)) if len(values) else math.nan
        if n < 2 or not math.isfinite(mean):
            return cls(mean, -math.inf, math.inf)
        deviations = np.asarray(values, float) - mean
        if np.abs(deviations).max() <= 1e-9 * abs(mean):
            half = _wilson(0, n)[1] * (abs(mean) or 1)
            return cls(mean, mean - half, mean + half)
        t, squares = _critical_t(n - 1), float(np.sum(deviations**2))
        half = t * math.sqrt(squares / (n - 1) / n)
        # With skew the variance grows as the mean moves towards the tail, as that of a count does.
        # The end on that side is the mean from which ours would be t of its own standard errors.
        shift = t**2 * float(np.sum(deviations**3)) / squares / (2 * n)
        reach = math.hypot(shift, half)
        return cls(mean, mean - max(half, reach - shift), mean + max(half, reach + shift))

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

    def within(self, low: float, high: float) -> "Estimate":
        """The same, with a bounded interval cut to the values that the figure can have."""
        if math.isinf(self.low):
            return self
        return Estimate(self.mean, max(self.low, float(low)), min(self.high, float(high)))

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
    changes = left_out - left_out[0]  # so that equal values give exact zeros
    return around(
        figure, Estimate.of_mean(figure + (len(changes) - 1) * (changes.mean() - changes))
    )


def around(figure: float, *sources: Estimate) -> Estimate:
    """Of a figure with independent sources of error, each as far each way as in its estimate."""
    below = math.hypot(*(source.mean - source.low for source in sources))
    above = math.hypot(*(source.high - source.mean for source in sources))
    return Estimate(figure, figure - below, figure + above)
