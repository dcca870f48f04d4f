"""The file that marl-eval reads, to which each `bots-env suite` adds one method."""

import contextlib
import json
from pathlib import Path
from typing import Any

import filelock

from bots_env.errors import UsageError
from bots_env.evaluation.suites import SuiteResult, check_method
from bots_env.files import check_writable, expanded, replacing


def check_can_add(path: Path, suite: str, method: str, runs: int, episodes: int) -> None:
    """Refuse before the play what `add` would refuse after it."""
    if path.suffix.lower() != ".json":
        raise UsageError(f"--marl-eval must name a .json file, not {path}.")
    check_writable(path)
    check_method(method)
    _others(path, suite, method, runs, episodes)


def add(path: Path, result: SuiteResult, method: str) -> None:
    """Commands that end at the same time take turns, so that each finds the other's method."""
    name, lock = result.suite.name, expanded(path).with_name(f".{path.name}.lock")
    with filelock.FileLock(lock):
        try:
            stored = _others(path, name, method, len(result.runs), result.episodes)
            for task, methods in result.to_marl_eval(method)[name].items():
                stored.setdefault(name, {}).setdefault(task, {}).update(methods)
            with replacing(path) as scratch:
                scratch.write_text(json.dumps(stored), "utf-8")
        finally:
            with contextlib.suppress(OSError):  # on Windows, releasing it removes it
                lock.unlink()


def _others(path: Path, suite: str, method: str, runs: int, episodes: int) -> Any:
    """What the file has so far: for each environment, task and method, its runs."""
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


def _is_nested(value: Any, depth: int) -> bool:
    return not depth or (
        isinstance(value, dict) and all(_is_nested(each, depth - 1) for each in value.values())
    )
