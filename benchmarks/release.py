"""Runs this checkout and the last release, and rewrites their table in performance.md.

The release is installed from git into .venv-release, with this environment's libraries. In a case
for one core, both run on it at once and are timed by their CPU time, so they meet the same noise.
"""

import compileall
import functools
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import tyro
from run import HERE, column, describe_run, install, measure, rewrite, spread, table

RELEASE = "32a4f7e"
VENV = HERE.parent / ".venv-release"
SAME = ("numba", "numpy", "pettingzoo", "gymnasium", "pygame-ce")

# (what, case, cores)
CASES = [
    ("Parallel API", "ours parallel", 1),
    ("Batch", "ours batch", 1),
    ("Batch, all scripted", "ours batch_scripted", 1),
    ("Batch of Friendly", "ours batch_friendly", 1),
    ("Batch, 2 threads", "ours batch_two_threads", 2),
    ("Frames", "ours frames", 1),
    ("Frames with 1,000 agents", "ours frames 1000", 1),
    ("Import to first step, warm", "ours start", 1),
    ("Import to first step, empty cache", "cold", 1),
]


def main(rounds: int = 9, write: bool = True, only: str = "") -> None:
    """`only` keeps the rows whose names contain it, and writes nothing."""
    commit = subprocess.check_output(["git", "rev-parse", RELEASE], cwd=HERE, text=True).strip()
    libraries = [f"{name}=={metadata.version(name)}" for name in SAME]
    install(VENV, [f"git+{HERE.parent.as_uri()}@{commit}", *libraries])
    for package in ("bots_env", "baselines"):  # as pip has done for the release
        compileall.compile_dir(HERE.parent / package, quiet=1)
    cases = [row for row in CASES if only in row[0]]
    pythons = [sys.executable, VENV / "bin/python"]
    for python in pythons:
        measure("ours start", 1, python)  # fills the cache
    ratios = defaultdict(list)
    for number in range(rounds):
        order = -1 if number % 2 else 1
        for _, case, cores in cases:
            with ThreadPoolExecutor(2 if cores == 1 else 1) as pool:
                speeds = pool.map(functools.partial(speed, case, cores), pythons[::order])
            ours, theirs = list(speeds)[::order]
            ratios[case].append({"rate": ours / theirs})

    rows = [(what, spread(column(ratios, case), ".2f")) for what, case, _ in cases]
    text = f"{describe_run(rounds)}\n\n{table(('Measure', 'Speed over the release'), rows)}"
    print(text)
    if write and not only:
        rewrite("release figures", text)


def speed(case: str, cores: int, python: object) -> float:
    shared = {"SHARED_CORE": "1"} if cores == 1 else {}
    if case == "cold":
        with tempfile.TemporaryDirectory() as empty:
            figures = measure("ours start", cores, python, NUMBA_CACHE_DIR=empty, **shared)
    else:
        figures = measure(case, cores, python, **shared)
    return figures.get("rate") or 1 / figures["seconds"]


if __name__ == "__main__":
    tyro.cli(main)
