"""`bots-env suite`, and the file for marl-eval to which each such command adds one method."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import filelock

from bots_baselines.cli.flags import read_game, read_options
from bots_baselines.cli.line_up import listed_entries
from bots_baselines.cli.terminal import playing, print_table
from bots_env import PolicySpec
from bots_env.errors import UsageError
from bots_env.evaluation.suites import Suite, SuiteResult, check_method, suite
from bots_env.files import check_writable, expanded, replacing


@dataclasses.dataclass(frozen=True)
class Options:
    """Score a policy on the game's frozen tasks, where random has 0 and the best baseline 1."""

    policy: tuple[str, ...] = ()
    """An entry as in a line-up; or several, which are runs of one method"""
    by_task: tuple[str, ...] = ()
    """In Couriers, policies for single tasks, in place of --policy: remember=a.npz,b.npz"""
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
    game = read_game("suite", Options, arguments)
    options = read_options(f"suite {arguments[0]}", Options, arguments[1:])
    frozen = Suite.of(game, options.version)
    entries, by_task = listed_entries(options.policy), _read_by_task(options.by_task, frozen)
    if not entries and not by_task:
        raise UsageError(f"Name the policy to score, as in --policy {game.baseline}.")
    first_runs = entries or next(iter(by_task.values()))
    method = _method(options, first_runs, frozen)
    with playing() as progress:
        result = suite(
            game,
            entries or None,
            by_task=by_task,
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
            add_method(options.marl_eval, result, method)


def _read_by_task(words: Sequence[str], frozen: Suite) -> dict[str, list[str]]:
    """An entry without a task is a further run of the task before, as from a shell's pattern.

    After a comma, a name and = is a policy's label unless the suite has a task of that name.
    """
    by_task: dict[str, list[str]] = {}
    task, tasks = "", [task.name for task in frozen.tasks]
    for word in words:
        for k, entry in enumerate(listed_entries([word])):
            if named := re.fullmatch(r"([\w-]+)=(.*)", entry, re.DOTALL):
                name = named[1].lower().replace("_", "-")
                if k == 0 or name in tasks:
                    task, entry = name, named[2]
            if not task:
                raise UsageError(f"--by-task takes a task and =, as in tell=a.npz; not {word!r}.")
            by_task.setdefault(task, []).extend(listed_entries([entry]))
    for task, entries in by_task.items():
        if not entries:
            raise UsageError(f"--by-task has no policy after {task}=.")
    return by_task


def _method(options: Options, entries: list[str], frozen: Suite) -> str:
    """Its name for marl-eval. A file that could not be written is refused before the play."""
    if options.marl_eval is None:
        if options.method is not None:
            raise UsageError("--method is a name for marl-eval's file. Add --marl-eval FILE.json.")
        return ""
    label = str(PolicySpec.parse(entries[0]).label).replace(",", " ")
    method = label if options.method is None else options.method
    episodes = frozen.episodes if options.episodes is None else options.episodes
    if options.marl_eval.suffix.lower() != ".json":
        raise UsageError(f"--marl-eval must name a .json file, not {options.marl_eval}.")
    check_writable(options.marl_eval)
    check_method(method)
    _stored_methods(options.marl_eval, frozen.name, method, len(entries), episodes)
    return method


def add_method(path: Path, result: SuiteResult, method: str) -> None:
    """Add to marl-eval's file. Commands that end together take turns, so no method is lost."""
    name, lock = result.suite.name, expanded(path).with_name(f".{path.name}.lock")
    with filelock.FileLock(lock):
        try:
            stored = _stored_methods(path, name, method, len(result.runs), result.episodes)
            for task, methods in result.to_marl_eval(method)[name].items():
                stored.setdefault(name, {}).setdefault(task, {}).update(methods)
            with replacing(path) as scratch:
                scratch.write_text(json.dumps(stored), "utf-8")
        finally:
            with contextlib.suppress(OSError):  # on Windows, releasing it removes it
                lock.unlink()


def _stored_methods(path: Path, suite: str, method: str, runs: int, episodes: int) -> Any:
    """The runs in the file, by suite, task and method. Refuses a method that cannot join them."""
    if not expanded(path).exists():
        return {}
    try:
        stored = json.loads(expanded(path).read_bytes())
    except ValueError:
        stored = None
    if not _is_nested(stored, 5):
        raise UsageError(f"{path} exists, and is not a file for marl-eval. Choose another name.")
    for methods in stored.get(suite, {}).values():
        for other, its_runs in methods.items():
            if other.lower() == method.lower():  # as marl-eval reads them
                advice = "Choose another --method, or another file."
                raise UsageError(f"{path} has {other} on {suite} already. {advice}")
            if len(its_runs) != runs:
                raise UsageError(
                    f"marl-eval needs the same number of runs of every method, but {other} in "
                    f"{path} has {len(its_runs)} and {method} has {runs}. "
                    "Give --policy as many, or choose another file."
                )
            played = (run.get("absolute_metrics", {}).get("raw") for run in its_runs.values())
            if any(raw and len(raw) != episodes for raw in played):
                raise UsageError(
                    f"{other} in {path} has not played {episodes} episodes of each task, as "
                    f"{method} would. Give both the same --episodes, or choose another file."
                )
    return stored


def _is_nested(value: object, depth: int) -> bool:
    if depth == 0:
        return True
    return isinstance(value, dict) and all(_is_nested(each, depth - 1) for each in value.values())
