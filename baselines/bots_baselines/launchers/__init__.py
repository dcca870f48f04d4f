"""Starting EPyMARL, on-policy or HARL on one of our games, without editing its source.

Each module has a `launch(task, arguments)`, which trains and returns the run's folder.
"""

import dataclasses
import importlib
import importlib.util
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bots_env import BatchEnv
from bots_env.adapters.mappo import ShareVecEnv
from bots_env.authoring import Scenario, Settings, team_of
from bots_env.errors import UsageError
from bots_env.seeds import Purpose


@dataclasses.dataclass(frozen=True)
class Task:
    """What is to be learned."""

    scenario: Scenario[Settings]
    bots: Mapping[str, Any]
    vary: Mapping[str, Any]
    hold: int
    common_reward: bool

    def vector(self, num_worlds: int, seed: int, purpose: Purpose = "training") -> ShareVecEnv:
        """With rewards of their own, the critic is also told which agent it is judging."""
        options: dict[str, Any] = {"bots": self.bots, "hold": self.hold, "vary": self.vary}
        agents = BatchEnv(self.scenario, 1, **options).possible_agents
        if len(set(map(team_of, agents))) > 1:
            options["state"] = "team"
        return ShareVecEnv(
            BatchEnv(self.scenario, num_worlds, **options),
            seed,
            purpose=purpose,
            common_reward=self.common_reward,
            observations_in_state=not self.common_reward,
        )

    def check_discrete(self, trainer: str) -> None:
        if self.scenario.settings.continuous_actions:
            raise UsageError(f"{trainer} takes only discrete actions, not --continuous-actions.")


def enter_clone(trainer: str, file: str, root: str = ".", unused: tuple[str, ...] = ()) -> None:
    """Make the trainer in the current folder importable, from `root`.

    It imports the `unused` libraries for other environments or loggers, so each that is not
    installed gets an empty stand-in.
    """
    if not Path(file).is_file():
        raise UsageError(f"Run this in a clone of {trainer}: there is no {file} here.")
    sys.path.insert(0, str(Path(root).resolve()))
    for name in unused:
        if name not in sys.modules and importlib.util.find_spec(name) is None:
            sys.modules[name] = types.ModuleType(name)


def imported(name: str) -> Any:
    """A module of the trainer's."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"The trainer needs the module {error.name}. docs/research-trainers.md of bots-env "
            "lists what to install."
        ) from error
