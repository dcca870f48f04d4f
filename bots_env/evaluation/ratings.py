"""One figure for each policy of a tournament: its Elo rating, and its Nash average."""

import dataclasses
import math
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.evaluation.estimates import CONFIDENCE, Estimate

_POINTS = 400 / math.log(10)  # of Elo, for each unit of log-odds
_DRAWS = 1000  # of the bootstrap
_STIFFNESS = 1e6  # of the conditions of an equilibrium, beside 1 for its being even


@dataclasses.dataclass(frozen=True)
class Rating:
    """How a policy ranks among those of a tournament."""

    elo: Estimate
    """Their mean is 0, and a lead of 400 means odds of 10 to 1.

    After a clean sweep an end of the interval is infinite. `mean` then only ranks the policy.
    """

    nash_average: float
    """Its mean lead over the equilibrium mixture: 0 for the best, and below for the others."""

    nash_weight: float
    """Its share of that mixture, which its copies split evenly."""

    def to_dict(self) -> dict[str, Any]:
        """For JSON."""
        return vars(self) | {"elo": self.elo.to_dict()}


def rate(payoffs: Array, is_one_team: bool = False) -> list[Rating]:
    """From the payoff of each row against each column at each start, (n, n, episodes).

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
    points, (n, _, n_starts) = (1 + np.sign(leads)) / 2, leads.shape
    wins, rng = points.sum(axis=2), np.random.default_rng(0)
    ratings = elo(wins)
    if n == 1:
        return [Estimate(0.0, -math.inf, math.inf)]
    weighted = np.array([points @ rng.exponential(size=n_starts) for _ in range(_DRAWS)])
    weights = rng.exponential(size=(_DRAWS, 1, 1))

    def end(policy: int, side: int) -> float:
        extra = np.zeros((n, n))
        (extra if side > 0 else extra.T)[policy] = 1
        if _has_sweep(wins + extra):
            return side * math.inf
        drawn = _fitted(weighted + weights * extra, ratings)[:, policy]
        return float(np.quantile(drawn, (1 + side * CONFIDENCE) / 2))

    return [Estimate(own, end(k, -1), end(k, 1)) for k, own in enumerate(ratings.tolist())]


def _has_sweep(wins: Array) -> bool:
    """Whether some policies have won every game against the rest, so that no finite ratings fit."""
    from scipy.sparse import csgraph

    return csgraph.connected_components(wins > 0, connection="strong")[0] > 1


def elo(wins: Array) -> Array:
    """The Bradley-Terry ratings that fit how often each row has beaten each column.

    Every pair has met equally often. Each is given one more drawn game,
    which keeps the rating of an unbeaten policy finite.
    """
    return _fitted(wins + 0.5, np.zeros(len(wins)))


def _fitted(wins: Array, guess: Array) -> Array:
    """Newton's method in short steps, for any number of tables at once: (..., n, n) to (..., n)."""
    from scipy import special

    games, strengths = wins + wins.mT, guess / _POINTS
    for _ in range(1000):
        chances = special.expit(strengths[..., None] - strengths[..., None, :])
        slopes = games * chances * chances.mT
        curvature = slopes.sum(axis=-1, keepdims=True) * np.eye(len(guess)) - slopes
        unexpected = (wins - games * chances).sum(axis=-1, keepdims=True)
        step = np.linalg.solve(curvature + 1, unexpected)[..., 0]  # the 1 keeps their mean at 0
        strengths = strengths + step / np.abs(step).max(axis=-1, keepdims=True).clip(min=1)
        if np.abs(step).max() < 1e-4:
            break
    return np.asarray(_POINTS * strengths)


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
