"""Estimates with 95% intervals, and the ratings of a tournament.

benchmarks/intervals.py measures how often the intervals hold the truth. scipy is imported where it
is used, because it takes longer to import than all of this package.
"""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bots_env.arrays import Array

CONFIDENCE = 0.95

_ELO_POINTS = 400 / math.log(10)  # for each unit of log-odds
_BOOTSTRAP_SAMPLES = 1000
_STIFFNESS = 1e6  # how much more it counts that a mixture is unbeaten than that it is even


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
        """Wilson's interval for the share of episodes. It has a width even at none and at all."""
        count = int(np.count_nonzero(happened))
        return cls(count / len(happened), *_wilson(count, len(happened)))

    @classmethod
    def of_totals(cls, statistic: Callable[..., Array], *totals: Array) -> "Estimate":
        """A jackknife interval for a statistic of sums over episodes, such as a ratio of counts.

        Events within an episode are not independent, so whole episodes are left out.

        Args:
            statistic: Takes the sum of each of `totals`, and works on arrays of such sums.
            *totals: Each (episodes,).
        """
        table = np.array(totals, float)
        sums = table.sum(axis=1)
        with np.errstate(all="ignore"):  # a ratio may be 0 / 0
            figure = float(statistic(*sums))
            is_ratio = figure == statistic(*(2 * sums))
            if is_ratio:  # an episode in which every count is 0 says nothing about a ratio
                table = table[:, table.any(axis=0)]
            return jackknife(figure, statistic(*(sums[:, None] - table)))

    @classmethod
    def of_rate(cls, successes: Array, failures: Array) -> "Estimate":
        """The successes' share of all tries, from the counts of each in each episode.

        The interval covers the jackknife's, and Wilson's, which has a width even if none fails.
        """
        count, total = int(successes.sum()), int(successes.sum() + failures.sum())
        if not total:
            return cls(math.nan, 0.0, 1.0)
        ratio = cls.of_totals(lambda good, bad: good / (good + bad), successes, failures)
        low, high = _wilson(count, total)
        return cls(ratio.mean, max(min(ratio.low, low), 0.0), min(max(ratio.high, high), 1.0))

    def __format__(self, spec: str) -> str:
        if math.isnan(self.mean):  # such as the accuracy of a team that delivered nothing
            return "no data"
        # "z", which follows the alignment and the sign, prints -0.0 as 0.0.
        spec = re.sub(r"^((?:.?[<>=^])?[-+ ]?)z?", r"\1z", spec or ".2f")
        return f"{self.mean:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"

    def __str__(self) -> str:
        return format(self)

    def to_dict(self) -> dict[str, float | None]:
        """For JSON, which has no infinity."""
        return {name: value if math.isfinite(value) else None for name, value in vars(self).items()}


@functools.lru_cache(maxsize=64)  # a large world needs it for each of its seats
def _critical_t(degrees: int) -> float:
    from scipy import stats

    return float(stats.t.ppf((1 + CONFIDENCE) / 2, degrees))


@functools.lru_cache(maxsize=1024)
def _wilson(count: int, total: int) -> tuple[float, float]:
    from scipy import stats

    low, high = stats.binomtest(count, total).proportion_ci(CONFIDENCE, "wilson")
    return float(low), float(high)


def jackknife(figure: float, left_out: Array) -> Estimate:
    """The interval of a figure, from its value without each of the independent units in turn."""
    if len(left_out) < 2 or not np.isfinite(left_out).all():
        return Estimate(figure, -math.inf, math.inf)
    return with_errors(figure, Estimate.of_mean((len(left_out) - 1) * left_out))


def with_errors(figure: float, *errors: Estimate) -> Estimate:
    """The interval of a figure with independent errors, each as wide as one of these estimates."""
    below = math.hypot(*(error.mean - error.low for error in errors))
    above = math.hypot(*(error.high - error.mean for error in errors))
    return Estimate(figure, figure - below, figure + above)


@dataclass(frozen=True)
class Rating:
    """How a policy ranks among those of a tournament."""

    elo: Estimate
    """The policies' mean is 0, and a lead of 400 means odds of 10 to 1.

    After a clean sweep an end of the interval is infinite. `mean` then only ranks the policy.
    """

    nash_average: float
    """Its mean lead over the equilibrium mixture: 0 for the best, and below for the others."""

    nash_weight: float
    """Its share of that mixture, which its copies split evenly."""

    def to_dict(self) -> dict[str, object]:
        """For JSON."""
        return vars(self) | {"elo": self.elo.to_dict()}


def rate(payoffs: Array, is_one_team: bool = False) -> list[Rating]:
    """Rate n policies by the payoff of each against each at each start, (n, n, episodes).

    Two policies meet twice at a start, once in each role, so that no role's advantage counts. In a
    game of one team that would pay for being bad company, so the two are compared in the one seat,
    among each of them in turn. A payoff that is not finite makes that start a draw.
    """
    leads = np.ma.masked_invalid(payoffs.astype(float))
    if is_one_team:
        leads = leads - leads.diagonal().T
    leads = ((leads - leads.transpose(1, 0, 2)) / 2).filled(0)
    averages, weights = nash_averages(leads.mean(axis=2))
    return list(map(Rating, _elo_estimates(leads), averages.tolist(), weights.tolist()))


def _elo_estimates(leads: Array) -> list[Estimate]:
    """A Bayesian bootstrap, which weighs whole starts at random because the pairs share them.

    A policy's low end counts one more start at which it loses to all, and its high end one at which
    it beats all. For two policies that gives Clopper and Pearson's interval.
    """
    n, _, n_starts = leads.shape
    if n == 1:
        return [Estimate(0.0, -math.inf, math.inf)]
    points = (1 + np.sign(leads)) / 2  # 1 for a win, and a half for a draw
    wins = points.sum(axis=2)
    ratings = elo(wins)
    rng = np.random.default_rng(0)
    samples = np.array([points @ rng.exponential(size=n_starts) for _ in range(_BOOTSTRAP_SAMPLES)])
    extra_weights = rng.exponential(size=(_BOOTSTRAP_SAMPLES, 1, 1))

    def end(policy: int, extra_wins: Array, side: int) -> float:
        if _has_sweep(wins + extra_wins):
            return side * math.inf
        sampled = _fit_elo(samples + extra_weights * extra_wins, ratings)[:, policy]
        return float(np.quantile(sampled, (1 + side * CONFIDENCE) / 2))

    estimates = []
    for policy, rating in enumerate(ratings.tolist()):
        beats_all = np.zeros((n, n))
        beats_all[policy] = 1
        estimates.append(Estimate(rating, end(policy, beats_all.T, -1), end(policy, beats_all, 1)))
    return estimates


def _has_sweep(wins: Array) -> bool:
    """Whether some policies have won every game against the rest, so that no finite ratings fit."""
    from scipy.sparse import csgraph

    return csgraph.connected_components(wins > 0, connection="strong")[0] > 1


def elo(wins: Array) -> Array:
    """The Bradley-Terry ratings that fit how often each row has beaten each column.

    Every pair has met equally often. Each is given one more game that ends level, which keeps the
    rating of an unbeaten policy finite.
    """
    return _fit_elo(wins + 0.5, np.zeros(len(wins)))


def _fit_elo(wins: Array, guess: Array) -> Array:
    """Newton's method in short steps, for any number of tables at once: (..., n, n) to (..., n)."""
    from scipy import special

    games, strengths = wins + wins.mT, guess / _ELO_POINTS
    for _ in range(1000):
        chances = special.expit(strengths[..., None] - strengths[..., None, :])
        slopes = games * chances * chances.mT
        curvature = slopes.sum(axis=-1, keepdims=True) * np.eye(len(guess)) - slopes
        unexpected = (wins - games * chances).sum(axis=-1, keepdims=True)
        step = np.linalg.solve(curvature + 1, unexpected)[..., 0]  # the 1 keeps their mean at 0
        strengths = strengths + step / np.abs(step).max(axis=-1, keepdims=True).clip(min=1)
        if np.abs(step).max() < 1e-4:
            break
    return np.asarray(_ELO_POINTS * strengths)


def nash_averages(leads: Array) -> tuple[Array, Array]:
    """Each row's lead over the mixture that none can beat, and its share of that mixture.

    Policies with equal rows count as one. If several mixtures are unbeaten, it is the most even.
    """
    from scipy import optimize

    _, firsts, kinds, copies = np.unique(
        leads, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    kinds = kinds.ravel()  # NumPy 2.0.0 gives it a second axis
    distinct, n = leads[np.ix_(firsts, firsts)], len(firsts)
    # With slacks, "no row leads it" and "it sums to 1" are equations in numbers of 0 or more.
    unbeaten = np.hstack([distinct / (np.abs(distinct).max() or 1), np.eye(n)])
    whole = np.repeat([1.0, 0.0], n)
    system = np.vstack([_STIFFNESS * whole, _STIFFNESS * unbeaten, np.eye(n, 2 * n)])
    mixture = optimize.nnls(system, _STIFFNESS * np.eye(len(system))[0])[0][:n]
    return np.minimum(distinct @ mixture, 0)[kinds], (mixture / copies)[kinds]
