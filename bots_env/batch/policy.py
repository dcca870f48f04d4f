"""What a policy is, and the base of those that run compiled."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from bots_env.batch.actions import clipped, nearest_discrete
from bots_env.compilation import Array, helper
from bots_env.errors import UsageError, UsageTypeError, whole_number
from bots_env.physics.streams import STREAM
from bots_env.physics.worlds import AX, AY, INTERACT
from bots_env.scenarios.settings import Settings

Policy: TypeAlias = Callable[[Array], Any]
"""Observations (..., D) to actions (..., 3). A bot is called with (worlds, its seats, D).

If it has a `reset` method, that gets a bool array (worlds,) whenever some worlds restart.
"""

Action: TypeAlias = tuple[float, float, float]

MAX_SEED = 2**64 - 1


class Turn(NamedTuple):
    """The seats for which a compiled policy is to act. It touches no others."""

    worlds: Array
    seats: Array
    observations: Array  # (W, A, D)
    streams: Array  # (W, A)
    actions: Array  # (W, A, 3)


@helper
def submit(turn: Turn, w: int, seat: int, action: Action) -> None:
    ax, ay, interact = action
    target = turn.actions[w, seat]
    target[AX], target[AY], target[INTERACT] = clipped(ax), clipped(ay), clipped(interact)


class CompiledPolicy(ABC):
    """A memoryless policy that is one kernel.

    Called by the user, it draws from its own `seed` and returns actions of the settings' space.
    Seated as a bot, it stays continuous and draws from the seat's stream in each world, so an
    episode does not depend on which other worlds are in the batch.
    """

    settings_type: ClassVar[type] = Settings
    """The game that it can play."""

    def __init__(self, settings: Settings, seed: int | None = None) -> None:
        self._adopt(settings)
        self._seed = None if seed is None else whole_number("seed", seed, 0, MAX_SEED)
        self._bits: np.random.PCG64 | None = None  # made late, so that unseeded copies differ

    def _adopt(self, settings: Settings) -> None:
        if not isinstance(settings, self.settings_type):
            raise UsageTypeError(
                f"The policy {self.name!r} needs {self.settings_type.__name__}, not "
                f"{type(settings).__name__}: pass the `settings` of a game that it can play."
            )
        self.settings = settings
        self.record = settings.record()
        self.offsets = settings.layout.offsets()

    def for_settings(self, settings: Settings) -> Self:
        """A copy that judges distances by `settings`, which must have the same layout."""
        if settings.layout.slices != self.settings.layout.slices:
            raise UsageError(
                f"The policy {self.name!r} was made for another game or another number of slots. "
                "Make it from this environment's settings."
            )
        twin = copy.copy(self)
        twin._adopt(settings)
        return twin

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @abstractmethod
    def play(self, turn: Turn) -> None:
        """`submit` an action for each seat of each world of the turn. Threads share the policy."""

    def __call__(self, observations: Any) -> Array:
        """Actions for one observation, or for any batch of them."""
        try:
            seen = np.array(observations, np.float32, order="C")
        except (TypeError, ValueError) as error:
            kind = type(observations).__name__
            message = f"The policy {self.name!r} takes an array of observations, not this {kind}."
            raise UsageTypeError(message) from error
        self.settings.layout.check_shape(seen.shape)
        if not np.isfinite(seen).all():
            raise UsageError(f"The policy {self.name!r} was given a NaN or infinite observation.")
        if self._bits is None:
            self._bits = np.random.PCG64(self._seed)
        rows = seen.reshape(1, -1, seen.shape[-1])
        count = rows.shape[1]
        streams = self._bits.random_raw((1, count)).view(STREAM)
        actions = np.empty((1, count, 3), np.float32)
        self.play(Turn(np.arange(1), np.arange(count), rows, streams, actions))
        result = actions.reshape(*seen.shape[:-1], 3)
        return result if self.settings.continuous_actions else nearest_discrete(result)[()]
