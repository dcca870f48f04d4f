import ast
import importlib
import inspect
import re
from importlib import metadata

import pytest

import bots_env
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
    things = {name: inspect.unwrap(getattr(module, name)) for name in module.__all__}
    callables = {n: t for n, t in things.items() if inspect.isclass(t) or inspect.isroutine(t)}
    assert [name for name, thing in callables.items() if not thing.__doc__] == []


def test_the_version_is_the_installed_one():
    assert bots_env.__version__ == metadata.version("bots-env")


def test_watch_takes_a_name_and_settings_or_a_game_that_has_them():
    by_name = bots_env.watch("gatherers", {"red": "raider"}, seed=1, max_cycles=90)
    game = bots_env.GatherersGame(max_cycles=90)
    assert by_name == bots_env.watch(game, {"red": "raider"}, seed=1)
    assert "after 90 cycles" in by_name
    with pytest.raises(bots_env.UsageError, match="has its settings already"):
        bots_env.watch(game, sight=90)
