"""Tag: whoever is it passes that on by a touch. It imports only `authoring`, as a user's would."""

import numpy as np

from bots_env.authoring import Scenario, Scene, Story
from bots_env.scenarios.tag import drawing, observation, rules
from bots_env.scenarios.tag.settings import TagSettings
from bots_env.scenarios.tag.state import AGENT, TagState, TagView

__all__ = ["TagGame", "TagSettings", "TagState", "TagView"]


class TagGame(Scenario[TagSettings]):
    """Tag, version 0. The keyword arguments are those of `TagSettings`."""

    name = "tag_v0"
    settings_type = TagSettings
    view_type = TagView
    baseline = "tagger"
    measures = rules.MEASURES
    event_names = rules.EVENTS
    is_zero_sum = True
    can_vary = True
    begin = rules.begin
    interact = rules.interact
    conclude = rules.conclude
    observe = observation.observe

    def allocate(self, num_worlds: int) -> TagState:
        return TagState(np.zeros((num_worlds, self.settings.n_agents), AGENT))

    def draw(self, world: TagView) -> Scene:
        return drawing.draw(world)

    def describe_event(self, world: TagView, name: str, seat: int) -> Story | None:
        return drawing.describe_event(world, name, seat)
