"""BenchMARL: MAPPO for the five red seats against the script, with a critic that sees the state."""

from pathlib import Path

import torch
import tyro
from benchmarl.algorithms import MappoConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig

import bots_env
from bots_env.adapters.benchmarl import task


def main(
    frames: int = 1_638_400,
    worlds: int = 256,
    episodes: int = 1000,
    seed: int = 0,
    folder: Path = Path("runs"),
) -> Experiment:
    torch.set_num_threads(1)  # a second does not pay for networks this small
    config = ExperimentConfig.get_from_yaml()
    config.max_n_frames, config.lr, config.gamma = frames, 2e-3, 0.985
    config.on_policy_n_envs_per_worker = worlds
    config.on_policy_collected_frames_per_batch = 32 * worlds
    config.on_policy_minibatch_size, config.on_policy_n_minibatch_iters = worlds, 1
    config.loggers, config.evaluation, config.create_json = ["csv"], False, False
    config.save_folder, config.checkpoint_at_end = str(folder), True
    config.exclude_buffer_from_checkpoint = True
    folder.mkdir(parents=True, exist_ok=True)

    mappo = MappoConfig.get_from_yaml()
    mappo.entropy_coef, mappo.lmbda, mappo.use_tanh_normal = 0.005, 0.85, False
    mappo.share_param_critic = False  # each agent has its own reward, so it needs its own value
    network = MlpConfig([128, 64], torch.nn.Linear, torch.nn.ReLU)

    game = task("gatherers", bots={"blue": "gatherer"}, hold=4, threads=1)
    experiment = Experiment(game, mappo, network, seed, config)
    experiment.run()

    (checkpoint,) = (experiment.folder_name / "checkpoints").iterdir()
    entry = f'mappo=bots_env.adapters.benchmarl:trained("{checkpoint.as_posix()}")'
    print("margin", bots_env.evaluate("gatherers", {"red": entry}, episodes=episodes).margin)
    print(f"bots-env watch gatherers --red '{entry}'")
    return experiment


if __name__ == "__main__":
    tyro.cli(main)
