"""Cross-play: every policy against every other, from the same starts."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bots_env.batch.names import label_of, make_policy
from bots_env.errors import UsageError
from bots_env.evaluation.estimates import Estimate
from bots_env.evaluation.matches import Progress, evaluate
from bots_env.evaluation.results import FORMAT_VERSION, Evaluation
from bots_env.games import find_game


@dataclasses.dataclass(frozen=True, eq=False)
class Tournament:
    """`matches[row, column]` had `row` as the first team and `column` as the second.

    In a game of one team, `row` had the first seat and `column` all the others.
    """

    policies: list[str]
    matches: dict[tuple[str, str], Evaluation]

    def score(self, row: str, column: str) -> Estimate:
        return Estimate.of_mean(self.matches[row, column].scores)

    def overall(self, row: str) -> Estimate:
        """The mean of a row. Its cells share their starts, so they are averaged start by start."""
        scores = [self.matches[row, column].scores for column in self.policies]
        return Estimate.of_mean(np.mean(scores, axis=0))

    def to_dict(self) -> dict[str, Any]:
        """What `bots-env tournament --json` prints."""
        return {
            "format_version": FORMAT_VERSION,
            "policies": self.policies,
            "matches": [
                {"row": row, "column": column, "score": self.score(row, column).to_dict()}
                | {"evaluation": match.to_dict()}
                for (row, column), match in self.matches.items()
            ],
        }


def tournament(
    game: Any,
    policies: Sequence[Any],
    *,
    episodes: int = 200,
    seed: int = 0,
    progress: Progress | None = None,
    **settings: Any,
) -> Tournament:
    """Evaluate each ordered pair of `policies`, self-play included."""
    rules = find_game(game)(**settings).settings
    named = {label_of(policy): policy for policy in policies}
    if isinstance(policies, str | Mapping) or not named or len(named) < len(policies):
        raise UsageError(f"A tournament needs a list of differently named policies: {list(named)}")
    for policy in policies:  # a misspelling is found before any match is played
        make_policy(policy, rules)

    first, *others = rules.teams
    matches: dict[tuple[str, str], Evaluation] = {}

    def report(share: float) -> None:
        if progress is not None:
            progress((len(matches) + share) / len(named) ** 2)

    for row, column in itertools.product(named, repeat=2):
        bots = dict.fromkeys(rules.teams, named[column])
        bots[first if others else rules.seats[0]] = named[row]
        matches[row, column] = evaluate(
            game, bots, episodes=episodes, seed=seed, progress=report, **settings
        )
    return Tournament(list(named), matches)
