"""Made tests/samples/benchmarl-v1 with the first release that had BenchMARL. Never run it again."""

import contextlib
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import torch
from benchmarl.algorithms import IppoConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import GruConfig, MlpConfig

from bots_env import gatherers_v0
from bots_env.adapters.benchmarl import task, trained


def main(sample: Path) -> None:
    config = ExperimentConfig.get_from_yaml()
    config.on_policy_n_envs_per_worker, config.on_policy_collected_frames_per_batch = 2, 16
    config.on_policy_minibatch_size, config.on_policy_n_minibatch_iters = 16, 1
    config.max_n_frames, config.loggers, config.evaluation = 16, [], False
    config.checkpoint_at_end = config.exclude_buffer_from_checkpoint = True
    gru = GruConfig.get_from_yaml()
    gru.hidden_size, gru.mlp_num_cells = 2, []
    critic = MlpConfig([], torch.nn.Linear, torch.nn.Tanh)
    game = task("gatherers", bots={"blue": "gatherer"}, hold=4, max_cycles=22)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        experiment = Experiment(game, IppoConfig.get_from_yaml(), gru, 0, config, critic)
        experiment.run()
        shutil.copytree(experiment.folder_name, sample)

    policy = trained(gatherers_v0.parallel_env().settings, experiment, deterministic=True)
    batch = gatherers_v0.batch_env(2, bots={"red": policy, "blue": "gatherer"})
    batch.reset(0)
    for _ in range(6):  # to the middle of a hold
        batch.step()
    stored = pickle.dumps(batch)
    for _ in range(12):
        batch.step()
    (sample / "seated.pickle").write_bytes(pickle.dumps((stored, batch.state().tolist())))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
