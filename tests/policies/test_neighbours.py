"""Each Python file in a line-up gets the modules beside it."""

import sys

import pytest

from bots_env import PolicySpec, UsageError, evaluate, importing, neighbours

AT_THE_TOP = "import {}\n\ndef act(seen):\n    return {}(seen)\n"
IN_THE_FUNCTION = "def act(seen):\n    import {}\n    return {}(seen)\n"
BY_NAME = "import importlib\nact = importlib.import_module('{}').act"
IN_A_FACTORY = (
    "import pickle\nclass act:\n"
    "    def __init__(self, settings):\n        self.act = pickle.loads(b'c{}\\nact\\n.')\n"
    "    def __call__(self, seen):\n        return self.act(seen)\n"
)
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


@pytest.mark.parametrize("agent", [BY_NAME, IN_A_FACTORY])
def test_so_do_those_that_import_or_unpickle_by_name(write, agent):
    red, blue = write("a", "Gatherer", agent), write("b", "Idle", agent)
    assert evaluate("gatherers", {"red": red, "blue": blue}, episodes=5).margin.mean > 9


def test_a_clash_in_a_folder_that_a_file_adds_to_the_path_is_refused(write, tmp_path):
    for name, policy in (("a", "Gatherer"), ("b", "Idle")):
        write(f"{name}/src", policy)
        code = f"import sys\nsys.path.insert(0, '{name}/src')\nfrom model import act"
        (tmp_path / name / "agent_of.py").write_text(code)
    with pytest.raises(UsageError, match=r"looks for modules in .* already"):
        evaluate("gatherers", {"red": "a/agent_of.py:act", "blue": "b/agent_of.py:act"})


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


def test_the_files_of_a_package_are_found_without_reading_each_once_for_every_other(
    tmp_path, monkeypatch
):
    package = tmp_path / "many_files"
    package.mkdir()
    for name in ("__init__", *(f"part_{k}" for k in range(20))):
        (package / f"{name}.py").write_text("import many_files.part_0, beside_them\n")
    (tmp_path / "beside_them.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    read, imports_of = [], neighbours._imports_of
    monkeypatch.setattr(
        neighbours, "_imports_of", lambda file: read.append(file) or imports_of(file)
    )
    files = importing.source_files("many_files.part_3:Game")
    assert files == sorted(tmp_path.resolve().rglob("*.py"))
    assert len(read) <= 3 * len(files)
