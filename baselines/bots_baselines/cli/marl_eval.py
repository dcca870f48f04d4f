"""The file that marl-eval reads, to which each `bots-env suite` adds one method."""

import json
from pathlib import Path
from typing import Any

from bots_env.errors import UsageError
from bots_env.evaluation.suites import SuiteResult, check_method
from bots_env.files import check_writable, expanded, replacing


def check_can_add(path: Path, suite: str, method: str) -> None:
    """Refuse before the play what `add` would refuse after it."""
    if path.suffix.lower() != ".json":
        raise UsageError(f"--marl-eval must name a .json file, not {path}.")
    check_writable(path)
    check_method(method)
    _others(path, suite, method)


def add(path: Path, result: SuiteResult, method: str) -> None:
    name = result.suite.name
    stored = _others(path, name, method)
    for task, methods in result.to_marl_eval(method)[name].items():
        stored.setdefault(name, {}).setdefault(task, {}).update(methods)
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(stored), "utf-8")


def _others(path: Path, suite: str, method: str) -> Any:
    """What the file has so far: for each environment, task and method, its runs."""
    if not expanded(path).exists():
        return {}
    try:
        stored = json.loads(expanded(path).read_bytes())
    except ValueError:
        stored = None
    if not _is_nested(stored, 5):
        raise UsageError(f"{path} exists, and is not a file for marl-eval. Choose another name.")
    if any(method in methods for methods in stored.get(suite, {}).values()):
        raise UsageError(
            f"{path} has {method} on {suite} already. Choose another --method, or another file."
        )
    return stored


def _is_nested(value: Any, depth: int) -> bool:
    return not depth or (
        isinstance(value, dict) and all(_is_nested(each, depth - 1) for each in value.values())
    )
