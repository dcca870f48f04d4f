"""What an action is. Spaces, checks, policies, adapters and replays all read it from here."""

import dataclasses
import math
from functools import cached_property

import numpy as np
from gymnasium import spaces

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.physics.worlds import AX, AY, EXTRA, INTERACT

MAX_EXTRAS = 16

_HALF = math.sqrt(0.5)
_MOVES = np.array([(0, 0), (1, 0), (_HALF, _HALF), (0, 1), (-_HALF, _HALF)], np.float32)
_MOVES = np.concatenate([_MOVES, 0 - _MOVES[1:]])  # coast, and 8 directions from +x towards +y
_N_PLAIN = 2 * len(_MOVES)  # each move, and then each with interact


@dataclasses.dataclass(frozen=True)
class ActionLayout:
    """The numbers of an action, each from -1 to 1: `ax`, `ay`, `interact` and a game's extras.

    In a discrete action, `action % 18` is the move and `interact`. Bit j of `action // 18` makes
    extra j +1, and otherwise it is -1.

    Args:
        extras: The names of the game's own numbers. Kernels read extra j of agent i as
            `worlds.actions[w, i, EXTRA + j]`.

    Raises:
        UsageError: `extras` is not a tuple of at most 16 names that differ.
    """

    extras: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        are_names = isinstance(self.extras, tuple) and all(isinstance(n, str) for n in self.extras)
        if not are_names or len(set(self.names)) < self.width or len(self.extras) > MAX_EXTRAS:
            raise UsageError(
                f"extras must be a tuple of at most {MAX_EXTRAS} new names, such as ('shout',), "
                f"not {self.extras!r:.80}."
            )

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each number."""
        return ("ax", "ay", "interact", *self.extras)

    @cached_property
    def width(self) -> int:
        """How many numbers a continuous action has."""
        return len(self.names)

    @property
    def n_discrete(self) -> int:
        """How many discrete actions there are."""
        return _N_PLAIN << len(self.extras)

    def space(self, continuous: bool) -> spaces.Box | spaces.Discrete:
        """A new space of one agent's actions."""
        if continuous:
            return spaces.Box(-1, 1, (self.width,), np.float32)
        return spaces.Discrete(self.n_discrete)

    def from_discrete(self, actions: Array) -> Array:
        """From valid discrete actions (...) to their numbers, float32 (..., width)."""
        return self._table.take(actions.astype(np.intp), axis=0)

    def nearest_discrete(self, actions: Array) -> Array:
        """The discrete actions (...) that best stand for continuous ones (..., width)."""
        ax, ay = actions[..., AX], actions[..., AY]
        direction = np.rint(np.arctan2(ay, ax) / (math.pi / 4)).astype(np.int64) % 8
        move = np.where(np.hypot(ax, ay) < 0.5, 0, 1 + direction)
        switches = actions[..., INTERACT:] > 0
        return np.asarray(move + len(_MOVES) * (switches @ 2 ** np.arange(switches.shape[-1])))

    @cached_property
    def _table(self) -> Array:
        """Row k has the numbers of discrete action k."""
        switches, moves = np.divmod(np.arange(self.n_discrete), len(_MOVES))
        bits = switches[:, None] >> np.arange(1 + len(self.extras)) & 1
        table = np.column_stack([_MOVES[moves], bits]).astype(np.float32)
        table[:, EXTRA:] = 2 * table[:, EXTRA:] - 1
        return table


PLAIN_ACTIONS = ActionLayout()
"""The layout of a game without extras."""
