"""Reading the code blocks of the manual, and running them, shortened where they are long."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

from bots_baselines.cli import main
from bots_env import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]

SHORTER = {
    "watch": "--max-cycles 8",
    "evaluate": "--episodes 2 --max-cycles 20",
    "tournament": "--episodes 2 --max-cycles 20",
    "suite": "--episodes 1",
    "replay": "",
    "behaviours": "--only F1 --effort 0.01",
    "train": "--decisions 100 --worlds 4 --rollout 4",
}


def needs_trainers(page):
    trains = "\nbots-env train " in page.read_text("utf-8")
    return trains or page.name in ("trainers.md", "self-play.md")


def run_page(page, folder, monkeypatch, benchmarl=False):
    """Run a page's blocks in order, in one namespace. Returns how many there were.

    BenchMARL has an environment of its own, so either its blocks are run or all the others.
    """
    (folder / "docs/images").mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [str(folder), str(ROOT), *sys.path])
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    monkeypatch.setattr(registry, "_games", dict(registry._games))
    blocks = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text("utf-8"))
    blocks = [block for block in blocks if ("benchmarl" in block[1]) == benchmarl]
    namespace = {}
    for language, code in blocks:
        # A "shell" block needs a clone of a trainer, which the tests do not have.
        assert language in ("python", "bash", "shell", "text"), f"{language!r} would go unrun"
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code, "utf-8")
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
        elif language == "bash":
            for line in code.replace("\\\n", " ").splitlines():
                if words := shlex.split(line, comments=True):
                    run_command(*words)
    return len(blocks)


def run_command(program, *arguments):
    if program == "bots-env":
        assert main([*arguments, *SHORTER[arguments[0]].split()]) == 0
    elif program == "make":  # these install and run the tests themselves, so .ci/run is their test
        subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True, capture_output=True)
    else:  # .ci/check-wheel installs for real
        assert (program, arguments[0]) == ("pip", "install")
        project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
        extras = re.fullmatch(r"\.(?:\[(.*)\])?", arguments[1])[1]
        assert not extras or set(extras.split(",")) <= set(project["optional-dependencies"])
        assert all(tested in (ROOT / "Makefile").read_text("utf-8") for tested in arguments[2:])
