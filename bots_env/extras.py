"""Saying which extra to install when an optional dependency is missing."""

import importlib.util

from bots_env.errors import UsageError


def require(module: str, extra: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise UsageError(
            f"{purpose} needs the `{extra}` extra. In a clone of bots-env: pip install '.[{extra}]'"
        )
