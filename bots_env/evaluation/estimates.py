"""Figures with 95% intervals. The unit of evidence is always a whole episode."""

import functools
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bots_env.arrays import Array

CONFIDENCE = 0.95

_DRAWS_AT_ONCE = 10**7  # of a bootstrap, which bounds its memory


@functools.lru_cache(maxsize=64)
def _critical_t(degrees: int) -> float:
    """It is kept, for a large world has an estimate for each seat."""
    from scipy import stats

    return float(stats.t.ppf((1 + CONFIDENCE) / 2, degrees))


def _bootstrap(
    statistic: Callable[..., Any], samples: tuple[Array, ...], paired: bool = False
) -> Any:
    from scipy import stats

    return stats.bootstrap(
        samples,
        statistic,
        n_resamples=2000,
        batch=max(_DRAWS_AT_ONCE // sum(map(len, samples)), 1),
        paired=paired,
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=0,
    )


def bootstrap_interval(statistic: Callable[..., Any], *samples: Array) -> tuple[Any, Any]:
    """The percentile interval of a statistic of samples, each of which is resampled by itself."""
    if min(map(len, samples)) < 2:
        return -math.inf, math.inf
    low, high = _bootstrap(statistic, samples).confidence_interval
    return low, high


@dataclass(frozen=True)
class Estimate:
    """A figure and its interval, which is unbounded if there was only one episode."""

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
        from scipy import stats

        count = int(np.count_nonzero(happened))
        low, high = stats.binomtest(count, len(happened)).proportion_ci(CONFIDENCE, "wilson")
        return cls(count / len(happened), float(low), float(high))

    @classmethod
    def of_totals(cls, statistic: Callable[..., Any], *totals: Array) -> "Estimate":
        """A bootstrap interval for a statistic of sums over episodes, such as a ratio of counts.

        Events within an episode are not independent, so whole episodes are resampled.

        Args:
            statistic: Takes the sum of each of `totals`, and works on arrays of such sums.
            *totals: Each (episodes,).
        """

        def of_sums(*samples: Array, axis: int = -1) -> Any:
            return statistic(*(sample.sum(axis=axis) for sample in samples))

        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of 0 / 0
            mean = float(of_sums(*totals))
            if len(totals[0]) < 2:
                return cls(mean, -math.inf, math.inf)
            result = _bootstrap(of_sums, totals, paired=True)
        if not np.isfinite(result.bootstrap_distribution).all():  # too few events to say anything
            return cls(mean, -math.inf, math.inf)
        return cls(mean, *map(float, result.confidence_interval))

    def __format__(self, spec: str) -> str:
        spec = spec or ".2f"
        return f"{self.mean:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"

    def __str__(self) -> str:
        return format(self)

    def to_dict(self) -> dict[str, float | None]:
        """For JSON, which has no infinity."""
        return {name: value if math.isfinite(value) else None for name, value in vars(self).items()}
