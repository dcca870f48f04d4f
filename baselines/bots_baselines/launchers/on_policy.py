"""Runs the SMAC runner of on-policy, the reference MAPPO. Its own script knows only SMAC."""

import itertools
from argparse import Namespace
from pathlib import Path

import numpy as np

from bots_baselines.launchers import Task, enter_clone, imported
from bots_env.adapters.runs import describe_run
from bots_env.errors import UsageError

_UNREAD = (
    "env_name",
    "use_render",
    "use_obs_instead_of_state",
    "use_stacked_frames",
    "stacked_frames",
)


def launch(task: Task, arguments: list[str]) -> Path:
    enter_clone("on-policy", "onpolicy/config.py", unused=("wandb",))
    task.check_discrete("on-policy's SMAC runner")
    args, torch = _read(task, arguments), imported("torch")
    is_shared = args.share_policy and args.algorithm_name not in ("happo", "hatrpo")
    module = imported(f"onpolicy.runner.{'shared' if is_shared else 'separated'}.smac_runner")

    envs = task.vector(args.n_rollout_threads, args.seed)
    eval_envs = task.vector(args.n_eval_rollout_threads, args.seed, "validation")
    runs = Path("results", args.map_name, args.algorithm_name, args.experiment_name)
    folder = next(f for k in itertools.count(1) if not (f := runs / f"run{k}").exists())
    describe_run(folder, "on-policy", envs.batch, vars(args))

    torch.set_num_threads(args.n_training_threads)
    torch.manual_seed(args.seed)
    np.random.seed(args.seed)  # noqa: NPY002
    torch.backends.cudnn.deterministic = args.cuda_deterministic
    device = torch.device("cuda" if args.cuda and torch.cuda.is_available() else "cpu")
    parts = {"envs": envs, "eval_envs": eval_envs, "num_agents": envs.n_agents}
    runner = module.SMACRunner({"all_args": args, "device": device, "run_dir": folder, **parts})
    runner.run()
    runner.writter.export_scalars_to_json(str(folder / "logs/summary.json"))
    runner.writter.close()
    return folder


def _read(task: Task, arguments: list[str]) -> Namespace:
    """Its own flags. Time limits are not taken for true ends, and Weights & Biases is off."""
    parser = imported("onpolicy.config").get_config()
    parser.set_defaults(use_proper_time_limits=True, use_wandb=False, env_name="bots")
    args: Namespace = parser.parse_args(arguments, Namespace(map_name=task.scenario.name))
    name = args.algorithm_name
    if name.startswith("mat"):
        raise UsageError("on-policy's MAT computes no advantages once it allows for time limits.")
    if args.n_eval_rollout_threads > 1:
        raise UsageError("on-policy's evaluation mixes up several worlds. Leave it with one.")
    for flag in _UNREAD:
        if vars(args).get(flag) != parser.get_default(flag):
            raise UsageError(f"Leave out --{flag}, which on-policy's runner would not follow here.")
    if args.num_env_steps < args.episode_length * args.n_rollout_threads:
        raise UsageError("--num_env_steps is under one rollout, so on-policy would not train.")

    if args.use_naive_recurrent_policy or (name == "rmappo" and not args.use_recurrent_policy):
        raise UsageError("Choose memory with --algorithm_name: rmappo has it, and mappo has none.")
    args.use_recurrent_policy = name == "rmappo"
    return args
