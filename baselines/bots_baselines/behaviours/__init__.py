"""The behaviours that the author of Applet Bots describes, as experiments on the scripts."""

from collections.abc import Callable

from bots_baselines.behaviours import chases, crowds, friendship, outcomes, thefts
from bots_baselines.behaviours.findings import Finding, Study

__all__ = ["EXPERIMENTS", "Finding", "Study"]

EXPERIMENTS: dict[str, Callable[[Study], Finding]] = {
    "F1": friendship.never_mutual,
    "F2": friendship.rings_spin,
    "F3": friendship.long_sight_knots,
    "G1": outcomes.even_teams_draw,
    "G2": outcomes.larger_team_wins,
    "G3": thefts.lone_thief_loses,
    "G4": outcomes.too_many_hinder,
    "G5": crowds.trapped_by_food,
    "G6": thefts.dropping_in_front_shields,
    "G7": thefts.drifting_food_keeps_teams_home,
    "T1": chases.cowering_along_walls,
    "T2": chases.crowds_fill_corners,
    "T3": chases.waiting_stops_tagging_back,
}
