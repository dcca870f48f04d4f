"""Seeded matches between line-ups, reported with 95% intervals."""

import sys

from bots_env.evaluation import stats
from bots_env.evaluation.results import Evaluation, GatherersEvaluation, TeamEvaluation
from bots_env.evaluation.run import evaluate
from bots_env.evaluation.stats import Estimate, Rating
from bots_env.evaluation.tables import Table
from bots_env.evaluation.tournaments import Tournament, tournament

__all__ = [
    "Estimate",
    "Evaluation",
    "GatherersEvaluation",
    "Rating",
    "Table",
    "TeamEvaluation",
    "Tournament",
    "evaluate",
    "tournament",
]

# Stored pickles look for `Estimate` and `Rating` in modules of these names.
sys.modules[f"{__name__}.estimates"] = sys.modules[f"{__name__}.ratings"] = stats
