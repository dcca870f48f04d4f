"""Cross-play: every policy against every other, from the same starts."""

import dataclasses
import itertools
import math
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import cached_property

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError, unknown
from bots_env.evaluation.matches import Match, Progress, ReplayOptions
from bots_env.evaluation.results import FORMAT_VERSION, Evaluation, Json
from bots_env.evaluation.run import play_all
from bots_env.evaluation.stats import Estimate, Rating, rate
from bots_env.evaluation.tables import Table, as_html, caption, describe_holds
from bots_env.policies.names import make_policy, read_now
from bots_env.policies.pools import Pool, labelled
from bots_env.policies.seating import Choice, Seating
from bots_env.policies.specs import PolicySpec
from bots_env.registry import find_game
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.variation import Vary

_LONGEST_COLUMN = 14  # if a name is longer, the columns have numbers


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
        is_one_team = len(self._first_match.settings.teams) == 1
        return dict(zip(names, rate(payoffs, is_one_team), strict=True))

    @property
    def holds(self) -> dict[str, int]:
        """For each policy, and each member of a pool, the cycles for which an action lasted."""
        return {name: hold for each in self.matches.values() for name, hold in each.holds.items()}

    @property
    def _first_match(self) -> Evaluation:
        return next(iter(self.matches.values()))

    def heading(self) -> str:
        """Says what is in the `table`, and which policies held their actions."""
        what = (
            f"{self.captions()[0]}, with 95% intervals, over {self._first_match.episodes} episodes"
        )
        return "\n".join([what, *describe_holds(self.holds)])

    def captions(self) -> tuple[str, str, str]:
        """For a chart of the `table`: what its cells are, who the rows are, and who the columns."""
        cells = f"{caption(self._first_match.payoff)} of the row's policy"
        first, *others = self._first_match.settings.teams
        return (cells, first, " and ".join(others)) if others else (cells, "one", "the others")

    def table(self) -> Table:
        """What `bots-env tournament` prints first. Long names are written only in the rows."""
        columns = titles = self.policies
        if max(map(len, self.policies)) > _LONGEST_COLUMN:
            columns = [f"#{k}" for k, _ in enumerate(self.policies, 1)]
            titles = [f"#{k} {name}" for k, name in enumerate(self.policies, 1)]
        rows = []
        for title, row in zip(titles, self.policies, strict=True):
            cells = [*(self.score(row, column) for column in self.policies), self.overall(row)]
            rows.append((title, *(f"{c.mean:+z.2f} ±{c.high - c.mean:.2f}" for c in cells)))
        corner = " \\ ".join(self.captions()[1:])
        return Table((corner, *columns, "mean"), rows)

    def ratings_table(self) -> Table:
        """What it prints next: the `ratings`, from the highest Elo down."""
        ranked = sorted(self.ratings.items(), key=lambda entry: -entry[1].elo.mean)
        rows = [
            (name, _describe_elo(own.elo), f"{own.nash_average:+z.2f}", f"{own.nash_weight:.0%}")
            for name, own in ranked
        ]
        return Table(("Policy", "Elo [95% interval]", "Nash average", "Nash weight"), rows)

    def _repr_html_(self) -> str:
        return as_html(self.heading().splitlines(), [self.table(), self.ratings_table()])

    def to_dict(self) -> Json:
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


def _describe_elo(elo: Estimate) -> str:
    """After a clean sweep there is only a bound, which moves out with the number of episodes."""
    if math.isfinite(elo.low):
        return f"{elo:+.0f}" if math.isfinite(elo.high) else f"at least {elo.low:+z.0f}"
    return f"at most {elo.high:+z.0f}" if math.isfinite(elo.high) else "no bound"


def tournament(
    game: object,
    policies: Iterable[Choice] | Mapping[str, Choice],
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
    **settings: object,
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
    scenario = find_game(game)(**settings)
    teams, seats = list(scenario.settings.teams), scenario.settings.seats
    entries = {
        label: _checked_entry(label, policy, scenario.settings)
        for label, policy in labelled(policies, "A tournament's policies").items()
    }
    rows_key = teams[0] if len(teams) > 1 else seats[0]
    matches = {
        (row, column): Match.checked(
            scenario,
            dict.fromkeys(teams, entries[column]) | {rows_key: entries[row]},
            episodes=episodes,
            seed=seed,
            threads=threads,
            vary=vary,
            replays=ReplayOptions(replays, keep, overwrite),
        )
        for row, column in itertools.product(entries, repeat=2)
    }
    if replays is not None:
        _give_own_folders(matches, entries)
    results = play_all(list(matches.values()), executor, progress)
    return Tournament(list(entries), dict(zip(matches, results, strict=True)))


def _checked_entry(label: str, choice: Choice, settings: Settings) -> Choice:
    """Refuse a bad policy before any match. A file is read once, now, as it may be rewritten."""
    if isinstance(choice, Pool):
        Seating.of(settings, 1, dict.fromkeys(settings.teams, choice))
        return choice
    choice = read_now(choice, settings)
    make_policy(choice, settings)
    return PolicySpec(choice, label=label)


def _give_own_folders(matches: dict[tuple[str, str], Match], labels: Iterable[str]) -> None:
    """Send each pair's replays to a folder of its own. A used one is refused before any match."""
    from bots_env.replays.folders import check_unused, checked_folder, folder_names

    names = folder_names(labels)
    for (row, column), match in matches.items():
        root, keep, overwrite = match.replays
        folder = checked_folder(root) / f"{names[row]}-vs-{names[column]}"
        check_unused(folder, match.seeds, overwrite)
        replays = ReplayOptions(folder, keep, overwrite)
        matches[row, column] = dataclasses.replace(match, replays=replays)
