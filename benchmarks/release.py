"""Runs this checkout and the last release side by side, and rewrites the ratios in performance.md.

Each gets an environment with the same libraries and no others, since numba imports some if it finds
them. In a case for one core, both run on it at once and are timed by their CPU time, so they meet
the same noise.
"""

import compileall
import functools
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import tyro
from run import HERE, describe_run, install, measure, rewrite, spread, table

RELEASE = "6ad22f5"
CHECKOUT_VENV, RELEASE_VENV = HERE.parent / ".venv-checkout", HERE.parent / ".venv-release"
SAME = ("numba", "numpy", "pettingzoo", "gymnasium", "pygame-ce")

# (what, case, cores)
SPEEDS = [
    ("Gatherers, random actions", "ours batch", 1),
    ("Gatherers, scripted", "ours batch_scripted", 1),
    ("Gatherers, `learned` in every seat", "ours batch_learned", 1),
    ("Friendly, random actions", "ours batch_friendly", 1),
    ("Friendly, scripted", "ours batch_friendly_scripted", 1),
    ("Gatherers, 2 threads", "ours batch_two_threads", 2),
    ("Parallel API", "ours parallel", 1),
    ("One world of 1,000 agents", "ours crowd 1000", 1),
    ("One world of 100,000 agents", "ours crowd 100000", 1),
    ("Frames", "ours frames", 1),
    ("Frames with 1,000 agents", "ours frames 1000", 1),
    ("Import to first step, warm", "ours start", 1),
    ("Import to first step, empty cache", "cold", 1),
]

# Each of these cases compares two set-ups itself: (what, case, cores).
RATIOS = [
    ("Cost of `hold=4` against `gatherer`, over four steps", "ours hold", 1),
    ("Speed of two threads over one", "ours two_threads", 2),
    ("Speed of two processes over one", "ours two_processes", 2),
    ("Two threads over one, with 2 ms of other work a step", "ours two_threads_in_a_loop", 2),
    ("Two threads over one, in one world of 100,000 agents", "ours two_threads_in_a_crowd", 2),
    ("`threads=None` over one, with the second core taken", "ours on_a_busy_host", 2),
    ("Cost of 20,000 agents over 2,000, at rest with `max_speed=1e4`", "ours at_rest", 1),
    ("The same, staged in a corner of a huge arena", "ours in_a_corner", 1),
]

PYTHONS = [CHECKOUT_VENV / "bin/python", RELEASE_VENV / "bin/python"]


def main(rounds: int = 5, write: bool = True, only: str = "") -> None:
    """`only` keeps the rows whose names contain it, and writes nothing."""
    install(CHECKOUT_VENV, [f"--editable={HERE.parent}", *pinned(SAME)])
    install_release(RELEASE_VENV)
    for package in ("bots_env", "baselines"):  # as pip has done for the release
        compileall.compile_dir(HERE.parent / package, quiet=1)
    for python in PYTHONS:
        measure("ours compile_all", 1, python)
    speeds = [(what, speed_over_release(rounds, *how)) for what, *how in SPEEDS if only in what]
    ratios = [(what, *ratio_of_each(rounds, *how)) for what, *how in RATIOS if only in what]
    text = (
        f"{describe_run(rounds)}\n\n{table(('Measure', 'Speed over 0.2'), speeds)}\n"
        f"{table(('Ratio', 'This version', '0.2'), ratios)}"
    )
    print(text)
    if write and not only:
        rewrite("release figures", text)


def pinned(libraries: tuple[str, ...]) -> list[str]:
    """Requirements for the versions that this environment has."""
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in libraries]


def install_release(folder: Path, *more: str) -> None:
    commit = subprocess.check_output(["git", "rev-parse", RELEASE], cwd=HERE, text=True).strip()
    install(folder, [f"git+{HERE.parent.as_uri()}@{commit}", *pinned((*SAME, *more))])


def speed_over_release(rounds: int, case: str, cores: int, pythons: list = PYTHONS) -> str:
    ratios = []
    for number in range(rounds):
        order = -1 if number % 2 else 1
        with ThreadPoolExecutor(2 if cores == 1 else 1) as pool:
            speeds = pool.map(functools.partial(speed, case, cores), pythons[::order])
        ours, theirs = list(speeds)[::order]
        ratios.append(ours / theirs)
    return spread(ratios, ".2f")


def speed_with_torch(rounds: int, case: str) -> str:
    """The same on one core, from the trainers' environment, whose libraries the release gets."""
    folder = HERE.parent / ".venv-release-train"
    install_release(folder, "torch", "stable-baselines3", "matplotlib")
    return speed_over_release(rounds, case, 1, [sys.executable, folder / "bin/python"])


def ratio_of_each(rounds: int, case: str, cores: int) -> tuple[str, str]:
    ratios = [[measure(case, cores, python)["ratio"] for python in PYTHONS] for _ in range(rounds)]
    ours, theirs = (spread(list(each), ".2f") for each in zip(*ratios, strict=True))
    return ours, theirs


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
