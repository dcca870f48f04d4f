"""Runs one of HARL's runners, in which our game replaces the environments that it names."""

import argparse
import ast
from pathlib import Path
from typing import Any

import numpy as np

from bots_baselines.launchers import Task, enter_clone, imported
from bots_env.adapters.runs import describe_run
from bots_env.errors import UsageError

_CONFIGS = Path("harl/configs/algos_cfgs")
_CONTINUOUS_ONLY = ("haddpg", "hatd3", "maddpg", "matd3")


def launch(task: Task, arguments: list[str]) -> Path:
    enter_clone("HARL", str(_CONFIGS / "happo.yaml"))
    args, algo_args = _read(arguments)
    algo, settings = args["algo"], task.scenario.settings
    if algo == "had3qn":
        task.check_discrete("HAD3QN")
    if algo in _CONTINUOUS_ONLY and not settings.continuous_actions:
        raise UsageError(f"{algo.upper()} needs --continuous-actions, before --.")
    if algo in ("had3qn", *_CONTINUOUS_ONLY) and not task.common_reward:
        raise UsageError(f"{algo.upper()} can learn only from a common reward.")
    if algo_args["render"]["use_render"]:
        raise UsageError("Leave out --use_render. To watch, use bots-env watch.")
    train = algo_args["train"]
    steps = train.get("episode_length") or train["train_interval"]
    if train["num_env_steps"] < steps * train["n_rollout_threads"]:
        raise UsageError("--num_env_steps is under one rollout, so HARL would not train.")
    task.vector(1, 0)  # to refuse before HARL makes the run's folder

    _register(task)
    # The critic of "EP" reads agent 0's reward and state alone.
    env_args = {"state_type": "EP" if task.common_reward else "FP"}
    runner = imported("harl.runners").RUNNER_REGISTRY[algo](args, algo_args, env_args)
    describe_run(runner.run_dir, "harl", runner.envs.batch, algo_args)
    runner.run()
    runner.save()  # HARL saves only when it evaluates
    runner.close()
    return Path(runner.run_dir)


def _register(task: Task) -> None:
    """Replace the functions that list environments, before the runners import them."""
    tools, name = imported("harl.utils.envs_tools"), task.scenario.name
    tools.make_train_env = lambda _, seed, worlds, __: task.vector(worlds, seed)
    tools.make_eval_env = lambda _, seed, worlds, __: task.vector(worlds, seed, "validation")
    tools.get_num_agents = lambda _, __, envs: envs.n_agents
    imported("harl.utils.configs_tools").get_task_name = lambda *_: name
    base = imported("harl.common.base_logger").BaseLogger
    logger = type("BotsLogger", (base,), {"get_task_name": lambda _: name})
    imported("harl.envs").LOGGER_REGISTRY["bots"] = logger
    vars(np).setdefault("int", int)  # which its off-policy evaluation uses, and numpy has dropped


def _read(arguments: list[str]) -> tuple[dict[str, str], dict[str, Any]]:
    """The flags of HARL's own script, which would ignore one that is misspelt."""
    parser = argparse.ArgumentParser(
        "bots-env launch harl GAME --", add_help=False, allow_abbrev=False
    )
    algos = sorted(file.stem for file in _CONFIGS.glob("*.yaml"))
    parser.add_argument("--algo", default="happo", choices=algos)
    parser.add_argument("--exp_name", default="test")
    args = vars(parser.parse_known_args(arguments)[0])
    algo_args = imported("yaml").safe_load((_CONFIGS / f"{args['algo']}.yaml").read_bytes())

    parser.add_argument("-h", "--help", action="help")
    defaults = {key: value for part in algo_args.values() for key, value in part.items()}
    for key, value in defaults.items():
        kind = str if value is None or isinstance(value, str) else literal
        parser.add_argument(f"--{key}", default=value, type=kind, metavar=repr(value))
    given = vars(parser.parse_args(arguments))
    chosen = {name: {key: given[key] for key in part} for name, part in algo_args.items()}
    return args | {"env": "bots"}, chosen


def literal(text: str) -> object:
    """Such as 0.5, True or [64, 64]. argparse names this function in its message."""
    try:
        return ast.literal_eval(text.strip().capitalize())
    except SyntaxError as error:
        raise ValueError(text) from error
