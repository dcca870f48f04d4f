"""The frozen lists of tasks. Each is a file in `frozen`, which never changes once released."""

import dataclasses
import tomllib
from pathlib import Path
from typing import Literal, TypeVar

from bots_env.arrays import Array
from bots_env.errors import UsageError, whole_number
from bots_env.evaluation.results import Evaluation, TeamEvaluation
from bots_env.registry import environment_id, find_game

_FROZEN = Path(__file__).parent / "frozen"

Figure = TypeVar("Figure", float, Array)


@dataclasses.dataclass(frozen=True)
class Task:
    """One world and line-up in which a policy is measured."""

    name: str
    """Such as "vs-raider"."""

    about: str
    """A few words on what it asks."""

    seats: list[str]
    """The teams and seats that the policy plays."""

    others: dict[str, str]
    """The rest of the line-up, as `bots` takes it."""

    settings: dict[str, object]
    """Those that are not the game's defaults."""

    figure: Literal["margin", "wins", "reward", "score"]
    """The first team's margin or share of wins, the reward per cycle in the policy's seats, or the
    last value of the measure `score`."""

    zero: float
    """The figure that scores 0, which is that of `random`."""

    one: float
    """The figure that scores 1, which is that of `best`."""

    best: str
    """The best baseline at this task when the suite was frozen."""

    def score(self, figure: Figure) -> Figure:
        """The score of a raw figure, or of an array of them. It may be under 0 or over 1."""
        return (figure - self.zero) / (self.one - self.zero)

    def figures(self, result: Evaluation) -> Array:
        """(episodes,): the raw figure of each."""
        if self.figure == "score":
            return result.finals["score"][:, 0].astype(float)
        if isinstance(result, TeamEvaluation) and self.figure != "reward":
            return result.margins if self.figure == "margin" else result.won[:, 0].astype(int)
        return result.of_policy(result.line_up[self.seats[0]])


@dataclasses.dataclass(frozen=True)
class Suite:
    """A game's tasks. Scores can be compared only within one `version` of it."""

    environment_id: str
    """That of its game."""

    version: int
    """Any change to a task, an anchor or the seeds makes a new one."""

    episodes: int
    """For each task."""

    seed: int
    """That of each task's first episode."""

    tasks: tuple[Task, ...]
    """In the order in which they are reported."""

    policy_per_task: bool = False
    """Whether each task may have a policy of its own."""

    @classmethod
    def of(cls, game: object, version: int | None = None) -> "Suite":
        """The suite of a game, as `evaluate` takes it; by default the newest version.

        Raises:
            UsageError: The game has no suite, or not that version.
        """
        game_id = environment_id(find_game(game))
        suites = [_read(path) for path in _FROZEN.glob("*.toml")]
        own = {each.version: each for each in suites if each.environment_id == game_id}
        if not own:
            games = ", ".join(sorted({each.environment_id for each in suites}))
            raise UsageError(f"{game_id} has no suite. There is one for each of {games}.")
        return own[max(own) if version is None else whole_number("version", version, 1, max(own))]

    @property
    def name(self) -> str:
        """What a paper calls it, such as "gatherers_v0-suite-1"."""
        return f"{self.environment_id.rpartition('/')[2]}-suite-{self.version}"


def _read(path: Path) -> Suite:
    stored = tomllib.loads(path.read_text("utf-8"))
    shared = stored.pop("settings", {})
    tasks = (task | {"settings": shared | task.get("settings", {})} for task in stored.pop("tasks"))
    return Suite(**stored, tasks=tuple(Task(**task) for task in tasks))
