"""`bots-env train`: from its flags, and any checkpoint at `--out`, to a run.

The libraries that train are imported late, so that a mistake is reported without them.
"""

import contextlib
import dataclasses
import hashlib
import itertools
import logging
import math
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock

from bots_baselines import plots
from bots_baselines.cli.flags import Request, read_flags
from bots_baselines.cli.line_up import (
    LEARNER,
    bots_beside_learners,
    entries_of,
    listed_entries,
)
from bots_baselines.cli.terminal import progress_bar
from bots_baselines.cli.train_defaults import with_defaults
from bots_baselines.learned import shipped_file, shipped_names
from bots_baselines.policy_file import PolicyFile
from bots_baselines.training.checkpoint import Checkpoint, OtherRunError
from bots_baselines.training.curve import is_table_of
from bots_baselines.training.league import LEAGUE, League
from bots_baselines.training.recipe import Course, Recipe
from bots_env import BatchEnv, Between, Bots, PolicySpec, policy_names
from bots_env.authoring import team_of
from bots_env.errors import UsageError, require_extra
from bots_env.files import check_writable, expanded

if TYPE_CHECKING:
    from bots_baselines.training.ppo import Run

_log = logging.getLogger("bots_env")


def main(arguments: Sequence[str]) -> None:
    request = _tidied(read_flags("train", Recipe, arguments, first_team=LEARNER))
    recipe, game_entry = request.options, arguments[0]
    for path in (recipe.out, recipe.checkpoint, recipe.table, recipe.curve):
        check_writable(path)
    with _claiming(recipe.out):
        run = _resumed_run(request, game_entry) if recipe.checkpoint.exists() else None
        if run is None:
            run = _fresh_run(request, game_entry)
        for reason in _idle_flags(run, request.typed):
            print(f"bots-env: {reason}", file=sys.stderr)
        _train(run)
    curves = f"{recipe.curve} and {recipe.table}"
    print(f"Wrote the policy to {recipe.out} and its learning curve to {curves}.")


def _train(run: "Run") -> None:
    """With a progress bar, and a line for each new point of the curve."""
    printed, rates = len(run.curve), [name for name, *_ in run.scenario.success_rates]

    def report(done: float) -> None:
        nonlocal printed
        advance(done)
        for point in run.curve[printed:]:
            names = ("return", run.scenario.payoff_name)
            means = [f"{name} {point[name]:+z.2f}" for name in names if name in point]
            means += [f"{name} {point[name]:.0%}" for name in rates if not math.isnan(point[name])]
            when = f"{point['decisions']:>13,} decisions {point['seconds']:6.0f} s"
            print(when, *means, sep="   ", file=sys.stderr)
        printed = len(run.curve)

    with progress_bar("Training") as advance:
        run.train(report)


def _tidied(request: Request[Recipe]) -> Request[Recipe]:
    """With the league's members one by one, and no alternative of a team listed twice."""
    listed = listed_entries(request.options.league)
    members = tuple(entry for part in listed for entry in PolicySpec.split(part, "+") if entry)
    line_up = {
        team: "+".join(dict.fromkeys(PolicySpec.split(text, "+")))
        for team, text in request.line_up.items()
    }
    typed = request.typed | {name.removeprefix("no_") for name in request.typed}
    recipe = dataclasses.replace(request.options, league=members)
    return dataclasses.replace(request, options=recipe, line_up=line_up, typed=typed)


def _fresh_run(request: Request[Recipe], game_entry: str) -> "Run":
    """A run with no decisions made."""
    recipe = request.options
    for path in (recipe.out, recipe.table, recipe.curve):
        if path.exists() and not recipe.overwrite:
            raise UsageError(
                f"{path} exists, and has no checkpoint to resume. Choose another --out, or add "
                "--overwrite to replace it."
            )
    return _run_of(_course_of(with_defaults(request), game_entry))


def _resumed_run(request: Request[Recipe], game_entry: str) -> "Run | None":
    """The run of the checkpoint, or None if `--overwrite` replaces it."""
    recipe, settings = request.options, request.scenario.settings
    require_extra("stable_baselines3", "train", "Training")
    try:
        stored = Checkpoint.load(recipe.checkpoint, settings)
        completed = _completed(request, stored)
        try:
            course = _course_of(completed, game_entry)
        except UsageError as error:
            advice = "To start afresh, choose another --out."
            raise UsageError(f"{recipe.checkpoint} cannot be resumed. {error} {advice}") from error
        _check_files(course, stored)
        run = _run_of(course)
        run.restore(stored)
    except OtherRunError as error:
        if not recipe.overwrite:
            advice = "To start afresh, choose another --out or add --overwrite."
            raise UsageError(f"{error} {advice}") from error
        _log.warning("Starting afresh, as %s is not of this run", recipe.checkpoint)
        return None
    for kind, path, is_own in (
        ("policy", recipe.out, stored.has_policy(recipe.out, run.scenario.settings)),
        ("curve", recipe.curve, plots.is_curve_of(stored.curve, recipe.curve)),
        ("curve", recipe.table, is_table_of(stored.curve, recipe.table)),
    ):
        if path.exists() and not (is_own or recipe.overwrite):
            raise UsageError(
                f"{path} is not the {kind} of {recipe.checkpoint}. Move it away, or add "
                "--overwrite to resume and replace it."
            )
    given = _flags_of(request)
    taken = [f"{name}={value}" for name, value in course.flags.items() if value != given[name]]
    _log.warning("Resuming from %s", recipe.checkpoint)
    if taken:
        _log.warning("It keeps its %s", ", ".join(taken))
    return run


def _completed(request: Request[Recipe], stored: Checkpoint) -> Request[Recipe]:
    """A flag that was left out takes the checkpoint's value. One that was given must have it."""
    recipe, game, given = request.options, request.scenario, _flags_of(request)
    other_run = f"{recipe.checkpoint} belongs to a run with"
    if stored.game != game.name:
        raise OtherRunError(f"{other_run} game={stored.game}, not {game.name}.")
    flags: dict[str, Any] = given | stored.flags
    for name, value in stored.flags.items():
        if name in request.typed or name not in given:
            flags[name] = given.get(name)
            if _unspaced(flags[name]) != _unspaced(value):
                raise OtherRunError(f"{other_run} {name}={value}, not {flags[name]}.")
    try:
        scenario = type(game)(**{name: flags[name] for name in game.settings.names()})
    except UsageError as error:
        raise OtherRunError(f"{other_run} settings that the game now refuses. {error}") from error
    choices = {name: flags[name] for name in recipe.choices()}
    if "decisions" not in request.typed:
        choices["decisions"] = stored.goal
    return dataclasses.replace(
        request,
        options=dataclasses.replace(recipe, **choices),
        scenario=scenario,
        typed=request.typed | {"hold"},  # so that a start's does not replace it
        line_up={team: flags[team] for team in request.line_up},
        vary={n: Between(**v) if isinstance(v, dict) else v for n, v in flags["vary"].items()},
    )


def _flags_of(request: Request[Recipe]) -> dict[str, object]:
    """Those that make it this run and no other, as plain data."""
    vary = {
        name: dataclasses.asdict(values) if isinstance(values, Between) else values
        for name, values in request.vary.items()
    }
    settings = dataclasses.asdict(request.scenario.settings)
    return {**request.line_up, **request.options.choices(), **settings, "vary": vary}


def _unspaced(value: object) -> object:
    """In a line-up, spaces count only within the quotes of an argument."""
    return re.sub(r"""("[^"]*"|'[^']*')| """, r"\1", value) if isinstance(value, str) else value


def _check_files(course: Course, stored: Checkpoint) -> None:
    recipe = course.recipe
    changed = [file for file, digest in stored.files.items() if course.files.get(file) != digest]
    if not changed:
        return
    is_out = any(expanded(file).resolve() == recipe.out.resolve() for file in changed)
    if is_out and stored.has_policy(recipe.out, course.scenario.settings):
        raise UsageError(
            f"This run has replaced its opponent, {recipe.out}, with its own policy, so it "
            f"cannot be resumed. To start afresh against that, remove {recipe.checkpoint}."
        )
    raise OtherRunError(
        f"{', '.join(changed)} has changed since {recipe.checkpoint} was trained with it."
    )


def _course_of(request: Request[Recipe], game_entry: str) -> Course:
    """Check the flags against each other, and read the files that they name."""
    _check_league(request)
    if request.options.max_spread is not None and not request.scenario.settings.continuous_actions:
        raise UsageError("Discrete actions have no spread to cap; leave out --max-spread.")
    recipe, start = _with_start(request)
    line_ups = _line_ups(request)
    entries = [str(entry) for bots in line_ups for entry in bots.values() if entry]
    own_game = [game_entry] if ":" in game_entry else []
    files = _digests_of_files([*own_game, *entries, *recipe.league])
    for file, digest in _digests_of_files([recipe.start] if recipe.start else []).items():
        if expanded(file).resolve() != recipe.out.resolve():  # or the run itself changes it
            files[file] = digest
    return Course(
        scenario=request.scenario,
        line_ups=line_ups,
        vary=request.vary,
        recipe=recipe,
        start=start,
        flags=_flags_of(dataclasses.replace(request, options=recipe)),
        files=files,
    )


def _run_of(course: Course) -> "Run":
    for module in ("stable_baselines3", "matplotlib"):
        require_extra(module, "train", "Training")
    from bots_baselines.training.ppo import Run

    return Run(course)


def _check_league(request: Request[Recipe]) -> None:
    alternatives = [
        part for text in request.line_up.values() for part in PolicySpec.split(text, "+")
    ]
    is_seated = any(LEAGUE in entries_of(text) for text in alternatives)
    is_meant = is_seated and LEAGUE not in policy_names()  # a user's policy may have that name
    if request.options.league and not is_seated:
        raise UsageError(
            f"The league has no seat. Name it `{LEAGUE}` in a line-up, as in {LEARNER},{LEAGUE}."
        )
    if not request.options.league and (is_meant or request.typed & {"league", "snapshot_every"}):
        raise UsageError("A league begins with some policies. Add --league, and name one or more.")


def _with_start(request: Request[Recipe]) -> tuple[Recipe, PolicyFile | None]:
    """The network to start from, and the recipe with its layers and any memory."""
    recipe = request.options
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
    if start.memory and "memory" in request.typed and start.memory != recipe.memory:
        raise UsageError(f"{recipe.start} has a memory of {start.memory}; leave out --memory.")
    if (start.spread is not None) != settings.continuous_actions:
        kind, step = ("discrete", "add") if start.spread is None else ("continuous", "leave out")
        raise UsageError(f"{recipe.start} has {kind} actions; {step} --no-continuous-actions.")
    if start.memory:  # which counts decisions
        hold = recipe.hold if "hold" in request.typed else start.hold
        recipe = dataclasses.replace(recipe, memory=start.memory, hold=hold)
    return dataclasses.replace(recipe, hidden=hidden), start


def _line_ups(request: Request[Recipe]) -> list[Bots]:
    """Every combination of the teams' alternatives. The learner's seats are left to the caller."""
    game, league, line_ups = request.scenario, request.options.league, list[Bots]()
    alternatives = [PolicySpec.split(text, "+") for text in request.line_up.values()]
    for choice in itertools.product(*alternatives):
        bots = bots_beside_learners(dict(zip(request.line_up, choice, strict=True)), game.settings)
        seated = League(league, game.settings).seated(bots) if league else bots
        if not BatchEnv(game, 1, bots=seated, vary=request.vary).possible_agents:
            name = " v ".join(choice)
            raise UsageError(f"The line-up {name} has no seat for `{LEARNER}`, so none to train.")
        line_ups.append(bots)
    return line_ups


def _digests_of_files(entries: list[str]) -> dict[str, str]:
    """So that a resumed run notices a policy file, or a user's code, that has changed."""
    return {
        name: hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
        for entry in entries
        for name, files in PolicySpec.parse(entry).sources().items()
    }


def _idle_flags(run: "Run", typed: frozenset[str]) -> Iterator[str]:
    """Why each changes nothing. None is an error, so that the command of a stored run resumes."""
    game, recipe, batches = run.scenario, run.recipe, run.model.env.batches
    if recipe.league and not any(batch.pools for batch in batches):
        yield "the league's team has no agents, so --league has no effect."
    last_rollout = (recipe.decisions - 1) // run.decisions_per_update * run.decisions_per_update
    goes_on = run.model.num_timesteps < recipe.decisions
    if "snapshot_every" in typed and goes_on and recipe.snapshot_every > last_rollout:
        yield "this run ends before a copy joins the league; to have one, raise --decisions."
    teams = [[team_of(agent) for agent in batch.possible_agents] for batch in batches]
    are_alone = all(len(set(each)) == len(each) for each in teams)
    if "team_share" in typed and recipe.team_share and are_alone:
        yield "no team has two learners, so --team-share has no effect."
    has_margin = game.payoff_name in game.measures
    is_faded = recipe.team_share or (has_margin and recipe.sparse_share)
    if "fade" in typed and recipe.fade and not is_faded:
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
