"""The file that says what a run of EPyMARL, on-policy or HARL was trained on.

Their checkpoints are bare weights, which say nothing of the game, the hold or the activations.
"""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, get_args

from bots_env.batch.env import BatchEnv
from bots_env.errors import UsageError, unknown
from bots_env.files import expanded, replacing

__all__ = ["describe_run"]

Trainer: TypeAlias = Literal["epymarl", "on-policy", "harl"]

FILE_NAME, FORMAT_VERSION = "bots_env.json", 1


@dataclasses.dataclass(frozen=True)
class Run:
    """What that file holds."""

    trainer: Trainer
    config: dict[str, Any]
    game: str
    settings: dict[str, Any]
    agents: list[str]
    hold: int
    layout: dict[str, list[int]]  # each part's start and end
    n_discrete: int | None

    @classmethod
    def above(cls, folder: Path) -> Self:
        """That of the run which has this folder, or has it directly inside."""
        if not folder.is_dir():
            raise UsageError(f"There is no folder {folder}. Name that of a run.")
        files = [place / FILE_NAME for place in (folder, folder.resolve().parent)]
        if not (file := next(filter(Path.exists, files), None)):
            raise UsageError(
                f"{folder} has no {FILE_NAME}. Name a run's folder. `bots-env launch` writes that "
                "file, and a script of your own calls describe_run."
            )
        try:
            stored = json.loads(file.read_bytes())
            if (version := stored.pop("format_version")) != FORMAT_VERSION:
                raise ValueError(f"its version is {version}, and this release reads only 1")
            return cls(**stored)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise UsageError(f"{file} cannot be read: {error}.") from error


def describe_run(
    folder: str | os.PathLike[str], trainer: Trainer, batch: BatchEnv, config: Mapping[str, Any]
) -> None:
    """Write bots_env.json in a run's folder, so that `trained` can play its checkpoints.

    Args:
        folder: In EPyMARL, the one with a folder for each step. In the others, that above `models`.
        trainer: "epymarl", "on-policy" or "harl".
        batch: The `batch` of the run's environment.
        config: The trainer's `vars(args)`, or in HARL its `algo_args`.

    Raises:
        UsageError: There is no such trainer, or the file exists.
    """
    if trainer not in get_args(Trainer):
        raise UsageError(unknown("trainer", trainer, get_args(Trainer)))
    settings = batch.settings
    run = Run(
        trainer=trainer,
        config=dict(config),
        game=batch.metadata["name"],
        settings=dataclasses.asdict(settings),
        agents=batch.possible_agents,
        hold=batch.hold,
        layout={name: [place.start, place.stop] for name, place in batch.layout.slices.items()},
        n_discrete=None if settings.continuous_actions else settings.action_layout.n_discrete,
    )
    text = json.dumps({"format_version": FORMAT_VERSION, **vars(run)}, indent=1, default=str)
    expanded(folder).mkdir(parents=True, exist_ok=True)
    with replacing(Path(folder) / FILE_NAME, overwrite=False) as scratch:
        scratch.write_text(text, "utf-8")
