import ast
import importlib
import inspect
import re
import textwrap
from importlib import metadata

import pytest

import bots_env
from bots_env import registry
from tests.manual import ROOT

PUBLIC = re.findall(r"automodule:: (\S+)", (ROOT / "docs/reference.rst").read_text("utf-8"))


def names_of(module):
    """From its source, for the adapters import torch."""
    source = importlib.util.find_spec(module).loader.get_source(module)
    return ast.literal_eval(re.search(r"(?s)__all__ = (\[.*?\])", source)[1])


def test_the_baselines_import_only_names_that_the_reference_lists():
    for path in (ROOT / "baselines").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "bots_env":
                assert node.module in PUBLIC, path
                assert {alias.name for alias in node.names} <= {*names_of(node.module)}, path


@pytest.mark.parametrize("name", [name for name in PUBLIC if ".adapters." not in name])
def test_every_public_class_and_function_has_a_docstring(name):
    module = importlib.import_module(name)
    things = [inspect.unwrap(getattr(module, name)) for name in module.__all__]
    callables = [thing for thing in things if inspect.isclass(thing) or inspect.isroutine(thing)]
    assert [thing.__name__ for thing in callables if not written_docstring(thing)] == []


def written_docstring(thing):
    """From the source, for a dataclass or a named tuple makes up a `__doc__` of its own."""
    return ast.get_docstring(ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0])


def test_the_parallel_environment_stands_on_two_classes_of_ours():
    ours = [kind for kind in bots_env.ParallelEnv.__mro__ if kind.__module__.startswith("bots_env")]
    assert len(ours) <= 3


def test_no_source_inspects_the_stack():
    for package in ("bots_env", "baselines"):
        for path in (ROOT / package).rglob("*.py"):
            found = re.search(
                "currentframe|_getframe|inspect.stack|f_back", path.read_text("utf-8")
            )
            assert not found, path


def test_a_short_name_means_the_highest_version_of_a_game(monkeypatch):
    monkeypatch.setattr(registry, "_games", {})
    games = {v: type("Race", (bots_env.TagGame,), {"name": f"race_v{v}"}) for v in (0, 10, 9)}
    for game in games.values():
        registry.add_game(game, "mine")
    assert (registry.find_game("race"), registry.find_game("race_v0")) == (games[10], games[0])
    registry.add_game(type("Other", (bots_env.TagGame,), {"name": "race_v10"}), "yours")
    with pytest.raises(bots_env.UsageError, match="mine/race_v10, yours/race_v10"):
        registry.find_game("race")


def test_the_version_is_the_installed_one():
    assert bots_env.__version__ == metadata.version("bots-env")


def test_watch_takes_a_name_and_settings_or_a_game_that_has_them():
    by_name = bots_env.watch("gatherers", {"red": "raider"}, seed=1, max_cycles=90)
    game = bots_env.GatherersGame(max_cycles=90)
    assert by_name == bots_env.watch(game, {"red": "raider"}, seed=1)
    assert "after 90 cycles" in by_name
    with pytest.raises(bots_env.UsageError, match="has its settings already"):
        bots_env.watch(game, sight=90)
