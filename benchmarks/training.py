"""Runs two trainings on several seeds, and rewrites training.md's table and curves."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import tyro
from release import speed_with_torch
from run import DOCS, describe_machine, rewrite, table

import bots_env
from bots_baselines import plots
from bots_env.charts import new_chart

FLAGS = {"central": "", "local": "--critic local --sparse-share 0 --decisions 5000000"}
COLOURS = {"central": plots.BLUE, "local": plots.ORANGE}
COMMAND = "import sys; from bots_baselines.cli import main; sys.exit(main())"


def main(seeds: tuple[int, ...] = (0, 1, 2), jobs: int = 2, write: bool = True) -> None:
    """`jobs` trainings run at a time, each on one core and timed from its start to its exit."""
    runs = [(kind, seed) for kind in FLAGS for seed in seeds]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(jobs) as pool:
        folder = Path(name)
        train(folder, "central", 0, "--decisions", "1", "--out", "warm.npz")  # to compile
        seconds = list(pool.map(lambda run: train(folder, *run), runs))

        rows, curves = [], {}
        for (kind, seed), taken in zip(runs, seconds, strict=True):
            file = folder / f"{kind}-{seed}.npz"
            margin = bots_env.evaluate("gatherers", {"red": file}, episodes=1000).margin
            what = f"`{FLAGS[kind]}`" if FLAGS[kind] else "None"
            rows.append((what, seed, f"{margin:+.2f}", f"{taken:.0f}"))
            stored = torch.load(file.with_suffix(".checkpoint.pt"), weights_only=True)
            curves[kind, seed] = stored["curve"]
    header = ("Flags", "Seed", "Margin [95% interval]", "Seconds")
    text = f"{describe_machine()}\n\n{table(header, rows)}\n{compare_speed()}\n"
    print(text)
    if write:
        rewrite("figures", text, "training.md")
        plot(curves)


def compare_speed(rounds: int = 3) -> str:
    ratio = speed_with_torch(rounds, "ours train")
    return (
        f"With the defaults it makes {ratio} times as many decisions a second as release 0.2. "
        f"That is the median and range of {rounds} rounds, side by side on one core."
    )


def train(folder: Path, kind: str, seed: int, *flags: str) -> float:
    """Returns the seconds that it took."""
    command = [sys.executable, "-P", "-c", COMMAND, "train", "gatherers", "--seed", str(seed)]
    command += ["--out", f"{kind}-{seed}.npz", *FLAGS[kind].split(), *flags]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def plot(curves: dict[tuple[str, int], list[dict[str, float]]]) -> None:
    with new_chart(DOCS / "images/critics.png", 10, 3.6, overwrite=True) as chart:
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
