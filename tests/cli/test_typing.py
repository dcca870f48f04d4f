"""Flags as people type them do what was meant, or are answered with what to type."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from bots_baselines.cli.flags import read_flags
from bots_baselines.training.recipe import Recipe
from bots_env import PolicySpec
from tests.released.golden import SAMPLES

FILES = ["lr=0.1,seed=1.npz", "lr1e+3.npz", "a, b+c.npz"]


def parsed(flags):
    request = read_flags("train", Recipe, ["gatherers", *shlex.split(flags)])
    line_up = {team: PolicySpec.split(text) for team, text in request.line_up.items()}
    return request.options, request.scenario.settings, line_up


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--decisions 1e6", "--decisions 1000000"),
        ("--decisions=2.5E6 --seed 3.0", "--decisions 2500000 --seed 3"),
        ("--max_cycles 1,000,000 --n-food 1_0", "--max-cycles 1000000"),
        ("--max-cycles none", "--max-cycles None"),
        ("--max-cycles 5 --max-cycles 10,000", "--max-cycles 10000"),
        ("--hidden 64,64", "--hidden 64 64"),
        ("--hidden 64, 128 --drop-angle -90", "--drop-angle=-90 --hidden 64 128"),
        ("--hidden [64,64]", "--hidden 64 64"),
        ("--stationary-food false", "--no-stationary-food"),
        ("--stationary-food=0 --overwrite yes", "--no-stationary-food --overwrite"),
        ("--stationary-food --no-stationary-food --stationary-food", ""),
        ("--red raider, gatherer", "--red raider,gatherer"),
        ("--red raider , gatherer --blue ' idle'", "--red raider,gatherer --blue idle"),
    ],
)
def test_a_clear_spelling_is_understood(typed, meant):
    assert parsed(typed) == parsed(meant)
    assert parsed(meant) != parsed("") or not meant


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("--gamma 0,985", "without commas, such as 0.5"),
        ("--sight 1,500", "without commas, such as 0.5, 1500"),
        ("--width 1,000,000", "without commas"),
        ("--decisions 1.000", "type 1000 for thousands"),
        ("--decisions 12M", "such as 1000 or 1e3"),
        ("--decisions 1e999999999", "such as 1000 or 1e3"),
        ("--decisions nan", "such as 1000 or 1e3"),
        ("--hidden 1,024", "type 1024"),
        ("--stationary-food maybe", "takes true or false"),
        ("--red raider gatherer", "type a list as a,b"),
        ("--out my policy.npz", 'a name as "my policy.npz"'),
    ],
)
def test_an_unclear_one_is_answered_with_what_to_type(run, typed, advice):
    status, _, err = run(f"train gatherers {typed}")
    assert (status, err.count("\n"), advice in err) == (2, 1, True), err


def test_a_wrong_choice_is_answered_with_the_choices(run):
    status, _, err = run("train gatherers --reward Sparse")
    assert (status, "sparse" in err, "zero_sum" in err) == (2, True, True)


def test_the_other_commands_read_flags_alike(run):
    result = json.loads(run("evaluate gatherers --episodes 1,000 --max-cycles 1e0 --json true")[1])
    assert (result["episodes"], result["settings"]["max_cycles"]) == (1000, 1)
    assert "never mutual" in run("behaviours --only f1, F1 --effort 1e-2 --seed 1e3")[1]


@pytest.mark.parametrize("name", FILES)
def test_an_existing_file_is_that_file_whatever_is_in_its_name(run, name):
    shutil.copy(SAMPLES / "policy-v1.npz", name)
    short = "--episodes 2 --max-cycles 2 --json"
    line_up = json.loads(run(f"evaluate gatherers --red 'idle,{name},raider' {short}")[1])[
        "line_up"
    ]
    assert [*line_up.values()][:3] == ["idle", name, "raider"]
    table = json.loads(run(f"tournament gatherers --policies '{name},idle' {short}")[1])
    assert table["policies"] == [name, "idle"]
    assert PolicySpec.split(f"raider+idle,{name}+{name}", "+") == ["raider", f"idle,{name}", name]


@pytest.mark.parametrize("existing", ["policy.npz", "policy.png"])
def test_training_replaces_no_file_unasked(run, existing):
    shutil.copy(SAMPLES / "policy-v1.npz", existing)
    status, _, err = run("train gatherers")
    assert (status, f"{existing} exists" in err, "--overwrite" in err) == (2, True, True)
    assert Path(existing).read_bytes() == (SAMPLES / "policy-v1.npz").read_bytes()


def test_a_repeated_list_adds_up(run):
    flags = "--policies raider --episodes 2 --policies idle --max-cycles 1 --json"
    assert json.loads(run(f"tournament gatherers {flags}")[1])["policies"] == ["raider", "idle"]


def test_a_folder_for_plots_may_start_with_a_tilde(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert run("behaviours --only F1 --effort 0.01 --plots=~/plots")[0] == 0
    assert (tmp_path / "home/plots/F1.png").exists()
    assert not Path("~").exists()


def test_the_flags_of_messages_and_couriers_take_effect_or_are_refused(run):
    flags = "--shown-cycles 5 --told partner --message-noise .2 --vary shown_cycles=2..3"
    result = json.loads(run(f"evaluate couriers --episodes 1 --max-cycles 9 --json {flags}")[1])
    assert (result["settings"]["shown_cycles"], result["settings"]["message_noise"]) == (5, 0.2)
    assert result["results"][0]["drawn"]["shown_cycles"] in (2, 3)
    for flags in ("--message-bits 2", "--message_noise=0.1", "--vary message-noise=0.1,0.2"):
        status, _, errors = run(f"evaluate tag {flags}")
        assert (status, "Tag has no messages" in errors) == (2, True)
