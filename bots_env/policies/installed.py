"""The policies that installed packages have named, through entry points."""

import functools
from importlib import metadata

ENTRY_POINTS = "bots_env.policies"


@functools.cache
def entry_points() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINTS)}


def policy_names() -> list[str]:
    """The names that installed packages have registered."""
    return sorted(entry_points())
