"""Which seats two evaluations differ in. Labels cannot say, for two policies may have one label."""

import os
import uuid
import weakref
from typing import TYPE_CHECKING, Any

from bots_env.errors import UsageError
from bots_env.policies.installed import policy_names
from bots_env.scenarios.settings import team_of

if TYPE_CHECKING:
    from bots_env.evaluation.results import Evaluation

_sources: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()


def source_of(choice: Any) -> str:
    """For a value of `bots`: its text, or else a mark that no other object ever gets."""
    if isinstance(choice, str | os.PathLike):
        return str(choice)
    try:
        return _sources.setdefault(choice, uuid.uuid4().hex)
    except TypeError:  # it cannot be hashed
        return uuid.uuid4().hex


def differing_seats(one: "Evaluation", other: "Evaluation") -> list[str]:
    """Raises `UsageError` unless it is clear which they are."""
    seats = [seat for seat, source in one.sources.items() if source != other.sources[seat]]
    if not seats:  # a network may have been trained on, or a file written again
        installed = policy_names()
        seats = [seat for seat, source in one.sources.items() if source not in installed]
    # Two objects of one label may be two policies, or one policy that was wrapped twice.
    alike = {one.line_up[s] if one.line_up[s] == other.line_up[s] else None for s in seats}
    if len(alike) > 1:
        reason = f"{min(filter(None, alike))!r} may or may not be the same policy in both"
    elif len(set(map(team_of, seats))) > 1:
        reason = "they differ in more than one team"
    elif len({(one.line_up[s], other.line_up[s]) for s in seats}) > 1:
        reason = "the seats that differ have not all changed alike"
    elif len(one.line_up) / 2 < len(seats) < len(one.line_up):
        reason = "most seats differ, so they may be only the company of the rest"
    else:
        return seats or [next(iter(one.line_up))]
    raise UsageError(
        f"It is not clear whose {one.payoff} to compare, for {reason}. "
        f"Name the seats, as in compare(other, {seats[0]!r})."
    )
