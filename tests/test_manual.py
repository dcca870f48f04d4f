import ast
import dataclasses
import re

import pytest

from bots_env.scenarios.layout import Group
from tests.manual import PAGES, ROOT, needs_trainers, run_page

WITH_CODE = [
    page for page in PAGES if not needs_trainers(page) and "```" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
@pytest.mark.slow
def test_every_code_block_runs(page, tmp_path, monkeypatch):
    assert run_page(page, tmp_path, monkeypatch) > 0


def table(*rows):
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines) + "\n"


def summary_table(env):
    name, agents, settings = env.metadata["name"], env.possible_agents, env.settings
    teams = (f"`{team}_0` to `{team}_{size - 1}`" for team, size in settings.teams.items())
    return table(
        ("Import", f"`from bots_env import {name}`"),
        ("Ids", f"`bots/{name}`; in Gymnasium `bots/{name.capitalize().replace('_', '-')}`"),
        ("Agents", ", ".join(teams)),
        (
            "Actions",
            f"`{env.action_space(agents[0])}`, or `Discrete({settings.action_layout.n_discrete})`",
        ),
        ("Observation shape", env.observation_space(agents[0]).shape),
        ("State shape", env.state_space.shape),
        ("Info keys", ", ".join(f"`{key}`" for key in env.reset()[1][agents[0]])),
    )


def observation_table(env):
    rows = []
    for part in env.layout.parts:
        place = env.layout.slices[part.name]
        if isinstance(part, Group):
            kind = " + ".join([f"{part.slots} x slot", *(f"`{flag}`" for flag in part.flags)])
        else:
            kind = f"{part.low} to {part.high}"
        rows.append((f"`{part.name}`", f"{place.start}:{place.stop}", kind, part.meaning))
    return table(("Field", "Indices", "Values", "Meaning"), *rows)


def settings_table(env):
    rows = []
    for field in dataclasses.fields(env.settings):
        valid = "{:,} to {:,}".format(*field.metadata["range"])
        valid += ", even" * (field.metadata["step"] == 2)
        valid = "" if isinstance(field.default, bool) else valid
        valid = ", ".join(field.metadata["choices"]) or valid
        rows.append((f"`{field.name}`", f"`{field.default!r}`", valid, field.metadata["help"]))
    return table(("Setting", "Default", "Range", "Meaning"), *rows)


@pytest.mark.parametrize("make_table", [summary_table, observation_table, settings_table])
def test_a_games_page_has_the_tables_of_the_code(game, make_table):
    env = game.parallel_env()
    page = ROOT / "docs" / env.metadata["name"].replace("_v0", ".md")
    expected = make_table(env)
    assert expected in page.read_text("utf-8"), f"{page.name} should have:\n{expected}"


def test_a_games_page_lists_its_events(game):
    kind = game.entries.game
    page = (ROOT / "docs" / kind.name.replace("_v0", ".md")).read_text("utf-8")
    events = page.partition("## Events")[2].partition("\n## ")[0]
    assert re.findall(r"(?m)^\| `(\w+)`", events) == [*kind.event_names]


def test_the_reward_tables_have_the_weights_of_the_code():
    from bots_env.scenarios.gatherers import rewards

    page = (ROOT / "docs/gatherers.md").read_text("utf-8")
    assert f"{rewards.PROGRESS_WEIGHT:g} x the change in the potential" in page
    assert f"({rewards.HOME_BONUS:g} if it is inside" in page


def test_no_text_file_is_read_or_written_in_the_platforms_encoding():
    folders = ("bots_env", "baselines", "benchmarks", "docs", "tests", ".ci")
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            name = getattr(getattr(node, "func", None), "attr", "")
            if name == "read_text" or (name == "write_text" and "tests" not in path.parts):
                assert "utf-8" in ast.unparse(node), f"{path}, line {node.lineno}"


def test_the_bare_example_plays_a_game(capsys):
    from baselines.examples import pettingzoo_loop

    pettingzoo_loop.main()
    assert re.fullmatch(r"red \d+, blue \d+\n", capsys.readouterr().out)
