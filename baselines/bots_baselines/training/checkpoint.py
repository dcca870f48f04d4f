"""Saving a run so that it can be resumed. A checkpoint holds tensors and plain data only."""

import dataclasses
import io
from pathlib import Path
from typing import Any

import torch
from stable_baselines3 import PPO

from bots_env.authoring import Settings
from bots_env.errors import UsageError
from bots_env.files import replacing

FORMAT_VERSION = 1

Point = dict[str, float]
"""One point of the learning curve: `decisions`, `seconds`, and the means of some episodes."""


def save(path: Path, run: dict[str, Any], model: PPO, curve: list[Point]) -> None:
    """`run` is whatever must stay the same for a later command to count as the same run."""
    contents = {
        "format_version": FORMAT_VERSION,
        "run": run,
        "decisions": model.num_timesteps,
        "network": model.policy.state_dict(),
        "optimiser": model.policy.optimizer.state_dict(),
        "curve": curve,
    }
    buffer = io.BytesIO()  # writing a file itself, torch hides a full disk in an error of its own
    torch.save(contents, buffer)
    with replacing(path) as scratch:
        scratch.write_bytes(buffer.getvalue())


def restore(path: Path, run: dict[str, Any], model: PPO, settings: Settings) -> list[Point]:
    """Put the saved run into `model`, and return its curve so far.

    With None for `run["files"]`, any files will do. A run from before one of the `settings` was
    added has played by its default.
    """
    advice = "To start afresh, choose another --out or add --overwrite."
    stored = io.BytesIO(path.read_bytes())
    try:
        contents = torch.load(stored, weights_only=True)
        if contents["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{path} was written by a newer bots-env; upgrade to resume it.")
        defaults: dict[str, Any] = {
            field.name: field.default for field in dataclasses.fields(settings)
        }
        defaults["vary"] = {}
        later = {n: v for n, v in defaults.items() if n not in contents["run"]}
        for name, value in (contents["run"] | later).items():
            if name == "files" and run[name] is None:
                continue
            if name == "files" and run[name] != value:
                changed = ", ".join(file for file in value if run[name].get(file) != value[file])
                raise UsageError(
                    f"{changed} has changed since {path} was trained with it. {advice}"
                )
            if _unspaced(run.get(name)) != _unspaced(value):
                raise UsageError(
                    f"{path} belongs to a run with {name}={value}, not {run.get(name)}. {advice}"
                )
        model.policy.load_state_dict(contents["network"])
        model.policy.optimizer.load_state_dict(contents["optimiser"])
        model.num_timesteps = contents["decisions"]
        return list(contents["curve"])
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # torch reports damage in many ways
        raise UsageError(f"{path} is damaged ({type(error).__name__}). {advice}") from error


def _unspaced(value: Any) -> Any:
    """Line-ups are stored as they were typed, with or without spaces."""
    return [name.replace(" ", "") for name in value] if isinstance(value, list) else value
