"""`bots-env evaluate`"""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bots_baselines.cli.flags import read_flags
from bots_baselines.cli.line_up import bots_of
from bots_baselines.cli.terminal import counted, playing, print_table
from bots_env.evaluation import Estimate, Evaluation, TeamEvaluation, evaluate

_FEW_EPISODES = 10


@dataclasses.dataclass(frozen=True)
class Options:
    """Score a line-up over many seeded episodes, with 95% intervals."""

    episodes: int = 200
    """Episodes to play"""
    seed: int = 0
    """Each seed has episodes of its own"""
    batch_size: int | None = None
    """Worlds played at once; it can change how a torch policy rounds, and so its episodes"""
    threads: int | None = None
    """Threads over worlds; None for as many as pay"""
    replays: Path | None = None
    """Write a replay of each episode in this folder"""
    keep: int | None = None
    """Write the replays of only this many best episodes, and as many worst"""
    overwrite: bool = False
    """Replace the replays that the folder has of these seeds"""
    json: bool = False
    """Print only JSON, with each episode's result"""


def main(arguments: Sequence[str]) -> None:
    request = read_flags("evaluate", Options, arguments)
    options, settings = request.options, request.scenario.settings
    with playing() as progress:
        result = evaluate(
            type(request.scenario),
            bots_of(request.line_up, settings),
            episodes=options.episodes,
            seed=options.seed,
            batch_size=options.batch_size,
            threads=options.threads,
            progress=progress,
            vary=request.vary,
            replays=options.replays,
            keep=options.keep,
            overwrite=options.overwrite,
            **dataclasses.asdict(settings),
        )
    if options.json:
        print(json.dumps(result.to_dict()))
        return
    print(*result.heading(), sep="\n")
    for table in result.tables():
        print_table(*table)
    if result.replays:
        _print_replays(result)
    if isinstance(result, TeamEvaluation):
        _print_winner(result, request.scenario.win_condition)
    else:
        _print_leads(result)


def _print_replays(result: Evaluation) -> None:
    payoffs = dict(zip(result.seeds.tolist(), result.payoffs, strict=True))
    seeds = sorted(result.replays, key=lambda seed: payoffs[seed])
    what = result.payoff.replace("_", " ")
    if result.payoff != "margin" and not result.shares_payoff:
        what += f" of {next(iter(result.line_up))}"
    print(f"Wrote {counted(len(seeds), 'replay')}, for `bots-env replay`:")
    for which, seed in (("lowest", seeds[0]), ("highest", seeds[-1])):
        print(f"  {which} {what}, {payoffs[seed]:+z.4g}: {result.replays[seed]}")


def _print_winner(result: TeamEvaluation, win_condition: str) -> None:
    first, second = (team.capitalize() for team in result.settings.teams)
    if win_condition:
        print(f"An outright win is {win_condition}.")
    players = [(seat.rpartition("_")[0], policy) for seat, policy in result.line_up.items()]
    groups = [[player == own for player in players] for own in set(players)]
    print(_verdict(_episodes_of(result, groups), result.margin, first, second, "margin"))


def _print_leads(result: Evaluation) -> None:
    labels = list(result.line_up.values())
    *challengers, last = dict.fromkeys(labels)
    if challengers and result.shares_payoff:
        what = result.payoff.replace("_", " ")
        print(f"No verdict: every seat has the same {what}. Compare it with another line-up's.")
        return
    for policy in challengers:
        lead = result.lead(policy, last)
        episodes = _episodes_of(
            result, [[label == own for label in labels] for own in (policy, last)]
        )
        print(_verdict(episodes, lead, policy, last, f"difference in reward, {lead:+.3f},"))


def _episodes_of(result: Evaluation, groups: list[list[bool]]) -> int:
    """How many episodes had a seat of every group. A group is a mask of the seats."""
    if result.present is None:
        return result.episodes
    return int(np.all([result.present[:, seats].any(axis=1) for seats in groups], axis=0).sum())


def _verdict(episodes: int, lead: Estimate, first: str, second: str, what: str) -> str:
    if episodes < _FEW_EPISODES:
        met = f"the policies met in {counted(episodes, 'episode')}"
        return f"No verdict on {first} and {second}: {met}, which is too few to say."
    if lead.low <= 0 <= lead.high:
        return f"No clear difference: the interval of the {what} covers 0."
    better = first if lead.mean > 0 else second
    return f"{better} does better: the interval of the {what} excludes 0."
