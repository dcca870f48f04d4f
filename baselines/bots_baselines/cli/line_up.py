"""From a line-up as typed, such as `mine:act,gatherer`, to the `bots` of an environment."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bots_env import PolicySpec
from bots_env.authoring import Settings
from bots_env.errors import UsageError

LEARNER = "learner"


def bots_of(line_up: Mapping[str, str], settings: Settings) -> dict[str, Any]:
    """Seat each team's comma list: one entry a seat, the last filling the rest."""
    bots: dict[str, Any] = {}
    for team, text in line_up.items():
        entries = entries_of(text)
        if not all(entries):
            raise UsageError(f"The line-up {text!r} for {team} has an empty entry.")
        if len(entries) > max(settings.teams[team], 1):
            raise UsageError(
                f"The line-up {text!r} has {len(entries)} entries, "
                f"but {team} has {settings.teams[team]} seats."
            )
        bots |= {f"{team}_{k}": entry for k, entry in enumerate(entries[:-1])}
        bots[team] = entries[-1]
    return bots


def bots_beside_learners(line_up: Mapping[str, str], settings: Settings) -> dict[str, Any]:
    """As `bots_of`, but the seats named `learner` are left to the caller."""
    return {
        seat: None if who == LEARNER else who for seat, who in bots_of(line_up, settings).items()
    }


def entries_of(text: str) -> list[str]:
    """Those of a comma list."""
    look_in_current_folder(text)
    return PolicySpec.split(text)


def listed_entries(texts: Iterable[str]) -> list[str]:
    """Those of a flag that takes several, split by spaces or commas."""
    return [entry for text in texts for entry in entries_of(text) if entry]


def look_in_current_folder(text: str) -> None:
    """A module that the text names may be there, as with `python -m`."""
    if ":" in text and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
