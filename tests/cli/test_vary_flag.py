import json

import pytest

SHORT = "--episodes 3 --max-cycles 5"
CLEAN = {"sight": {"low": 40, "high": 90}, "n_blue": [2, 3, 4]}


@pytest.mark.parametrize(
    "typed",
    [
        "--vary sight=40..90 n_blue=2,3,4",
        "--vary=sight=40..90 --vary n-blue=2,3,4",
        "--vary sight = 40 .. 90 n_blue = 2, 3, 4",
        "--vary sight=40-90,n_blue=[2,3,4]",
        "--vary 'Sight=40.0...9e1; n_blue=2 3 4.0'",
        "--vary sight=40:90 n_blue=2,3,4,",
    ],
)
def test_ranges_are_read_as_people_type_them(run, typed):
    status, out, err = run(f"evaluate gatherers {typed} {SHORT} --json")
    assert (status, json.loads(out)["vary"], err) == (0, CLEAN, "")


def test_choices_flags_and_negative_numbers_vary(run):
    typed = "reward=dense,sparse stationary_food=yes,False drop_angle=-90..-1e-3"
    assert json.loads(run(f"evaluate gatherers --vary {typed} {SHORT} --json")[1])["vary"] == {
        "reward": ["dense", "sparse"],
        "stationary_food": [True, False],
        "drop_angle": {"low": -90, "high": -0.001},
    }


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("", "takes a setting's name"),
        ("sight", "takes a setting's name"),
        ("sight=", "has no values"),
        ("sihgt=3", "Did you mean 'sight'"),
        ("sight=90..40", "lower end first"),
        ("sight=40..", "one range or one list"),
        ("sight=1..2..3", "one range or one list"),
        ("sight=wide", "takes a number"),
        ("n_blue=2.5", "whole number"),
        ("n_blue=2..8", "plain setting is the most"),
        ("carry_cycles=1,000", "a comma parts two numbers"),
        ("margin_weight=.2...8", "type 0.2..0.8 or 0.2..8"),
        ("max_cycles=500,1,500", 'type 1500 for one number, or "1, 500"'),
        ("width=1,200", "type 1200 for one number"),
        ("margin_weight=0,5", "type 0.5 for one number"),
        ("sight=4 sight=5", "twice"),
        ("reward=Dense,sparse", "Did you mean 'dense'"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(run, typed, message):
    status, _, err = run(f"evaluate gatherers --vary {typed} --episodes 3")
    assert (status, err.count("\n")) == (2, 1)
    assert message in err


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("max_cycles=1, 500", [1, 500]),
        ("max_cycles=[1,500]", [1, 500]),
        ("max_cycles=100,500", [100, 500]),
        ("sight=10,300", [10, 300]),
        ("win_reward=0,5", [0, 5]),
        ("margin_weight=0,0.5", [0, 0.5]),
        ("margin_weight=.2..8", {"low": 0.2, "high": 8}),
        ("margin_weight=.2...0.8", {"low": 0.2, "high": 0.8}),
    ],
)
def test_what_has_one_likely_meaning_is_read(run, typed, read):
    out = run(f"evaluate gatherers --vary {typed} --episodes 2 --json")[1]
    assert [*json.loads(out)["vary"].values()] == [read]


def test_a_range_given_to_a_settings_own_flag_is_pointed_to_vary(run):
    assert "type --vary sight=40..90" in run("evaluate tag --sight 40..90")[2]


def test_a_flag_that_vary_overrides_is_reported_but_a_most_is_not(run):
    assert "--sight has no effect" in run(f"evaluate tag --sight 9 --vary sight=5..6 {SHORT}")[2]
    assert run(f"evaluate tag --n-agents 20 --vary n_agents=5..20 {SHORT}")[2] == ""


def test_each_command_says_what_was_drawn(run):
    assert "n_blue: drawn as 3" in run(f"evaluate gatherers --vary n_blue=3 {SHORT}")[1]
    assert "(seed 1, n_blue=3)" in run("watch gatherers --vary n_blue=3 --seed 1 --max-cycles 5")[1]
    matches = json.loads(run(f"tournament tag --vary sight=9 --json {SHORT}")[1])["matches"]
    assert {match["evaluation"]["results"][0]["drawn"]["sight"] for match in matches} == {9}
    assert "may be absent" in run("watch gatherers --vary n_red=1,2 --play red_1")[2]
