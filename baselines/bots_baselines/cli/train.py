"""`bots-env train`"""

import itertools
import sys
from collections.abc import Sequence
from typing import Any

from bots_baselines.cli.flags import read_flags
from bots_baselines.cli.line_up import bots_of
from bots_baselines.cli.terminal import progress_bar
from bots_baselines.training.recipe import Recipe
from bots_env import BatchEnv, Bots
from bots_env.authoring import Scenario
from bots_env.errors import UsageError, require_extra
from bots_env.files import check_writable

LEARNER = "learner"


def main(arguments: Sequence[str]) -> None:
    request = read_flags("train", Recipe, arguments, first_team=LEARNER)
    recipe = request.options
    line_ups = _line_ups(request.line_up, request.scenario)
    check_writable(recipe.out)
    require_extra("stable_baselines3", "train", "Training")
    require_extra("matplotlib", "train", "Training")
    from bots_baselines.training.ppo import train

    if recipe.checkpoint.exists():
        print(f"Resuming from {recipe.checkpoint}", file=sys.stderr)
    printed: int | None = None

    def report(decisions: int, curve: list[dict[str, float]]) -> None:
        nonlocal printed
        advance(decisions / recipe.decisions)
        for point in curve[len(curve) if printed is None else printed :]:
            names = ("return", request.scenario.payoff)
            means = (f"{name} {point[name]:+.2f}" for name in names if name in point)
            when = f"{point['decisions']:>13,} decisions {point['seconds']:6.0f} s"
            print(when, *means, sep="   ", file=sys.stderr)
        printed = len(curve)

    with progress_bar("Training") as advance:
        train(request.scenario, line_ups, recipe, report)
    print(f"Wrote the policy to {recipe.out} and its learning curve to {recipe.curve}.")


def _line_ups(flags: dict[str, str], scenario: Scenario[Any]) -> dict[str, Bots]:
    """Every combination of the teams' alternatives, with the learner's seats left to the caller."""
    line_ups: dict[str, Bots] = {}
    alternatives = [dict.fromkeys(text.split("+")) for text in flags.values()]
    for choice in itertools.product(*alternatives):
        name = " v ".join(choice)
        bots = bots_of(dict(zip(flags, choice, strict=True)), scenario.settings)
        line_ups[name] = {seat: None if who == LEARNER else who for seat, who in bots.items()}
        if not BatchEnv(scenario, 1, bots=line_ups[name]).possible_agents:
            raise UsageError(f"The line-up {name} has no seat for `{LEARNER}`, so none to train.")
    return line_ups
