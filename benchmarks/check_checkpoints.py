"""Trains briefly in each research trainer, and compares its own evaluation's actions with ours."""

import contextlib
import multiprocessing
import os
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
import tyro

from bots_baselines import cli
from bots_env import CouriersSettings
from bots_env.adapters import epymarl, mappo
from bots_env.adapters.checkpoints import trained

CLONES = {"epymarl": "epymarl", "on-policy": "on-policy", "harl": "HARL"}
GAME = "couriers --n-agents 2 --max-cycles 80"
SHORT = {
    "epymarl": "t_max=200 batch_size=2 buffer_size=2 test_nepisode=2 hidden_dim=8 seed=1",
    "on-policy": "--n_rollout_threads 2 --episode_length 20 --num_env_steps 80 --hidden_size 8 "
    "--gain 1 --use_eval --eval_interval 1 --eval_episodes 1",
    "harl": "--n_rollout_threads 2 --num_env_steps 80 --n_eval_rollout_threads 1 --eval_episodes 1",
}
ON = "--episode_length 20 --eval_interval 1 --hidden_sizes [8,6] --gain 1"
OFF = "--warmup_steps 80 --eval_interval 40 --train_interval 20 --batch_size 8 --buffer_size 400"

# Each case's trainer, our flags, and its own.
CASES = {
    "qmix": ("epymarl", "", "--config=qmix with"),
    "iql-gru": ("epymarl", "", "--config=iql with obs_last_action=True"),
    "vdn-alike": ("epymarl", "", "--config=vdn with obs_agent_id=False"),
    "iql-apart": ("epymarl", "--no-common-reward", "--config=iql_ns with use_rnn=True"),
    "mappo-sampling": ("epymarl", "", "--config=mappo with batch_size_run=2"),
    "rmappo": ("on-policy", "", "--algorithm_name rmappo --recurrent_N 2"),
    "mappo-tanh": ("on-policy", "--no-common-reward", "--algorithm_name mappo --use_ReLU"),
    "rmappo-apart": ("on-policy", "", "--algorithm_name rmappo --share_policy"),
    "happo": ("harl", "", f"{ON} --use_recurrent_policy true --activation_func tanh"),
    "happo-box": ("harl", "--continuous-actions --no-common-reward", ON),
    "mappo-shared": ("harl", "", f"--algo mappo {ON}"),
    "hasac": ("harl", "", f"--algo hasac {OFF} --hidden_sizes [8,6] --gain 1"),
    "hasac-box": ("harl", "--continuous-actions", f"--algo hasac {OFF} --hidden_sizes [8,6]"),
    "hatd3": ("harl", "--continuous-actions", f"--algo hatd3 {OFF} --hidden_sizes [8,6]"),
    "had3qn": (
        "harl",
        "",
        f"--algo had3qn {OFF} --base_hidden_sizes [8] --dueling_v_hidden_sizes [4] "
        "--dueling_a_hidden_sizes [6]",
    ),
}


def main(clones: Path, only: str = "", keep: Path | None = None) -> None:
    """`clones` has the folders epymarl, on-policy and HARL. `keep` gets each run, as a sample."""
    for name in (name for name in CASES if only in name):
        with tempfile.TemporaryDirectory() as folder:
            run = Path(folder, name)
            for part in (train, evaluate) if CASES[name][0] == "epymarl" else (train,):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    pool.submit(part, clones.resolve(), run).result()
            print(f"{name}: {compare(run)}")
            if keep:
                shutil.copytree(run, keep / name)


def train(clones: Path, run: Path, more: str = "") -> None:
    """Copies to `run` what `trained` needs, and the last episode that the trainer has played."""
    trainer, ours, theirs = CASES[run.name]
    os.chdir(clones / CLONES[trainer])
    multiprocessing.set_start_method("fork", force=True)  # for EPyMARL's workers
    episode = watch(epymarl.BotsEnv if trainer == "epymarl" else mappo.ShareVecEnv)
    earlier = set(Path("results").rglob("bots_env.json"))
    command = f"launch {trainer} {GAME} {ours} -- {theirs} {SHORT[trainer]} {more}"
    with Path(os.devnull).open("w") as null, contextlib.redirect_stdout(null):
        if cli.main(command.split()):
            raise RuntimeError(f"bots-env {command} has failed.")
    for file in set(Path("results").rglob("bots_env.json")) - earlier:
        unused = ("logs", "*.txt", "config.json", "*critic*", "target*", "v*norm*", "*opt.th")
        shutil.copytree(file.parent, run, ignore=shutil.ignore_patterns(*unused, "mixer.th"))
    if episode["actions"]:
        np.savez_compressed(run / "episode.npz", **{k: np.array(v) for k, v in episode.items()})


def evaluate(clones: Path, run: Path) -> None:
    """EPyMARL evaluates a checkpoint in a run of its own, which also loads the learner's files."""
    own = max((clones / "epymarl/results/models").iterdir(), key=lambda path: path.stat().st_mtime)
    for file in own.rglob("agent.th"):  # as trained so briefly, it would take one action throughout
        weights = {name: torch.randn_like(each) for name, each in torch.load(file).items()}
        for copy in (file, run / file.relative_to(own)):
            torch.save(weights, copy)
    link = run.parent / "checkpoints"
    link.symlink_to(own)
    train(clones, run, f"evaluate=True checkpoint_path={link} runner=episode batch_size_run=1")


def watch(kind: type) -> dict[str, list]:
    """What the agents of the environment that was reset last have seen and done since."""
    episode, reset, step = {"observations": [], "actions": []}, kind.reset, kind.step
    last = {}

    def saw(env, result):
        if env is last["env"]:
            last["seen"] = np.reshape(result[0], (-1, 2, env.batch.layout.size))[0]
            torch.manual_seed(len(episode["actions"]))  # so that we can draw the same sample
        return result

    def watched_reset(env):
        last["env"], episode["observations"], episode["actions"] = env, [], []
        return saw(env, reset(env))

    def watched_step(env, actions):
        if env is last["env"]:
            episode["observations"].append(last["seen"])
            shape = (-1, 2, *env.batch.settings.action_shape)
            episode["actions"].append(np.reshape(np.asarray(actions), shape)[0])
        return saw(env, step(env, actions))

    kind.reset, kind.step = watched_reset, watched_step
    return episode


def compare(run: Path) -> str:
    policy, episode = trained(CouriersSettings(), run), np.load(run / "episode.npz")
    memory, ours = np.zeros((1, 2, policy.size), np.float32), []
    for k, seen in enumerate(episode["observations"]):
        torch.manual_seed(k)
        actions, memory = policy(seen[None], memory)
        ours.append(actions[0])
    same = np.isclose(ours, episode["actions"], atol=1e-5)
    return f"{same.sum()} of {same.size} the same, with {len(np.unique(ours))} different values"


if __name__ == "__main__":
    tyro.cli(main)
