"""Runs EPyMARL's own src/main.py, with our game registered."""

import dataclasses
import functools
import json
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any

from bots_baselines.launchers import Task, enter_clone, imported
from bots_env.adapters.epymarl import BotsEnv
from bots_env.adapters.runs import describe_run
from bots_env.errors import UsageError

# EPyMARL gives worker i the seed + i, so runs with neighbouring seeds would share their episodes.
_SEEDS_PER_RUN = 10_000

_DEFAULTS = {
    "env": "bots",
    "t_max": 2_000_000,
    "test_nepisode": 20,
    "save_model": True,
    **dict.fromkeys(("test_interval", "log_interval"), 50_000),
    **dict.fromkeys(("runner_log_interval", "learner_log_interval"), 10_000),
}


def launch(task: Task, arguments: list[str]) -> Path | None:
    algorithm = _algorithm_in(arguments)
    unused = ("smaclite",) if algorithm.startswith("pac_dcg") else ("smaclite", "torch_scatter")
    enter_clone("EPyMARL", "src/runners/episode_runner.py", "src", unused)
    task.check_discrete("EPyMARL")
    game = type(task.scenario)
    own = {"hold": task.hold, "bots": task.bots, "vary": task.vary}
    make = functools.partial(_make, game, own | dataclasses.asdict(task.scenario.settings))
    # Made here first, because a worker that raised would leave EPyMARL waiting for ever.
    env = make(game.name, common_reward=task.common_reward)

    imported("envs").REGISTRY["bots"] = make
    imported("sacred")  # for a clear message if it is missing
    training = _Training(imported("run"), env)
    with tempfile.TemporaryDirectory() as folder:
        config = {"env_args": {"map_name": game.name}, "common_reward": task.common_reward}
        Path(folder, "bots.yaml").write_text(json.dumps(_DEFAULTS | config), "utf-8")
        sys.argv = ["src/main.py", f"--env-config={Path(folder, 'bots')}", *arguments]
        runpy.run_path("src/main.py", run_name="__main__")
    return training.folder


def _algorithm_in(arguments: list[str]) -> str:
    """It also refuses what EPyMARL would ignore, or would report only from deep in a run."""
    for word in arguments:
        if word.startswith(("--env-config", "env=", "env_args", "common_reward=")):
            raise UsageError(f"Leave out {word}. The game's flags, and its reward's, go before --.")
    given = {name: value for name, _, value in (word.partition("=") for word in arguments)}
    if not Path(given.get("checkpoint_path", ".")).is_dir():
        raise UsageError(f"There is no folder {given['checkpoint_path']}.")
    if given.get("save_replay") == "True":
        raise UsageError("To record a checkpoint's episodes, use bots-env evaluate --replays.")
    if not given.get("--config"):
        raise UsageError("Name EPyMARL's algorithm after --, as in: -- --config=qmix")
    return given["--config"]


def _make(game: type, own: dict[str, Any], map_name: str, **given: Any) -> BotsEnv:
    return BotsEnv(game, **given, **own)


class _Training:
    """Stands in for EPyMARL's `run_sequential`, to describe the run and save its last weights."""

    folder: Path | None = None

    def __init__(self, run: Any, env: BotsEnv) -> None:
        self._run, self._train, self._env = run, run.run_sequential, env
        run.run_sequential = self

    def __call__(self, args: Any, logger: Any) -> None:
        args.env_args["seed"] *= _SEEDS_PER_RUN
        learners = _made_by(self._run.le_REGISTRY, args.learner)
        runners = _made_by(self._run.r_REGISTRY, args.runner)
        if args.save_model and not args.evaluate:
            self.folder = Path(args.local_results_path, "models", args.unique_token)
            describe_run(self.folder, "epymarl", self._env.batch, vars(args))
        self._train(args, logger)
        if self.folder and not (last := self.folder / str(runners[0].t_env)).exists():
            last.mkdir()
            learners[0].save_models(str(last))


def _made_by(registry: dict[str, Any], name: str) -> list[Any]:
    """A list that gets whatever this entry of one of EPyMARL's registries makes."""
    made, kind = [], registry[name]

    def make(*arguments: Any, **named: Any) -> Any:
        made.append(kind(*arguments, **named))
        return made[-1]

    registry[name] = make
    return made
