"""Gatherers: two teams carry food to their bases, and steal it from each other's."""

import numpy as np

from bots_env.scenarios.gatherers import drawing, observation, rules
from bots_env.scenarios.gatherers.settings import GatherersSettings
from bots_env.scenarios.gatherers.state import AGENT, FOOD, GatherersState, GatherersView
from bots_env.scenarios.scenario import Outcome, Scenario
from bots_env.scenarios.scene import Scene, Story

__all__ = ["GatherersGame", "GatherersSettings", "GatherersState", "GatherersView"]


class GatherersGame(Scenario[GatherersSettings]):
    """Gatherers, version 0. The keyword arguments are those of `GatherersSettings`."""

    name = "gatherers_v0"
    settings_type = GatherersSettings
    view_type = GatherersView
    baseline = "gatherer"
    measures = rules.MEASURES
    event_names = rules.EVENTS
    payoff_name = "margin"
    ranking_event = "deliveries"
    win_condition = "taking all the food"
    undrawn = ("agents.potential", "food.potentials", "food.paid", "food.x", "food.y")
    can_vary = True
    begin = rules.begin
    interact = rules.interact
    conclude = rules.conclude
    observe = observation.observe

    def allocate(self, num_worlds: int) -> GatherersState:
        return GatherersState(
            agents=np.zeros((num_worlds, self.settings.n_seats), AGENT),
            food=np.zeros((num_worlds, self.settings.n_food), FOOD),
            scores=np.zeros((num_worlds, 2), np.int64),
        )

    def team_outcome(self, world: GatherersView) -> Outcome:
        # From the measures and the flag, which hold for a variant with rules of its own too.
        first_seat = world.measures[:, 0].astype(np.int64)
        own, lead = (first_seat[:, self.measures.index(name)] for name in rules.MEASURES)
        scores = np.column_stack([own, own - lead])[:, :: 1 if self.settings.n_red else -1]
        return Outcome(scores, world.terminated[:, None] & (scores > scores[:, ::-1]))

    def draw(self, world: GatherersView) -> Scene:
        return drawing.draw(world)

    def describe_event(self, world: GatherersView, name: str, seat: int) -> Story | None:
        return drawing.describe_event(world, name, seat)
