"""Who is ahead at one cycle of an episode: by team, by policy and by agent."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError, unknown
from bots_env.policies.names import numbered, printable
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.scene import format_name, format_value
from bots_env.scenarios.settings import Settings, team_of

LEVELS = ("Team", "Policy", "Agent")

MOST_AGENTS = 100
"""Only this many agents have a row: those who lead."""

_LONGEST_HINT = 16


class Group(NamedTuple):
    """Those whom a row is about. No two have one name."""

    level: str
    name: str
    seats: list[int]
    hint: str = ""  # of an agent whose team has several policies: the end of its own one's label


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
    is_shared: bool  # the payoff is the teams', so a row of only part of a team leaves it out


def groups_of(line_up: Mapping[str, str], present: Array) -> list[Group]:
    """Each team, each policy of a team, and each agent, of the seats that play."""
    teams, policies = defaultdict(list), defaultdict(list)
    for seat, (name, policy) in enumerate(line_up.items()):
        if present[seat]:
            teams[team_of(name)].append(seat)
            policies[team_of(name), policy].append(seat)
    is_alone = len(set(map(team_of, line_up))) == 1
    groups = [Group("Team", "all agents" if is_alone else team, own) for team, own in teams.items()]
    names = numbered(  # long labels may have been cut to the same words
        f"{'' if is_alone else f'{team}: '}{len(own):,} x {printable(policy)}"
        for (team, policy), own in policies.items()
    )
    groups += [Group("Policy", *pair) for pair in zip(names, policies.values(), strict=True)]
    for seat, (name, policy) in enumerate(line_up.items()):
        if present[seat]:
            is_mixed = len(policies[team_of(name), policy]) < len(teams[team_of(name)])
            hint = policy if len(policy) <= _LONGEST_HINT else f"...{policy[3 - _LONGEST_HINT :]}"
            groups.append(Group("Agent", name, [seat], printable(hint) if is_mixed else ""))
    return groups


def label_of(name: str) -> str:
    """An event's or a measure's name, as it is shown."""
    return printable(format_name(name))


class Standings:
    """Ranks an episode's groups by the game's payoff, and then by its `ranking_event`."""

    def __init__(
        self, scenario: Scenario[Settings], payoff: str, line_up: Mapping[str, str], present: Array
    ) -> None:
        self._scenario, self._payoff = scenario, payoff
        self.groups = {group.name: group for group in groups_of(line_up, present)}
        self._levels = {
            level: [group for group in self.groups.values() if group.level == level]
            for level in LEVELS
        }
        # For sums over a level's groups: their seats one after the other, and how many each has.
        self._members = {
            level: (np.concatenate([g.seats for g in own]), np.array([len(g.seats) for g in own]))
            for level, own in self._levels.items()
        }
        self._team_of = np.zeros(len(line_up), int)
        for k, team in enumerate(self._levels["Team"]):
            self._team_of[team.seats] = k

    def table(self, tally: Tally, is_final: bool = False) -> Table:
        """With `is_final`, the tally's returns and scores are those of the episode's end."""
        payoffs, column = self._payoffs(tally)
        teams = [payoffs[team.seats] for team in self._levels["Team"]]
        is_shared = self._payoff != "reward" and all(len(np.unique(own)) == 1 for own in teams)
        merits = tally.events.get(self._scenario.ranking_event, np.zeros(len(payoffs)))
        counts = np.array([*tally.events.values()], np.int64).reshape(-1, len(payoffs)).T

        rows = []
        for level, (seats, sizes) in self._members.items():
            starts, groups = sizes.cumsum() - sizes, self._levels[level]
            merit = np.add.reduceat(merits[seats], starts) / sizes
            totals, team = np.add.reduceat(counts[seats], starts), self._team_of[seats[starts]]
            if is_shared or level == "Agent":
                means = payoffs[seats[starts]]
            else:  # added up as `evaluate` does, so that the last digit is the same
                means = np.array([payoffs[group.seats].mean() for group in groups])
            for k in np.lexsort((-merit, team, -means))[:MOST_AGENTS].tolist():
                is_own = not is_shared or sizes[k] == len(teams[team[k]])
                figure = self._format(means.item(k)) if is_own else ""
                rows.append(Row(groups[k], [figure, *(f"{n:,}" for n in totals[k].tolist())]))

        note = self._note(column, tally, is_shared, is_final)
        column = f"final {column}" if is_final else column
        events = [
            f"total {name}" if name == column else name for name in map(label_of, tally.events)
        ]
        return Table([column, *events], rows, note, is_shared)

    def _note(self, column: str, tally: Tally, is_shared: bool, is_final: bool) -> str:
        if self._payoff == "reward":
            notes = ["The reward is the mean per agent per cycle, from the episode's start."]
        else:
            whose = "belongs to a whole team" if is_shared else "is the mean per agent"
            notes = [f'"{column.capitalize()}" {whose}.']
        if is_final:
            notes.append("The file has it only for the episode's end.")
        if tally.events:
            notes.append("Events are totals from the start.")
        if (ranking := self._scenario.ranking_event) in tally.events:
            notes.append(f"Within a team, {label_of(ranking)} per agent break ties.")
        if (n_agents := len(self._levels["Agent"])) > MOST_AGENTS:
            notes.append(f"These are the leading {MOST_AGENTS} of {n_agents:,} agents.")
        return " ".join(notes)

    def _payoffs(self, tally: Tally) -> tuple[Array, str]:
        """Each seat's, and the name of their column."""
        if self._payoff == "margin" and tally.scores is not None:
            sizes = list(self._scenario.settings.teams.values())
            return tally.scores.astype(float).repeat(sizes), "score"
        if self._payoff == "reward":
            return tally.returns / max(tally.cycle, 1), "reward"
        if self._payoff not in tally.measures:
            raise UsageError(unknown("payoff", self._payoff, ["reward", *tally.measures]))
        return tally.measures[self._payoff].astype(float), label_of(self._payoff)

    def _format(self, payoff: float) -> str:
        """With the digits of `evaluate`."""
        if self._payoff == "reward":
            return f"{payoff:z.3f}"
        if math.isnan(payoff):
            return ""
        return format_value(int(payoff) if payoff.is_integer() else payoff)
