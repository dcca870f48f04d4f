"""Reading what a game says of an episode's end: its outcome and its payoff."""

from collections.abc import Mapping

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError, unknown
from bots_env.scenarios.scenario import Outcome, Scenario
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.view import WorldView, finished_in


def read_outcome(scenario: Scenario[Settings], worlds: WorldView, which: Array) -> Outcome | None:
    """The checked `team_outcome` of the listed worlds of a view. Only finished ones can be won."""
    game, outcome = type(scenario).__name__, scenario.team_outcome(worlds)
    payoffs = ["reward", *scenario.measures, *(() if outcome is None else ["margin"])]
    if scenario.payoff_name not in payoffs:
        advice = " A margin needs a `team_outcome`." * (outcome is None)
        raise UsageError(f"{game}: {unknown('payoff', scenario.payoff_name, payoffs)}{advice}")
    for event in (event for _, *events in scenario.success_rates for event in events):
        if event not in scenario.event_names:
            advice = unknown("event", event, scenario.event_names)
            raise UsageError(f"{game}.success_rates: {advice}")
    if outcome is None:
        return None
    if len(scenario.settings.teams) != 2:
        raise UsageError(f"{game} has a `team_outcome`, which is for games of exactly two teams.")
    scores, won = map(np.asarray, outcome)
    shape = (len(worlds.cycle), 2)
    if scores.shape != shape or won.shape != shape:
        found = f"{scores.shape} and {won.shape}"
        raise UsageError(f"{game}.team_outcome must give two arrays of shape {shape}, not {found}.")
    won = (won[which] != 0) & finished_in(worlds)[which, None]
    if won.all(axis=1).any():
        raise UsageError(f"{game}.team_outcome says that both teams won; in a draw neither has.")
    number = np.float64 if scores.dtype.kind == "f" else np.int64
    return Outcome(scores[which].astype(number), won)


def running_scores(scenario: Scenario[Settings], worlds: WorldView) -> Array | None:
    """(2,): the scores of a view's first world so far; None if the game has no `team_outcome`.

    A game need not have any before the end, and may divide by cycle 0. They are then NaN.
    """
    try:
        with np.errstate(all="ignore"):
            outcome = scenario.team_outcome(worlds)
        return None if outcome is None else np.asarray(outcome[0], float)[0].reshape(2)
    except Exception:
        return np.full(2, np.nan)


def payoffs_of(
    name: str, rewards: Array, finals: Mapping[str, Array], scores: Array | None
) -> Array:
    """(episodes,): the payoff of that name.

    The rewards per cycle and each measure's last value are (episodes, seats), and the scores of
    the `team_outcome`, if there is one, are (episodes, 2).
    """
    if name == "margin" and scores is not None:
        return np.asarray(scores[:, 0] - scores[:, 1])
    return (rewards if name == "reward" else finals[name])[:, 0]
