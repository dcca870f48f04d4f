"""Seeded matches between line-ups, reported with 95% intervals."""

from bots_env.evaluation.estimates import Estimate
from bots_env.evaluation.matches import evaluate
from bots_env.evaluation.ratings import Rating
from bots_env.evaluation.results import Evaluation, GatherersEvaluation, TeamEvaluation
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
