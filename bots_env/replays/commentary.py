"""What is said of a replay, in the window and in the player: its facts, standings and events."""

import contextlib
import dataclasses
import itertools
from functools import cached_property

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.policies.names import members_of, printable
from bots_env.replays.playback import Playback
from bots_env.replays.rerun import Rerun
from bots_env.replays.standings import Standings, Table, Tally
from bots_env.scenarios.outcomes import running_scores
from bots_env.scenarios.scenario import story_of
from bots_env.scenarios.scene import Story
from bots_env.scenarios.settings import format_setting

_ENDINGS = {
    "terminated": "ended by the game's rules",
    "truncated": "ended by the time limit",
    "unfinished": "unfinished",
}


class Commentary:
    """`table` and `story` are about the playback's present cycle."""

    def __init__(self, playback: Playback) -> None:
        self._playback, self._header = playback, playback.header
        self.standings = Standings(
            playback.scenario, self._header.payoff_name, self._header.line_up, playback.present
        )

    def facts(self) -> list[tuple[str, str]]:
        """Labels and words: who played, any unusual settings, and how the whole episode ended."""
        playback, header = self._playback, self._header
        playing = dict(itertools.compress(header.line_up.items(), playback.present))
        teams = playback.settings.teams
        facts = [
            (team if len(teams) > 1 else "agents", members_of(playing, team)) for team in teams
        ]
        for field in dataclasses.fields(playback.drawn):
            if (value := getattr(playback.drawn, field.name)) != field.default:
                facts.append((field.name, format_setting(value)))
        facts.append(("cycles", f"{header.length:,}, {_ENDINGS[header.ending]}"))
        return [(printable(label), printable(words)) for label, words in facts] + self._results()

    def _results(self) -> list[tuple[str, str]]:
        playback, header = self._playback, self._header
        teams, results = [*map(printable, playback.settings.teams)], []
        if header.scores:
            scores = ", ".join(map("{} {:z.6g}".format, teams, header.scores))
            results.append(("final score", scores))
            if header.payoff_name == "margin":
                return [*results, (f"margin, {' - '.join(teams)}", f"{header.payoff:+z.4g}")]
        with playback.returning():
            playback.seek(header.length)
            table = self.standings.table(self._final_tally())
        level = "Team" if table.is_shared else "Policy"
        figures = [f"{cells[0]} for {of.name}" for of, cells in table.rows if of.level == level]
        label = "reward per agent per cycle" if header.payoff_name == "reward" else table.columns[0]
        return [*results, (f"{'payoff, ' if results else ''}final {label}", "; ".join(figures))]

    def table(self) -> Table:
        """The standings."""
        tally, cycle, payoff = self._final_tally(), self._playback.cycle, self._header.payoff_name
        if payoff == "reward":
            if self._returns is None:
                return self.standings.table(tally, is_final=True)
            tally = tally._replace(cycle=cycle, returns=self._returns[cycle])
        elif payoff == "margin" and self._header.scores:
            if not self._knows_scores:
                return self.standings.table(tally, is_final=True)
            tally = tally._replace(
                scores=running_scores(self._playback.scenario, self._playback.worlds)
            )
        return self.standings.table(tally)

    def story(self, name: str, seat: int, times: int = 1) -> Story:
        """Of an event that the seat had in this cycle."""
        playback = self._playback
        with playback.drawing("describe_event"):
            text, discs = story_of(playback.scenario, playback.world, name, seat)
        return Story(printable(text) + (f" ({times:,} times)" if times > 1 else ""), discs)

    def _final_tally(self) -> Tally:
        """The present measures and events, with the returns and the scores of the episode's end."""
        playback, header = self._playback, self._header
        scores = np.array(header.scores) if header.scores else None
        measures, events = playback.columns_of("measures"), playback.columns_of("events")
        return Tally(header.length, np.array(header.returns), measures, events, scores)

    @cached_property
    def _returns(self) -> Array | None:
        """(T + 1, seats). A file of version 1 has no rewards, so it is played again."""
        rewards = None
        if "rewards" in self._header.columns:
            rewards = self._playback.track_of("rewards")
        else:
            with contextlib.suppress(UsageError):
                rewards = np.pad([*Rerun(self._playback).rewards()], ((1, 0), (0, 0)))
        return None if rewards is None else rewards.cumsum(axis=0, dtype=float)

    @cached_property
    def _knows_scores(self) -> bool:
        """They are unknown without the game, or if its `team_outcome` reads what is `undrawn`."""
        playback = self._playback
        with playback.returning():
            playback.seek(self._header.length)
            scores = running_scores(playback.scenario, playback.worlds)
        return scores is not None and np.allclose(scores, self._header.scores, 1e-4)
