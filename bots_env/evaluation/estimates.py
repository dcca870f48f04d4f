"""Figures with 95% intervals. The unit of evidence is always a whole episode."""

import math
from dataclasses import dataclass

import numpy as np

from bots_env.compilation import Array

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A figure and its interval, which is unbounded if there was only one episode."""

    mean: float
    low: float
    high: float

    @classmethod
    def of_mean(cls, values: Array) -> "Estimate":
        """Student's t interval for the mean of one value an episode."""
        from scipy import stats

        mean = float(np.mean(values))
        if len(values) < 2:
            return cls(mean, -math.inf, math.inf)
        error = np.std(values, ddof=1) / math.sqrt(len(values))
        half = float(stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * error)
        return cls(mean, mean - half, mean + half)

    @classmethod
    def of_share(cls, happened: Array) -> "Estimate":
        """Wilson's interval for the share of episodes; it stays honest at none and at all."""
        from scipy import stats

        count = int(np.count_nonzero(happened))
        low, high = stats.binomtest(count, len(happened)).proportion_ci(CONFIDENCE, "wilson")
        return cls(count / len(happened), float(low), float(high))

    def __format__(self, spec: str) -> str:
        spec = spec or ".2f"
        return f"{self.mean:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"

    def __str__(self) -> str:
        return format(self)

    def to_dict(self) -> dict[str, float | None]:
        """For JSON, which has no infinity."""
        return {name: value if math.isfinite(value) else None for name, value in vars(self).items()}
