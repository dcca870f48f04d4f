"""Each Python file in a line-up gets the modules beside it."""

import sys

import pytest

from bots_env import PolicySpec, UsageError, evaluate

AT_THE_TOP = "import {}\n\ndef act(seen):\n    return {}(seen)\n"
IN_THE_FUNCTION = "def act(seen):\n    import {}\n    return {}(seen)\n"
MODEL = "from baselines_of import POLICY as act\n"
CHOICE = "import bots_baselines, bots_env\nPOLICY = bots_baselines.{}(bots_env.GatherersSettings())"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = set(sys.modules)

    def write(folder, policy, agent=AT_THE_TOP, module="model"):
        model = tmp_path / folder / f"{module.replace('.', '/')}.py"
        model.parent.mkdir(parents=True)
        model.write_text(MODEL)
        (tmp_path / folder / "baselines_of.py").write_text(CHOICE.format(policy))
        (tmp_path / folder / "agent.py").write_text(agent.format(module, f"{module}.act"))
        return f"{folder}/agent.py:act"

    yield write
    for name in set(sys.modules) - before:
        if name.startswith(("agent", "model", "baselines_of", "nets")):
            del sys.modules[name]


@pytest.mark.parametrize(
    ("first", "module"),
    [(AT_THE_TOP, "model"), (AT_THE_TOP, "nets.model"), (IN_THE_FUNCTION, "model")],
)
def test_two_folders_with_modules_of_one_name_each_play_their_own(write, first, module):
    red, blue = write("a", "Gatherer", first, module), write("b", "Idle", module=module)
    assert evaluate("gatherers", {"red": red, "blue": blue}, episodes=5).margin.mean > 9


def test_a_late_import_that_would_get_the_other_folders_is_refused(write):
    red, blue = write("a", "Gatherer"), write("b", "Idle", IN_THE_FUNCTION)
    with pytest.raises(UsageError, match=r"a function imports .* at the top of the file"):
        evaluate("gatherers", {"red": red, "blue": blue}, episodes=5)


def test_the_sources_of_a_policy_are_its_code_and_the_files_of_its_arguments(write, tmp_path):
    entry = write("a", "Idle")
    (tmp_path / "a/unused.py").touch()
    (tmp_path / "net.pt").touch()
    sources = PolicySpec.parse(f"{entry}(['net.pt'], mode='greedy')").sources()
    names = {key: [file.name for file in files] for key, files in sources.items()}
    assert names == {"net.pt": ["net.pt"], entry: ["agent.py", "baselines_of.py", "model.py"]}
    assert PolicySpec.parse("json:loads").sources() == {"json:loads": []}
