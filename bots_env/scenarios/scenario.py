"""The contract between a game and everything that runs it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from bots_env.compilation import Array, Kernel, kernel
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.scene import Scene
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.view import WorldView

S = TypeVar("S", bound=Settings)


@kernel
def _no_rule(worlds: Worlds, game: Any, settings: Array) -> None:
    pass


class Scenario(ABC, Generic[S]):
    """A game with its settings, which are the keyword arguments. It holds no state of play.

    The four kernels each loop over `worlds.active`. They take `(worlds, game, settings)`, where
    `game` came from `allocate` and `settings[0]` is the record of the settings.
    """

    name: ClassVar[str]
    """With its version, as in "gatherers_v0"."""

    settings_type: type[S]
    view_type: ClassVar[type[WorldView]] = WorldView

    baseline: ClassVar[str] = "random"
    """The name of the policy that fills a seat when nobody says otherwise."""

    measures: ClassVar[tuple[str, ...]] = ()
    """The names of `worlds.measures`, which become the keys of each agent's info."""

    begin: ClassVar[Kernel[..., None]] = _no_rule
    """At reset, once the discs are placed: set all of `game`. Measures start at 0."""

    interact: ClassVar[Kernel[..., None]] = _no_rule
    """Before the discs move: resolve requests. Zeroing an agent's action makes it coast."""

    conclude: ClassVar[Kernel[..., None]] = _no_rule
    """After they move: write every reward and measure, and set `terminated` on a clock to end."""

    observe: ClassVar[Kernel[..., None]]
    """Write whole observations and change nothing. Also takes `offsets` and `observations`."""

    def __init__(self, **settings: Any) -> None:
        self.settings: S = self.settings_type.from_dict(settings)

    def allocate(self, num_worlds: int) -> tuple[Array, ...]:
        """The game's own state: a module-level NamedTuple of arrays, the worlds first in each."""
        return ()

    @abstractmethod
    def draw(self, world: Any) -> Scene:
        """Describe the picture of one world, given a `view_type` of it."""
