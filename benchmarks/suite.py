"""Plays every baseline on its game's suite, and rewrites benchmark.md's tables and plot."""

import time

import numpy as np
import tyro
from run import DOCS, describe_machine, rewrite, table

import bots_env
from bots_baselines import plots
from bots_env.charts import new_chart
from bots_env.evaluation.suites import SuiteResult

BASELINES = {
    "gatherers": [
        "champion",
        "finisher",
        "learned",
        "raider",
        "gatherer",
        "guard",
        "camper",
        "gang",
    ],
    "friendly": ["learned", "friendly", "shy", "polite"],
    "tag": ["learned", "tagger", "dodger", "sidestepper"],
    "couriers": ["courier", "learned"],
}

Results = dict[str, SuiteResult]


def main(write: bool = True, anchors: bool = False, only: str = "") -> None:
    """`anchors` prints what a new version of a suite would freeze. `only` names one game."""
    games = {
        game: {name: bots_env.suite(game, name) for name in [*names, "idle", "random"]}
        for game, names in BASELINES.items()
        if only in game
    }
    if anchors:
        print(*map(anchors_of, games.values()), sep="\n")
        return
    text = "\n".join([f"{describe_machine()}\n", *map(tables_of, games.values()), time_a_network()])
    print(text)
    if write and not only:
        rewrite("figures", text, "benchmark.md")
        plot(games)


def anchors_of(results: Results) -> str:
    lines = []
    for name in results["random"].tasks:
        figures = {policy: result.tasks[name].raw.mean for policy, result in results.items()}
        best = max(figures, key=figures.get)
        lines.append(f'{name}: zero = {figures["random"]:.5g}, one = {figures[best]:.5g}, "{best}"')
        lines.append("  " + "  ".join(f"{p} {r.tasks[name].raw:.3f}" for p, r in results.items()))
    return "\n".join(lines)


def tables_of(results: Results) -> str:
    frozen = results["random"].suite
    rows = [
        (
            f"`{task.name}`",
            *(f"{each.tasks[task.name].score.mean:z.2f}" for each in results.values()),
        )
        for task in frozen.tasks
    ]
    scores = [result.score for result in results.values()]
    rows.append(("**Score**", *(f"**{score.mean:z.2f}**" for score in scores)))
    rows.append(("95% interval", *(f"{score.low:z.2f} to {score.high:z.2f}" for score in scores)))
    return table((frozen.name, *(f"`{name}`" for name in results)), rows)


def time_a_network() -> str:
    import torch

    from bots_env.adapters.torch import torch_policy

    linear, relu = torch.nn.Linear, torch.nn.ReLU
    network = torch.nn.Sequential(linear(93, 128), relu(), linear(128, 128), relu(), linear(128, 3))
    torch.set_num_threads(1)
    began = time.perf_counter()
    bots_env.suite("gatherers", torch_policy(network), threads=1)
    seconds = time.perf_counter() - began
    return (
        f"On one core, the Gatherers suite took {seconds:.0f} seconds for an untrained torch "
        "network with two hidden layers of 128.\n"
    )


def plot(games: dict[str, Results]) -> None:
    with new_chart(DOCS / "images/suite.png", 14, 3.8, overwrite=True) as chart:
        for axes, results in zip(chart.subplots(1, len(games)), games.values(), strict=True):
            ranked = dict(sorted(results.items(), key=lambda entry: entry[1].score.mean))
            mean, low, high = np.array([[*vars(r.score).values()] for r in ranked.values()]).T
            axes.barh(list(ranked), mean, xerr=[mean - low, high - mean], color=plots.BLUE)
            for row, result in enumerate(ranked.values()):
                scores = [task.score.mean for task in result.tasks.values()]
                axes.plot(scores, [row] * len(scores), ".", color=plots.ORANGE)
            axes.axvline(1, color="grey", linewidth=0.8)
            axes.set(title=results["random"].suite.name, xlabel="Score (dots: single tasks)")


if __name__ == "__main__":
    tyro.cli(main)
