"""`bots-env train`"""

import itertools
import sys
from collections.abc import Sequence

from bots_baselines.cli.flags import read_flags
from bots_baselines.cli.line_up import bots_of
from bots_baselines.cli.terminal import progress_bar
from bots_baselines.training.recipe import Recipe
from bots_env.batch.seats import Bots, choices_by_seat
from bots_env.errors import UsageError
from bots_env.extras import require
from bots_env.files import check_writable
from bots_env.scenarios.settings import Settings

LEARNER = "learner"


def main(arguments: Sequence[str]) -> None:
    request = read_flags("train", Recipe, arguments, first_team=LEARNER)
    recipe = request.options
    line_ups = _line_ups(request.line_up, request.scenario.settings)
    check_writable(recipe.out)
    require("stable_baselines3", "train", "Training")
    require("matplotlib", "train", "Training")
    from bots_baselines.training.ppo import train

    if recipe.checkpoint.exists():
        print(f"Resuming from {recipe.checkpoint}", file=sys.stderr)
    printed: int | None = None

    def report(decisions: int, curve: list[dict[str, float]]) -> None:
        nonlocal printed
        advance(decisions / recipe.decisions)
        for point in curve[len(curve) if printed is None else printed :]:
            means = (f"{name} {point[name]:+.2f}" for name in ("return", "margin") if name in point)
            when = f"{point['decisions']:>13,} decisions {point['seconds']:6.0f} s"
            print(when, *means, sep="   ", file=sys.stderr)
        printed = len(curve)

    with progress_bar("Training") as advance:
        train(request.scenario, line_ups, recipe, report)
    print(f"Wrote the policy to {recipe.out} and its learning curve to {recipe.curve}.")


def _line_ups(flags: dict[str, str], settings: Settings) -> dict[str, Bots]:
    """Every combination of the teams' alternatives, with the learner's seats left to the caller."""
    line_ups: dict[str, Bots] = {}
    alternatives = [dict.fromkeys(text.split("+")) for text in flags.values()]
    for choice in itertools.product(*alternatives):
        name = " v ".join(choice)
        bots = bots_of(dict(zip(flags, choice, strict=True)), settings)
        line_ups[name] = {seat: None if who == LEARNER else who for seat, who in bots.items()}
        if None not in choices_by_seat(settings, line_ups[name]):
            raise UsageError(f"The line-up {name} has no seat for `{LEARNER}`, so none to train.")
    return line_ups
