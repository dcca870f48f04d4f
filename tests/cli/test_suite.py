import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import bots_env
from bots_baselines.cli.suite import add_method


def test_the_table_has_each_task_and_the_score(run):
    status, out, _ = run("suite tag --policy [b]mine=tagger --episodes 3")
    assert status == 0
    assert all(text in out for text in ("policy: [b]mine", "among-dodgers", "Interquartile mean"))


def test_several_policies_are_runs_in_both_kinds_of_json(run):
    command = "suite tag --policy tagger, dodger --policy idle --episodes 2 --json"
    status, out, _ = run(f"{command} --marl-eval runs.json --method Mine")
    result, stored = json.loads(out), json.loads(Path("runs.json").read_bytes())
    assert (status, result["runs"]) == (0, ["tagger", "dodger", "idle"])
    assert result["score"]["low"] < result["score"]["mean"] < result["score"]["high"]
    for task in result["tasks"]:
        runs = stored["tag_v0-suite-1"][task["name"]]["Mine"].values()
        means = [sum(each["absolute_metrics"]["raw"]) / 2 for each in runs]
        assert means == pytest.approx(task["runs"])


def test_marl_evals_file_gains_each_method_and_loses_nothing(run):
    command = "suite tag --episodes 2 --marl-eval all.json --policy"
    assert run(f"{command} tagger")[0] == run(f"{command} idle")[0] == 0
    stored = Path("all.json").read_bytes()
    assert [*json.loads(stored)["tag_v0-suite-1"]["many-its"]] == ["tagger", "idle"]
    for contents, message in [
        (stored, "has idle on tag_v0-suite-1 already"),
        (b'{"rate": 0.1}', "is not a file for marl-eval"),
        (stored[:-9], "is not a file for marl-eval"),
        (b"\xff", "is not a file for marl-eval"),
    ]:
        Path("all.json").write_bytes(contents)
        status, out, errors = run(f"{command} idle")
        assert (status, out, message in errors) == (2, "", True)
        assert Path("all.json").read_bytes() == contents


@pytest.mark.parametrize(
    ("flags", "message"),
    [("idle random", "tagger in all.json has 1 and idle has 2"), ("Tagger=idle", "has tagger on")],
)
def test_a_method_that_marl_eval_would_misread_is_refused_before_the_play(run, flags, message):
    command = "suite tag --episodes 1 --marl-eval all.json --policy"
    run(f"{command} tagger")
    stored = Path("all.json").read_bytes()
    status, out, errors = run(f"{command} {flags}")
    assert (status, out, message in errors) == (2, "", True)
    assert Path("all.json").read_bytes() == stored


def test_a_quick_look_is_not_set_beside_a_whole_score(run):
    run("suite tag --episodes 1 --marl-eval all.json --policy tagger")
    status, _, errors = run("suite tag --marl-eval all.json --policy idle")
    assert (status, "has not played 400 episodes" in errors) == (2, True)


def test_methods_that_are_added_at_once_are_all_there(tmp_path):
    result, path = bots_env.suite("tag", "idle", episodes=1), tmp_path / "one.json"
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda method: add_method(path, result, method), "abcdefgh"))
    assert set(json.loads(path.read_bytes())[result.suite.name]["many-its"]) == set("abcdefgh")
    assert [*tmp_path.iterdir()] == [path]


def test_a_maker_of_policies_without_its_brackets_is_told_so(run):
    Path("maker.py").write_text("def load(settings):\n    return abs\n")
    assert "put () after its name" in run("suite tag --policy maker:load --episodes 1")[2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "as in --policy gatherer"),
        ("--policy idle --sight 90", "--sight"),
        ("--policy idle --method mine", "Add --marl-eval"),
        ("--policy idle --marl-eval policy.npz", "must name a .json file"),
        ("--policy idle --marl-eval no/such.json", "Cannot write no/such.json"),
        ("--policy idle --marl-eval a.json --method a,b", "no comma"),
    ],
)
def test_a_flag_that_cannot_take_effect_is_refused(run, flags, message):
    status, _, errors = run(f"suite gatherers {flags}")
    assert (status, message in errors, [*Path().iterdir()]) == (2, True, [])


def test_couriers_has_seven_tasks_that_may_have_policies_of_their_own(run):
    command = "suite couriers --episodes 2 --policy random,idle --marl-eval c.json --json"
    status, out, _ = run(f"{command} --by-task tell=courier idle tell_and_remember=a=idle,courier")
    policies = {task["name"]: task["policies"] for task in json.loads(out)["tasks"]}
    assert (status, policies["tell"]) == (0, ["courier", "idle"])
    assert (policies["tell-and-remember"], policies["crowd"]) == (
        ["a", "courier"],
        ["random", "idle"],
    )
    stored = json.loads(Path("c.json").read_bytes())["couriers_v0-suite-1"]
    assert (len(stored), [*stored["tell"]["random"]]) == (7, ["run_1", "run_2"])
    for flags, message in (("courier", "takes a task and ="), ("tell=", "no policy after tell=")):
        status, _, errors = run(f"suite couriers --policy idle --by-task {flags}")
        assert (status, message in errors) == (2, True)


def test_a_comma_may_part_two_tasks(run):
    flags = "--policy idle,random --by-task tell=courier,old=idle,noisy=random,courier"
    _, out, _ = run(f"suite couriers --episodes 1 {flags}")
    assert "tell: courier, old\n" in out
    assert "noisy: random, courier\n" in out
