"""Couriers: one team delivers parcels. It imports only `authoring`, as a user's game would."""

import numpy as np

from bots_env.authoring import Scenario, Scene, Story
from bots_env.scenarios.couriers import drawing, observation, rules
from bots_env.scenarios.couriers.settings import CouriersSettings
from bots_env.scenarios.couriers.state import AGENT, CouriersState, CouriersView

__all__ = ["CouriersGame", "CouriersSettings", "CouriersState", "CouriersView"]


class CouriersGame(Scenario[CouriersSettings]):
    """Couriers, version 0. The keyword arguments are those of `CouriersSettings`."""

    name = "couriers_v0"
    settings_type = CouriersSettings
    view_type = CouriersView
    baseline = "courier"
    measures = rules.MEASURES
    event_names = rules.EVENTS
    payoff_name = "score"
    ranking_event = "deliveries"
    success_rates = (("accuracy", "deliveries", "misdeliveries"),)
    undrawn = ("agents.distance", "agents.paid")
    can_vary = True
    begin = rules.begin
    conclude = rules.conclude
    observe = observation.observe

    def allocate(self, num_worlds: int) -> CouriersState:
        return CouriersState(
            agents=np.zeros((num_worlds, self.settings.n_agents), AGENT),
            unplaced=np.zeros((num_worlds, self.settings.n_parcels), bool),
        )

    def draw(self, world: CouriersView) -> Scene:
        return drawing.draw(world)

    def describe_event(self, world: CouriersView, name: str, seat: int) -> Story | None:
        return drawing.describe_event(world, name, seat)
