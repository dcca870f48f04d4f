"""`bots-env evaluate`"""

import contextlib
import dataclasses
import itertools
import json
import sys
from collections.abc import Sequence
from typing import Any

from bots_baselines.cli.flags import read_flags
from bots_baselines.cli.line_up import bots_of
from bots_baselines.cli.terminal import print_table, progress_bar
from bots_env import Between
from bots_env.evaluation import Estimate, Evaluation, TeamEvaluation, evaluate

_FEW_EPISODES = 10


@dataclasses.dataclass(frozen=True)
class Options:
    """Score a line-up over many seeded episodes, with 95% intervals."""

    episodes: int = 200
    """Episodes to play"""
    seed: int = 0
    """Seed of the first episode; the others follow on"""
    batch_size: int | None = None
    """Worlds played at once; it can change how a torch policy rounds, and so its episodes"""
    threads: int | None = None
    """Threads over worlds; None for as many as pay"""
    json: bool = False
    """Print only JSON, with each episode's result"""


def main(arguments: Sequence[str]) -> None:
    request = read_flags("evaluate", Options, arguments)
    options, settings = request.options, request.scenario.settings
    # Whatever a user's policy prints must not get into the JSON.
    with contextlib.redirect_stdout(sys.stderr), progress_bar("Playing") as progress:
        result = evaluate(
            type(request.scenario),
            bots_of(request.line_up, settings),
            episodes=options.episodes,
            seed=options.seed,
            batch_size=options.batch_size,
            threads=options.threads,
            progress=progress,
            vary=request.vary,
            **dataclasses.asdict(settings),
        )
    if options.json:
        print(json.dumps(result.to_dict()))
        return
    last = result.seed + result.episodes - 1
    print(f"{result.environment_id}, {result.episodes} episodes, seeds {result.seed} to {last}")
    for team in settings.teams:
        print(f"{team}: {_members(result, team)}")
    for name, given in result.vary.items():
        print(f"{name}: {_spread(given)}")
    if isinstance(result, TeamEvaluation):
        _print_match(result, request.scenario.win_condition)
    else:
        _print_policies(result)


def _members(result: Evaluation, team: str) -> str:
    labels = [label for seat, label in result.line_up.items() if seat.rpartition("_")[0] == team]
    runs = (f"{len(list(run))} x {label}" for label, run in itertools.groupby(labels))
    return ", ".join(runs) or "nobody"


def _spread(given: Any) -> str:
    if isinstance(given, Between):
        return f"drawn from {given.low:g} to {given.high:g}"
    return f"drawn as {', '.join(f'{v:g}' if isinstance(v, float) else str(v) for v in given)}"


def _print_match(result: TeamEvaluation, win_condition: str) -> None:
    outcomes, (first, second) = result.outcomes, result.settings.teams
    rows = [
        (name.replace("_", " ").capitalize(), f"{share:.1%}", str(outcomes[name].sum()))
        for name, share in result.shares.items()
    ]
    rows.append((f"Margin, {first} - {second}", f"{result.margin:+.2f}", ""))
    rows += [(f"Return, {team}", f"{mean:+.2f}", "") for team, mean in result.returns.items()]
    rows.append(("Length, cycles", f"{result.length:.0f}", ""))
    print_table(("", "Mean [95% interval]", "Episodes"), rows)
    if win_condition:
        print(f"A win is {win_condition}; a draw may still end with one team ahead.")
    print(
        _verdict(result.episodes, result.margin, first.capitalize(), second.capitalize(), "margin")
    )


def _print_policies(result: Evaluation) -> None:
    policies = result.policies
    rows = [
        (name.replace("_", " ").capitalize(), *(f"{own[name]:.3f}" for own in policies.values()))
        for name in result.averages
    ]
    print_table(("Per agent per cycle [95% interval]", *policies), rows)
    *challengers, last = policies
    for policy in challengers:
        lead = result.lead(policy, last)
        print(_verdict(result.episodes, lead, policy, last, f"difference in reward, {lead:+.3f},"))


def _verdict(episodes: int, lead: Estimate, first: str, second: str, what: str) -> str:
    if episodes < _FEW_EPISODES:
        return f"No verdict: intervals from under {_FEW_EPISODES} episodes are not to be trusted."
    if lead.low <= 0 <= lead.high:
        return f"No clear difference: the interval of the {what} covers 0."
    better = first if lead.mean > 0 else second
    return f"{better} does better: the interval of the {what} excludes 0."
