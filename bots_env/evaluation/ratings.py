"""One figure for each policy of a tournament: its Elo rating, and its Nash average."""

import dataclasses
import math
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.evaluation.estimates import Estimate, bootstrap_interval

_POINTS = 400 / math.log(10)  # of Elo, for each unit of log-odds
_STIFFNESS = 1e6  # of the conditions of an equilibrium, beside 1 for its being even


@dataclasses.dataclass(frozen=True)
class Rating:
    """How a policy ranks among those of a tournament."""

    elo: Estimate
    """Their mean is 0, and a lead of 400 means odds of 10 to 1."""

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
    """The pairs share their starts, so those are resampled whole."""
    points, n_starts = (1 + np.sign(leads)) / 2, leads.shape[2]

    def of_starts(starts: Array) -> Array:
        return elo(points @ np.bincount(starts, minlength=n_starts))

    starts = np.arange(n_starts)
    ratings = of_starts(starts)
    lows, highs = np.broadcast_arrays(*bootstrap_interval(of_starts, starts), ratings)[:2]
    return list(map(Estimate, ratings.tolist(), lows.tolist(), highs.tolist()))


def elo(wins: Array) -> Array:
    """The Bradley-Terry ratings that fit how often each row has beaten each column.

    Every pair has met equally often. Each is given one more drawn game,
    which keeps the rating of an unbeaten policy finite.
    """
    from scipy import optimize, special

    wins = wins + 0.5
    games = wins + wins.T

    def surprises(strengths: Array) -> tuple[Array, Array]:
        chances = special.expit(strengths[:, None] - strengths)
        slopes = games * chances * chances.T
        unexpected = (wins - games * chances).sum(axis=1)
        return unexpected - strengths.sum(), slopes - np.diag(slopes.sum(axis=1)) - 1

    found = optimize.root(surprises, np.zeros(len(wins)), jac=True, method="lm")
    return np.asarray(_POINTS * found.x)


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
