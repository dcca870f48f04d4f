"""Labels and arguments, in Python and in line-ups."""

import json
import sys

import numpy as np
import pytest

from bots_baselines.cli import main
from bots_env import PolicySpec, UsageError, evaluate, tournament

QUICK = {"episodes": 2, "max_cycles": 5}
NET = """
import numpy as np
made = []

class Net:
    def __init__(self, settings, *arguments, **keywords):
        made.append((arguments, keywords))

    def __call__(self, observations):
        return np.zeros((*observations.shape[:-1], 3))
"""


@pytest.fixture
def made(tmp_path, monkeypatch):
    """How each `nets:Net` was called."""
    (tmp_path / "nets.py").write_text(NET)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    yield __import__("nets").made
    del sys.modules["nets"]


def played(capsys, *arguments):
    assert main([*arguments, "--episodes", "2", "--max-cycles", "5", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("entry", "label"),
    [
        ('nets:Net("a, b+c=d.pt", greedy=True)', None),
        ("./nets.py:Net('a, b+c=d.pt',greedy = True,)", None),
        ('old=nets:Net("a, b+c=d.pt", greedy=True)', "old"),
        (' step 10 = nets.py:Net ("a, b+c=d.pt", greedy=True) ', "step 10"),
    ],
)
def test_an_entry_passes_its_arguments_and_may_have_a_label(entry, label, made, capsys):
    line_up = played(capsys, "evaluate", "gatherers", "--red", f"{entry},mate=idle")["line_up"]
    assert (line_up["red_0"], line_up["red_4"]) == (label or entry, "mate")
    assert evaluate("gatherers", {"red": entry}, **QUICK).line_up["red_0"] == (label or entry)
    assert len(made) >= 2
    assert all(call == (("a, b+c=d.pt",), {"greedy": True}) for call in made)


def test_a_file_is_found_wherever_it_is_and_whatever_it_is_called(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    bots = {}
    for team, folder in (("red", "run (1)"), ("blue", "rün=2")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "random.py").write_text(f"{NET}\nNet.team = {team!r}", "utf-8-sig")
        bots[team] = f"{team}={tmp_path / folder / 'random.py'}:Net"
    assert {*evaluate("gatherers", bots, **QUICK).line_up.values()} == {"red", "blue"}
    assert not hasattr(sys.modules["random"], "Net")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("nets:Net(a.pt)", "no Python literal"),  # the shell took the quotes
        ("nets:Net(\u201ca.pt\u201d)", "cannot be read"),
        ('nets:Net("a.pt"', "cannot be read"),
        ("nets:Net(x=1, x=2)", "cannot be read"),
        ('nets:Net("runs\\best.pt")', "write a path with /"),
        ("nets.py", "nets.py:Net"),
        ("./nest.py:Net", "no file ./nest.py"),
        ("=idle", "label"),
        ("idle(speed=2)", "speed"),
    ],
)
def test_a_bad_entry_is_answered_with_its_cause(entry, cause, made, capsys):
    assert main(["evaluate", "gatherers", "--red", entry]) != 0
    assert cause in " ".join(capsys.readouterr().err.split())
    assert made == []


def test_a_tournament_takes_labels_and_numbers_instances_of_one_class(made, capsys):
    net = sys.modules["nets"].Net
    listed = tournament("gatherers", [net(None), net(None)], **QUICK)
    assert listed.policies == ["Net", "Net #2"]
    by_label = tournament("gatherers", {"a": PolicySpec(net, 1), "b": "idle"}, **QUICK)
    assert by_label.matches["a", "b"].line_up["red_0"] == "a"
    assert made[-1] == ((1,), {})
    typed = played(capsys, "tournament", "gatherers", "--policies", "a=nets:Net(1, 2)", "idle")
    assert typed["policies"] == ["a", "idle"]


def test_a_function_is_a_factory_only_when_it_is_given_arguments():
    def constant(settings, push):
        return lambda seen: np.full((*seen.shape[:-1], 3), push)

    result = evaluate("gatherers", {"red": PolicySpec(constant, 0.5, label="half")}, **QUICK)
    assert result.line_up["red_0"] == "half"
    with pytest.raises(UsageError, match="push"):
        evaluate("gatherers", {"red": constant}, **QUICK)
