"""The contract between a game and everything that runs it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

from bots_env.arrays import Array
from bots_env.compilation import HoldsKernels, Kernel, kernel
from bots_env.errors import UsageError, UsageTypeError, unknown
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.scene import Scene, Story, format_name
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.view import WorldView

S = TypeVar("S", bound=Settings, covariant=True)

State: TypeAlias = tuple[Array, ...]
"""A game's own arrays, as its `allocate` returns them."""


class Outcome(NamedTuple):
    """How some episodes between two teams have ended."""

    scores: Array
    """(worlds, 2): each team's score."""

    won: Array
    """(worlds, 2): whether each team has won. In a draw neither has."""


@kernel
def _no_rule(worlds: Worlds, state: State, settings: Array) -> None:
    pass


_RULES = ("begin", "interact", "conclude", "observe")
_KERNELS = (*_RULES, "write_state")
_ARGUMENTS = {
    *("bots", "hold", "vary", "render_mode", "autoreset", "state", "stats", "threads"),
    *("replays", "keep", "executor", "overwrite"),
}


def _kernel_of(game: Any, name: str) -> Any:
    return getattr(getattr(game, "view_type", None) if name == "write_state" else game, name, None)


class Scenario(ABC, Generic[S], metaclass=HoldsKernels):
    """A game with its settings, which are the keyword arguments. It holds no state of play.

    The four kernels each loop over `worlds.active`. They take `(worlds, state, settings)`, where
    `state` came from `allocate` and `settings[w]` is the record of world w's settings. A kernel
    may call another game's, as in `GatherersGame.conclude(worlds, state, settings)`.

    Raises:
        UsageError: A setting is unknown or out of range, or the settings cannot be played.
    """

    name: ClassVar[str]
    """With its version, as in "gatherers_v0"."""

    settings_type: type[S]
    """Its subclass of `Settings`."""

    view_type: ClassVar[type[WorldView]] = WorldView
    """The class of `env.world`."""

    baseline: ClassVar[str] = "random"
    """The name of the policy that fills a seat when nobody says otherwise."""

    measures: ClassVar[tuple[str, ...]] = ()
    """The names of `worlds.measures`, which become the keys of each agent's info."""

    event_names: ClassVar[tuple[str, ...]] = ()
    """The names of `worlds.events`: what its kernels count for each agent, from 0 each episode."""

    success_rates: ClassVar[tuple[tuple[str, str, str], ...]] = ()
    """For evaluations: each rate's name, and the events that are its successes and its failures."""

    payoff_name: ClassVar[str] = "reward"
    """What evaluations and tournaments rank by.

    "reward" is the first seat's mean reward per cycle. "margin", in a game with a `team_outcome`,
    is the first team's score less the second's. A measure's name is its last value for the first
    seat.
    """

    ranking_event: ClassVar[str] = ""
    """In the standings, agents with the same payoff are ranked by who has most of this event."""

    win_condition: ClassVar[str] = ""
    """For tables, in a game with a `team_outcome`: a few words that follow "A win is"."""

    is_zero_sum: ClassVar[bool] = False
    """Whether the rewards of one team add up to 0, so that all of it cannot share a reward."""

    undrawn: ClassVar[tuple[str, ...]] = ()
    """Arrays of its state, or fields such as "food.potentials", that `draw` never reads.

    Replays leave them out, and are smaller for it.
    """

    can_vary: ClassVar[bool] = False
    """Whether its kernels read `settings[w]` and `worlds.arena[w]`, and leave out absent discs.

    A subclass that replaces a kernel says so again, or else it cannot vary.
    """

    begin: ClassVar[Kernel[..., None]] = _no_rule
    """At reset, once the discs are placed: set all of `state`. Measures start at 0."""

    interact: ClassVar[Kernel[..., None]] = _no_rule
    """Before the discs move: resolve requests. Zeroing an agent's action makes it coast."""

    conclude: ClassVar[Kernel[..., None]] = _no_rule
    """After they move: write every reward and measure, and set `terminated` on a clock to end."""

    observe: ClassVar[Kernel[..., None]]
    """Write whole observations and change nothing. Also takes `offsets` and `observations`."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        vouching = next(kind for kind in cls.__mro__ if "can_vary" in vars(kind))
        if any(_kernel_of(cls, name) is not _kernel_of(vouching, name) for name in _KERNELS):
            cls.can_vary = False
        if vars(cls).get("ranking_event", "") not in ("", *cls.event_names):
            advice = unknown("event", cls.ranking_event, cls.event_names)
            raise UsageError(f"{cls.__name__}.ranking_event: {advice}")

    def __init__(self, **settings: Any) -> None:
        self.settings: S = self.settings_type.from_dict(settings)

    def check_setting_names(self) -> None:
        """Raise `UsageError` if a setting has the name of an argument, which would hide it."""
        for name in _ARGUMENTS.intersection(self.settings.names()):
            raise UsageError(
                f"{type(self).__name__} has a setting called {name}, which is an argument of the "
                "environments or of evaluate. Rename the setting."
            )

    def check_kernels(self) -> None:
        """Raise `UsageError` if one of the four is missing, or is a plain function."""
        for name in _RULES:
            if not isinstance(getattr(self, name, None), Kernel):
                game = type(self).__name__
                raise UsageTypeError(f"{game}.{name} must be a function under @kernel.")

    def allocate(self, num_worlds: int) -> State:
        """The game's own state: a module-level NamedTuple of arrays, the worlds first in each.

        An array or field that is missing from an older pickle keeps the values given here.
        """
        return ()

    def team_outcome(self, world: Any) -> Outcome | None:
        """In a game of two teams: the scores and winners, given a view of many worlds.

        Only the rows of those that have finished count. The standings also show a running world's
        scores, or nothing if those are NaN or this raises.
        """
        return None

    @abstractmethod
    def draw(self, world: Any) -> Scene:
        """Describe the picture of one world, given a `view_type` of it."""

    def describe_event(self, world: Any, name: str, seat: int) -> Story | None:
        """Tell of an event that the agent with index `seat` had in a world's last cycle.

        With None, the story is the agent's name and the event's.
        """
        return None


def scene_of(scenario: Scenario[Settings], world: WorldView) -> Scene:
    """What the game draws of a view of one world."""
    scene: object = scenario.draw(world)
    if not isinstance(scene, Scene):
        game = type(scenario).__name__
        raise UsageTypeError(f"{game}.draw must return a Scene, not {scene!r:.80}.")
    return scene


def story_of(scenario: Scenario[Settings], world: WorldView, name: str, seat: int) -> Story:
    """What the game tells of an event. Its `marked` begin with the seat."""
    is_known = name in scenario.event_names  # a replay may have events that the game has dropped
    story: object = scenario.describe_event(world, name, seat) if is_known else None
    if story is None:
        return Story(f"{scenario.settings.seats[seat]}: {format_name(name)}", [seat])
    discs = range(scenario.settings.n_discs)
    if not isinstance(story, Story) or not all(disc in discs for disc in story.marked):
        raise UsageTypeError(
            f"{type(scenario).__name__}.describe_event must return a Story that marks "
            f"discs from 0 to {discs[-1]}, not {story!r:.80}."
        )
    return Story(str(story.text), [seat, *map(int, story.marked)])
