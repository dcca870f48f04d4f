"""A person at the keyboard, seated like any other policy."""

import numpy as np
import pygame

from bots_env.arrays import Array

# Weak, for where its strength chooses among discs, the weakest interact asks for the nearest.
_INTERACT = 1e-6

_ACTIONS = {
    pygame.K_LEFT: (-1, 0, 0),
    pygame.K_RIGHT: (1, 0, 0),
    pygame.K_UP: (0, -1, 0),
    pygame.K_DOWN: (0, 1, 0),
    pygame.K_SPACE: (0, 0, _INTERACT),
}


class Keyboard:
    """The arrows accelerate along the screen, whichever way the agent's frame is `facing`."""

    name = "keyboard"

    def __init__(self) -> None:
        self.facing = 1.0
        self._held: set[int] = set()
        self._tapped: set[int] = set()  # a tap between two cycles still counts for one

    def handle_event(self, event: pygame.Event) -> None:
        if event.type == pygame.KEYDOWN and event.key in _ACTIONS:
            self._held.add(event.key)
            self._tapped.add(event.key)
        elif event.type == pygame.KEYUP:
            self._held.discard(event.key)

    def __call__(self, observations: Array) -> Array:
        action = np.zeros((*observations.shape[:-1], 3), np.float32)
        for key in self._held | self._tapped:
            action += np.multiply(_ACTIONS[key], (self.facing, self.facing, 1))
        self._tapped.clear()
        return action
