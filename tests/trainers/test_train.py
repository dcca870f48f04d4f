import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import bots_env
from bots_baselines import Learned
from bots_baselines.cli import main
from bots_baselines.training import ppo
from bots_baselines.training.recipe import Recipe
from bots_env import gatherers_v0
from bots_env.scenarios.gatherers import GatherersGame

SMALL = "--worlds 2 --rollout 8 --minibatch 40 --hidden 8 --max-cycles 32"


def train(flags, game="gatherers"):
    return main(["train", game, *SMALL.split(), *flags.split()])


def saved():
    return torch.load("policy.checkpoint.pt", weights_only=True)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "line_up"),
    [
        ("gatherers", "--red learner,raider --blue gatherer+learner"),
        ("friendly", "--agents learner,friendly"),
    ],
)
def test_training_writes_a_policy_that_plays_and_a_curve(name, line_up):
    assert train(f"{line_up} --decisions 400", name) == 0
    assert saved()["curve"]
    assert Path("policy.png").read_bytes().startswith(b"\x89PNG")
    flag = line_up.split()[0]
    assert main(["evaluate", name, flag, "policy.npz", "--episodes", "2"]) == 0


def test_a_short_run_learns_to_gather():
    flags = "--n-blue 0 --decisions 250000 --worlds 32 --hidden 64 --minibatch 512 --rate 0.003"
    assert main(["train", "gatherers", *flags.split()]) == 0
    settings = gatherers_v0.parallel_env(n_blue=0).settings
    trained, untrained = (
        bots_env.evaluate("gatherers", {"red": policy}, n_blue=0, episodes=50)
        for policy in (Learned(settings, file="policy.npz"), "random")
    )
    assert trained.compare(untrained).low > 2


def test_the_exported_policy_acts_as_the_torch_network_does():
    scenario = GatherersGame()
    model = ppo._make_model(scenario, [{"blue": "gatherer"}], Recipe(worlds=4))
    with torch.no_grad():
        model.policy.action_net.weight *= 50
        model.policy.log_std[:] = -30
    ppo.export(model, scenario).save("policy.npz")
    observations = model.env.reset()
    expected, _ = model.predict(observations, deterministic=True)
    assert np.abs(expected).max() > 0.1
    actions = Learned(scenario.settings, file="policy.npz")(observations)
    assert actions == pytest.approx(expected, abs=1e-5)


def test_an_interrupted_run_leaves_whole_files_and_resumes(monkeypatch):
    def interrupt(self):
        if self.model.num_timesteps >= 480:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ppo, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(ppo._Recorder, "_on_rollout_end", interrupt)
        assert train("--decisions 800") == 130
    assert {path.name for path in Path().iterdir()} == {"policy.npz", "policy.checkpoint.pt"}
    before = saved()
    assert before["decisions"] == 400
    assert train("--decisions 800") == 0
    after = saved()
    assert after["decisions"] == 800
    assert after["curve"][: len(before["curve"])] == before["curve"] != []
    assert after["optimiser"]["state"][0]["step"] == 2 * before["optimiser"]["state"][0]["step"]


def test_another_runs_checkpoint_or_a_damaged_one_is_refused_and_kept(capsys):
    train("--decisions 80")
    assert train("--decisions 160 --sight 90") == 2
    assert "sight=60.0, not 90.0" in capsys.readouterr().err
    assert saved()["decisions"] == 80
    Path("policy.checkpoint.pt").write_bytes(b"junk")
    assert train("--decisions 160") == 2
    assert "is damaged" in capsys.readouterr().err


def test_a_version_1_checkpoint_resumes():
    shutil.copy(Path(__file__).parents[1] / "samples/checkpoint-v1.pt", "policy.checkpoint.pt")
    before = saved()
    assert train("--decisions 320") == 0
    assert saved()["curve"][0] == before["curve"][0]
    assert (before["decisions"], saved()["decisions"]) == (160, 320)
