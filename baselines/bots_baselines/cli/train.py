"""`bots-env train`"""

import contextlib
import hashlib
import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bots_baselines.cli.flags import read_flags
from bots_baselines.cli.line_up import bots_of
from bots_baselines.cli.terminal import progress_bar
from bots_baselines.training.recipe import Recipe
from bots_env import BatchEnv, Bots, PolicySpec
from bots_env.authoring import Scenario
from bots_env.errors import UsageError, require_extra
from bots_env.files import check_writable, expanded

LEARNER = "learner"


def main(arguments: Sequence[str]) -> None:
    request = read_flags("train", Recipe, arguments, first_team=LEARNER)
    recipe = request.options
    line_ups = _line_ups(request.line_up, request.scenario, request.vary)
    for path in (recipe.out, recipe.checkpoint, recipe.curve):
        check_writable(path)
    if not recipe.overwrite and not recipe.checkpoint.exists():
        for path in filter(Path.exists, (recipe.out, recipe.curve)):
            raise UsageError(
                f"{path} exists, and has no checkpoint to resume. Choose another --out, or add "
                "--overwrite to replace it."
            )
    for module in ("stable_baselines3", "matplotlib", "filelock"):
        require_extra(module, "train", "Training")
    game = request.scenario
    if game.payoff_name not in game.measures and recipe.sparse_share not in (
        0,
        Recipe.sparse_share,
    ):
        print(
            f"bots-env: {game.name} has no measure of its payoff, so --sparse-share has no effect.",
            file=sys.stderr,
        )
    printed: int | None = None

    def report(decisions: int, curve: list[dict[str, float]]) -> None:
        nonlocal printed
        advance(decisions / recipe.decisions)
        for point in curve[len(curve) if printed is None else printed :]:
            names = ("return", game.payoff_name)
            means = (f"{name} {point[name]:+.2f}" for name in names if name in point)
            when = f"{point['decisions']:>13,} decisions {point['seconds']:6.0f} s"
            print(when, *means, sep="   ", file=sys.stderr)
        printed = len(curve)

    with _claiming(recipe.out), progress_bar("Training") as advance:
        from bots_baselines.training.ppo import train

        train(game, line_ups, _digests_of_files(line_ups), recipe, report, request.vary)
    print(f"Wrote the policy to {recipe.out} and its learning curve to {recipe.curve}.")


@contextlib.contextmanager
def _claiming(out: Path) -> Iterator[None]:
    """The lock is the system's, so it ends with the process however that ends."""
    import filelock

    path = out.with_name(f".{out.name}.lock")
    try:
        with filelock.FileLock(path, blocking=False):
            try:
                yield
            finally:
                with contextlib.suppress(OSError):  # on Windows, releasing it removes it
                    path.unlink()
    except filelock.Timeout:
        raise UsageError(f"Another training is writing {out}. Choose another --out.") from None


def _digests_of_files(line_ups: dict[str, Bots]) -> dict[str, str]:
    """So that a resumed run notices an opponent whose file has changed."""
    entries = {entry for bots in line_ups.values() for entry in bots.values() if entry}
    files = sorted({PolicySpec.parse(str(entry)).file or "" for entry in entries} - {""})
    return {file: hashlib.sha256(expanded(file).read_bytes()).hexdigest() for file in files}


def _line_ups(
    flags: dict[str, str], scenario: Scenario[Any], vary: dict[str, Any]
) -> dict[str, Bots]:
    """Every combination of the teams' alternatives, with the learner's seats left to the caller."""
    line_ups: dict[str, Bots] = {}
    alternatives = [dict.fromkeys(PolicySpec.split(text, "+")) for text in flags.values()]
    for choice in itertools.product(*alternatives):
        name = " v ".join(choice)
        bots = bots_of(dict(zip(flags, choice, strict=True)), scenario.settings)
        line_ups[name] = {seat: None if who == LEARNER else who for seat, who in bots.items()}
        if not BatchEnv(scenario, 1, bots=line_ups[name], vary=vary).possible_agents:
            raise UsageError(f"The line-up {name} has no seat for `{LEARNER}`, so none to train.")
    return line_ups
