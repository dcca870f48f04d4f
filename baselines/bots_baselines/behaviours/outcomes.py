"""G1, G2 and G4: who wins Gatherers, by the sizes of the teams."""

from typing import cast

import numpy as np

from bots_baselines.behaviours.findings import Figure, Finding, Study, ratio
from bots_env.authoring import Array
from bots_env.evaluation import Estimate, TeamEvaluation, evaluate

MAP_SIZES = (1, 2, 3, 4, 6, 8, 12)
MAP_CYCLES = 5000


def even_teams_draw(study: Study) -> Finding:
    figures = []
    for red, blue in ((5, 5), (6, 5)):
        draws = Estimate.of_share(_outcomes(study, 200, red, blue, 5000)["draws"])
        name = f"{red} v {blue}: no winner in 5,000 cycles"
        figures.append(Figure(name, draws, at_least=0.95, spec=".1%"))
    frames = study.frames({5000: "5 v 5, cycle 5,000"}, "gatherers", max_cycles=5000)
    return Finding("Even teams reach stalemate", figures, frames=frames)


def larger_team_wins(study: Study) -> Finding:
    figures = []
    for red, blue, larger in ((8, 2, "red"), (2, 8, "blue")):
        wins = Estimate.of_share(_outcomes(study, 600, red, blue, 10_000)[f"{larger}_wins"])
        name = f"{red} v {blue}: {larger} wins in 10,000 cycles"
        figures.append(Figure(name, wins, at_least=0.95, spec=".1%"))
    frames = study.frames({500: "8 v 2, cycle 500"}, "gatherers", n_red=8, n_blue=2)
    return Finding("A much larger team wins", figures, frames=frames)


def too_many_hinder(study: Study) -> Finding:
    wins = {red: _outcomes(study, 100, red, 2, 3000)["red_wins"] for red in (20, 80, 160)}
    return Finding(
        "Too many players hinder",
        [
            Figure(f"{red} v 2: red wins in 3,000 cycles", Estimate.of_share(won), spec=".0%")
            for red, won in wins.items()
        ],
        [Figure("160 v 2 over 20 v 2", ratio(wins[160], wins[20]), at_most=0.5)],
        frames=study.frames({400: "160 v 2, cycle 400"}, "gatherers", n_red=160, n_blue=2),
    )


def win_rates(study: Study) -> Array:
    """The share of games that red wins less the share that blue does, for each pair of sizes."""
    rates = np.zeros((len(MAP_SIZES), len(MAP_SIZES)))
    for row, column in np.ndindex(rates.shape):
        outcomes = _outcomes(study, 20, MAP_SIZES[row], MAP_SIZES[column], MAP_CYCLES)
        rates[row, column] = outcomes["red_wins"].mean() - outcomes["blue_wins"].mean()
    return rates


def _outcomes(study: Study, games: int, red: int, blue: int, limit: int) -> dict[str, Array]:
    result = evaluate(
        "gatherers",
        episodes=study.games(games),
        seed=study.seed,
        n_red=red,
        n_blue=blue,
        max_cycles=limit,
    )
    return cast(TeamEvaluation, result).outcomes
