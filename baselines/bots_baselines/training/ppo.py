"""One PPO run: shared parameters, a curve, checkpoints and the exported policy."""

import contextlib
import dataclasses
import logging
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from bots_baselines import plots
from bots_baselines.policy_file import PolicyFile
from bots_baselines.training import checkpoint
from bots_baselines.training.checkpoint import Point, Run
from bots_baselines.training.coach import Coach
from bots_baselines.training.league import League
from bots_baselines.training.model import export, make_model
from bots_baselines.training.recipe import VERSION_1, Recipe
from bots_env import Bots
from bots_env.authoring import Scenario
from bots_env.errors import UsageError
from bots_env.files import expanded

Report = Callable[[float, list[Point]], None]
"""Called after each update with the share of the decisions that is made, and the curve."""

_CHECKPOINT_SECONDS = 30
_DIVERGED = (
    "The training has diverged: the network's numbers are no longer finite. Any files are from "
    "before that. Start afresh with a lower --rate or --entropy."
)


@dataclasses.dataclass(frozen=True)
class Course:
    """What a command asks to be trained."""

    scenario: Scenario[Any]
    line_ups: Mapping[str, Bots]  # the seats that they leave to the caller are trained
    vary: Any
    recipe: Recipe
    typed: Collection[str]  # the flags that were given
    files: dict[str, str]  # a digest of the start, and of what the game and the opponents read
    start: PolicyFile | None


def train(course: Course, report: Report) -> None:
    """Train, or resume if there is a checkpoint."""
    torch.set_num_threads(course.recipe.threads)
    with _naming_failures():
        run = _start(course)
    scenario, model, recipe, saved = run.scenario, run.model, run.recipe, time.monotonic()

    def save() -> None:
        policy = export(model, scenario)
        if not all(np.isfinite(a).all() for a in (*policy.weights, *policy.biases, policy.spread)):
            raise UsageError(_DIVERGED)

        def write_both() -> None:
            checkpoint.save(run)
            policy.save(recipe.out)

        try:
            write_both()
        except (KeyboardInterrupt, SystemExit):  # one without the other could not be resumed
            write_both()
            raise

    def after_update() -> None:
        nonlocal saved
        report(model.num_timesteps / recipe.decisions, run.curve)
        if time.monotonic() - saved > _CHECKPOINT_SECONDS:
            save()
            saved = time.monotonic()

    if model.num_timesteps < recipe.decisions:
        if "snapshot_every" in course.typed:
            _warn_of_no_snapshot(run)
        # A resumed run draws new episodes and new noise, not those that it began with.
        seed = int(np.random.default_rng([recipe.seed, model.num_timesteps]).integers(2**30))
        model.set_random_seed(seed)
        coach = Coach(run, after_update)
        with _naming_failures():
            model.learn(recipe.decisions - model.num_timesteps, coach, reset_num_timesteps=False)
    else:
        logging.getLogger("bots_env").warning(
            "It has made %s decisions already; to go on, raise --decisions",
            f"{model.num_timesteps:,}",
        )
    save()
    report(1, run.curve)
    is_own = plots.is_curve_of(run.curve, recipe.curve)
    plots.learning_curve(run.curve, recipe.curve, recipe.overwrite or is_own)


def _warn_of_no_snapshot(run: Run) -> None:
    """One is taken as a rollout begins. It is no error, for the run may be taken further."""
    recipe = run.recipe
    per_update = recipe.rollout * run.model.env.num_envs
    if recipe.snapshot_every > (recipe.decisions - 1) // per_update * per_update:
        logging.getLogger("bots_env").warning(
            "This run ends before its first snapshot; to have one, raise --decisions"
        )


def _fresh(course: Course, begun_in: int = checkpoint.FORMAT_VERSION) -> Run:
    """A run with no decisions made, under the defaults of that version of the checkpoint."""
    scenario, recipe = course.scenario, course.recipe
    if begun_in == 1 and course.start is None:  # no such run had a start
        typed = {name: getattr(recipe, name) for name in vars(recipe).keys() & course.typed}
        recipe = dataclasses.replace(VERSION_1, **typed)
    league = League(recipe.league, scenario.settings) if recipe.league else None
    line_ups = [league.seated(bots) if league else bots for bots in course.line_ups.values()]
    model = make_model(scenario, line_ups, recipe, course.vary, course.start)
    identity = {"game": scenario.name, "line_ups": list(course.line_ups), **recipe.choices()}
    identity |= {"files": course.files, **dataclasses.asdict(scenario.settings)}
    identity["vary"] = model.env.vary.to_dict()
    return Run(scenario, recipe, identity, model, league, begun_in)


def _start(course: Course) -> Run:
    """The run so far, provided that going on with it replaces no other work unasked."""
    recipe, log = course.recipe, logging.getLogger("bots_env")
    if not recipe.checkpoint.exists():
        return _fresh(course)
    settings = course.scenario.settings
    gentle = {name: getattr(Recipe, name) for name in recipe.gentler()}
    begun_in, former = checkpoint.beginnings(
        recipe.checkpoint, {**settings.former_defaults, **gentle}
    )
    kept = {name: value for name, value in former.items() if name not in course.typed}
    rules = dataclasses.asdict(settings) | {n: v for n, v in kept.items() if n not in gentle}
    begun = dataclasses.replace(recipe, **{n: v for n, v in kept.items() if n in gentle})
    scenario = type(course.scenario)(**rules)
    run = _fresh(dataclasses.replace(course, scenario=scenario, recipe=begun), begun_in)
    run.former = list(former)
    try:
        checkpoint.restore(run)
    except UsageError:
        if _has_replaced_its_opponent(run, course):
            raise UsageError(
                f"This run has replaced its opponent, {recipe.out}, with its own policy, so it "
                f"cannot be resumed. To start afresh against that, remove {recipe.checkpoint}."
            ) from None
        if not recipe.overwrite:
            raise
        log.warning("Starting afresh, as %s is not of this run", recipe.checkpoint)
        return _fresh(course)
    for kind, path, is_own in (
        ("policy", recipe.out, _is_exported(run)),
        ("curve", recipe.curve, plots.is_curve_of(run.curve, recipe.curve)),
    ):
        if path.exists() and not (is_own or recipe.overwrite):
            raise UsageError(
                f"{path} is not the {kind} of {recipe.checkpoint}. Move it away, or add "
                "--overwrite to resume and replace it."
            )
    own = "".join(f", with its {name}={value}" for name, value in kept.items())
    log.warning("Resuming from %s%s", recipe.checkpoint, own)
    return run


def _has_replaced_its_opponent(run: Run, course: Course) -> bool:
    if not any(expanded(file).resolve() == run.recipe.out.resolve() for file in course.files):
        return False
    try:
        checkpoint.restore(run, with_any_files=True)
    except UsageError:
        return False
    return _is_exported(run)


def _is_exported(run: Run) -> bool:
    try:
        found = PolicyFile.load(run.recipe.out, run.scenario.settings).weights
    except UsageError:
        return False
    own = export(run.model, run.scenario).weights
    return len(found) == len(own) and all(map(np.array_equal, found, own))


@contextlib.contextmanager
def _naming_failures() -> Iterator[None]:
    """torch has no classes of error for these, only its words."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if "can't allocate memory" in str(error) or "not enough memory" in str(error):
            raise MemoryError from error
        if re.match(
            r"Expected (parameter|value)|The action of \w+( in world \d+)? must be finite",
            str(error),
        ):
            raise UsageError(_DIVERGED) from error
        raise
