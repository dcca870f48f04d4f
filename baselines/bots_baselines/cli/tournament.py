"""`bots-env tournament`"""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bots_baselines import plots
from bots_baselines.cli.flags import read_flags
from bots_baselines.cli.line_up import entries_of
from bots_baselines.cli.terminal import print_table, progress_bar
from bots_env.evaluation import Tournament, tournament

_LONGEST_COLUMN = 14


@dataclasses.dataclass(frozen=True)
class Options:
    """Play every policy against every other, from the same starts."""

    policies: tuple[str, ...] = ()
    """Entries as in a line-up, split by spaces or commas; by default the script, random and idle"""
    episodes: int = 200
    """Episodes for each ordered pair"""
    seed: int = 0
    """Seed of each pair's first episode"""
    threads: int | None = None
    """Threads over worlds; None for as many as pay"""
    heat_map: Path | None = None
    """Also draw the table in this .png, .svg or .pdf file"""
    json: bool = False
    """Print only JSON, with each episode's result"""


def main(arguments: Sequence[str]) -> None:
    request = read_flags("tournament", Options, arguments, line_up=False)
    options, scenario = request.options, request.scenario
    entries = [entry for text in options.policies for entry in entries_of(text) if entry]
    entries = entries or list(dict.fromkeys([scenario.baseline, "random", "idle"]))
    if options.heat_map is not None:
        plots.check_can_plot(options.heat_map)
    with contextlib.redirect_stdout(sys.stderr), progress_bar("Playing") as progress:
        result = tournament(
            type(scenario),
            entries,
            episodes=options.episodes,
            seed=options.seed,
            threads=options.threads,
            progress=progress,
            vary=request.vary,
            **dataclasses.asdict(scenario.settings),
        )

    what = scenario.payoff_name.replace("_", " ").capitalize()
    first, *others = scenario.settings.teams
    row, column = (first, " and ".join(others)) if others else ("one", "the others")
    names = result.policies
    # Long names, such as paths, are written once, and the columns have their numbers.
    columns = (
        names
        if max(map(len, names)) <= _LONGEST_COLUMN
        else [f"#{k + 1}" for k in range(len(names))]
    )
    rows = names if columns is names else [*map(" ".join, zip(columns, names, strict=True))]
    try:
        if options.json:
            print(json.dumps(result.to_dict()))
        else:
            print(
                f"{what} of the row's policy, with 95% intervals, over {options.episodes} episodes"
            )
            cells = [
                [label, *_cells(result, name)] for label, name in zip(rows, names, strict=True)
            ]
            print_table((f"{row} \\ {column}", *columns, "mean"), cells)
    finally:  # neither result is lost for the other's failure
        if options.heat_map is not None:
            means = np.array([[result.score(a, b).mean for b in names] for a in names])
            titles = {"title": f"{what} of the row's policy", "ylabel": row, "xlabel": column}
            plots.cross_play(options.heat_map, means, rows, columns, titles)


def _cells(result: Tournament, row: str) -> list[str]:
    cells = [*(result.score(row, column) for column in result.policies), result.overall(row)]
    return [f"{cell.mean:+.2f} ±{cell.high - cell.mean:.2f}" for cell in cells]
