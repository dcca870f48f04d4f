import json
import sys
from pathlib import Path

import pytest

SOURCE = """import dataclasses
from bots_env import TagGame, TagSettings
from bots_env.authoring import setting

@dataclasses.dataclass(frozen=True, kw_only=True)
class Few(TagSettings):
    n_agents: int = setting(3, "Agents", 2, 9)

class Small(TagGame):
    name, settings_type = "small_v0", Few

@dataclasses.dataclass(frozen=True, kw_only=True)
class Seeded(TagSettings):
    seed: int = setting(3, "Not the command's", 0)

class Clashes(TagGame):
    settings_type = Seeded
"""


@pytest.fixture(autouse=True)
def _own_game(run):
    Path("own_game.py").write_text(SOURCE)
    yield
    sys.modules.pop("own_game", None)


@pytest.mark.parametrize("name", ["own_game:Small", "./own_game.py:Small"])
def test_it_works_in_each_command_with_its_own_flags(run, name):
    short = "--n-agents 4 --max-cycles 5"
    result = json.loads(run(f"evaluate {name} {short} --episodes 2 --json")[1])
    assert (result["environment_id"], len(result["line_up"])) == ("small_v0", 4)
    assert "tagger" in run(f"tournament {name} {short} --episodes 2")[1]
    assert "of 4 agents" in run(f"watch {name} {short} --record small.gif")[1]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("own_game:Smal", "has no attribute 'Smal'"),
        ("own_gam:Small", "No module named 'own_gam'"),
        ("own_game:Few", "must be a subclass of Scenario"),
        ("own_game.py", "own_game.py:MyGame"),
        ("own_game:Clashes", "--seed would be two flags"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(run, name, message):
    status, _, err = run(f"evaluate {name}")
    assert (status, err.count("\n")) == (2, 1)
    assert message in err


@pytest.mark.parametrize("command", ["oops:Game", "oops.py:Game", "tag --agents oops:Net"])
def test_an_error_in_importing_gives_the_users_line(run, command):
    Path("oops.py").write_text("import math\nmath.sqrt(-1)\n")
    assert "oops.py, line 2)" in run(f"evaluate {command}")[2]
