"""Policies that remember, one of each kind. Each circles by the cycles that it has played."""

import numpy as np

from bots_env import Recurrent
from bots_env import authoring as bots


def circling(count):
    """`count` is (..., 1)."""
    return np.concatenate([count % 3 - 1, count % 5 / 2 - 1, count % 2], axis=-1)


@bots.helper
def decide(seen, at, settings, stream, memory):
    memory.count += 1
    return memory.count % 3 - 1.0, memory.count % 5 / 2 - 1, memory.count % 2 * 1.0


class Compiled(bots.CompiledPolicy):
    memory_type = (("count", "i4"),)
    decide = decide


class Called(Compiled):
    def __call__(self, observations):
        return super().__call__(observations)


def step(observations, memory):
    return circling(memory + 1), memory + 1


def recurrent(settings):
    return Recurrent(step, 1)


class Own:
    def __init__(self, settings=None):
        self.count = 0

    def reset(self, restarted):
        self.count = np.where(restarted, 0, self.count)

    def __call__(self, observations):
        self.count += 1
        return circling(np.broadcast_to(self.count[:, None, None], (*observations.shape[:2], 1)))


KINDS = [Compiled, Called, recurrent, Own]
