"""Finding a policy by its name: an entry point, or `module:attribute`."""

import functools
import operator
from collections.abc import Callable
from importlib import import_module, metadata
from typing import Any, TypeAlias, cast

from bots_env.arrays import Array
from bots_env.errors import PolicyError, UsageError, UsageTypeError, unknown
from bots_env.scenarios.settings import Settings

Policy: TypeAlias = Callable[[Array], Any]
"""Observations (..., D) to actions (..., 3). A bot is called with (worlds, its seats, D).

If it has a `reset` method, that gets a bool array (worlds,) whenever some worlds restart.
"""

ENTRY_POINTS = "bots_env.policies"


@functools.cache
def _registered() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINTS)}


def policy_names() -> list[str]:
    """The names that installed packages have registered."""
    return sorted(_registered())


def make_policy(choice: Any, settings: Settings) -> Policy:
    """The policy that `choice` stands for. An entry point or a class is called with `settings`."""
    found, is_factory = choice, False
    if isinstance(choice, str) and ":" in choice:
        found = _import(choice)
    elif isinstance(choice, str):
        if choice not in _registered():
            is_file = choice.endswith(".npz")
            other = "bots_baselines.Learned(settings, file=...)" if is_file else "module:attribute"
            raise UsageError(f"{unknown('policy', choice, policy_names())} Or {other}.")
        found, is_factory = _registered()[choice].load(), True
    if is_factory or isinstance(found, type):
        found = _construct(choice, found, settings)
    if not callable(found):
        raise UsageTypeError(f"A policy must be a name or a callable, but {choice!r:.80} is not.")
    return cast(Policy, found)


def label_of(choice: Any) -> str:
    """What to call a policy in errors and tables."""
    for name in (choice, getattr(choice, "name", None), getattr(choice, "__name__", None)):
        if isinstance(name, str):
            return name
    return type(choice).__name__


def _import(path: str) -> Any:
    """`pkgutil.resolve_name` would refuse a file called my-policy.py."""
    module, _, attribute = path.partition(":")
    try:
        return operator.attrgetter(attribute)(import_module(module))
    except Exception as error:  # it is the user's code, and may raise anything
        raise PolicyError(f"The policy {path!r} could not be imported", error) from error


def _construct(choice: Any, factory: Any, settings: Settings) -> Any:
    try:
        return factory(settings)
    except UsageError:
        raise
    except Exception as error:
        what = (
            f"The policy {label_of(choice)!r} is made by calling it with the settings, but failed"
        )
        raise PolicyError(what, error) from error
