"""The one base class of environments: their attributes, and which of those can be assigned."""

import copy
import difflib
import logging
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

from gymnasium import spaces

from bots_env.arrays import Array
from bots_env.batch.simulation import Simulation
from bots_env.errors import FixedError, OrderError, UsageTypeError
from bots_env.pickling import Restorable
from bots_env.policies.pools import Pool
from bots_env.render.display import RENDER_FPS, RENDER_MODES, Display, warn_of_no_render_mode
from bots_env.scenarios.layout import Layout
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.variation import Variation, Vary

ASSIGNABLE = ("max_cycles", "vary", "render_mode")

FIXED_ARGUMENTS = (
    *("bots", "hold", "threads", "copy", "autoreset", "stats"),
    *("num_worlds", "num_envs"),
)

_INSTEAD = {
    "seed": "pass the seed to reset().",
    "render_fps": 'assign metadata["render_fps"].',
    "autoreset_mode": "choose that when the environment is made.",
}
_LIKE_A_MISSPELLING = 0.8
_MISSING = object()


class Environment(Restorable):
    """An environment has a `Simulation` of its own, or is made of other environments.

    An assignment to it takes effect, or is refused with what to do instead.
    """

    metadata: dict[str, Any]

    _simulation: Simulation
    _inner: tuple["Environment", ...] = ()
    _own_attributes: ClassVar[tuple[str, ...]] = (
        *("_simulation", "_inner", "_guard", "metadata", "state_space"),
    )

    _read_only: ClassVar[tuple[str, ...]] = ("agents", "possible_agents")
    """Attributes that a user cannot assign. The class itself sets them through `vars`."""

    @property
    def simulation(self) -> Simulation:
        """What plays its worlds. The methods of a simulation are not part of the supported API."""
        return self._inner[0].simulation if self._inner else self._simulation

    @property
    def simulations(self) -> list[Simulation]:
        """The same for each batch of an adapter that has several."""
        return [env.simulation for env in self._inner or (self,)]

    @property
    def settings(self) -> Any:
        """The frozen settings."""
        return self.simulation.settings

    @property
    def layout(self) -> Layout:
        """The named parts of an observation."""
        return self.simulation.settings.layout

    @property
    def world(self) -> Any:
        """A read-only view of the truth: the game's `WorldView`."""
        return self._inner[0].world if self._inner else self._simulation.world

    @property
    def started(self) -> bool:
        """Whether there has been a reset."""
        return self.simulation.started

    @property
    def hold(self) -> int:
        """The cycles for which each action lasts."""
        hold: int = vars(self).get("hold", self.simulation.hold)  # a stored subclass has its own
        return hold

    @property
    def pools(self) -> dict[str, Pool]:
        """Each key of `bots` that is a pool, with it. A copy of an environment has its own."""
        return {place.key: place.pool for place in self.simulation.seating.pools}

    @cached_property
    def state_space(self) -> spaces.Box:
        """The space of one world's state."""
        return self.simulation.state_space

    @property
    def max_cycles(self) -> int | None:
        """The one setting that can be assigned; it applies from the next step."""
        return self.simulation.settings.max_cycles

    @max_cycles.setter
    def max_cycles(self, limit: int | None) -> None:
        for simulation in self.simulations:
            simulation.limit_cycles(limit)

    @property
    def vary(self) -> Variation:
        """The settings that each world draws. An assignment applies from its next episode."""
        return self.simulation.vary

    @vary.setter
    def vary(self, ranges: Vary) -> None:
        for simulation in self.simulations[1:]:
            simulation.read_vary(ranges)  # refuse before any has taken it
        for simulation in self.simulations:
            with simulation.guard.whole():
                simulation.vary = ranges

    @property
    def render_mode(self) -> str | None:
        """None, "rgb_array" or "human". It can be assigned."""
        return self.simulation.display.render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        for simulation in self.simulations:
            display = Display(mode)
            if mode != simulation.display.render_mode:
                simulation.display.close()
                simulation.display = display

    def state(self) -> Array:
        """The full picture, for centralised critics: (S,) for one world, (W, S) for a batch."""
        state: Array = self.world.state()
        return state

    def close(self) -> None:
        """End any worker threads and close the window. They come back if needed."""
        for simulation in self.simulations:
            # A simulation that steps in one call has nothing to close, and a Ctrl-C handler that
            # closes it runs while its guard is busy.
            if not simulation.steps_in_one_call:
                with simulation.guard.whole():
                    simulation.close()

    def _adopt(
        self, simulation: Simulation, display: Display, metadata: dict[str, Any] | None, hold: int
    ) -> None:
        """Take a simulation of its own."""
        self._simulation, simulation.display, simulation.hold = simulation, display, hold
        name, modes = simulation.scenario.name, list(RENDER_MODES)
        usual = {"name": name, "render_modes": modes, "render_fps": RENDER_FPS}
        self.metadata = usual if metadata is None else metadata

    def _stored_state(self) -> dict[str, Any]:
        """The arguments of `_adopt`."""
        simulation = self._simulation
        return {
            "simulation": simulation,
            "display": simulation.display,
            "metadata": self.metadata,
            "hold": simulation.hold,
        }

    def _start(self, seed: object, options: object) -> None:
        fps = self._simulation.display.check(self.metadata)
        self._simulation.reset(seed, options)
        if fps:
            self._simulation.show(fps)

    def _render(self, world: int) -> Array | None:
        simulation = self.simulation
        if simulation.display.render_mode is None:
            warn_of_no_render_mode()
            return None
        if not simulation.started:
            raise OrderError("render() was called before reset().")
        simulation.display.check(self.metadata)
        return simulation.display.render(simulation.scenario, simulation.world, world)

    def __copy__(self) -> Self:
        """A shallow copy would be a second handle on the same world."""
        return copy.deepcopy(self)

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        elif name == "metadata" and "metadata" in vars(self):
            self._replace_metadata(value)
        elif not (refusal := self._refusal(name, value)):
            self._warn_if_misspelt(name, value)
            object.__setattr__(self, name, value)
        elif not self._is_already(name, value):
            raise FixedError(refusal)

    def _replace_metadata(self, metadata: object) -> None:
        if not isinstance(metadata, Mapping):
            raise UsageTypeError(f"metadata must be a dict, not {metadata!r:.80}.")
        vars(self)["metadata"] = metadata if isinstance(metadata, dict) else dict(metadata)
        for env in self._inner:
            env.metadata = self.metadata

    def _refusal(self, name: str, value: object) -> str:
        """Why `name` cannot be assigned, or "" if it can."""
        declared = getattr(type(self), name, None)
        if isinstance(declared, property) and declared.fset is not None:
            return ""
        is_argument = name in FIXED_ARGUMENTS or (name == "state" and not callable(value))
        if is_argument or name in self._setting_names():
            return (
                f"{name} is fixed when an environment is made: make a new one with "
                f"{name}={value!r:.80}. Of the settings, only max_cycles can be assigned; vary "
                "changes others from the next episode."
            )
        is_other_space = name.endswith("_space") and not _is_alike(vars(self).get(name), value)
        if name in self._read_only or isinstance(declared, property) or is_other_space:
            return (
                f"{name} cannot be assigned. It follows from the settings, the bots and the play."
            )
        return ""

    def _is_already(self, name: str, value: object) -> bool:
        owner = self.settings if name in self._setting_names() else self
        return hasattr(owner, name) and (getattr(owner, name) == value) is True

    def _warn_if_misspelt(self, name: str, value: object) -> None:
        """It cannot be refused, for libraries and users keep things of their own here."""
        if name in vars(self) or callable(value) or hasattr(type(self), name):
            return
        known = [*self._setting_names(), *ASSIGNABLE]
        nearest = difflib.get_close_matches(name, known, 1, _LIKE_A_MISSPELLING)
        if advice := _INSTEAD.get(name) or (nearest and f"did you mean {nearest[0]}?"):
            logging.getLogger("bots_env").warning(
                "bots-env: an environment does not read the attribute %s; %s", name, advice
            )

    def _setting_names(self) -> tuple[str, ...]:
        settings = getattr(self, "settings", None)  # a subclass may assign before it has any
        return settings.names() if settings else ()

    def _check_subclass(self, settings: Settings, **arguments: object) -> None:
        """Refuse a subclass's attribute that looks like a setting, and would not be followed.

        `__setattr__` misses one that is in the class, or is assigned before there are settings.
        """
        for name in (*settings.names(), *FIXED_ARGUMENTS, *ASSIGNABLE):
            value = vars(self).get(name, getattr(type(self), name, _MISSING))
            if value is _MISSING or hasattr(value, "__get__"):  # a method or a property
                continue
            given = arguments.get(name, getattr(settings, name, _MISSING))
            if name in ASSIGNABLE or (given is not value and (given == value) is not True):
                raise FixedError(
                    f"{type(self).__name__} has an attribute {name}, which the environment would "
                    f"not follow. Rename it, and to have it take effect, pass {name}={value!r:.80} "
                    "when the game or the environment is made."
                )


def _is_alike(space: spaces.Space[Any] | None, other: Any) -> bool:
    """A space may be replaced for a library's sake, but only by one of its kind and shape."""
    return space is None or (type(other) is type(space) and other.shape == space.shape)
