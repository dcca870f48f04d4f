"""Who is ahead at one cycle of an episode: by team, by policy and by agent."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.policies.names import numbered, printable
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.scene import format_value
from bots_env.scenarios.settings import Settings, team_of

LEVELS = ("Team", "Policy", "Agent")

MOST_AGENTS = 100
"""So many of the leading agents have a row."""


class Group(NamedTuple):
    """Those whom a row is about. No two have one name."""

    level: str
    name: str
    seats: list[int]


class Tally(NamedTuple):
    """What an episode has come to at one cycle. Arrays are (seats,)."""

    cycle: int
    returns: Array
    measures: Mapping[str, Array]
    events: Mapping[str, Array]
    scores: Array | None  # (2,), if the game has a `team_outcome`


class Row(NamedTuple):
    group: Group
    cells: list[str]


class Table(NamedTuple):
    """The rows are in the order of `LEVELS`, and within a level the leader is first."""

    columns: list[str]
    rows: list[Row]
    note: str  # what the figures are


def groups_of(line_up: Mapping[str, str], present: Array) -> list[Group]:
    """Each team, each policy of a team, and each agent, of the seats that play."""
    teams, policies, agents = defaultdict(list), defaultdict(list), []
    for seat, (name, policy) in enumerate(line_up.items()):
        if present[seat]:
            teams[team_of(name)].append(seat)
            policies[team_of(name), policy].append(seat)
            agents.append(Group("Agent", name, [seat]))
    is_alone = len(set(map(team_of, line_up))) == 1
    groups = [Group("Team", "all agents" if is_alone else team, own) for team, own in teams.items()]
    names = numbered(  # long labels may have been cut to the same words
        f"{'' if is_alone else f'{team}: '}{len(own):,} x {printable(policy)}"
        for (team, policy), own in policies.items()
    )
    groups += [Group("Policy", *pair) for pair in zip(names, policies.values(), strict=True)]
    return groups + agents


def label_of(name: str) -> str:
    """An event's or a measure's name, as it is shown."""
    return printable(name).replace("_", " ")


class Standings:
    """Ranks an episode's groups by the game's payoff, and then by its `ranking_event`."""

    def __init__(
        self, scenario: Scenario[Settings], payoff: str, line_up: Mapping[str, str], present: Array
    ) -> None:
        self._scenario, self._payoff = scenario, payoff
        self.groups = {group.name: group for group in groups_of(line_up, present)}
        self._teams, self._policies, self._agents = (
            [group for group in self.groups.values() if group.level == level] for level in LEVELS
        )
        self._seats = np.array([agent.seats[0] for agent in self._agents])

    def table(self, tally: Tally, is_final: bool = False) -> Table:
        """With `is_final`, the tally's returns and scores are those of the episode's end."""
        payoffs, column, note = self._payoffs(tally)
        if is_final:
            column, note = f"final {column}", f"{note} The file has it only for the episode's end."
        # A figure that all of a team have is the team's, and is left out of its members' rows.
        is_shared = self._payoff != "reward" and all(
            (payoffs[team.seats] == payoffs[team.seats[0]]).all() for team in self._teams
        )
        merits = tally.events.get(self._scenario.ranking_event, np.zeros(len(payoffs)))
        counts = np.array([*tally.events.values()], np.int64).reshape(-1, len(payoffs)).T

        def row_of(group: Group, payoff: float | None, totals: list[int]) -> Row:
            figure = "" if payoff is None else self._format(payoff)
            return Row(group, [figure, *(f"{total:,}" for total in totals)])

        rows = []
        for groups in (self._teams, self._policies):
            means = np.array([[each[g.seats].mean() for g in groups] for each in (merits, payoffs)])
            for k in np.lexsort(-means).tolist():
                seats = groups[k].seats
                has_own = not is_shared or any(seats == team.seats for team in self._teams)
                totals = counts[seats].sum(axis=0).tolist()
                rows.append(row_of(groups[k], means[1, k] if has_own else None, totals))
        order = np.lexsort((-merits[self._seats], -payoffs[self._seats]))[:MOST_AGENTS]
        seats = self._seats[order]
        for k, payoff, totals in zip(
            order.tolist(), payoffs[seats].tolist(), counts[seats].tolist(), strict=True
        ):
            rows.append(row_of(self._agents[k], None if is_shared else payoff, totals))

        if tally.events:
            note += " Events are totals from the start."
        if len(self._agents) > MOST_AGENTS:
            note += f" These are the leading {MOST_AGENTS} of {len(self._agents):,} agents."
        return Table([column, *map(label_of, tally.events)], rows, note)

    def _payoffs(self, tally: Tally) -> tuple[Array, str, str]:
        """Each seat's, the name of their column, and what they are."""
        if self._payoff == "margin" and tally.scores is not None:
            sizes = list(self._scenario.settings.teams.values())
            return tally.scores.astype(float).repeat(sizes), "score", "The score is the team's."
        if self._payoff == "reward":
            note = "The reward is the mean per agent per cycle, from the episode's start."
            return tally.returns / max(tally.cycle, 1), "reward", note
        name = label_of(self._payoff)
        note = f"{name.capitalize()} is the mean per agent; if all have the same, it is the team's."
        return tally.measures[self._payoff].astype(float), name, note

    def _format(self, payoff: float) -> str:
        """With the digits of `evaluate`."""
        if self._payoff == "reward":
            return f"{payoff:z.3f}"
        return format_value(int(payoff) if payoff.is_integer() else payoff)
