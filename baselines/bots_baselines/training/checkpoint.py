"""Saving a run so that it can be resumed. A checkpoint holds tensors and plain data only."""

import dataclasses
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from stable_baselines3 import PPO

from bots_baselines.training.league import League
from bots_baselines.training.recipe import VERSION_1, Recipe
from bots_env.authoring import Scenario
from bots_env.errors import UsageError
from bots_env.files import replacing

FORMAT_VERSION = 2

Point = dict[str, float]
"""One point of the learning curve: `decisions`, `seconds`, and the means of some episodes."""


@dataclasses.dataclass
class Run:
    """A training, and all that it has so far."""

    scenario: Scenario[Any]
    recipe: Recipe
    identity: dict[str, Any]  # what must stay the same for a later command to be the same run
    model: PPO
    league: League | None
    begun_in: int  # the version of its first checkpoint, whose defaults its command keeps
    former: list[str] = dataclasses.field(default_factory=list)  # flags that keep old defaults
    curve: list[Point] = dataclasses.field(default_factory=list)


def save(run: Run) -> None:
    contents = {
        "format_version": FORMAT_VERSION,
        "begun_in": run.begun_in,
        "former": run.former,
        "run": run.identity,
        "decisions": run.model.num_timesteps,
        "network": run.model.policy.state_dict(),
        "optimiser": run.model.policy.optimizer.state_dict(),
        "curve": run.curve,
        "league": run.league and run.league.stored(),
    }
    buffer = io.BytesIO()  # writing a file itself, torch hides a full disk in an error of its own
    torch.save(contents, buffer)
    with replacing(run.recipe.checkpoint) as scratch:
        scratch.write_bytes(buffer.getvalue())


def beginnings(path: Path, former: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
    """The version in which a checkpoint's run began, and which `former` defaults it began with.

    If the file is damaged, `restore` says so.
    """
    try:
        contents = torch.load(path, weights_only=True)
        names, run = contents.get("former", former), contents["run"]
        kept = {n: v for n, v in former.items() if n in names and run.get(n, v) == v}
        return int(contents.get("begun_in", 1)), kept
    except Exception:  # torch reports damage in many ways
        return FORMAT_VERSION, {}


def restore(run: Run, *, with_any_files: bool = False) -> None:
    """Put what is saved into a fresh run.

    One from before a setting or a choice was added has had what was then the only way.
    """
    path, identity, model = run.recipe.checkpoint, run.identity, run.model
    settings = run.scenario.settings
    advice = "To start afresh, choose another --out or add --overwrite."
    stored = io.BytesIO(path.read_bytes())
    try:
        contents = torch.load(stored, weights_only=True)
        if contents["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{path} was written by a newer bots-env; upgrade to resume it.")
        defaults: dict[str, Any] = {
            field.name: field.default for field in dataclasses.fields(settings)
        }
        defaults |= {"vary": {}, **settings.former_defaults, **VERSION_1.choices()}
        later = {n: v for n, v in defaults.items() if n not in contents["run"]}
        for name, value in (contents["run"] | later).items():
            if name != "files" and _unspaced(identity.get(name)) != _unspaced(value):
                found = f"{name}={value}, not {identity.get(name)}"
                raise UsageError(f"{path} belongs to a run with {found}. {advice}")
        files, now = contents["run"].get("files", {}), identity["files"]
        changed = ", ".join(file for file in files if now.get(file) != files[file])
        if changed and not with_any_files:
            raise UsageError(f"{changed} has changed since {path} was trained with it. {advice}")
        model.policy.load_state_dict(contents["network"])
        model.policy.optimizer.load_state_dict(contents["optimiser"])
        model.num_timesteps = contents["decisions"]
        run.curve = list(contents["curve"])
        if run.league is not None:
            run.league.restore(contents["league"])
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # torch reports damage in many ways
        raise UsageError(f"{path} is damaged ({type(error).__name__}). {advice}") from error


def _unspaced(value: Any) -> Any:
    """Line-ups are stored as typed. Spaces count only within the quotes of an argument."""
    if not isinstance(value, list):
        return value
    return [re.sub(r"""("[^"]*"|'[^']*')| """, r"\1", name) for name in value]
