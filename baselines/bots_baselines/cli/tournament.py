"""`bots-env tournament`"""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bots_baselines import plots
from bots_baselines.cli.flags import read_flags
from bots_baselines.cli.line_up import listed_entries
from bots_baselines.cli.terminal import counted, playing, print_table
from bots_env.charts import check_can_plot
from bots_env.evaluation import Tournament, tournament


@dataclasses.dataclass(frozen=True)
class Options:
    """Play every policy against every other, from the same starts."""

    policies: tuple[str, ...] = ()
    """Entries as in a line-up, split by spaces or commas; by default the script, random and idle"""
    episodes: int = 200
    """Episodes for each ordered pair"""
    seed: int = 0
    """Each seed has episodes of its own, which every pair plays"""
    threads: int | None = None
    """Threads over worlds; None for as many as pay"""
    heat_map: Path | None = None
    """Also draw the table in this .png, .svg or .pdf file"""
    replays: Path | None = None
    """Write a replay of each episode in this folder, in a folder for each pair"""
    keep: int | None = None
    """Write the replays of only this many best episodes, and as many worst, of each pair"""
    overwrite: bool = False
    """Replace the heat map and the replays if they exist"""
    json: bool = False
    """Print only JSON, with each episode's result"""


def main(arguments: Sequence[str]) -> None:
    request = read_flags("tournament", Options, arguments, line_up=False)
    options, scenario = request.options, request.scenario
    entries = listed_entries(options.policies)
    entries = entries or list(dict.fromkeys([scenario.baseline, "random", "idle"]))
    if options.heat_map is not None:
        check_can_plot(options.heat_map, options.overwrite)
    with playing() as progress:
        result = tournament(
            type(scenario),
            entries,
            episodes=options.episodes,
            seed=options.seed,
            threads=options.threads,
            progress=progress,
            vary=request.vary,
            replays=options.replays,
            keep=options.keep,
            overwrite=options.overwrite,
            **dataclasses.asdict(scenario.settings),
        )

    try:
        if options.json:
            print(json.dumps(result.to_dict()))
        else:
            print(result.heading())
            print_table(*result.table())
            print_table(*result.ratings_table())
            if count := sum(len(match.replays) for match in result.matches.values()):
                print(f"Wrote {counted(count, 'replay')} in {options.replays}")
    finally:  # neither result is lost for the other's failure
        if options.heat_map is not None:
            _draw_heat_map(result, options.heat_map, options.overwrite)


def _draw_heat_map(result: Tournament, path: Path, overwrite: bool) -> None:
    names = result.policies
    (_, *columns, _), rows = result.table()
    means = np.array([[result.score(a, b).mean for b in names] for a in names])
    titles = dict(zip(("title", "ylabel", "xlabel"), result.captions(), strict=True))
    plots.cross_play(path, means, [cells[0] for cells in rows], columns, titles, overwrite)
