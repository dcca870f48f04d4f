"""The raw results of an evaluation, and the figures, tables and JSON that follow from them."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError, unknown
from bots_env.evaluation.stats import Estimate
from bots_env.evaluation.tables import Table, as_html, caption, describe_holds
from bots_env.policies.names import members_of
from bots_env.policies.specs import policy_names
from bots_env.scenarios.outcomes import payoffs_of
from bots_env.scenarios.settings import Settings, team_of
from bots_env.scenarios.variation import Between, Range, Variation

FORMAT_VERSION = 1

Json: TypeAlias = dict[str, Any]

_MOST_SEATS = 24  # with more, the seats of a team that have one policy share a row of events


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    """Episode k was played from `seeds[k]`. Arrays are (episodes,) or (episodes, seats)."""

    environment_id: str
    settings: Settings
    vary: dict[str, Range]
    seed: int  # the one that was given
    line_up: dict[str, str]  # the label of each seat's policy
    sources: dict[str, str]  # for each seat, a text that is equal only for the same policy
    holds: dict[str, int]  # for each policy, the cycles for which an action lasted
    payoff: str  # the game's name for `payoffs`
    rates: tuple[tuple[str, str, str], ...] = ()  # the game's `success_rates`

    seeds: Array
    lengths: Array
    terminated: Array
    averages: dict[str, Array]  # the reward and each measure, averaged over an episode's cycles
    finals: dict[str, Array]  # each measure at the end
    events: dict[str, Array]  # how often each event happened
    drawn: dict[str, Array]  # for each pool's key, the label of the member that played
    varied: dict[str, Array]  # for each setting of `vary`, the value that was drawn
    present: Array | None = None  # the seats that played, if a count varied
    replays: dict[int, Path]  # the file of each seed whose replay was written

    @property
    def episodes(self) -> int:
        """How many were played."""
        return len(self.lengths)

    @property
    def length(self) -> Estimate:
        """The mean length of an episode, in cycles."""
        return Estimate.of_mean(self.lengths)

    @property
    def payoffs(self) -> Array:
        """(episodes,): the game's payoff, which says how well the first seat did."""
        return payoffs_of(self.payoff, self.averages["reward"], self.finals, None)

    @property
    def shares_payoff(self) -> bool:
        """Whether the payoff is a measure that ended the same for every seat, as a team's does."""
        if not self._has_final_payoff:
            return False
        is_alike = self.finals[self.payoff] == self.payoffs[:, None]
        return bool((is_alike if self.present is None else is_alike[self.present]).all())

    @property
    def policies(self) -> dict[str, dict[str, Estimate]]:
        """For each policy in the line-up, the reward and each measure per agent per cycle."""
        return {
            policy: {name: self._estimate(self.of_policy(policy, name)) for name in self.averages}
            for policy in self._labels
        }

    @property
    def returns(self) -> dict[str, Estimate]:
        """For each team that has a seat, the reward per agent per episode."""
        returns = {}
        for team in dict.fromkeys(map(team_of, self.line_up)):
            seats = [seat for seat in self.line_up if team_of(seat) == team]
            per_cycle = self._mean_over(seats, self.averages["reward"])
            returns[team] = self._estimate(per_cycle * self.lengths)
        return returns

    def of_policy(self, policy: str, name: str = "reward") -> Array:
        """(episodes,): the average of the reward or a measure over a policy's seats.

        Absent seats are left out, and an episode that has none of its seats gives NaN.
        """
        seats = self._seats_of(policy)
        if not seats:
            raise UsageError(unknown("policy", policy, self._labels))
        if name not in self.averages:
            raise UsageError(unknown("measure", name, self.averages))
        return self._mean_over(seats, self.averages[name])

    def event_count(self, name: str, *seats: str) -> Estimate:
        """How often one of `events` happens to a seat in an episode; or to each of several."""
        if name not in self.events:
            raise UsageError(unknown("event", name, self.events))
        return self._estimate(self._mean_over(seats or self.line_up, self.events[name]))

    @property
    def success_counts(self) -> dict[str, Array]:
        """For each success rate, the successes and the failures of all seats: (2, episodes)."""
        return {
            name: np.array([self.events[event].sum(axis=1) for event in events])
            for name, *events in self.rates
        }

    @property
    def success_rates(self) -> dict[str, Estimate]:
        """Each of the game's, such as Couriers' `accuracy`, over all seats and episodes."""
        return {name: Estimate.of_rate(*counts) for name, counts in self.success_counts.items()}

    def lead(self, policy: str, other: str) -> Estimate:
        """How much more reward one policy earns than another, in the episodes that have both."""
        return self._estimate(self.of_policy(policy) - self.of_policy(other))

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
            return self._estimate(self.payoffs - other.payoffs)
        gains = _payoffs_by_seat(self) - _payoffs_by_seat(other)
        return self._estimate(self._mean_over(seats or _differing_seats(self, other), gains))

    @property
    def _labels(self) -> list[str]:
        return list(dict.fromkeys(self.line_up.values()))

    def _seats_of(self, policy: str) -> list[str]:
        return [seat for seat, label in self.line_up.items() if label == policy]

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {seat: k for k, seat in enumerate(self.line_up)}

    def _mean_over(self, seats: Iterable[str], by_seat: Array) -> Array:
        """From (episodes, all seats) to (episodes,): the mean over those of `seats` that played."""
        try:
            columns = [self._columns[seat] for seat in seats]
        except KeyError as error:
            raise UsageError(unknown("seat", error.args[0], self.line_up)) from None
        if self.present is None:
            return np.asarray(by_seat[:, columns].mean(axis=1))
        played = np.ma.array(by_seat[:, columns], mask=~self.present[:, columns])
        return np.asarray(played.mean(axis=1).filled(np.nan))

    def _estimate(self, values: Array) -> Estimate:
        """The mean over the episodes, without those that are NaN because seats were absent."""
        return Estimate.of_mean(values if self.present is None else values[~np.isnan(values)])

    def heading(self) -> list[str]:
        """Lines that say what was played, by whom, and what varied."""
        first, last = self.seeds[[0, -1]]
        return [
            f"{self.environment_id}, {self.episodes} episodes, seeds {first} to {last}",
            *(f"{team}: {members_of(self.line_up, team)}" for team in self.settings.teams),
            *(f"{name}: {_describe_range(given)}" for name, given in self.vary.items()),
            *describe_holds(self.holds),
        ]

    def tables(self) -> list[Table]:
        """What `bots-env evaluate` prints: the main figures, then any events of each seat."""
        tables = [self._main_table()]
        if rows := self._final_rows():
            tables.insert(0, Table(("At the end", "Mean [95% interval]"), rows))
        return [*tables, self._events_table()] if self.events else tables

    @property
    def _has_final_payoff(self) -> bool:
        """Whether the payoff is a measure's last value, whose average over cycles means little."""
        return self.payoff in self.finals and not isinstance(self, TeamEvaluation)

    def _final_rows(self) -> list[tuple[str, str]]:
        rows = [(caption(name), f"{rate:.1%}") for name, rate in self.success_rates.items()]
        if self._has_final_payoff:
            payoffs = self._payoff_figures(caption(self.payoff))
            rows[:0] = [(name, f"{mean:.2f}") for name, mean in payoffs]
        return rows

    def _payoff_figures(self, name: str) -> list[tuple[str, Estimate]]:
        """The mean payoff of each policy's seats, or the one that all share."""
        if self.shares_payoff:
            return [(name, Estimate.of_mean(self.payoffs))]
        by_seat = _payoffs_by_seat(self)
        means = {label: self._mean_over(self._seats_of(label), by_seat) for label in self._labels}
        return [(f"{name} of {label}", self._estimate(own)) for label, own in means.items()]

    def _main_table(self) -> Table:
        policies = self.policies
        rows = [
            (caption(name), *(f"{figures[name]:.3f}" for figures in policies.values()))
            for name in self.averages
            if not (name == self.payoff and self._has_final_payoff)
        ]
        return Table(("Per agent per cycle [95% interval]", *policies), rows)

    def _events_table(self) -> Table:
        groups = defaultdict(list)
        for seat, policy in self.line_up.items():
            who = seat if len(self.line_up) <= _MOST_SEATS else f"{team_of(seat)}, each"
            groups[who, policy].append(seat)
        rows = [
            (who, policy, *(f"{self.event_count(name, *seats):.1f}" for name in self.events))
            for (who, policy), seats in groups.items()
        ]
        return Table(("Per episode", "Policy", *map(caption, self.events)), rows)

    def _repr_html_(self) -> str:
        return as_html(self.heading(), self.tables())

    def __repr__(self) -> str:
        return f"<{self.episodes} episodes of {self.environment_id}: {self._summary()}>"

    def _summary(self) -> str:
        return ", ".join(f"{name} {mean}" for name, mean in self._payoff_figures(self.payoff))

    def to_dict(self) -> Json:
        """What `bots-env evaluate --json` prints."""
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
            **self._figures_json(),
            **({"success_rates": _to_dicts(self.success_rates)} if self.rates else {}),
            **({"events": self._events_json()} if self.events else {}),
            "results": [
                self._episode_json(k, own) for k, own in enumerate(self._episode_figures())
            ],
        }

    def _figures_json(self) -> Json:
        policies = {"policies": {name: _to_dicts(own) for name, own in self.policies.items()}}
        if self._has_final_payoff:
            return {"payoff": Estimate.of_mean(self.payoffs).to_dict(), **policies}
        return policies

    def _events_json(self) -> Json:
        return {
            seat: {name: self.event_count(name, seat).to_dict() for name in self.events}
            for seat in self.line_up
        }

    def _episode_json(self, k: int, figures: Json) -> Json:
        seed = int(self.seeds[k])
        episode = {"seed": seed, "length": int(self.lengths[k]), **figures}
        if self._has_final_payoff:
            episode["payoff"] = float(self.finals[self.payoff][k, 0])
        for key, labels in self.drawn.items():
            episode[f"pool_{key}"] = str(labels[k])
        if self.vary:
            episode["drawn"] = {name: values[k].item() for name, values in self.varied.items()}
        if seed in self.replays:
            episode["replay"] = str(self.replays[seed])
        return episode

    def _episode_figures(self) -> list[Json]:
        episodes: list[Json] = [{} for _ in range(self.episodes)]
        for policy in self._labels:
            for name in self.averages:
                values = np.ma.masked_invalid(self.of_policy(policy, name)).tolist()  # NaN to None
                for episode, value in zip(episodes, values, strict=True):
                    episode.setdefault(policy, {})[name] = value
        return [{"policies": episode} for episode in episodes]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Fields that an earlier release did not store get the values that they had then."""
        empty = ("drawn", "vary", "varied", "events", "replays", "holds")
        seeds = np.uint64(state["seed"]) + np.arange(len(state["lengths"]), dtype=np.uint64)
        vars(self).update({name: {} for name in empty})
        vars(self).update(seeds=seeds, sources=state["line_up"], payoff="reward")
        vars(self).update(state)


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TeamEvaluation(Evaluation):
    """That of a game with a `team_outcome`. Each team has a count of wins, such as `red_wins`.

    An episode that neither team wins is a draw, though one may be ahead.
    """

    scores: Array  # (episodes, 2)
    won: Array  # (episodes, 2)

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

    def __getattr__(self, name: str) -> int:
        if name.endswith("_wins") and name.removesuffix("_wins") in self.wins:
            return self.wins[name.removesuffix("_wins")]
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def _main_table(self) -> Table:
        first, second = self.settings.teams
        rows = []
        for name in (f"{first}_ahead", "level", f"{second}_ahead"):
            rows.append(_share_row(caption(name), self.outcomes[name]))
        for team in (first, second):
            rows.append(_share_row(caption(f"{team} wins outright"), self.outcomes[f"{team}_wins"]))
        rows.append((f"Margin, {first} - {second}", f"{self.margin:+.2f}", ""))
        rows += [(f"Return, {team}", f"{mean:+.2f}", "") for team, mean in self.returns.items()]
        rows.append(("Length, cycles", f"{self.length:.0f}", ""))
        return Table(("", "Mean [95% interval]", "Episodes"), rows)

    def _summary(self) -> str:
        return f"margin {self.margin}"

    def _figures_json(self) -> Json:
        return {
            **{f"{team}_wins": count for team, count in self.wins.items()},
            "draws": self.draws,
            "margin": self.margin.to_dict(),
            "returns": _to_dicts(self.returns),
            "shares": _to_dicts(self.shares),
        }

    def _episode_figures(self) -> list[Json]:
        teams = list(self.settings.teams)
        return [
            {
                f"{teams[0]}_score": first,
                f"{teams[1]}_score": second,
                "margin": first - second,
                "winner": teams[won.index(True)] if any(won) else None,
            }
            for (first, second), won in zip(self.scores.tolist(), self.won.tolist(), strict=True)
        ]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "scores" not in state:  # release 0.1 stored them only as the first seat's measures
            own, lead = (self.finals[name][:, 0].astype(np.int64) for name in ("score", "margin"))
            first_has_seats = next(iter(self.settings.teams.values())) > 0
            scores = np.column_stack([own, own - lead] if first_has_seats else [own - lead, own])
            won = self.terminated[:, None] & (scores > scores[:, ::-1])
            vars(self).update(payoff="margin", scores=scores, won=won)


GatherersEvaluation = TeamEvaluation
"""The name that pickles of release 0.1 have for it."""


def _payoffs_by_seat(result: Evaluation) -> Array:
    return result.averages["reward"] if result.payoff == "reward" else result.finals[result.payoff]


def _differing_seats(one: Evaluation, other: Evaluation) -> list[str]:
    """The seats whose policies differ. Raises `UsageError` unless it is clear which they are."""
    seats = [seat for seat, source in one.sources.items() if source != other.sources[seat]]
    if not seats:  # a user's network may have been trained on since, or a file written again
        installed = policy_names()
        seats = [seat for seat, source in one.sources.items() if source not in installed]
    changes = {(one.line_up[seat], other.line_up[seat]) for seat in seats}
    # Two objects with one label may be two policies, or one policy that was wrapped twice.
    same_labels = [label for label, other_label in changes if label == other_label]
    if same_labels and len(changes) > 1:
        reason = f"{min(same_labels)!r} may or may not be the same policy in both"
    elif len(set(map(team_of, seats))) > 1:
        reason = "they differ in more than one team"
    elif len(changes) > 1:
        reason = "the seats that differ have not all changed alike"
    elif len(one.line_up) / 2 < len(seats) < len(one.line_up):
        reason = "most seats differ, so they may be only the company of the rest"
    else:
        return seats or [next(iter(one.line_up))]
    raise UsageError(
        f"It is not clear whose {one.payoff} to compare, for {reason}. "
        f"Name the seats, as in compare(other, {seats[0]!r})."
    )


def _describe_range(given: Between | Sequence[object]) -> str:
    if isinstance(given, Between):
        return f"drawn from {given.low:g} to {given.high:g}"
    return f"drawn as {', '.join(f'{v:g}' if isinstance(v, float) else str(v) for v in given)}"


def _share_row(name: str, happened: Array) -> tuple[str, str, str]:
    return name, f"{Estimate.of_share(happened):.1%}", str(happened.sum())


def _to_dicts(estimates: dict[str, Estimate]) -> Json:
    return {name: estimate.to_dict() for name, estimate in estimates.items()}
