"""Messages: the settings with which a game opts in, and what its `observe` hears.

What an agent says is the sign of the first extras of its last action. So messages need no state of
their own, and copies and replays have them already.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bots_env.arrays import Array, Record
from bots_env.compilation import helper
from bots_env.compilation.simd import unsigned
from bots_env.errors import UsageError
from bots_env.physics.streams import as_uniform, branch
from bots_env.physics.worlds import EXTRA, Worlds
from bots_env.scenarios.actions import ActionLayout
from bots_env.scenarios.layout import Field, Layout
from bots_env.scenarios.settings import Settings, setting

MAX_BITS = 8

_NOISE = -2  # the branch of an episode's key that is neither a seat's nor that of its draws


@dataclass(frozen=True, kw_only=True)
class MessageSettings(Settings):
    """The settings of a game with messages. They widen its action by `message_bits` numbers.

    The game defines `n_speakers`, passes its layout through `with_heard`, and calls `hear` for
    each speaker in its `observe`.
    """

    message_bits: int = setting(0, "Bits that an agent can say in each cycle", 0, MAX_BITS)
    message_noise: float = setting(0.0, "Chance that each heard bit is flipped", 0, 0.5)

    @property
    @abstractmethod
    def n_speakers(self) -> int:
        """How many others an agent can hear at once."""

    @cached_property
    def action_layout(self) -> ActionLayout:
        """The bits are the first extras. A game's own go after them."""
        return ActionLayout(_names_of_bits(self.message_bits))

    def with_heard(self, layout: Layout, meaning: str) -> Layout:
        """A layout that ends with the field `heard`; or with no bits, the same layout."""
        if not self.message_bits:
            return layout
        return layout.extended(Field("heard", self.n_speakers * self.message_bits, -1, 1, meaning))

    def check(self) -> None:
        bits, heard = self.message_bits, self.layout.slices.get("heard", slice(0, 0))
        if self.message_noise and not bits:
            raise UsageError(
                f"message_noise={self.message_noise:g} would have no effect, for message_bits is 0."
            )
        if bits and heard.stop - heard.start != self.n_speakers * bits:
            raise UsageError("With message_bits, the layout must be made by with_heard(...).")
        if self.action_layout.extras[:bits] != _names_of_bits(bits):
            raise UsageError(
                "With message_bits, the action's extras must begin with those of "
                "super().action_layout."
            )
        super().check()


def _names_of_bits(count: int) -> tuple[str, ...]:
    return tuple(f"say_{j}" for j in range(count))


def bits_of(settings: Settings) -> int:
    """`message_bits`, which is 0 in a game without messages."""
    return settings.message_bits if isinstance(settings, MessageSettings) else 0


@helper
def sign(value: float) -> np.float32:
    """What a number of an action says: -1, +1, or 0 for silence."""
    return np.float32(value > 0) - np.float32(value < 0)


@helper
def hear(
    seen: Array, start: int, worlds: Worlds, settings: Record, w: int, listener: int, speaker: int
) -> None:
    """Write the bits that one agent hears of another into `seen`, from index `start`.

    The noise is a hash of the episode, the cycle, the two agents and the bit. So it takes nothing
    from any stream, and observing twice gives the same.
    """
    action, clock = worlds.actions[w, speaker], worlds.clocks[w]
    for j in range(settings.message_bits):
        seen[unsigned(start + j)] = sign(action[unsigned(EXTRA + j)])
    if settings.message_noise > 0:
        key = branch(branch(branch(clock.seed, clock.episode - 1), _NOISE), clock.cycle)
        key = branch(branch(key, listener), speaker)
        for j in range(settings.message_bits):
            if as_uniform(branch(key, j)) < settings.message_noise:
                seen[start + j] = sign(-action[EXTRA + j])
