"""Runs each training library's adapter in turn on one core, and rewrites trainers.md's table."""

from collections import defaultdict

import tyro
from release import speed_with_torch
from run import HERE, column, describe_run, measure, rewrite, spread, table

# (what, case, the case that it is set against, what that is)
ROWS = [
    ("The batch alone", "batch", None, ""),
    ("The batch with `state=True`", "batch state", "batch", "the batch"),
    ('The batch with `state="team"`', "batch team", "batch", "the batch"),
    ("`TorchRLEnv`", "torchrl", "batch", "the batch"),
    ("`SkrlEnv`", "skrl", "batch", "the batch"),
    ("`SB3VecEnv`", "sb3", "batch", "the batch"),
    ("BenchMARL's collector, networks included", "benchmarl", "benchmarl_pettingzoo", "PettingZoo"),
    ("The same through PettingZoo", "benchmarl_pettingzoo", None, ""),
    ("TorchRL through PettingZoo", "torchrl_pettingzoo", None, ""),
    ("skrl through PettingZoo", "skrl_pettingzoo", None, ""),
]


def main(rounds: int = 5, write: bool = True) -> None:
    """Each ratio is taken within a round; the table has the median and range over rounds."""
    results = defaultdict(list)
    for _ in range(rounds):
        for _, case, *_ in ROWS:
            venv = ".venv-benchmarl" if case.startswith("benchmarl") else ".venv-trainers"
            results[case].append(measure(f"trainers {case}", 1, HERE.parent / venv / "bin/python"))

    rows = []
    for what, case, other, name in ROWS:
        rates, ratio = column(results, case), ""
        if other:
            pairs = zip(rates, column(results, other), strict=True)
            ratio = f"{spread([a / b for a, b in pairs], '.2f')} of {name}"
        rows.append((what, spread([float(f"{rate:.3g}") for rate in rates], ",.0f"), ratio))
    text = f"{describe_run(rounds)}\n\n{table(('Through', 'Frames a second', 'Speed'), rows)}"
    ratio = speed_with_torch(rounds, "trainers sb3")
    text += f"\nSide by side on one core, `SB3VecEnv` is {ratio} times as fast as in release 0.2.\n"
    shared = share_vec_env(rounds)
    print(text, shared, sep="\n")
    if write:
        rewrite("figures", text, "trainers.md")
        rewrite("speed", shared, "research-trainers.md")


def share_vec_env(rounds: int) -> str:
    python, rows = HERE.parent / ".venv-trainers/bin/python", []
    for game in ("gatherers", "couriers"):
        cases = [f"trainers share_vec_env {game} {kind}" for kind in ("continuous", "discrete")]
        ratios = [[measure(case, 1, python)["ratio"] for _ in range(rounds)] for case in cases]
        rows.append((game.capitalize(), *(spread(each, ".2f") for each in ratios)))
    return f"{describe_run(rounds)}\n\n{table(('Game', 'Continuous', 'Discrete'), rows)}"


if __name__ == "__main__":
    tyro.cli(main)
