"""The attributes that every kind of environment has."""

from functools import cached_property
from typing import Any, ClassVar

from gymnasium import spaces

from bots_env.arrays import Array
from bots_env.batch.copies import Lineage
from bots_env.batch.guards import Guarded
from bots_env.policies.pools import Pool
from bots_env.scenarios.layout import Layout
from bots_env.scenarios.variation import Variation, Vary


class Environment(Guarded):
    """The base of the batch and of each adapter. It asks what it wraps, `_inner`."""

    _inner: Any
    _own_attributes: ClassVar[tuple[str, ...]] = ("_inner", "state_space")

    @property
    def settings(self) -> Any:
        """The frozen settings."""
        return self._inner.settings

    @property
    def layout(self) -> Layout:
        """The named parts of an observation."""
        layout: Layout = self.settings.layout
        return layout

    @property
    def world(self) -> Any:
        """A read-only view of the truth: the game's `WorldView`."""
        return self._inner.world

    @property
    def max_cycles(self) -> int | None:
        """The one setting that can be assigned; it applies from the next step."""
        limit: int | None = self._inner.max_cycles
        return limit

    @max_cycles.setter
    def max_cycles(self, value: int | None) -> None:
        self._inner.max_cycles = value

    @property
    def vary(self) -> Variation:
        """The settings that each world draws. An assignment applies from its next episode."""
        variation: Variation = self._inner.vary
        return variation

    @vary.setter
    def vary(self, ranges: Vary) -> None:
        self._inner.vary = ranges

    @property
    def render_mode(self) -> str | None:
        """None, "rgb_array" or "human". It can be assigned."""
        mode: str | None = self._inner.render_mode
        return mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._inner.render_mode = mode

    @property
    def hold(self) -> int:
        """The cycles for which each action lasts."""
        hold: int = self._inner.hold
        return hold

    @property
    def pools(self) -> dict[str, Pool]:
        """Each key of `bots` that is a pool, with it. A copy of an environment has its own."""
        pools: dict[str, Pool] = self._inner.pools
        return pools

    @cached_property
    def state_space(self) -> spaces.Box:
        """The space of one world's state."""
        space: spaces.Box = self._inner.state_space
        return space

    @property
    def _lineage(self) -> Lineage:
        lineage: Lineage = self._inner._lineage
        return lineage

    def _wrapped(self) -> list[Guarded]:
        return [self._inner] if isinstance(self._inner, Guarded) else []

    def state(self) -> Array:
        """The full picture, for centralised critics: (S,) for one world, (W, S) for a batch."""
        state: Array = self.world.state()
        return state
