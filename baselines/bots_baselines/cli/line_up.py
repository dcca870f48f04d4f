"""From a line-up as typed, such as `mine:act,gatherer`, to the `bots` of an environment."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bots_baselines.learned import Learned
from bots_env import policy_names
from bots_env.authoring import Settings
from bots_env.errors import UsageError
from bots_env.files import expanded


def bots_of(line_up: Mapping[str, str], settings: Settings) -> dict[str, Any]:
    """Seat each team's comma list: one entry a seat, the last filling the rest."""
    bots: dict[str, Any] = {}
    found: dict[str, Any] = {}
    for team, text in line_up.items():
        entries = split_entries(text, ",")
        if not all(entries):
            raise UsageError(f"The line-up {text!r} for {team} has an empty entry.")
        if len(entries) > max(settings.teams[team], 1):
            raise UsageError(
                f"The line-up {text!r} has {len(entries)} entries, "
                f"but {team} has {settings.teams[team]} seats."
            )
        for entry in entries:
            if entry not in found:
                found[entry] = policy_of(entry, settings)
        bots |= {f"{team}_{k}": found[entry] for k, entry in enumerate(entries[:-1])}
        bots[team] = found[entries[-1]]
    return bots


def split_entries(text: str, separator: str) -> list[str]:
    """Split at each comma, or at each plus, that is not within the name of an existing file."""
    pieces, entries, start = re.split("([,+])", text), [""], 0
    while start < len(pieces):
        ends = range(len(pieces), start, -1)
        end = next((end for end in ends if _is_file("".join(pieces[start:end]).strip())), start + 1)
        if pieces[start:end] == [separator]:
            entries.append("")
        else:
            entries[-1] += "".join(pieces[start:end])
        start = end
    return [entry.strip() for entry in entries]


def _is_file(entry: str) -> bool:
    return os.path.isfile(expanded(entry))  # noqa: PTH113 (never raises)


def policy_of(entry: str, settings: Settings) -> Any:
    """A file is loaded here. A name or `module:attribute` is left for the environment."""
    if entry in policy_names():
        return entry
    if ".py:" in entry or entry.endswith(".py"):
        raise UsageError(f"Name Python code as module:attribute, such as mine:act, not {entry!r}.")
    if entry.endswith(".npz") or "/" in entry or _is_file(entry):
        return Learned(settings, file=entry)
    if ":" in entry and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))  # as `python -m` would
    return entry
