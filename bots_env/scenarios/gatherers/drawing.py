"""The picture of Gatherers."""

from bots_env.scenarios.gatherers.settings import GatherersSettings
from bots_env.scenarios.gatherers.state import GatherersView
from bots_env.scenarios.scene import Scene


def draw(settings: GatherersSettings, world: GatherersView) -> Scene:
    return Scene()
