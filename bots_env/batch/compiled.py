"""The machine code that one simulation runs."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.batch import varying
from bots_env.physics.clock import settle_endings
from bots_env.physics.motion import move
from bots_env.physics.worlds import Worlds
from bots_env.policies.actions import take_actions
from bots_env.scenarios.scenario import Scenario


class Kernels:
    """Each is found once for the types of the simulation's arrays, and then called bare."""

    def __init__(
        self, scenario: Scenario[Any], worlds: Worlds, state: Any, record: Array, offsets: Array
    ) -> None:
        scenario.check_kernels()
        rules = (worlds, state, record)
        self.take_actions = take_actions.compiled_for(
            worlds, worlds.active, worlds.actions, False, False
        )
        self.begin = scenario.begin.compiled_for(*rules)
        self.interact = scenario.interact.compiled_for(*rules)
        self.move = move.compiled_for(worlds)
        self.conclude = scenario.conclude.compiled_for(*rules)
        seen = np.zeros((0, 0, 0), np.float32)
        self.observe = scenario.observe.compiled_for(*rules, offsets, seen)
        self.settle_endings = settle_endings.compiled_for(worlds.clocks)
        self._absence = worlds, np.zeros((0, 0), bool), seen

    @cached_property
    def ignore_absent(self) -> Callable[..., None]:
        return varying.ignore_absent.compiled_for(*self._absence[:2])

    @cached_property
    def blank_absent(self) -> Callable[..., None]:
        return varying.blank_absent.compiled_for(*self._absence)
