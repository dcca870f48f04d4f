"""The raw results of an evaluation, and the figures that follow from them."""

import dataclasses
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError, unknown
from bots_env.evaluation import tables
from bots_env.evaluation.estimates import Estimate
from bots_env.evaluation.pairing import differing_seats
from bots_env.evaluation.tables import Table
from bots_env.scenarios.outcomes import payoffs_of
from bots_env.scenarios.settings import team_of
from bots_env.scenarios.variation import Variation

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Episode k was played from `seeds[k]`. Arrays are (episodes,) or (episodes, seats)."""

    environment_id: str
    settings: Any
    seed: int  # the one that was given
    line_up: dict[str, str]  # each seat's policy
    lengths: Array
    terminated: Array
    averages: dict[str, Array]  # of the reward and each measure, over an episode's cycles
    finals: dict[str, Array]  # each measure at the end
    payoff: str = "reward"  # the game's name for `payoffs`
    drawn: dict[str, Array] = dataclasses.field(default_factory=dict)  # each pool's key to labels
    vary: dict[str, Any] = dataclasses.field(default_factory=dict)
    varied: dict[str, Array] = dataclasses.field(default_factory=dict)  # what each episode drew
    present: Array | None = None  # the seats that played, if a count varied
    events: dict[str, Array] = dataclasses.field(default_factory=dict)  # how often each happened
    replays: dict[int, Path] = dataclasses.field(default_factory=dict)  # each written seed's file
    seeds: Array = dataclasses.field(kw_only=True)  # each episode's
    holds: dict[str, int] = dataclasses.field(kw_only=True)  # each policy's cycles for an action
    sources: dict[str, str] = dataclasses.field(kw_only=True)  # by seat; equal for the same policy

    @property
    def episodes(self) -> int:
        """How many were played."""
        return len(self.lengths)

    @property
    def length(self) -> Estimate:
        """Of an episode, in cycles."""
        return Estimate.of_mean(self.lengths)

    @property
    def policies(self) -> dict[str, dict[str, Estimate]]:
        """For each policy in the line-up, the reward and each measure per agent per cycle."""
        return {
            policy: {name: self._mean(self.of_policy(policy, name)) for name in self.averages}
            for policy in dict.fromkeys(self.line_up.values())
        }

    def of_policy(self, policy: str, name: str = "reward") -> Array:
        """(episodes,): the average of the reward or a measure over a policy's seats.

        Absent seats are left out, and an episode that has none of its seats gives NaN.
        """
        seats = [label == policy for label in self.line_up.values()]
        if not any(seats):
            raise UsageError(unknown("policy", policy, dict.fromkeys(self.line_up.values())))
        if name not in self.averages:
            raise UsageError(unknown("measure", name, self.averages))
        return self._of_seats(seats, self.averages[name])

    def event_count(self, name: str, *seats: str) -> Estimate:
        """How often one of `events` happens to a seat in an episode; or to each of several."""
        if name not in self.events:
            raise UsageError(unknown("event", name, self.events))
        counts = self._of_seats(self._columns_of(seats or self.line_up), self.events[name])
        return self._mean(counts)

    def _columns_of(self, seats: Iterable[str]) -> list[int]:
        for seat in seats:
            if seat not in self.line_up:
                raise UsageError(unknown("seat", seat, self.line_up))
        return [self._columns[seat] for seat in seats]

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {seat: k for k, seat in enumerate(self.line_up)}

    def _of_seats(self, seats: Any, of_all: Array) -> Array:
        values = of_all[:, seats]
        if self.present is None:
            return np.asarray(values.mean(axis=1))
        return np.asarray(np.ma.array(values, mask=~self.present[:, seats]).mean(1).filled(np.nan))

    @property
    def returns(self) -> dict[str, Estimate]:
        """For each team that has a seat, the reward per agent per episode."""
        teams = np.array([team_of(seat) for seat in self.line_up])
        return {
            team: self._mean(self._of_seats(teams == team, self.averages["reward"]) * self.lengths)
            for team in dict.fromkeys(teams.tolist())
        }

    def lead(self, policy: str, other: str) -> Estimate:
        """How much more reward one policy earns than another, in the episodes that have both."""
        return self._mean(self.of_policy(policy) - self.of_policy(other))

    def _mean(self, values: Array) -> Estimate:
        return Estimate.of_mean(values if self.present is None else values[~np.isnan(values)])

    @property
    def payoffs(self) -> Array:
        """(episodes,): the game's payoff, which says how well the first seat did."""
        return payoffs_of(self.payoff, self.averages["reward"], self.finals, None)

    def compare(self, other: "Evaluation", *seats: str) -> Estimate:
        """How much higher the game's payoff is here than in `other`, episode by episode.

        A margin is the first team's. Any other payoff is the mean over `seats`, which are by
        default those that have another policy in `other`.

        Raises:
            UsageError: They are of different episodes, or it is not clear which seats differ.
        """
        for name in ("settings", "vary", "seed", "episodes"):
            if getattr(self, name) != getattr(other, name):
                raise UsageError(f"Evaluations can be paired only if they have the same {name}.")
        if self.seeds[0] != other.seeds[0]:
            raise UsageError(
                f"These have different episodes, for an earlier release played other ones with "
                f"seed {self.seed}. Evaluate the stored one's line-up again."
            )
        if self.payoff == "margin" and isinstance(self, TeamEvaluation):
            if seats:
                raise UsageError("A margin is a team's and not a seat's, so name no seats.")
            gains = self.payoffs - other.payoffs
        else:
            columns = self._columns_of(seats or differing_seats(self, other))
            gains = self._of_seats(columns, self._seats_payoffs - other._seats_payoffs)
        return self._mean(gains)

    @property
    def _seats_payoffs(self) -> Array:
        return self.averages["reward"] if self.payoff == "reward" else self.finals[self.payoff]

    def to_dict(self) -> dict[str, Any]:
        """What `bots-env evaluate --json` prints."""
        files = {seed: {"replay": str(path)} for seed, path in self.replays.items()}
        return {
            "format_version": FORMAT_VERSION,
            "environment_id": self.environment_id,
            "settings": dataclasses.asdict(self.settings),
            **({"vary": Variation(self.vary).to_dict()} if self.vary else {}),
            "seed": self.seed,
            "line_up": self.line_up,
            "holds": self.holds,
            "episodes": self.episodes,
            "length": self.length.to_dict(),
            **self._figures(),
            **({"events": self._events_by_seat()} if self.events else {}),
            "results": [
                {"seed": seed, "length": int(self.lengths[k]), **row}
                | {f"pool_{key}": str(labels[k]) for key, labels in self.drawn.items()}
                | ({"drawn": {n: v[k].item() for n, v in self.varied.items()}} if self.vary else {})
                | files.get(seed, {})
                for k, (seed, row) in enumerate(zip(self.seeds.tolist(), self._rows(), strict=True))
            ],
        }

    def _events_by_seat(self) -> dict[str, Any]:
        return {
            seat: {name: self.event_count(name, seat).to_dict() for name in self.events}
            for seat in self.line_up
        }

    def heading(self) -> list[str]:
        """Lines that say what was played."""
        return tables.heading(self)

    def tables(self) -> list[Table]:
        """What `bots-env evaluate` prints: the main figures, then any events of each seat."""
        return [tables.of_policies(self), *tables.of_events(self)]

    def _repr_html_(self) -> str:
        return tables.as_html(self.heading(), self.tables())

    def _figures(self) -> dict[str, Any]:
        policies = self.policies.items()
        return {"policies": {p: {n: e.to_dict() for n, e in own.items()} for p, own in policies}}

    def _rows(self) -> list[dict[str, Any]]:
        columns = {
            policy: {
                name: np.ma.masked_invalid(self.of_policy(policy, name)).tolist()
                for name in self.averages
            }
            for policy in dict.fromkeys(self.line_up.values())
        }
        return [
            {"policies": {p: {n: own[n][k] for n in own} for p, own in columns.items()}}
            for k in range(self.episodes)
        ]

    def __setstate__(self, state: dict[str, Any]) -> None:
        newer = ("drawn", "vary", "varied", "events", "replays", "holds")
        seeds = np.uint64(state["seed"]) + np.arange(len(state["lengths"]), dtype=np.uint64)
        vars(self).update({name: {} for name in newer}, seeds=seeds, sources=state["line_up"])
        vars(self).update(state)

    def __repr__(self) -> str:
        return f"<{self.episodes} episodes of {self.environment_id}: {self._summary()}>"

    def _summary(self) -> str:
        labels = np.array(list(self.line_up.values()))
        return ", ".join(
            f"{self.payoff} of {policy} "
            f"{self._mean(self._of_seats(labels == policy, self._seats_payoffs))}"
            for policy in dict.fromkeys(self.line_up.values())
        )


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TeamEvaluation(Evaluation):
    """Of a game with a `team_outcome`. Each team has a count of its wins, such as `red_wins`.

    An episode that neither team wins is a draw, though one may be ahead.
    """

    scores: Array = dataclasses.field(kw_only=True)  # (episodes, 2)
    won: Array = dataclasses.field(kw_only=True)  # (episodes, 2)

    @property
    def margins(self) -> Array:
        """(episodes,): the first team's score at the end, less the second's."""
        return np.asarray(self.scores[:, 0] - self.scores[:, 1])

    @property
    def margin(self) -> Estimate:
        """The mean of `margins`."""
        return Estimate.of_mean(self.margins)

    @property
    def payoffs(self) -> Array:
        """(episodes,): the game's payoff, which is usually the margin."""
        return payoffs_of(self.payoff, self.averages["reward"], self.finals, self.scores)

    @property
    def outcomes(self) -> dict[str, Array]:
        """(episodes,) masks, by name: each team's wins, the draws, and who ends ahead."""
        first, second = self.settings.teams
        return {
            f"{first}_wins": self.won[:, 0],
            f"{second}_wins": self.won[:, 1],
            "draws": np.asarray(~self.won.any(axis=1)),
            f"{first}_ahead": self.margins > 0,
            "level": self.margins == 0,
            f"{second}_ahead": self.margins < 0,
        }

    @property
    def shares(self) -> dict[str, Estimate]:
        """The share of episodes with each of the `outcomes`."""
        return {name: Estimate.of_share(mask) for name, mask in self.outcomes.items()}

    @property
    def wins(self) -> dict[str, int]:
        """How many episodes each team won."""
        return dict(zip(self.settings.teams, self.won.sum(axis=0).tolist(), strict=True))

    @property
    def draws(self) -> int:
        """How many episodes neither won."""
        return int(self.outcomes["draws"].sum())

    def tables(self) -> list[Table]:
        """What `bots-env evaluate` prints: the main figures, then any events of each seat."""
        return [tables.of_match(self), *tables.of_events(self)]

    def _summary(self) -> str:
        return f"margin {self.margin}"

    def __getattr__(self, name: str) -> int:
        if name.endswith("_wins") and name.removesuffix("_wins") in self.wins:
            return self.wins[name.removesuffix("_wins")]
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def _figures(self) -> dict[str, Any]:
        return {
            **{f"{team}_wins": count for team, count in self.wins.items()},
            "draws": self.draws,
            "margin": self.margin.to_dict(),
            "returns": {team: mean.to_dict() for team, mean in self.returns.items()},
            "shares": {name: share.to_dict() for name, share in self.shares.items()},
        }

    def _rows(self) -> list[dict[str, Any]]:
        teams = list(self.settings.teams)
        return [
            {
                **{f"{team}_score": score for team, score in zip(teams, scores, strict=True)},
                "margin": margin,
                "winner": teams[won.index(True)] if any(won) else None,
            }
            for scores, margin, won in zip(
                self.scores.tolist(), self.margins.tolist(), self.won.tolist(), strict=True
            )
        ]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "scores" not in state:  # release 0.1 read them from the first seat's measures
            own, lead = (self.finals[name][:, 0].astype(np.int64) for name in ("score", "margin"))
            first_has_seats = next(iter(self.settings.teams.values())) > 0
            scores = np.column_stack([own, own - lead])[:, :: 1 if first_has_seats else -1]
            won = self.terminated[:, None] & (scores > scores[:, ::-1])
            vars(self).update(payoff="margin", scores=scores, won=won)


GatherersEvaluation = TeamEvaluation
"""Its name in release 0.1."""
