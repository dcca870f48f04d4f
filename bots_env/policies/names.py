"""From whatever stands for a policy, such as a name or `module:attribute`, to the policy."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar, cast

from bots_env.arrays import Array
from bots_env.errors import PolicyError, UsageError, UsageTypeError, unknown
from bots_env.importing import among_its_own, import_attribute
from bots_env.policies.specs import PolicySpec, installed_policies, policy_names
from bots_env.scenarios.settings import Settings, team_of

Policy: TypeAlias = Callable[[Array], Any]
"""Observations (..., D) to actions (..., width). A bot is called with (worlds, its seats, D).

If it has a `reset` method, that gets a bool array (worlds,) whenever some worlds restart.
"""

C = TypeVar("C")

_LONGEST_SHOWN = 300


def _spec_of(choice: object) -> PolicySpec:
    if isinstance(choice, str | os.PathLike):
        return PolicySpec.parse(os.fspath(choice))
    return choice if isinstance(choice, PolicySpec) else PolicySpec(choice)


def find(choice: object) -> tuple[Callable[..., Any], PolicySpec | None]:
    """The callable that `choice` names. If that is a factory of policies, also its arguments."""
    spec = _spec_of(choice)
    found, is_factory = spec.policy, spec.is_called
    if isinstance(choice, PolicySpec) and isinstance(found, str | os.PathLike | PolicySpec):
        inner, inner_call = find(found)
        if spec.is_called and inner_call is not None and inner_call.is_called:
            raise UsageError(f"The policy {label_of(choice)!r} was given arguments twice.")
        return inner, spec if spec.is_called else inner_call
    if isinstance(found, str) and ":" in found:
        found = import_attribute(found, "policy")
    elif isinstance(found, str):
        if found not in installed_policies():
            advice = "Or module:attribute, or a policy file."
            raise UsageError(f"{unknown('policy', found, policy_names())} {advice}")
        found, is_factory = installed_policies()[found].load(), True
    if not callable(found):
        rule = f"A policy must be a name or a callable{wrapper_for(found)}"
        raise UsageTypeError(f"{rule}, but {spec.policy!r:.80} is not.")
    return found, spec if is_factory or isinstance(found, type) else None


def wrapper_for(policy: object) -> str:
    """For an error message: the wrapper that would seat this, if it is a library's model."""
    if hasattr(policy, "predict"):
        return " (for an SB3 model, use bots_env.adapters.sb3.SB3Policy)"
    if hasattr(policy, "forward"):
        return " (for a module, use bots_env.adapters.torch.torch_policy)"
    return ""


def make_policy(choice: object, settings: Settings) -> Policy:
    """The policy that `choice` stands for. An entry point or a class is called with `settings`."""
    found, call = find(choice)
    if call is None:
        return found
    how = "the settings and its arguments" if call.is_called else "the settings"
    what = f"The policy {label_of(choice)!r} is made by calling it with {how}"
    try:
        with among_its_own(call.policy):
            made = found(settings, *call.arguments, **call.keywords)
    except UsageError:
        raise
    except Exception as error:
        raise PolicyError(f"{what}, but failed", error) from error
    if not callable(made):
        raise UsageTypeError(f"{what}, but that gave {made!r:.80}, which is not a callable.")
    return cast(Policy, made)


def read_now(choice: C, settings: Settings) -> C | Policy:
    """`choice`, or its policy if it names a policy file, which may change or be gone later."""
    call = find(choice)[1]
    return choice if call is None or call.file is None else make_policy(choice, settings)


def label_of(choice: object) -> str:
    """What to call a policy in errors and tables."""
    spec = _spec_of(choice)
    if spec.label is None and isinstance(choice, PolicySpec):
        return label_of(spec.policy)
    for name in (spec.label, getattr(choice, "name", None), getattr(choice, "__name__", None)):
        if isinstance(name, str):
            return name
    return type(choice).__name__


def numbered(labels: Iterable[str]) -> list[str]:
    """Tell equal labels apart: "Net", "Net #2"."""
    counts: Counter[str] = Counter()
    distinct: dict[str, None] = {}
    for label in labels:
        name = label
        while name in distinct:
            counts[label] += 1
            name = f"{label} #{counts[label] + 1}"
        distinct[name] = None
    return list(distinct)


def members_of(line_up: Mapping[str, str], team: str) -> str:
    """A team's policies in words, such as "1 x raider, 4 x gatherer"."""
    labels = [label for seat, label in line_up.items() if team_of(seat) == team]
    runs = (f"{len(list(run)):,} x {label}" for label, run in itertools.groupby(labels))
    return ", ".join(runs) or "nobody"


def printable(text: str) -> str:
    """Words from a file, cut to fit a panel, and with nothing that a terminal would obey."""
    shown = text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", shown)
