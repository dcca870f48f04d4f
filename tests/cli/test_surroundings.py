"""The command in a poor terminal, a closed pipe, a full disk and too little memory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.released.golden import SAMPLES

SHORT = "--episodes 2 --max-cycles 5"
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses its limits and devices")

pytestmark = pytest.mark.slow


def shell(line, folder, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | environment
    result = subprocess.run(line, shell=True, cwd=folder, env=environment, capture_output=True)
    errors = [line for line in result.stderr.decode().splitlines() if "compiling" not in line]
    return result.returncode, result.stdout.decode("latin-1"), errors


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_terminal_without_unicode_gets_the_results_and_the_help(tmp_path, encoding):
    shutil.copy(SAMPLES / "policy-v1.npz", tmp_path / "ξ.npz")
    line = f"bots-env tournament gatherers --policies ξ.npz idle {SHORT}"
    status, out, errors = shell(line, tmp_path, PYTHONIOENCODING=encoding)
    assert (status, errors, out.count("+0.00 +/-0.00"), "\\u03be.npz" in out) == (0, [], 6, True)
    status, out, _ = shell("bots-env train gatherers --help", tmp_path, PYTHONIOENCODING=encoding)
    assert (status, "--overwrite" in out) == (0, True)


def test_names_stay_whole_text_in_the_table_and_the_heat_map(run, monkeypatch):
    monkeypatch.setitem(pytest.importorskip("matplotlib").rcParams, "svg.fonttype", "none")
    long = f"runs/{'sweep-of-rates/' * 9}policy.npz"
    Path(long).parent.mkdir(parents=True)
    for name in ("a$_$b.npz", "[bold].npz", long):
        shutil.copy(SAMPLES / "policy-v1.npz", name)
    command = f"tournament gatherers {SHORT} --heat-map map.svg --policies a$_$b.npz [bold].npz"
    assert run(command)[0] == 0
    assert Path("map.svg").read_text("utf-8").count(">a$_$b.npz<") == 2
    status, out, _ = run(f"{command} {long} --overwrite")
    assert (status, f"#3 {long} " in out, "#2 [bold].npz" in out) == (0, True, True)


@linux
@pytest.mark.parametrize(
    "command",
    [f"evaluate gatherers {SHORT}", f"tournament friendly {SHORT} --heat-map a.png", "-h"],
)
def test_a_reader_that_stops_early_is_no_error(tmp_path, command):
    assert shell(f"bots-env {command} | true", tmp_path)[2] == []
    assert ("a.png" in command) == (tmp_path / "a.png").exists()


@linux
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"bots-env evaluate gatherers {SHORT} --json > /dev/full", "No space left on device"),
        ("ulimit -f 20; bots-env watch gatherers --record a.gif", "a.gif: File too large"),
        (f"ulimit -f 5; bots-env tournament gatherers {SHORT} --heat-map a.png", "a.png: File too"),
        (
            "ulimit -v 4000000; bots-env evaluate gatherers --episodes 1e6 --batch-size 1e6",
            "Out of memory",
        ),
    ],
    ids=["output", "recording", "chart", "memory"],
)
def test_a_full_disk_or_too_little_memory_ends_in_one_line_and_no_file(tmp_path, line, message):
    pytest.importorskip("matplotlib.font_manager")  # which writes its own cache once
    status, _, errors = shell(line, tmp_path, OPENBLAS_NUM_THREADS="1")
    assert (status, len(errors), [*tmp_path.iterdir()]) == (2, 1, [])
    assert message in errors[0]
