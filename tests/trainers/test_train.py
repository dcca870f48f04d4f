import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import bots_env
from bots_baselines import Learned
from bots_baselines.cli import main
from bots_baselines.policy_file import PolicyFile
from bots_baselines.training import ppo
from bots_baselines.training.coach import Coach
from bots_baselines.training.model import export, make_model
from bots_baselines.training.recipe import Recipe
from bots_env import gatherers_v0
from bots_env.scenarios.gatherers import GatherersGame
from tests.cli.test_surroundings import shell

SAMPLE = Path(__file__).parents[1] / "samples/policy-v1.npz"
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


@pytest.mark.parametrize("critic", ["central", "local"])
def test_the_exported_policy_acts_as_the_torch_network_does(critic):
    scenario = GatherersGame()
    model = make_model(scenario, [{"blue": "gatherer"}], Recipe(worlds=4, critic=critic))
    with torch.no_grad():
        model.policy.action_net.weight *= 50
        model.policy.log_std[:] = -30
    export(model, scenario).save("policy.npz")
    observations = model.env.reset()
    expected, _ = model.predict(observations, deterministic=True)
    assert np.abs(expected).max() > 0.1
    actions = Learned(scenario.settings, file="policy.npz")(observations[:, :93])
    assert actions == pytest.approx(expected, abs=1e-5)


def test_an_interrupted_run_leaves_whole_files_and_resumes(monkeypatch):
    def interrupt(self):
        if self.model.num_timesteps >= 480:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ppo, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(Coach, "_on_rollout_end", interrupt)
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


def test_a_version_1_checkpoint_resumes_with_its_own_command_time_after_time(capsys):
    shutil.copy(SAMPLE.with_name("checkpoint-v1.pt"), "policy.checkpoint.pt")
    before = saved()
    for decisions in (320, 480):
        assert train(f"--decisions {decisions}") == 0
        assert (saved()["curve"][0], saved()["decisions"]) == (before["curve"][0], decisions)
        assert before["run"].items() <= saved()["run"].items()
    steps = [each["optimiser"]["state"][0]["step"] for each in (before, saved())]
    assert (before["decisions"], steps[1]) == (160, 3 * steps[0])
    assert train("--decisions 560 --critic central") == 2
    assert "critic=local, not central" in capsys.readouterr().err
    assert train("--decisions 80 --seed 1 --overwrite") == 0
    assert (saved()["run"]["critic"], saved()["run"]["epochs"]) == ("central", Recipe.epochs)


def test_a_version_2_checkpoint_resumes_with_its_league():
    shutil.copy(SAMPLE.with_name("checkpoint-v2.pt"), "policy.checkpoint.pt")
    before = saved()
    assert train("--league gatherer raider --snapshot-every 160 --fade 1e7 --decisions 480") == 0
    after = saved()
    assert after["curve"][: len(before["curve"])] == before["curve"] != []
    assert before["league"]["snapshots"].keys() == {"snapshot 160", "snapshot 320"}
    for label, contents in before["league"]["snapshots"].items():
        old, new = map(PolicyFile.from_bytes, (contents, after["league"]["snapshots"][label]))
        assert np.array_equal(old.weights[0], new.weights[0])


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_the_opponents_file_is_replaced_only_with_overwrite():
    shutil.copy(SAMPLE, "policy.npz")
    assert train("--blue policy.npz --decisions 80") == 2
    assert contents() == {"policy.npz": SAMPLE.read_bytes()}
    assert train("--blue policy.npz --decisions 80 --overwrite") == 0
    after = contents()
    assert after["policy.npz"] != SAMPLE.read_bytes()
    assert train("--blue policy.npz --decisions 160 --overwrite") == 2  # its opponent is gone
    assert contents() == after


def test_ctrl_c_between_the_checkpoint_and_the_policy_leaves_a_run_that_resumes(monkeypatch):
    def interrupted(*_):
        monkeypatch.setattr(PolicyFile, "save", save)
        raise KeyboardInterrupt

    train("--decisions 80")
    save = PolicyFile.save
    monkeypatch.setattr(PolicyFile, "save", interrupted)
    assert train("--decisions 160") == 130
    assert train("--decisions 240") == 0


def test_overwrite_resumes_its_own_run_and_starts_afresh_over_another():
    train("--decisions 160")
    curve = saved()["curve"]
    assert train("--decisions 240 --overwrite") == 0
    assert saved()["curve"][: len(curve)] == curve != []
    assert train("--decisions 80 --sight 90 --overwrite") == 0
    assert (saved()["decisions"], saved()["run"]["sight"]) == (80, 90)


def test_a_resume_notices_a_changed_opponent_and_a_foreign_policy_in_its_place(capsys):
    shutil.copy(SAMPLE, "lr1e+3.npz")
    command = "--blue raider+idle,lr1e+3.npz --decisions"
    assert train(f"{command} 80") == train(f"{command.replace(',', ', ')} 160") == 0
    own = Path("policy.npz").read_bytes()
    for name, new, old, message in (
        ("lr1e+3.npz", own, SAMPLE.read_bytes(), "lr1e+3.npz has changed"),
        ("policy.npz", SAMPLE.read_bytes(), own, "policy.npz is not the policy of"),
    ):
        Path(name).write_bytes(new)
        before = contents()
        assert train(f"{command} 240") == 2
        assert (message in capsys.readouterr().err, contents()) == (True, before)
        Path(name).write_bytes(old)


def test_a_second_training_with_the_same_out_is_refused(monkeypatch):
    def start_another(_):
        command = [Path(sys.executable).with_name("bots-env"), "train", "gatherers", *SMALL.split()]
        others.append(subprocess.run([*command, "--decisions", "80"], capture_output=True))

    others = []
    monkeypatch.setattr(Coach, "_on_rollout_end", start_another)
    assert train("--decisions 80") == 0
    assert [(other.returncode, b"Another training" in other.stderr) for other in others] == [
        (2, True)
    ]
    assert set(contents()) == {"policy.npz", "policy.checkpoint.pt", "policy.png"}


@pytest.mark.parametrize("part", ["log_std", "action_net.bias"])
@pytest.mark.parametrize("when", ["_on_rollout_start", "_on_rollout_end", "_on_training_end"])
def test_a_diverged_training_ends_in_one_line_and_keeps_the_last_good_files(
    part, when, monkeypatch, capsys
):
    train("--decisions 80")
    before, _ = contents(), capsys.readouterr()
    spoil = lambda self: self.model.policy.get_parameter(part).data.fill_(np.nan)  # noqa: E731
    monkeypatch.setattr(Coach, when, spoil)
    assert train("--decisions 160") == 2
    assert "has diverged" in capsys.readouterr().err.splitlines()[-1]
    assert contents() == before


def test_a_full_disk_or_too_little_memory_ends_a_training_in_one_line(monkeypatch, capsys):
    status, _, errors = shell(f"ulimit -f 8; bots-env train gatherers {SMALL} --decisions 80", ".")
    assert (status, errors[-1], contents()) == (
        2,
        "bots-env: policy.checkpoint.pt: File too large.",
        {},
    )
    monkeypatch.setattr(Coach, "_on_rollout_end", lambda _: torch.empty(2**50))
    assert train("--decisions 80") == 2
    assert "Out of memory" in capsys.readouterr().err


def test_a_run_may_vary_and_is_resumed_only_with_the_same_ranges(capsys):
    assert train("--vary n_red=2,3 --decisions 100") == 2
    assert "red_2 may be absent" in capsys.readouterr().err
    for decisions in (100, 200):
        assert train(f"--vary n_blue=2..5 sight=40,90 --decisions {decisions}") == 0
    assert train("--vary n_blue=2..4 sight=40,90 --decisions 300") == 2
    assert "belongs to a run with vary=" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--win-reward 5", "--vary sight=40..90"])
def test_a_run_from_before_a_setting_existed_has_its_default(flag, capsys):
    assert train("--decisions 100") == 0
    contents = saved()
    del contents["run"]["win_reward"], contents["run"]["vary"]
    torch.save(contents, "policy.checkpoint.pt")
    assert train(f"{flag} --decisions 200") == 2
    assert "belongs to a run with" in capsys.readouterr().err
    assert train("--decisions 200") == 0


@pytest.mark.parametrize("game", ["tag", "tests.test_changed_games:Bump"])
def test_tag_and_a_users_game_can_be_trained(game):
    assert train("--decisions 100", game) == 0
    flag = "--agents" if game == "tag" else "--red"
    assert main(["evaluate", game, flag, "policy.npz", "--episodes", "2"]) == 0
