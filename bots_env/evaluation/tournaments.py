"""Cross-play: every policy against every other, from the same starts."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError, unknown, whole_number
from bots_env.evaluation import tables
from bots_env.evaluation.estimates import Estimate
from bots_env.evaluation.playing import MAX_RESULTS, Match, Progress
from bots_env.evaluation.ratings import Rating, rate
from bots_env.evaluation.results import FORMAT_VERSION, Evaluation
from bots_env.evaluation.spreading import play_all
from bots_env.policies.names import make_policy, read_now
from bots_env.policies.pools import Pool, labelled
from bots_env.policies.seating import Seating
from bots_env.policies.specs import PolicySpec
from bots_env.registry import make_scenario
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.variation import Vary
from bots_env.seeds import first_world_seed


@dataclasses.dataclass(frozen=True, eq=False)
class Tournament:
    """`matches[row, column]` had `row` as the first team and `column` as the second.

    In a game of one team, `row` had the first seat and `column` all the others.
    """

    policies: list[str]
    matches: dict[tuple[str, str], Evaluation]

    def score(self, row: str, column: str) -> Estimate:
        """The game's payoff for `row` against `column`."""
        return Estimate.of_mean(self._payoffs(row, column))

    def overall(self, row: str) -> Estimate:
        """The mean of a row. Its cells share their starts, so they are averaged start by start."""
        payoffs = [self._payoffs(row, column) for column in self.policies]
        return Estimate.of_mean(np.mean(payoffs, axis=0))

    def _payoffs(self, row: str, column: str) -> Array:
        for name in (row, column):
            if name not in self.policies:
                raise UsageError(unknown("policy", name, self.policies))
        return self.matches[row, column].payoffs

    @cached_property
    def ratings(self) -> dict[str, Rating]:
        """Each policy's Elo rating and Nash average."""
        names = self.policies
        payoffs = np.array([[self._payoffs(row, column) for column in names] for row in names])
        is_one_team = len(self.matches[names[0], names[0]].settings.teams) == 1
        return dict(zip(names, rate(payoffs, is_one_team), strict=True))

    @property
    def holds(self) -> dict[str, int]:
        """For each policy, and each member of a pool, the cycles for which an action lasted."""
        return {name: hold for each in self.matches.values() for name, hold in each.holds.items()}

    def heading(self) -> str:
        """Says what is in the `table`, and which policies held their actions."""
        return tables.tournament_heading(self)

    def captions(self) -> tuple[str, str, str]:
        """For a chart of the `table`: what its cells are, who the rows are, and who the columns."""
        return tables.captions(self)

    def table(self) -> tables.Table:
        """What `bots-env tournament` prints first."""
        return tables.of_tournament(self)

    def ratings_table(self) -> tables.Table:
        """What it prints next: the `ratings`, from the highest Elo down."""
        return tables.of_ratings(self)

    def _repr_html_(self) -> str:
        return tables.as_html(self.heading().splitlines(), [self.table(), self.ratings_table()])

    def to_dict(self) -> dict[str, Any]:
        """What `bots-env tournament --json` prints."""
        return {
            "format_version": FORMAT_VERSION,
            "policies": self.policies,
            "holds": self.holds,
            "ratings": {name: rating.to_dict() for name, rating in self.ratings.items()},
            "matches": [
                {"row": row, "column": column, "score": self.score(row, column).to_dict()}
                | {"evaluation": match.to_dict()}
                for (row, column), match in self.matches.items()
            ],
        }


def tournament(
    game: Any,
    policies: Iterable[Any] | Mapping[str, Any],
    *,
    episodes: int = 200,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    vary: Vary = None,
    replays: str | os.PathLike[str] | None = None,
    keep: int | None = None,
    overwrite: bool = False,
    executor: Executor | None = None,
    **settings: Any,
) -> Tournament:
    """Evaluate each ordered pair of `policies`, self-play included, from the same starts.

    Args:
        game: A registered game's name or id, such as "gatherers"; its class; or "module:Class".
        policies: A list of policies, each as `bots` takes it, or a dict from a label to one. In a
            list, those with one name are numbered.
        episodes: How many for each pair.
        seed: As for `evaluate`. Every pair plays the same episodes.
        threads: How many share the worlds; None for as many as pay.
        progress: Called now and then with the share of the work that is done.
        vary: As for `evaluate`. Every pair meets the same draws.
        replays: A folder, in which each pair gets one for its replays, such as `raider-vs-idle`.
        keep: As for `evaluate`, for each pair.
        overwrite: As for `evaluate`.
        executor: One of `concurrent.futures`, to play the pairs, with the same results.
        **settings: The game's settings.

    Raises:
        UsageError: An argument is bad, or a policy has failed.
    """
    scenario, vary, folder, keep, executor = make_scenario(
        game, settings, vary=vary, replays=replays, keep=keep, executor=executor
    )
    rules = scenario.settings
    named = {
        label: _checked(label, policy, rules)
        for label, policy in labelled(policies, "A tournament's policies").items()
    }

    folders = {} if folder is None else _folders(folder, named, episodes, seed, overwrite)
    first, *others = rules.teams
    matches = {}
    for row, column in itertools.product(named, repeat=2):
        bots = dict.fromkeys(rules.teams, named[column])
        bots[first if others else rules.seats[0]] = named[row]
        options = {"threads": threads, "vary": vary, "replays": folders.get((row, column))}
        options |= {"keep": keep, "overwrite": overwrite}
        matches[row, column] = Match.checked(scenario, bots, episodes, seed, **options)
    results = play_all(list(matches.values()), executor, progress)
    return Tournament(list(named), dict(zip(matches, results, strict=True)))


def _folders(
    given: Any, labels: Iterable[str], episodes: Any, seed: Any, overwrite: bool
) -> dict[tuple[str, str], Path]:
    """Each pair's. One that has been used is refused before any match."""
    from bots_env.replays.folders import check_unused, checked_folder, folder_names

    root, names = checked_folder(given), folder_names(labels)
    first = first_world_seed(seed)
    seeds = range(first, first + whole_number("episodes", episodes, 1, MAX_RESULTS))
    folders = {(a, b): root / f"{names[a]}-vs-{names[b]}" for a in names for b in names}
    for folder in folders.values():
        check_unused(folder, seeds, overwrite)
    return folders


def _checked(label: str, choice: Any, settings: Settings) -> Any:
    """A misspelling is found before any match, and a file is read once, as it may be rewritten."""
    if isinstance(choice, Pool):
        Seating.of(settings, 1, dict.fromkeys(settings.teams, choice))
        return choice
    choice = read_now(choice, settings)
    make_policy(choice, settings)
    return PolicySpec(choice, label=label)
