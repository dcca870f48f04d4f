"""Runs bots-env and its peers in turn on the same cores, and rewrites docs/performance.md's table.

Linux only. The peers are installed into an environment of their own, .venv-peers.
"""

import datetime
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import venv
from collections import defaultdict
from pathlib import Path

import tyro
from timing import Figures

from bots_baselines import plots
from bots_env.charts import new_chart
from bots_env.files import replacing

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs"
PEERS_VENV = HERE.parent / ".venv-peers"
PEERS = ["mpe2==1.2.0", "magent2==0.3.4", "jaxmarl==0.2.0", "vmas==1.5.2", "torch==2.13.0"]

# In running order, each of ours beside what it is compared with: (case, cores).
CASES = [
    ("peers mpe2", 1),
    ("ours parallel", 1),
    ("peers magent2", 1),
    ("peers vmas", 1),
    ("ours batch_friendly", 1),
    ("ours batch_scripted", 1),
    ("peers jaxmarl", 1),
    ("ours batch", 1),
    ("ours varied", 1),
    ("ours couriers", 1),
    ("ours batch_two_threads", 2),
    ("peers mpe2 tag", 1),
    ("ours tag_parallel", 1),
    ("peers jaxmarl tag", 1),
    ("ours tag_batch", 1),
    ("ours crowd 1000", 1),
    ("ours crowd 10000", 1),
    ("ours crowd 100000", 1),
    ("ours crowd 100000 2", 2),
    ("peers mpe2_frames", 1),
    ("ours frames", 1),
    ("ours frames 1000", 1),
    ("ours start", 1),
]
ONCE = ["ours threads_agree", "ours memory 1", "ours memory 10240"]

RATES = {
    "peers mpe2": "mpe2 simple_tag_v4",
    "peers magent2": "MAgent2 battle_v4",
    "ours parallel": "bots-env, parallel API",
    "peers vmas": "VMAS football, 8,192 worlds",
    "peers jaxmarl": "JaxMARL simple_tag, 1,024 worlds",
    "ours batch": "bots-env, 1,024 worlds",
    "ours batch_friendly": "bots-env, 1,024 worlds of Friendly",
    "ours batch_scripted": "bots-env, 1,024 worlds, all scripted",
    "ours batch_two_threads": "bots-env, 1,024 worlds, 2 threads",
    "peers mpe2 tag": "mpe2 simple_tag_v4, 3 + 9 agents",
    "ours tag_parallel": "bots-env Tag, parallel API",
    "peers jaxmarl tag": "JaxMARL simple_tag, 3 + 9 agents",
    "ours tag_batch": "bots-env Tag, 1,024 worlds",
}

# (what, numerator, denominator)
RATIOS = [
    ("Batch over JaxMARL", "ours batch", "peers jaxmarl"),
    ("Batch over VMAS", "ours batch", "peers vmas"),
    ("Friendly batch over JaxMARL", "ours batch_friendly", "peers jaxmarl"),
    ("Scripted batch, policies included, over JaxMARL", "ours batch_scripted", "peers jaxmarl"),
    ("Tag's batch over JaxMARL's simple_tag", "ours tag_batch", "peers jaxmarl tag"),
    ("Tag's parallel API over mpe2's simple_tag", "ours tag_parallel", "peers mpe2 tag"),
    ("Parallel API over mpe2", "ours parallel", "peers mpe2"),
    ("Parallel API over MAgent2", "ours parallel", "peers magent2"),
    ("An agent's cost among 10,000 over 1,000", "ours crowd 1000", "ours crowd 10000"),
    ("700-pixel frames over mpe2's", "ours frames", "peers mpe2_frames"),
]


def main(rounds: int = 5, write: bool = True) -> None:
    """Each ratio is taken within a round; the table has the median and range over rounds."""
    install(PEERS_VENV, PEERS)
    results: dict[str, list[Figures]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as empty:
        results["cold"].append(measure("ours start", 1, NUMBA_CACHE_DIR=empty))
    measure("ours compile_all", 1)  # so that no memory figure includes the compiler
    for _ in range(rounds):
        for case, cores in CASES:
            results[case].append(measure(case, cores))
    for case in ONCE:
        results[case].append(measure(case, 2))

    text = tables(results, rounds)
    print(text)
    if write:
        rewrite("figures", text)
        plot(results, DOCS / "images" / "performance.png")


def rewrite(marker: str, text: str, name: str = "performance.md") -> None:
    page = DOCS / name
    marked = rf"(?s)(?<=<!-- {marker} -->\n).*(?=<!-- end of {marker} -->)"
    with replacing(page) as scratch:
        scratch.write_text(re.sub(marked, text, page.read_text("utf-8")), "utf-8")


def install(folder: Path, requirements: list[str]) -> None:
    stamp = folder / "installed.txt"
    if not stamp.exists() or stamp.read_text("utf-8").splitlines() != requirements:
        venv.create(folder, clear=True, with_pip=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *requirements], check=True)
        stamp.write_text("\n".join(requirements), "utf-8")


def measure(case: str, cores: int, python: object = sys.executable, **environment: str) -> Figures:
    script, *arguments = case.split()
    python = PEERS_VENV / "bin/python" if script == "peers" else python
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    output = subprocess.check_output(
        [
            "taskset",
            "--cpu-list",
            ",".join(map(str, chosen)),
            python,
            HERE / f"{script}.py",
            *arguments,
        ],
        env=os.environ | environment,
        text=True,
    )
    figures = json.loads(output.splitlines()[-1])
    print(case, figures, file=sys.stderr)
    return figures


def column(results: dict[str, list[Figures]], case: str, key: str = "rate") -> list[float]:
    return [figures[key] for figures in results[case]]


def spread(values: list[float], spec: str) -> str:
    return f"{statistics.median(values):{spec}} ({min(values):{spec}} to {max(values):{spec}})"


def tables(results: dict[str, list[Figures]], rounds: int) -> str:
    def only(case: str, key: str) -> float:
        return results[case][0][key]

    rows = []
    for what, over, under in RATIOS:
        pairs = zip(column(results, over), column(results, under), strict=True)
        rows.append((what, spread([a / b for a, b in pairs], ".2f")))
    growth = only("ours memory 10240", "megabytes") - only("ours memory 1", "megabytes")
    warm, crowded = column(results, "ours start", "seconds"), column(results, "ours frames 1000")
    steps, shared = (
        [rate / 100_000 for rate in column(results, case)]
        for case in ("ours crowd 100000", "ours crowd 100000 2")
    )
    varied, couriers = (column(results, f"ours {case}", "ratio") for case in ("varied", "couriers"))
    rows += [
        ("A step's cost with sight and n_blue varied, over a plain one", spread(varied, ".2f")),
        ("Couriers' agent-steps a second over Gatherers'", spread(couriers, ".2f")),
        ("Two threads give the same bits as one", only("ours threads_agree", "same")),
        ("Frames a second with 1,000 agents", spread(crowded, ".0f")),
        ("100,000 agents, steps a second", spread(steps, ".0f")),
        ("The same on two threads", spread(shared, ".0f")),
        ("100,000 agents, peak MB", round(only("ours crowd 100000", "megabytes"))),
        ("10,240 worlds, peak MB more than one", round(growth)),
        ("Import to first step, warm, s", spread(warm, ".2f")),
        ("Import to first step, empty cache, s", f"{only('cold', 'seconds'):.1f}"),
    ]
    rates = [
        (name, spread([round(rate, -2) for rate in column(results, case)], ",.0f"))
        for case, name in RATES.items()
    ]
    return (
        f"{describe_run(rounds)}\n\n"
        f"{table(('Measure', 'Result'), rows)}\n"
        f"{table(('Environment', 'Agent-steps a second'), rates)}"
    )


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"))
    machine = f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores"
    return f"{machine}, Python {platform.python_version()}, {datetime.date.today()}."


def describe_run(rounds: int) -> str:
    return f"{describe_machine()} Medians of {rounds} rounds, with their range."


def table(header: tuple[str, ...], rows: list[tuple]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def plot(results: dict[str, list[Figures]], path: Path) -> None:
    medians = [statistics.median(column(results, case)) for case in RATES]
    colours = [plots.BLUE if case.startswith("ours") else "grey" for case in RATES]
    with new_chart(path, 8, 4.8, overwrite=True) as chart:
        axes = chart.subplots()
        bars = axes.barh(list(RATES.values()), medians, color=colours, log=True)
        axes.bar_label(bars, [f"{round(rate, -2):,.0f}" for rate in medians], padding=3)
        axes.set(xlabel="Agent-steps a second (log scale)", xlim=(500, 12 * max(medians)))
        axes.invert_yaxis()


if __name__ == "__main__":
    tyro.cli(main)
