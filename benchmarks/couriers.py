"""Trains learners with and without memory and messages on Couriers, and rewrites study.md."""

import contextlib
import csv
import dataclasses
import functools
import itertools
import multiprocessing
from collections.abc import Iterable
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import tyro
from run import DOCS, HERE, describe_machine, rewrite, table

import bots_env
from bots_baselines import Learned, cli, plots
from bots_env import couriers_v0
from bots_env.charts import new_chart
from bots_env.evaluation import Estimate
from bots_env.evaluation.suites import Suite

EPISODES, BOUND = 200, 0.25
TASKS = {task.name: task for task in Suite.of("couriers").tasks}

# Whether each has memory, and messages.
LEARNERS = {"Neither": (0, 0), "Memory": (1, 0), "Messages": (0, 1), "Both": (1, 1)}
COLOURS = {"Neither": "grey", "Memory": "#009e73", "Messages": plots.ORANGE, "Both": plots.BLUE}

# What a task needs besides its settings. A crowd's update has as many rows as any other.
FLAGS = {"crowd": "--worlds 64", "with-script": "--agents learner,courier,learner,courier"}
# The four learners of a task have one budget. It is smaller where there is no speaking to learn.
DECISIONS = dict.fromkeys(TASKS, 4_000_000) | {"plain": 2_000_000, "with-script": 2_000_000}


@dataclasses.dataclass(frozen=True)
class Method:
    """The flags of a `bots-env train couriers` but for its seed, and any method to start from."""

    flags: str
    start: "Method | None" = None

    def file(self, folder: Path, seed: int) -> Path:
        name = "_".join(word.removeprefix("--") for word in self.flags.split())
        return folder / (name or "defaults") / f"seed-{seed}.npz"


def settings_of(task: str, learner: str) -> dict[str, object]:
    mute = {} if LEARNERS[learner][1] else {"message_bits": 0, "message_noise": 0.0}
    return TASKS[task].settings | mute


def method_of(task: str, learner: str) -> Method:
    """Without messages, tell and noisy are one method."""
    settings = settings_of(task, learner)
    flags = [f"--{name.replace('_', '-')} {value}" for name, value in settings.items()]
    flags += ["--memory 64"] * LEARNERS[learner][0] + [FLAGS.get(task, "")]
    return Method(" ".join([*sorted(flags), f"--decisions {DECISIONS[task]}"]).strip())


GRID = {cell: method_of(*cell) for cell in itertools.product(TASKS, LEARNERS)}
SCRATCH = Method(f"{GRID['tell', 'Messages'].flags} --agents learner")
CURRICULUM = Method(
    "--told partner --n-agents 2 --vary shown_cycles=5,5,10,20,40 --team-share 1 --gamma 0.95 "
    "--worlds 512 --rate 0.002 --decisions 8000000",
    start=GRID["tell", "Both"],
)
# For a task, its command with every other flag at its default. Each has three seeds.
DEFAULTS = {
    "plain": Method(""),
    "remember": Method("--shown-cycles 5 --message-noise 0.5 --memory 64"),
    "tell": Method("--told partner"),
}


@dataclasses.dataclass(frozen=True)
class Study:
    """Runs that are finished in `folder` are not repeated, and interrupted ones are resumed."""

    folder: Path = HERE.parent / "runs/study"
    seeds: int = 5
    jobs: int = 2
    """Trainings at a time, each on one core"""

    def run(self) -> None:
        with ProcessPoolExecutor(self.jobs, multiprocessing.get_context("spawn")) as pool:
            runs = [(m, seed) for m in DEFAULTS.values() for seed in range(min(self.seeds, 3))]
            runs += [(m, seed) for m in (SCRATCH, *GRID.values()) for seed in range(self.seeds)]
            list(pool.map(self.train, dict.fromkeys(runs)))
            list(pool.map(self.train, [(CURRICULUM, seed) for seed in range(self.seeds)]))
            parts = {
                "defaults": self.defaults(pool),
                "grid": self.grid(pool),
                "leak": self.leak(pool),
                "languages": self.languages(pool),
                "curriculum": self.curriculum(pool),
            }
        for marker, text in parts.items():
            print(text)
            rewrite(marker, text, "study.md")
        self.plot_curves()

    def train(self, run: tuple[Method, int]) -> None:
        method, seed = run
        file = method.file(self.folder, seed)
        if file.with_suffix(".png").exists():  # which is written last
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        flags = [*method.flags.split(), "--seed", str(seed), "--out", str(file)]
        if method.start:
            flags += ["--start", str(method.start.file(self.folder, seed))]
        with (
            file.with_suffix(".log").open("a") as log,
            contextlib.redirect_stderr(log),
            contextlib.redirect_stdout(log),
        ):
            if cli.main(["train", "couriers", *flags]):
                raise RuntimeError(f"A training has failed; see {log.name}.")

    def files(self, method: Method) -> list[Path]:
        return [method.file(self.folder, seed) for seed in range(self.seeds)]

    def scores(self, pool: Executor, files: list[Path], task: str, learner: str) -> np.ndarray:
        """(files, 2): the right deliveries of each, and their share of all."""
        line_ups = [TASKS[task].others | dict.fromkeys(TASKS[task].seats, file) for file in files]
        return play_all(pool, line_ups, settings_of(task, learner))

    def defaults(self, pool: Executor) -> str:
        rows = []
        for task, method in DEFAULTS.items():
            files = self.files(method)[:3]
            scores = self.scores(pool, files, task, "Both")
            seconds = ", ".join(f"{curve_of(file)['seconds'][-1]:.0f}" for file in files)
            rows.append((f"`{f'train couriers {method.flags}'.strip()}`", by_seed(scores), seconds))
        header = ("Command", "Right deliveries (share of all), by seed", "Seconds")
        return f"{describe_machine()}\n\n{table(header, rows)}"

    def grid(self, pool: Executor) -> str:
        scores = {cell: self.scores(pool, self.files(m), *cell) for cell, m in GRID.items()}
        tables = []
        for k, (what, spec) in enumerate([("Share of all", ".0%"), ("Right deliveries", ".1f")]):
            rows = [
                (
                    f"`{task}`",
                    *(format(Estimate.of_mean(scores[task, n][:, 1 - k]), spec) for n in LEARNERS),
                )
                for task in TASKS
            ]
            tables.append(table((what, *LEARNERS), rows))
        return "\n".join(tables)

    def leak(self, pool: Executor) -> str:
        files = self.files(GRID["tell", "Neither"])
        scores = {
            "As trained": self.scores(pool, files, "tell", "Neither"),
            "With `partner_address` blank while it carries": pool.map(play_blinkered, files),
        }
        rows = [(name, *(by_seed([score]) for score in each)) for name, each in scores.items()]
        return table(("`tell`, Neither", *(f"Seed {n}" for n in range(self.seeds))), rows)

    def languages(self, pool: Executor) -> str:
        """Cross-play: each pair has one policy in its even seat, and another in the odd one."""
        kinds = {"With the script": GRID["tell", "Messages"], "From scratch": SCRATCH}
        rows, shares = [], {}
        for name, method in kinds.items():
            players = [*self.files(method), "courier"]
            pairs = itertools.product(players, repeat=2)
            line_ups = [{"agent": even, "agent_1": odd, "agent_3": odd} for even, odd in pairs]
            scores = play_all(pool, line_ups, TASKS["tell"].settings)
            scores = scores.reshape(len(players), len(players), 2)
            shares[name], own = scores[..., 1], np.eye(self.seeds, dtype=bool)
            seeds = scores[:-1, :-1]
            others = f"{seeds[~own, 1].min():.0%} to {seeds[~own, 1].max():.0%}"
            rows.append((name, by_seed(seeds[own]), f"{seeds[~own, 1].mean():.0%} ({others})"))
        plot_cross_play(shares, [*map(str, range(self.seeds)), "courier"])
        return table(("Trained", "With itself, by seed", "With another seed (range)"), rows)

    def curriculum(self, pool: Executor) -> str:
        scores = self.scores(pool, self.files(CURRICULUM), "tell-and-remember", "Both")
        right, share = map(Estimate.of_mean, scores.T)
        header = ("Right deliveries", "Share of all", "By seed")
        return table(header, [(f"{right:.1f}", f"{share:.0%}", by_seed(scores))])

    def plot_curves(self) -> None:
        panels = {task: {name: GRID[task, name] for name in LEARNERS} for task in TASKS}
        panels["tell, from scratch"] = {"Messages": SCRATCH}
        with new_chart(DOCS / "images/study.png", 12, 6, overwrite=True) as chart:
            grid = chart.subplots(2, 4, sharex=True, sharey=True)
            for axes, (title, methods) in zip(grid.flat, panels.items(), strict=True):
                for name, method in methods.items():
                    curves = [curve_of(file) for file in self.files(method)]
                    points = zip(*(curve["accuracy"] for curve in curves), strict=True)
                    mean, low, high = (
                        100
                        * np.array(
                            [dataclasses.astuple(Estimate.of_mean(np.array(p))) for p in points]
                        ).T
                    )
                    millions = curves[0]["decisions"] / 1e6
                    axes.plot(millions, mean, color=COLOURS[name], label=name)
                    axes.fill_between(millions, low, high, color=COLOURS[name], alpha=0.2, lw=0)
                axes.axhline(100 * BOUND, color="black", linewidth=0.8, linestyle=":")
                axes.set(title=title, ylim=(0, 102))
                axes.grid(alpha=0.3)
            grid[0, 0].legend(loc="center right")
            chart.supxlabel("Million decisions", fontsize="medium")
            chart.supylabel("The learners' right deliveries in training, %", fontsize="medium")


def play_all(pool: Executor, line_ups: list[dict], settings: dict[str, object]) -> np.ndarray:
    return np.array(list(pool.map(functools.partial(play, settings), line_ups)))


def play(settings: dict[str, object], line_up: dict) -> tuple[float, float]:
    result = bots_env.evaluate("couriers", line_up, episodes=EPISODES, threads=1, **settings)
    return result.payoffs.mean(), result.success_rates["accuracy"].mean


def play_blinkered(file: Path) -> tuple[float, float]:
    settings = settings_of("tell", "Neither")
    env = couriers_v0.parallel_env(**settings)
    network = Learned(env.settings, seed=0, file=file)

    def act(seen: np.ndarray) -> np.ndarray:
        seen = seen.copy()
        parts = env.layout.unpack(seen)
        parts.partner_address[parts.carrying.reshape(seen.shape[:-1]) > 0] = 0
        return network(seen)

    return play(settings, {"agent": act})


def by_seed(scores: Iterable[tuple[float, float]]) -> str:
    return ", ".join(f"{right:.1f} ({share:.0%})" for right, share in scores)


def curve_of(file: Path) -> dict[str, np.ndarray]:
    with file.with_suffix(".csv").open(newline="") as table:
        names, *rows = csv.reader(table)
    return dict(zip(names, np.array(rows, float).T, strict=True))


def plot_cross_play(shares: dict[str, np.ndarray], players: list[str]) -> None:
    with new_chart(DOCS / "images/languages.png", 9, 4.2, overwrite=True) as chart:
        for axes, (title, values) in zip(chart.subplots(1, 2), shares.items(), strict=True):
            axes.imshow(values, cmap="Blues", vmin=0, vmax=1)
            axes.set_xticks(range(len(players)), players)
            axes.set_yticks(range(len(players)), players)
            for (row, column), value in np.ndenumerate(values):
                ink = "white" if value > 0.6 else "black"
                axes.text(column, row, f"{value:.0%}", ha="center", va="center", color=ink)
            axes.set(title=title, xlabel="The seed of its partner", ylabel="Seed")


if __name__ == "__main__":
    tyro.cli(Study).run()
