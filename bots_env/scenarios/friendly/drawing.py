"""The picture of Friendly."""

from bots_env.scenarios.friendly.settings import FriendlySettings
from bots_env.scenarios.friendly.state import FriendlyView
from bots_env.scenarios.scene import Scene


def draw(settings: FriendlySettings, world: FriendlyView) -> Scene:
    return Scene()
