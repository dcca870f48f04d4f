"""What a game says about its picture. It is plain data: `bots_env.render` makes the pixels."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scene:
    pass
