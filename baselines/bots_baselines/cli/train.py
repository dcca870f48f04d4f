"""`bots-env train`"""

import contextlib
import dataclasses
import hashlib
import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock

from bots_baselines.cli.flags import Request, read_flags
from bots_baselines.cli.line_up import bots_of, entries_of, listed_entries
from bots_baselines.cli.terminal import progress_bar
from bots_baselines.learned import shipped_file, shipped_names
from bots_baselines.policy_file import PolicyFile
from bots_baselines.training.league import LEAGUE, League
from bots_baselines.training.recipe import Recipe
from bots_env import BatchEnv, Bots, PolicySpec, policy_names
from bots_env.authoring import Scenario, team_of
from bots_env.errors import UsageError, require_extra
from bots_env.files import check_writable, expanded

LEARNER = "learner"


def main(arguments: Sequence[str]) -> None:
    request = read_flags("train", Recipe, arguments, first_team=LEARNER)
    game = request.scenario
    recipe, flags = _with_league(request)
    recipe, start = _with_start(recipe, request)
    gentler = {name: value for name, value in recipe.gentler().items() if name not in request.typed}
    recipe = dataclasses.replace(recipe, **gentler)
    line_ups, batches = _line_ups(flags, game, request.vary, recipe.league)
    for path in (recipe.out, recipe.checkpoint, recipe.curve):
        check_writable(path)
    if not recipe.overwrite and not recipe.checkpoint.exists():
        for path in filter(Path.exists, (recipe.out, recipe.curve)):
            raise UsageError(
                f"{path} exists, and has no checkpoint to resume. Choose another --out, or add "
                "--overwrite to replace it."
            )
    for module in ("stable_baselines3", "matplotlib"):
        require_extra(module, "train", "Training")
    for reason in _idle_flags(recipe, request, batches):
        print(f"bots-env: {reason}", file=sys.stderr)
    printed: int | None = None

    def report(done: float, curve: list[dict[str, float]]) -> None:
        nonlocal printed
        advance(done)
        for point in curve[len(curve) if printed is None else printed :]:
            names = ("return", game.payoff_name)
            means = (f"{name} {point[name]:+z.2f}" for name in names if name in point)
            when = f"{point['decisions']:>13,} decisions {point['seconds']:6.0f} s"
            print(when, *means, sep="   ", file=sys.stderr)
        printed = len(curve)

    with _claiming(recipe.out), progress_bar("Training") as advance:
        from bots_baselines.training.ppo import Course, train

        entries = [entry for bots in line_ups.values() for entry in bots.values() if entry]
        own_game = [arguments[0]] if ":" in arguments[0] else []
        files = _digests_of_files([*own_game, *entries, *recipe.league])
        for file, digest in _digests_of_files([recipe.start] if start else []).items():
            if expanded(file).resolve() != recipe.out.resolve():  # or the run itself changes it
                files[file] = digest
        train(Course(game, line_ups, request.vary, recipe, request.typed, files, start), report)
    print(f"Wrote the policy to {recipe.out} and its learning curve to {recipe.curve}.")


def _with_league(request: Request[Recipe]) -> tuple[Recipe, dict[str, str]]:
    """The recipe with its league's entries apart, and each team's flag with the league seated."""
    flags, listed = dict(request.line_up), listed_entries(request.options.league)
    members = [entry for part in listed for entry in PolicySpec.split(part, "+")]
    recipe = dataclasses.replace(request.options, league=tuple(filter(None, members)))
    *others, last = flags
    if recipe.league and others and last not in request.typed:
        flags[last] = LEAGUE
    alternatives = [part for text in flags.values() for part in PolicySpec.split(text, "+")]
    is_seated = any(LEAGUE in entries_of(text) for text in alternatives)
    if recipe.league and not is_seated:
        raise UsageError(
            f"The league has no seat. Name it `{LEAGUE}` in a line-up, as in {LEARNER},{LEAGUE}."
        )
    is_meant = request.typed & {"league", "snapshot_every"}
    if not recipe.league and (is_meant or (is_seated and LEAGUE not in policy_names())):
        raise UsageError("A league begins with some policies. Add --league, and name one or more.")
    return recipe, flags


def _with_start(recipe: Recipe, request: Request[Recipe]) -> tuple[Recipe, PolicyFile | None]:
    """The network to start from, and the recipe with its layers."""
    if recipe.start is None:
        return recipe, None
    settings, file = request.scenario.settings, PolicySpec.parse(recipe.start).file
    if file is None and recipe.start not in (names := shipped_names()):
        raise UsageError(
            f"No network ships as {recipe.start}. --start takes a policy file, or one of "
            f"{', '.join(names)}."
        )
    start = PolicyFile.load(file or shipped_file(recipe.start, settings), settings)
    hidden = tuple(len(biases) for biases in start.biases[:-1])
    if "hidden" in request.typed and hidden != recipe.hidden:
        widths = " ".join(map(str, hidden)) or "none"
        raise UsageError(f"The hidden layers of {recipe.start} are {widths}; leave out --hidden.")
    return dataclasses.replace(recipe, hidden=hidden), start


def _idle_flags(recipe: Recipe, request: Request[Recipe], batches: list[BatchEnv]) -> Iterator[str]:
    """Why each changes nothing. None is an error, for a run resumes only with its own flags."""
    game = request.scenario
    if recipe.league and not any(batch.pools for batch in batches):
        yield "the league's team has no agents, so --league has no effect."
    teams = [[team_of(agent) for agent in batch.possible_agents] for batch in batches]
    if recipe.team_share and all(len(set(each)) == len(each) for each in teams):
        yield "no team has two learners, so --team-share has no effect."
    has_margin = game.payoff_name in game.measures
    is_faded = recipe.team_share or (has_margin and recipe.sparse_share)
    if "fade" in request.typed and recipe.fade and not is_faded:
        yield "no share of the reward fades, so --fade has no effect."
    if not has_margin and recipe.sparse_share not in (0, Recipe.sparse_share):
        yield f"{game.name} has no measure of its payoff, so --sparse-share has no effect."


@contextlib.contextmanager
def _claiming(out: Path) -> Iterator[None]:
    """The lock is the system's, so it ends with the process however that ends."""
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


def _digests_of_files(entries: list[Any]) -> dict[str, str]:
    """So that a resumed run notices a policy file, or a user's code, that has changed."""
    return {
        name: hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
        for entry in entries
        for name, files in PolicySpec.parse(str(entry)).sources().items()
    }


def _line_ups(
    flags: dict[str, str], scenario: Scenario[Any], vary: dict[str, Any], league: Sequence[str]
) -> tuple[dict[str, Bots], list[BatchEnv]]:
    """Every combination of the teams' alternatives, and a batch of one world for each.

    The learner's seats are left to the caller.
    """
    line_ups: dict[str, Bots] = {}
    batches = []
    alternatives = [dict.fromkeys(PolicySpec.split(text, "+")) for text in flags.values()]
    for choice in itertools.product(*alternatives):
        name = " v ".join(choice)
        bots = bots_of(dict(zip(flags, choice, strict=True)), scenario.settings)
        line_ups[name] = {seat: None if who == LEARNER else who for seat, who in bots.items()}
        seated = line_ups[name]
        if league:
            seated = League(league, scenario.settings).seated(seated)
        batches.append(BatchEnv(scenario, 1, bots=seated, vary=vary))
        if not batches[-1].possible_agents:
            raise UsageError(f"The line-up {name} has no seat for `{LEARNER}`, so none to train.")
    return line_ups, batches
