"""`bots-env suite`"""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from bots_baselines.cli import marl_eval
from bots_baselines.cli.flags import read_options
from bots_baselines.cli.line_up import listed_entries
from bots_baselines.cli.terminal import print_table, progress_bar
from bots_env import PolicySpec
from bots_env.errors import UsageError
from bots_env.evaluation.suites import Suite, suite


@dataclasses.dataclass(frozen=True)
class Options:
    """Score a policy on the game's frozen tasks, where random has 0 and the best baseline 1."""

    policy: tuple[str, ...] = ()
    """An entry as in a line-up; or several, which are runs of one method"""
    version: int | None = None
    """Of the suite; None for the newest"""
    episodes: int | None = None
    """For each task, for a quick look; only the default gives a score to cite"""
    threads: int | None = None
    """Threads over worlds; None for as many as pay"""
    json: bool = False
    """Print only JSON"""
    marl_eval: Path | None = None
    """Also add the results to this .json file, which marl-eval reads"""
    method: str | None = None
    """The method's name in that file; None for the first policy's"""


def main(arguments: Sequence[str]) -> None:
    game, options = read_options("suite", Options, arguments)
    entries = listed_entries(options.policy)
    if not entries:
        raise UsageError(f"Name the policy to score, as in --policy {game.baseline}.")
    method = _method(options, entries, Suite.of(game, options.version))
    with contextlib.redirect_stdout(sys.stderr), progress_bar("Playing") as progress:
        result = suite(
            game,
            entries,
            version=options.version,
            episodes=options.episodes,
            threads=options.threads,
            progress=progress,
        )

    try:
        if options.json:
            print(json.dumps(result.to_dict()))
        else:
            print(*result.heading(), sep="\n")
            print_table(*result.table())
    finally:  # neither result is lost for the other's failure
        if options.marl_eval is not None:
            marl_eval.add(options.marl_eval, result, method)


def _method(options: Options, entries: list[str], frozen: Suite) -> str:
    """Its name for marl-eval. A file that could not be written is refused before the play."""
    if options.marl_eval is None:
        if options.method is not None:
            raise UsageError("--method is a name for marl-eval's file. Add --marl-eval FILE.json.")
        return ""
    label = str(PolicySpec.parse(entries[0]).label).replace(",", " ")
    method = label if options.method is None else options.method
    episodes = frozen.episodes if options.episodes is None else options.episodes
    marl_eval.check_can_add(options.marl_eval, frozen.name, method, len(entries), episodes)
    return method
