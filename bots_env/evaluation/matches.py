"""Playing a fixed list of seeded episodes on the batch."""

import contextlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.simulation import MAX_WORLDS, Simulation
from bots_env.errors import UsageError, UsageTypeError, whole_number
from bots_env.evaluation.results import Evaluation, TeamEvaluation
from bots_env.physics.streams import MAX_SEED
from bots_env.policies.seating import Bots, with_baselines
from bots_env.registry import environment_id, make_scenario
from bots_env.scenarios.outcomes import read_outcome
from bots_env.scenarios.variation import Vary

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
    vary: Vary = None,
    replays: str | os.PathLike[str] | None = None,
    keep: int | None = None,
    **settings: Any,
) -> Evaluation:
    """Play `episodes` episodes, each to its end, so that short ones are not favoured.

    Args:
        game: A registered game's name or id, such as "gatherers"; its class; or "module:Class".
        bots: Who plays. The game's baseline has each seat that it leaves out.
        episodes: How many. They have the seeds `seed`, `seed + 1`, and so on.
        seed: That of the first.
        batch_size: Worlds played at once; by default about 20,000 agents' worth.
        threads: How many share the worlds; None for as many as pay.
        progress: Called now and then with the share of the work that is done.
        vary: From a setting to a `Between` or a list, from which each episode draws it.
        replays: A folder for the replay of each episode, such as `seed-14.replay.npz`.
        keep: Write only this many of the highest payoff, and as many of the lowest.
        **settings: The game's settings.

    Returns:
        A `TeamEvaluation` if the game has a `team_outcome`, and else an `Evaluation`.

    Raises:
        UsageError: An argument is bad, a seat has no policy, a policy has failed, or the folder
            has a replay of one of these seeds.
    """
    scenario, vary, replays, keep = make_scenario(
        game, settings, vary=vary, replays=replays, keep=keep
    )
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
    simulation = Simulation(scenario, size, with_baselines(scenario, bots), threads, vary=vary)
    if learners := simulation.seating.agents:
        raise UsageError(f"Every seat needs a policy, but {learners[0]} has None.")
    team = scenario.settings.seats[0].rpartition("_")[0]
    if scenario.payoff_name != "margin" and not simulation.own.extent.fewest[team]:
        raise UsageError(f"The payoff is that of {team}_0, but with this vary it may be absent.")

    def report(share: float) -> None:
        if progress is not None:
            progress((first + share * count) / episodes)

    parts = []
    drawn: dict[str, list[str]] = {place.key: [] for place in simulation.seating.pools}
    varied: dict[str, list[Array]] = {name: [] for name in simulation.vary}
    recording = _recording(simulation, replays, keep, range(seed, seed + episodes))
    with contextlib.closing(simulation), recording as written:
        for first in range(0, episodes, size):
            count = min(size, episodes - first)
            parts.append(_play(simulation, seed + first, count, report))
            for place in simulation.seating.pools:
                drawn[place.key] += [place.members[k].label for k in place.drawn[:count]]
            for name, values in varied.items():
                values.append(simulation.own.values(name)[:count])
    lengths, terminated, rewards, sums, finals, events, present, *outcome = map(
        np.concatenate, zip(*parts, strict=True)
    )
    if not np.isfinite(rewards).all():
        logging.getLogger("bots_env").warning(
            "bots-env: %s has paid a reward that is not finite; see check_scenario.", scenario.name
        )
    names = list(enumerate(scenario.measures))
    totals = {"reward": rewards} | {name: sums[..., k] for k, name in names}
    common = (
        environment_id(type(scenario)),
        scenario.settings,
        seed,
        simulation.seating.line_up(),
        lengths,
        terminated,
        {name: total / lengths[:, None] for name, total in totals.items()},
        {name: finals[..., k] for k, name in names},
        scenario.payoff_name,
        {key: np.array(labels) for key, labels in drawn.items()},
        dict(simulation.vary),
        {name: np.concatenate(values) for name, values in varied.items()},
        present if simulation.own.counts_vary else None,
        {name: events[..., k] for k, name in enumerate(scenario.event_names)},
        dict(sorted(written)),
    )
    if outcome:
        return TeamEvaluation(*common, scores=outcome[0], won=outcome[1])
    return Evaluation(*common)


def _recording(
    simulation: Simulation, folder: Any, keep: Any, seeds: range
) -> contextlib.AbstractContextManager[list[tuple[int, Path]]]:
    if folder is None:
        if keep is not None:
            raise UsageError("keep needs a folder for its replays: add replays=, or --replays.")
        return contextlib.nullcontext([])
    from bots_env.replays.recording import recording_all

    return recording_all(simulation, folder, keep, seeds)


def _play(simulation: Simulation, seed: int, count: int, report: Progress) -> list[Array]:
    """Play the first `count` worlds to their ends, where they then wait."""
    simulation.reset(seed)
    simulation.retire(np.arange(simulation.num_worlds) >= count)
    worlds, limit = simulation.worlds, simulation.settings.max_cycles
    rewards, sums = np.zeros(worlds.rewards.shape), np.zeros(worlds.measures.shape)
    for cycle in range(limit):
        playing = ~simulation.finished()
        if not playing.any():
            break
        simulation.step()
        rewards += worlds.rewards
        np.add(sums, worlds.measures, out=sums, where=playing[:, None, None])
        if cycle % 16 == 0:
            report(cycle / limit)
    report(1)
    arrays = (worlds.clocks["cycle"], simulation.terminated, rewards, sums, worlds.measures)
    present = worlds.discs["present"][:, : simulation.settings.n_seats]
    outcome = read_outcome(simulation.scenario, simulation.world, np.arange(count)) or ()
    return [array[:count].copy() for array in (*arrays, worlds.events, present, *outcome)]
