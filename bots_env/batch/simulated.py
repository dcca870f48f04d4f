"""What the batch and the parallel environment share: a simulation, and its pictures."""

from functools import partial
from typing import Any, ClassVar

from bots_env.arrays import Array
from bots_env.batch.copies import Lineage
from bots_env.batch.environment import Environment
from bots_env.batch.guards import atomic
from bots_env.batch.simulation import Simulation
from bots_env.batch.varying import Objection
from bots_env.errors import OrderError
from bots_env.policies.pools import Pool
from bots_env.render.display import RENDER_FPS, RENDER_MODES, Display, warn_of_no_render_mode
from bots_env.scenarios.variation import Variation, Vary


class SimulatedEnvironment(Environment):
    """An environment that has a `Simulation` of its own, where the others wrap an environment."""

    _inner: Simulation
    _display: Display
    _own_attributes: ClassVar[tuple[str, ...]] = ("_display", "_hold", "possible_agents")

    def _adopt(
        self, simulation: Simulation, display: Display, metadata: dict[str, Any] | None, hold: int
    ) -> None:
        self._inner, self._display, self._hold = simulation, display, hold
        name, modes = simulation.scenario.name, list(RENDER_MODES)
        usual = {"name": name, "render_modes": modes, "render_fps": RENDER_FPS}
        self.metadata = usual if metadata is None else metadata

    @property
    def simulation(self) -> Simulation:
        """What plays its worlds."""
        return self._inner

    @property
    def simulations(self) -> list[Simulation]:
        return [self._inner]

    @property
    def render_mode(self) -> str | None:
        """None, "rgb_array" or "human". It can be assigned."""
        return self._display.render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        display = Display(mode)
        if mode != self.render_mode:
            self._display.close()
            self._display = display

    @property
    def vary(self) -> Variation:
        """The settings that each world draws. An assignment applies from its next episode."""
        return self._inner.vary

    @vary.setter
    @atomic
    def vary(self, ranges: Vary) -> None:
        self._inner.vary = ranges

    def object_to_absence(self, adapter: Any, objection: Objection) -> None:
        """For adapters: while `adapter` lives, refuse a `vary` whose absent agents it cannot serve.

        Args:
            adapter: It is not kept alive, so `objection` must not refer to it.
            objection: From the agents that may be absent to the reason, or to "" if they may.

        Raises:
            UsageError: It objects to the present `vary`.
        """
        self._inner.objections.add(adapter, objection, self._inner.own.extent)

    @property
    def hold(self) -> int:
        """The cycles for which each action lasts."""
        hold: int = vars(self).get("hold", self._hold)  # a stored subclass may have its own
        return hold

    @property
    def pools(self) -> dict[str, Pool]:
        """Each key of `bots` that is a pool, with it. A copy of an environment has its own."""
        return {place.key: place.pool for place in self._inner.seating.pools}

    @property
    def started(self) -> bool:
        """Whether there has been a reset."""
        return self._inner.started

    @property
    def _lineage(self) -> Lineage:
        return self._inner.lineage

    def _reset(self, seed: Any, options: Any) -> None:
        fps = self._display.check(self.metadata)
        self._inner.reset(seed, options)
        if fps:
            self._follow(fps)

    def _play(self, actions: Any, fps: float) -> Array:
        """The caller follows the last cycle itself, after any restart."""
        return self._inner.step(actions, self._hold, partial(self._follow, fps) if fps else None)

    def _follow(self, fps: float) -> None:
        self._display.follow(self._inner.scenario, self._inner.world, fps)

    def _render(self, world: int) -> Array | None:
        if self.render_mode is None:
            warn_of_no_render_mode()
            return None
        if not self.started:
            raise OrderError("render() was called before reset().")
        self._display.check(self.metadata)
        return self._display.render(self._inner.scenario, self._inner.world, world)

    @atomic
    def close(self) -> None:
        """End any worker threads and close the window. They come back if needed."""
        self._inner.close()
        self._display.close()

    def _snapshot(self) -> dict[str, Any]:
        return {
            "simulation": self._inner,
            "display": self._display,
            "metadata": self.metadata,
            "hold": self._hold,
        }
