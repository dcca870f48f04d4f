import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

import bots_env
from bots_baselines import Learned
from bots_baselines.cli import main
from bots_baselines.policy_file import PolicyFile
from bots_baselines.training import ppo
from bots_baselines.training.ppo import Coach
from bots_baselines.training.recipe import Recipe
from bots_env import gatherers_v0
from tests.cli.test_surroundings import shell

SAMPLE = Path(__file__).parents[1] / "samples/policy-v1.npz"
SMALL = "--worlds 2 --rollout 8 --minibatch 40 --hidden 8 --max-cycles 32"
FILES = {"policy.npz", "policy.checkpoint.pt", "policy.csv", "policy.png"}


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


def test_an_interrupted_run_leaves_whole_files_and_resumes(monkeypatch):
    def interrupt(self):
        if self.model.num_timesteps >= 480:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ppo, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(Coach, "_on_rollout_end", interrupt)
        assert train("--decisions 800") == 130
    assert {path.name for path in Path().iterdir()} == FILES - {"policy.png"}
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
        flags = saved()["flags"] | {"game": saved()["game"], "line_ups": ["learner v gatherer"]}
        assert before["run"].items() <= flags.items()
    steps = [each["optimiser"]["state"][0]["step"] for each in (before, saved())]
    assert (before["decisions"], steps[1]) == (160, 3 * steps[0])
    assert train("--decisions 560 --critic central") == 2
    assert "critic=local, not central" in capsys.readouterr().err
    assert train("--decisions 80 --seed 1 --overwrite") == 0
    assert (saved()["flags"]["critic"], saved()["flags"]["epochs"]) == ("central", Recipe.epochs)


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
    assert (saved()["decisions"], saved()["flags"]["sight"]) == (80, 90)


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
    assert set(contents()) == FILES


@pytest.mark.parametrize(
    ("flags", "part"),
    [
        ("", "log_std"),
        ("", "action_net.bias"),
        ("--no-continuous-actions", "action_net.bias"),
        ("--memory 4", "lstm_actor.bias_ih_l0"),
    ],
)
@pytest.mark.parametrize("when", ["_on_rollout_start", "_on_rollout_end", "_on_training_end"])
def test_a_diverged_training_ends_in_one_line_and_keeps_the_last_good_files(
    flags, part, when, monkeypatch, capsys
):
    train(f"--decisions 80 {flags}")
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


@pytest.mark.parametrize("flag", ["--win-reward 5", "--vary sight=40..90", "--team-share 0.5"])
def test_a_run_from_before_a_setting_existed_has_its_default(flag, capsys):
    shutil.copy(SAMPLE.with_name("checkpoint-v1.pt"), "policy.checkpoint.pt")
    assert train(f"{flag} --decisions 200") == 2
    assert "belongs to a run with" in capsys.readouterr().err
    assert train("--decisions 200") == 0
    flags = saved()["flags"]
    assert (flags["win_reward"], flags["vary"], flags["team_share"]) == (0, {}, 0)
    assert (flags["critic"], flags["fade"]) == ("local", 10_000_000)


@pytest.mark.parametrize("game", ["tag", "tests.test_changed_games:Bump"])
def test_tag_and_a_users_game_can_be_trained(game):
    assert train("--decisions 100", game) == 0
    flag = "--agents" if game == "tag" else "--red"
    assert main(["evaluate", game, flag, "policy.npz", "--episodes", "2"]) == 0


@pytest.mark.parametrize("sample", ["checkpoint-v1.pt", "checkpoint-v2.pt"])
def test_a_stored_checkpoint_goes_on_under_the_rules_that_it_was_made_with(sample, capsys):
    shutil.copy(SAMPLE.with_name(sample), "policy.checkpoint.pt")
    assert train("--decisions 480 --reward net") == 2
    assert "reward=dense, not net" in capsys.readouterr().err
    assert main(["train", "gatherers", "--decisions", "480"]) == 0
    assert (saved()["flags"]["reward"], saved()["flags"]["blocked_drop"]) == ("dense", "hold")
    assert train("--decisions 80 --seed 1 --overwrite") == 0
    assert (saved()["flags"]["reward"], saved()["flags"]["blocked_drop"]) == ("net", "beyond")


@pytest.mark.parametrize("decisions", [1, 80, 200])
def test_every_update_learns(decisions, monkeypatch):
    rates, update = [], PPO.train

    def spied(model):
        before = model.policy.action_net.weight.clone()
        update(model)
        rates.append(model.policy.optimizer.param_groups[0]["lr"])
        assert not torch.equal(before, model.policy.action_net.weight)

    monkeypatch.setattr(PPO, "train", spied)
    assert train(f"--decisions {decisions} --critic local") == 0
    assert rates == pytest.approx([0.001 * (1 - k / decisions) for k in range(0, decisions, 80)])


@pytest.mark.parametrize("changed", ["foe.py", "foe_model.py", "weights.txt"])
@pytest.mark.parametrize("entry", ["foe.py:Foe", "foe:Foe"])
def test_a_resume_notices_a_change_to_what_the_opponent_reads(entry, changed, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("foe", "foe_model"):
        sys.modules.pop(name, None)
    Path("foe.py").write_text("from foe_model import Foe\n")
    Path("foe_model.py").write_text("def Foe(settings, file):\n    return lambda x: x[..., :3]\n")
    Path("weights.txt").write_text("1\n")
    flags = f"--blue {entry}('weights.txt') --decisions"
    assert (train(f"{flags} 80"), train(f"{flags} 160")) == (0, 0)
    Path(changed).write_text(Path(changed).read_text("utf-8") + "2\n")
    assert train(f"{flags} 240") == 2
    assert "has changed since" in capsys.readouterr().err


def test_a_resumed_run_replaces_its_own_curve_and_no_other(capsys):
    assert (train("--decisions 80"), train("--decisions 160")) == (0, 0)
    assert train("--decisions 80 --out other.npz") == 0
    for foreign in (b"mine", Path("other.png").read_bytes()):
        Path("policy.png").write_bytes(foreign)
        assert train("--decisions 240") == 2
        assert "policy.png is not the curve" in capsys.readouterr().err
        assert (Path("policy.png").read_bytes(), saved()["decisions"]) == (foreign, 160)
    assert train("--decisions 240 --overwrite") == 0


def test_a_flag_that_is_left_out_takes_the_checkpoints_value(caplog):
    shutil.copy(SAMPLE, "a v b.npz")
    own = "--reward dense --no-stationary-food --n-food 12 --vary n_food=2..12 sight=40,90 --seed 3"
    own += " --league raider --blue league+learner --red learner,idle"
    command = ["train", "gatherers", *SMALL.split(), *own.split()]
    command[-1] += "+learner,a v b.npz"
    assert main([*command, "--decisions", "160", "--out", "typed.npz"]) == 0
    for suffix in (".npz", ".checkpoint.pt"):
        shutil.copy(f"typed{suffix}", f"policy{suffix}")
    assert main([*command, "--decisions", "600", "--out", "typed.npz"]) == 0
    assert main(["train", "gatherers", "--decisions", "600"]) == 0
    assert "reward=dense" in caplog.text
    typed = torch.load("typed.checkpoint.pt", weights_only=True)
    assert (saved()["flags"], saved()["decisions"]) == (typed["flags"], typed["decisions"])
    torch.testing.assert_close(saved()["network"], typed["network"], rtol=0, atol=0)


def test_an_interrupted_run_goes_on_to_the_decisions_that_it_was_asked_for(monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ppo, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(Coach, "_on_rollout_end", interrupt)
        assert train("--decisions 240") == 130
    assert (main(["train", "gatherers"]), saved()["decisions"]) == (0, 240)


@pytest.mark.parametrize(
    ("game", "flag", "found"),
    [
        ("gatherers", "--no-stationary-food", "stationary_food=True, not False"),
        ("gatherers", "--reward net", "reward=dense, not net"),
        ("gatherers", "--blue gatherer", "blue=raider, not gatherer"),
        ("gatherers", "--league idle", "league=(), not ('idle',)"),
        ("tag", "", "game=gatherers_v0, not tag_v0"),
    ],
)
def test_a_flag_that_is_given_must_have_the_checkpoints_value(game, flag, found, capsys):
    assert train("--decisions 80 --reward dense --blue raider") == 0
    before = contents()
    assert train(f"--decisions 160 {flag}", game) == 2
    assert (found in capsys.readouterr().err, contents()) == (True, before)


@pytest.mark.parametrize("flag", ["", "--overwrite"])
def test_a_run_whose_opponent_is_missing_says_so_and_is_kept(flag, capsys):
    shutil.copy(SAMPLE, "foe.npz")
    assert train("--blue foe.npz --decisions 80") == 0
    Path("foe.npz").unlink()
    before = contents()
    assert train(f"--decisions 160 {flag}") == 2
    assert re.search(r"cannot be resumed.*foe\.npz.*choose another --out", capsys.readouterr().err)
    assert contents() == before


def test_overwrite_starts_afresh_if_the_game_now_refuses_a_stored_setting(capsys):
    assert train("--decisions 80") == 0
    stored = saved()
    stored["flags"]["reward"] = "since_renamed"
    torch.save(stored, "policy.checkpoint.pt")
    assert train("--decisions 160") == 2
    assert re.search(r"checkpoint\.pt.*since_renamed.*--overwrite", capsys.readouterr().err)
    assert (train("--decisions 160 --overwrite"), saved()["flags"]["reward"]) == (0, "net")


def test_a_start_is_trained_gently_unless_its_run_began_otherwise():
    def trained(flags):
        assert train(f"--start {SAMPLE} --hidden 4 {flags}") == 0
        return saved()["flags"]["rate"], saved()["flags"]["fade"]

    assert trained("--decisions 80 --rate 0.002 --fade 4e6") == (2e-3, 4e6)
    assert trained("--decisions 160") == (2e-3, 4e6)
    assert trained("--decisions 80 --seed 1 --overwrite") == (1e-3, 0)
