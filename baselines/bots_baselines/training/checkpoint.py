"""The file from which a run is resumed. It holds tensors and plain data only."""

import dataclasses
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bots_baselines.policy_file import PolicyFile
from bots_baselines.training.curve import Point
from bots_env.authoring import Settings
from bots_env.errors import UsageError
from bots_env.files import replacing

if TYPE_CHECKING:
    import torch

FORMAT_VERSION = 3

# The flags that earlier checkpoints lack, with the values that their runs had.
_LATER_FLAGS: dict[str, object] = {
    "vary": {},
    "max_spread": None,
    "team_share": 0.0,
    "fade": 10_000_000,
    "critic": "local",
    "league": (),
    "snapshot_every": 5_000_000,
    "start": None,
    "memory": 0,
}


class OtherRunError(UsageError):
    """A checkpoint is damaged, or is not of the run that a command asks for."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """A run as it was last saved. `flags` and `files` are those of its `Course`."""

    game: str
    flags: dict[str, Any]
    files: dict[str, str]
    goal: int  # the decisions that its command asked for
    decisions: int  # those that it has made
    network: dict[str, "torch.Tensor"]
    optimiser: dict[str, object]
    curve: list[Point]
    league: dict[str, object] | None

    def save(self, path: Path) -> None:
        import torch

        buffer = io.BytesIO()  # writing a file itself, torch hides a full disk in its own error
        torch.save({"format_version": FORMAT_VERSION, **vars(self)}, buffer)
        with replacing(path) as scratch:
            scratch.write_bytes(buffer.getvalue())

    @classmethod
    def load(cls, path: Path, settings: Settings) -> "Checkpoint":
        """Read one for the game of these settings. Those that it lacks get their values of then.

        Raises:
            OtherRunError: It is damaged, or is of a newer format.
        """
        import torch

        stream = io.BytesIO(path.read_bytes())
        try:
            contents = torch.load(stream, weights_only=True)
            version = contents.pop("format_version")
            if version > FORMAT_VERSION:
                raise OtherRunError(
                    f"{path} was written by a newer bots-env; upgrade to resume it."
                )
            if version < 3:
                contents = _from_version_2(contents, list(settings.teams))
            defaults = {field.name: field.default for field in dataclasses.fields(settings)}
            contents["flags"] = {
                **_LATER_FLAGS,
                **defaults,
                **settings.former_defaults,
                **contents["flags"],
            }
            return cls(**contents)
        except (UsageError, MemoryError):
            raise
        except Exception as error:  # torch reports damage in many ways
            raise OtherRunError(f"{path} is damaged ({type(error).__name__}).") from error

    def has_policy(self, path: Path, settings: Settings) -> bool:
        """Whether that policy file is the one that was saved with it."""
        try:
            found = PolicyFile.load(path, settings).weights
        except UsageError:
            return False
        own = [
            values.numpy().T
            for name, values in self.network.items()
            if name.startswith(("mlp_extractor.policy_net", "action_net")) and values.ndim == 2
        ]
        return len(found) == len(own) and all(map(np.array_equal, found, own))


def _from_version_2(contents: dict[str, Any], teams: list[str]) -> dict[str, Any]:
    """Versions 1 and 2 list each pairing of the teams' alternatives, as "learner v raider"."""
    flags = dict(contents["run"])
    pairings = [name.split(" v ", len(teams) - 1) for name in flags.pop("line_ups")]
    for team, alternatives in zip(teams, zip(*pairings, strict=True), strict=False):
        flags[team] = "+".join(dict.fromkeys(alternatives))
    return {
        "game": flags.pop("game"),
        "files": flags.pop("files", {}),
        "flags": flags,
        "goal": 12_000_000 if contents.get("begun_in", 1) == 1 else 7_000_000,  # the default then
        "league": contents.get("league"),
        **{name: contents[name] for name in ("decisions", "network", "optimiser", "curve")},
    }
