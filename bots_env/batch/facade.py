"""The attributes that every kind of environment has."""

from functools import cached_property
from typing import Any, ClassVar

from gymnasium import spaces

from bots_env.batch.simulation import Simulation
from bots_env.batch.spaces import make_state_space
from bots_env.compilation import Array
from bots_env.scenarios.layout import Layout


class Facade:
    """Mixed into an environment that keeps a `Simulation`."""

    _simulation: Simulation
    _which: ClassVar[int | slice] = 0  # the worlds that it shows

    @property
    def settings(self) -> Any:
        """The frozen settings."""
        return self._simulation.settings

    @property
    def layout(self) -> Layout:
        """The named parts of an observation."""
        layout: Layout = self.settings.layout
        return layout

    @property
    def world(self) -> Any:
        """A read-only view of the truth."""
        return self._simulation.view(self._which)

    @property
    def max_cycles(self) -> int | None:
        """The one setting that can be assigned; it applies from the next step."""
        limit: int | None = self.settings.max_cycles
        return limit

    @max_cycles.setter
    def max_cycles(self, value: int | None) -> None:
        self._simulation.set_max_cycles(value)

    @cached_property
    def state_space(self) -> spaces.Box:
        """The space of one world's state."""
        return make_state_space(self._simulation.scenario)

    def state(self) -> Array:
        """The full picture, for centralised critics."""
        state: Array = self.world.state()
        return state
