"""Measures what replays cost in time and room, and rewrites replays.md's table. It needs torch."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import torch
import tyro
from run import describe_run, rewrite, spread, table

from bots_env import Replay, evaluate
from bots_env.adapters.torch import torch_policy
from bots_env.render.drawing.camera import Camera, frame_size
from bots_env.replays.replay import playback_to_draw


def seconds(call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def command(replays: str | None = None) -> None:
    program = Path(sys.executable).with_name("bots-env")
    flags = ["--replays", replays] if replays else []
    subprocess.run([program, "evaluate", "gatherers", *flags], check=True, capture_output=True)


def added_time(rounds: int) -> list[tuple[str, str]]:
    """No folder is removed until the end, so that each round writes to fresh memory."""
    layers = [torch.nn.Linear(93, 128), torch.nn.ReLU(), torch.nn.Linear(128, 128)]
    network = torch_policy(torch.nn.Sequential(*layers, torch.nn.ReLU(), torch.nn.Linear(128, 3)))
    scripts = partial(evaluate, "gatherers")
    seat, team = partial(scripts, {"red_0": network}), partial(scripts, {"red": network})
    cases = {
        "`bots-env evaluate gatherers`": (command, {}),
        "`evaluate`, a torch network as one team": (team, {}),
        "`evaluate`, a torch network in one seat": (seat, {}),
        "That seat with `keep=5`": (seat, {"keep": 5}),
        "`evaluate`, scripts alone": (scripts, {}),
        "Scripts alone with `keep=5`": (scripts, {"keep": 5}),
    }
    added = {name: [] for name in cases}
    with tempfile.TemporaryDirectory() as root:
        for k in range(rounds + 1):
            for name, (play, more) in cases.items():
                recorded = partial(play, replays=tempfile.mkdtemp(dir=root), **more)
                before, during, after = map(seconds, (play, recorded, play))
                added[name] += [100 * (2 * during / (before + after) - 1)] * (k > 0)
    return [(name, spread(values, "+.0f")) for name, values in added.items()]


def peak_memory(episodes: int) -> float:
    """In MB, of what Python and numpy allocate, beyond the same evaluation without replays."""

    def peak(**more) -> int:
        tracemalloc.start()
        evaluate("gatherers", episodes=episodes, **more)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    with tempfile.TemporaryDirectory() as folder:
        return (peak(replays=folder) - peak()) / 1e6


def room_and_seeking(folder: Path) -> list[tuple[str, str]]:
    both = dict.fromkeys(("red", "blue"), "learned")
    files = [
        path
        for name, bots in (("scripts", {}), ("learned", both))
        for path in evaluate("gatherers", bots, replays=folder / name).replays.values()
    ]
    largest = max(files, key=lambda path: path.stat().st_size)
    Replay.load(largest).export(folder / "player.html")
    long = evaluate("gatherers", episodes=1, max_cycles=100_000, replays=folder).replays[0]
    playback = playback_to_draw(Replay.load(long))
    camera = Camera.fitting(playback.drawn, frame_size(playback.drawn))
    playback.picture(camera)

    def show(cycle: int) -> None:
        playback.seek(cycle)
        playback.picture(camera)

    cycles = np.random.default_rng(0).integers(0, playback.header.length, 200).tolist()
    return [
        (
            "A file of Gatherers, over 200 episodes each of `gatherer` and `learned`",
            f"{spread([path.stat().st_size / 1e3 for path in files], '.0f')} kB",
        ),
        (
            "The HTML player of the largest",
            f"{(folder / 'player.html').stat().st_size / 1e3:.0f} kB",
        ),
        (
            "Memory for recording 200, 2,000 and 6,000 episodes",
            ", ".join(f"{peak_memory(count):.0f}" for count in (200, 2000, 6000)) + " MB",
        ),
        ("Loading 100,000 cycles", f"{1e3 * seconds(partial(Replay.load, long)):.0f} ms"),
        (
            "Going to a random one of those, and drawing it",
            f"{spread([1e3 * seconds(partial(show, cycle)) for cycle in cycles], '.0f')} ms",
        ),
    ]


def main(rounds: int = 5, write: bool = True) -> None:
    """Each recorded run is set against the plain runs just before and after it."""
    torch.set_num_threads(1)
    times = table(("Recording 200 episodes of Gatherers", "Time added, %"), added_time(rounds))
    with tempfile.TemporaryDirectory() as folder:
        room = table(("Of", "Figure"), room_and_seeking(Path(folder)))
    text = f"{describe_run(rounds)}\n\n{times}\n{room}"
    print(text)
    if write:
        rewrite("figures", text, "replays.md")


if __name__ == "__main__":
    tyro.cli(main)
