import json
import re
import sys
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "samples"
FORMER = "--reward dense --blocked-drop hold"
SHORT = "--episodes 4 --max-cycles 60"


@pytest.mark.parametrize(
    ("command", "sample"),
    [
        (f"evaluate gatherers --blue random {FORMER}", "evaluate-gatherers-v1.json"),
        ("evaluate friendly --agents idle,friendly", "evaluate-friendly-v1.json"),
        (f"tournament gatherers --policies gatherer,idle {FORMER}", "tournament-v1.json"),
        ("suite tag --policy tagger dodger", "suite-v1.json"),
    ],
)
def test_json_is_alone_on_stdout_and_keeps_everything_in_version_1(run, command, sample):
    def leaves(value, path=""):
        if isinstance(value, list):
            value = dict(enumerate(value))
        if not isinstance(value, dict):
            return [(path, value)]
        return [leaf for key in value for leaf in leaves(value[key], f"{path}/{key}")]

    status, out, _ = run(f"{command} {'--episodes 4' if 'suite' in command else SHORT} --json")
    found = dict(leaves(json.loads(out)))
    expected = dict(leaves(json.loads((SAMPLES / sample).read_bytes())))
    assert status == 0
    for path, value in expected.items():
        if "suite" in command and path.endswith(("/low", "/high")):  # the sample's are too narrow
            assert (found[path] - value) * (1 if path.endswith("high") else -1) > -1e-9
            continue
        assert type(found[path]) is type(value), path
        assert found[path] == (pytest.approx(value, rel=1e-9) if type(value) is float else value)


def test_settings_are_flags_and_a_comma_list_fills_the_seats(run):
    Path("chatty.py").write_text("def act(seen):\n    print('hi')\n    return seen[..., :3]\n")
    line_up = f"chatty:act,{SAMPLES}/policy-v1.npz,idle"
    flags = "--n-red 4 --n-blue 1 --sight 90 --no-stationary-food --json"
    result = json.loads(run(f"evaluate gatherers --red {line_up} {flags} {SHORT}")[1])
    assert [*result["line_up"].values()] == [*line_up.split(","), "idle", "gatherer"]
    assert (result["settings"]["sight"], result["settings"]["stationary_food"]) == (90, False)


def test_the_tables_end_in_a_verdict(run):
    out = run("evaluate gatherers --red idle --episodes 20 --max-cycles 200")[1]
    assert "red: 5 x idle" in out
    assert "Blue does better" in out
    out = run("evaluate friendly --agents idle,friendly --episodes 20 --max-cycles 50")[1]
    assert "Closeness" in out
    assert "friendly does better" in out
    assert "No verdict" in run("evaluate gatherers --episodes 2 --seed 30 --max-cycles 300")[1]


@pytest.mark.parametrize(
    ("command", "count", "most"),
    [("friendly --agents friendly,friendly,idle", "n_agents", 3), ("gatherers", "n_blue", 1)],
)
def test_policies_that_seldom_met_get_no_verdict(run, command, count, most):
    values = ",".join(map(str, [most - 1] * 9 + [most]))
    command = f"evaluate {command} --vary {count}={values} --episodes 30 --max-cycles 50"
    results = json.loads(run(f"{command} --json")[1])["results"]
    met = sum(episode["drawn"][count] == most for episode in results)
    assert 1 < met < 10
    assert f"met in {met} episodes, which is too few to say" in run(command)[1]


def test_the_replays_that_are_named_are_those_of_the_seeds_episodes(run):
    out = run(f"evaluate tag --seed 2 {SHORT} --replays here")[1]
    assert re.search(r"lowest reward of agent_0, \S+ here.seed-2000000000[0-3]\.replay", out)


def test_a_tournament_draws_a_heat_map(run, game):
    status, out, _ = run(f"tournament {game.entries.game.name} {SHORT} --heat-map map.png")
    assert (status, out.count("±")) == (0, 12)
    assert [path.name for path in Path().iterdir()] == ["map.png"]


@pytest.mark.slow
def test_behaviours_prints_verdicts_and_writes_pictures(run):
    status, out, _ = run("behaviours --only F1 g2 --effort 0.01 --plots here")
    assert status == 0
    verdicts = dict(re.findall(r"(?m)^ *([FG]\d) .*  (\w+(?: \w+)?) *$", out))
    assert verdicts == {"F1": "reproduced", "G2": "inconclusive"}
    assert {path.name for path in Path("here").iterdir()} == {"F1.png", "G2.png", "win-rates.png"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evalute", "Did you mean 'evaluate'"),
        ("evaluate", "Name the game"),
        ("evaluate gatherer", "Did you mean 'gatherers'"),
        ("evaluate gatherers --red raidr", "idle, learned, polite, raider, random"),
        ("evaluate gatherers --red idle,,idle", "empty entry"),
        ("evaluate gatherers --n-red 1 --red idle,idle", "2 entries"),
        ("evaluate gatherers --red mine.py:act", "there is no file mine.py"),
        ("evaluate gatherers --red nowhere:act", "No module named 'nowhere'"),
        ("evaluate gatherers --red math:sqrt", "'math:sqrt' failed"),
        ("evaluate gatherers --red lost.npz", "No such file"),
        ("evaluate gatherers --sigth 9", "--sight"),
        ("evaluate gatherers --sight -1", "sight must be from"),
        ("evaluate gatherers --n-red 2.5", "--n-red"),
        ("evaluate friendly --episodes 0", "episodes must be from"),
        ("evaluate friendly --agents gatherer", "needs GatherersSettings"),
        ("tournament gatherers --policies idle idle", "listed twice"),
        ("tournament gatherers --heat-map nowhere/map.png", "Cannot write"),
        ("tournament gatherers --heat-map map.txt", ".png"),
        ("tournament gatherers --heat-map ~nobody-at-all/map.png", "Cannot write"),
        ("behaviours --only G9", "Valid: F1"),
        ("train gatherers --red gatherer", "no seat for `learner`"),
        ("train gatherers --out nowhere/policy.npz", "Cannot write"),
        ("train gatherers --worlds 0", "worlds must be from"),
    ],
)
def test_a_mistake_gets_its_cause_and_no_traceback(run, command, message):
    status, out, err = run(command)
    assert (status, out) == (2, "")
    assert message in err
    assert not list(Path().iterdir())


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    assert "`train` extra" in run("train gatherers")[2]


@pytest.mark.parametrize("command", ["", "evaluate -h", "train friendly --help", "behaviours -h"])
def test_help(run, command):
    status, out, _ = run(command)
    assert status == 0
    assert "usage" in out


def test_a_policys_file_may_have_a_name_that_is_no_identifier(run):
    Path("2nd-try.py").write_text("def act(seen): return seen[..., :3]\n")
    assert "5 x 2nd-try:act" in run(f"evaluate gatherers --red 2nd-try:act {SHORT}")[1]


def test_team_mates_who_share_a_score_get_no_verdict(run):
    command = "evaluate couriers --agents idle,courier --episodes 10 --max-cycles 200"
    status, out, _ = run(f"{command} --vary n_agents=2..4 --replays kept --keep 1")
    assert (status, "lowest score, " in out, "difference" in out) == (0, True, False)
    assert "No verdict: every seat has the same score" in out
