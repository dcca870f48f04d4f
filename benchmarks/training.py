"""Runs the default training with each critic, and rewrites training.md's table and curves.

The last release's default runs among them, with the same libraries, as the measure of time.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import tyro
from release import RELEASE
from run import DOCS, HERE, describe_machine, rewrite, table

import bots_env
from bots_baselines import plots
from bots_env.charts import new_chart

COLOURS = {"central": plots.BLUE, "local": plots.ORANGE}
COMMAND = "import sys; from bots_baselines.cli import main; sys.exit(main())"


def main(seeds: tuple[int, ...] = (0, 1, 2), jobs: int = 2, write: bool = True) -> None:
    """`jobs` trainings run at a time, each on one core and timed from its start to its exit."""
    runs = [("release", seeds[0]), *((c, seed) for c in ("central", "local") for seed in seeds)]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(jobs) as pool:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parent)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        for kind in ("release", "central"):  # to compile
            train(folder, kind, 0, "--decisions", "1", "--out", f"warm-{kind}.npz")
        seconds = list(pool.map(lambda run: train(folder, *run), runs))

        rows, curves = [], {}
        for (kind, seed), taken in zip(runs, seconds, strict=True):
            file = folder / f"{kind}-{seed}.npz"
            margin = bots_env.evaluate("gatherers", {"red": file}, episodes=400).margin
            what = "Release 0.1's default" if kind == "release" else f"`--critic {kind}`"
            rows.append((what, seed, f"{margin:+.2f}", f"{taken:.0f}", f"{taken / seconds[0]:.2f}"))
            stored = torch.load(file.with_suffix(".checkpoint.pt"), weights_only=True)
            curves[kind, seed] = stored["curve"]
    header = ("Run", "Seed", "Margin [95% interval]", "Seconds", "Share of the release's time")
    text = f"{describe_machine()}\n\n{table(header, rows)}"
    print(text)
    if write:
        rewrite("figures", text, "training.md")
        plot({run: curve for run, curve in curves.items() if run[0] != "release"})


def train(folder: Path, kind: str, seed: int, *flags: str) -> float:
    """Returns the seconds that it took. `folder` holds the release's source."""
    source = folder if kind == "release" else HERE.parent
    paths = os.pathsep.join(map(str, (source, source / "baselines")))
    command = [sys.executable, "-P", "-c", COMMAND, "train", "gatherers", "--seed", str(seed)]
    command += ["--out", f"{kind}-{seed}.npz", *["--critic", "local"] * (kind == "local"), *flags]
    environment = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"}
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def plot(curves: dict[tuple[str, int], list[dict[str, float]]]) -> None:
    with new_chart(DOCS / "images/critics.png", 10, 3.6) as chart:
        whole, top = chart.subplots(1, 2)
        lines = {}
        for (critic, _), curve in curves.items():
            millions, margins = zip(
                *((p["decisions"] / 1e6, p["margin"]) for p in curve), strict=True
            )
            for axes in (whole, top):
                (lines[critic],) = axes.plot(millions, margins, color=COLOURS[critic], linewidth=1)
                axes.set(xlabel="Million decisions")
                axes.grid(alpha=0.3)
        whole.set(ylabel="Mean margin of training episodes", title="A line for each seed")
        whole.legend(lines.values(), [f"{critic} critic" for critic in lines])
        top.set(ylim=(1, 4.5), title="The same, from a margin of +1")


if __name__ == "__main__":
    tyro.cli(main)
