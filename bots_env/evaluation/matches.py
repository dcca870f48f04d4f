"""Playing a fixed list of seeded episodes on the batch."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bots_env.batch.policy import MAX_SEED
from bots_env.batch.seats import Bots, among_baselines
from bots_env.batch.simulation import MAX_WORLDS, Simulation
from bots_env.compilation import Array
from bots_env.errors import UsageError, UsageTypeError, whole_number
from bots_env.evaluation.results import Evaluation, GatherersEvaluation
from bots_env.games import environment_id, find_game
from bots_env.scenarios.gatherers import GatherersGame

Progress = Callable[[float], None]
"""Called with the share of the work that is done."""

MAX_RESULTS = 10**8  # episodes x seats

_AGENTS_PER_BATCH = 20_000


def evaluate(
    game: Any,
    bots: Bots | None = None,
    *,
    episodes: int = 200,
    seed: int = 0,
    batch_size: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Evaluation:
    """Play `episodes` episodes, from the seeds `seed`, `seed + 1`, and so on.

    `game` is "gatherers", "friendly" or a scenario class. The game's script has each seat that
    `bots` leaves out. Every episode is played to its end, so short ones are not favoured.
    """
    scenario = find_game(game)(**settings)
    n_seats = scenario.settings.n_seats
    episodes = whole_number("episodes", episodes, 1, MAX_RESULTS // n_seats)
    seed = whole_number("seed", seed, 0, MAX_SEED - episodes + 1)
    if scenario.settings.max_cycles is None:
        raise UsageError("An evaluation needs max_cycles, or an episode might never end.")
    if progress is not None and not callable(progress):
        raise UsageTypeError(f"progress must be a function of the share done, not {progress!r}.")
    if batch_size is None:
        batches = -(-episodes * n_seats // _AGENTS_PER_BATCH)
        batch_size = -(-episodes // batches)
    size = min(whole_number("batch_size", batch_size, 1, MAX_WORLDS), episodes)
    simulation = Simulation(scenario, size, among_baselines(scenario, bots), threads)
    if simulation.agents:
        raise UsageError(f"Every seat needs a policy, but {simulation.agents[0]} has None.")

    def report(share: float) -> None:
        if progress is not None:
            progress((first + share * count) / episodes)

    parts = []
    try:
        for first in range(0, episodes, size):
            count = min(size, episodes - first)
            parts.append(_play(simulation, seed + first, count, report))
    finally:
        simulation.close()
    lengths, terminated, rewards, sums, finals = map(np.concatenate, zip(*parts, strict=True))
    names = list(enumerate(scenario.measures))
    totals = {"reward": rewards} | {name: sums[..., k] for k, name in names}
    kind = GatherersEvaluation if isinstance(scenario, GatherersGame) else Evaluation
    return kind(
        environment_id(type(scenario)),
        scenario.settings,
        seed,
        _line_up(simulation),
        lengths,
        terminated,
        averages={name: total / lengths[:, None] for name, total in totals.items()},
        finals={name: finals[..., k] for k, name in names},
    )


def play_out(simulation: Simulation, count: int | None = None) -> Iterator[Array | slice]:
    """Step the first `count` worlds, each to the end of its episode, where it then stays.

    After each cycle, yields an index of the worlds that played it.
    """
    over = np.arange(simulation.num_worlds) >= (count or simulation.num_worlds)
    playing: Array | slice = slice(count)
    simulation.retire(over)
    while not over.all():
        simulation.step()
        yield playing
        ended = (simulation.terminated | simulation.truncated) & ~over
        if ended.any():
            over |= ended
            playing = np.flatnonzero(~over)
            simulation.retire(over)


def _play(simulation: Simulation, seed: int, count: int, report: Progress) -> list[Array]:
    simulation.reset(seed)
    worlds, limit = simulation.worlds, simulation.settings.max_cycles
    rewards, sums = np.zeros(worlds.rewards.shape), np.zeros(worlds.measures.shape)
    for cycle, playing in enumerate(play_out(simulation, count)):
        rewards[playing] += worlds.rewards[playing]
        sums[playing] += worlds.measures[playing]
        if cycle % 16 == 0:
            report(cycle / limit)
    report(1)
    arrays = (worlds.clocks["cycle"], simulation.terminated, rewards, sums, worlds.measures)
    return [array[:count].copy() for array in arrays]


def _line_up(simulation: Simulation) -> dict[str, str]:
    """Each seat's policy. Two different policies with one name are told apart by a number."""
    labels: dict[int, str] = {}
    taken: list[str] = []
    for bot in simulation.bots:
        taken.append(bot.label)
        twins = taken.count(bot.label)
        labels |= dict.fromkeys(bot.seats.tolist(), bot.label + f" #{twins}" * (twins > 1))
    return {seat: labels[k] for k, seat in enumerate(simulation.settings.seats)}
