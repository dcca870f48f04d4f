"""`bots-env launch`"""

import dataclasses
import shlex
from collections.abc import Sequence

from bots_baselines.cli.flags import read_flags
from bots_baselines.cli.line_up import LEARNER, bots_beside_learners
from bots_baselines.launchers import Task, epymarl, harl, on_policy
from bots_env.errors import UsageError, unknown

_LAUNCHERS = {"epymarl": epymarl.launch, "on-policy": on_policy.launch, "harl": harl.launch}
_USAGE = f"usage: bots-env launch {'|'.join(_LAUNCHERS)} GAME [flags] -- [the trainer's own flags]"


@dataclasses.dataclass(frozen=True)
class Options:
    """Train the seats named `learner` with a trainer, in a clone of it. Its own flags follow --."""

    hold: int = 4
    """Cycles for which each action lasts"""
    common_reward: bool = True
    """Whether the learners share one reward"""


def main(arguments: Sequence[str]) -> None:
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    trainer, *ours = arguments[:cut] or ["--help"]
    if trainer in ("-h", "--help"):
        print(f"{_USAGE}\n\n{Options.__doc__}\n\nPut --help after the game to see the flags.")
        return
    if trainer not in _LAUNCHERS:
        raise UsageError(f"{unknown('trainer', trainer, _LAUNCHERS)} The {_USAGE}")
    discrete = {"continuous_actions": False}
    request = read_flags(f"launch {trainer}", Options, ours, first_team=LEARNER, defaults=discrete)
    bots = bots_beside_learners(request.line_up, request.scenario.settings)
    task = Task(request.scenario, bots, request.vary, **dataclasses.asdict(request.options))
    if folder := _LAUNCHERS[trainer](task, list(arguments[cut + 1 :])):
        call = f'trained("{folder.as_posix()}", hold={task.hold})'
        entry = f"{trainer}=bots_env.adapters.checkpoints:{call}"
        print(f"In a line-up, its policy is {shlex.quote(entry)}")
