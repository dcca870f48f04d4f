"""Friendly: each agent chases a friend who may not choose it back."""

import numpy as np

from bots_env.scenarios.friendly import drawing, observation, rules
from bots_env.scenarios.friendly.settings import FriendlySettings
from bots_env.scenarios.friendly.state import FriendlyState, FriendlyView
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.scene import Scene

__all__ = ["FriendlyGame", "FriendlySettings", "FriendlyState", "FriendlyView"]


class FriendlyGame(Scenario[FriendlySettings]):
    """Friendly, version 0. The keyword arguments are those of `FriendlySettings`."""

    name = "friendly_v0"
    settings_type = FriendlySettings
    view_type = FriendlyView
    baseline = "friendly"
    measures = rules.MEASURES
    undrawn = ("wishes",)
    can_vary = True
    begin = rules.begin
    interact = rules.interact
    conclude = rules.conclude
    observe = observation.observe

    def allocate(self, num_worlds: int) -> FriendlyState:
        shape = (num_worlds, self.settings.n_agents)
        return FriendlyState(friends=np.zeros(shape, np.int32), wishes=np.zeros(shape, np.int32))

    def draw(self, world: FriendlyView) -> Scene:
        return drawing.draw(world)
