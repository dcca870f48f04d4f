"""Playing a fixed list of seeded episodes on the batch."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.simulation import MAX_WORLDS, Simulation
from bots_env.errors import UsageError, whole_number
from bots_env.evaluation.pairing import source_of
from bots_env.evaluation.results import Evaluation, TeamEvaluation
from bots_env.policies.seating import Bots, choices_by_seat, with_baselines
from bots_env.registry import environment_id
from bots_env.scenarios.outcomes import read_outcome
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import team_of
from bots_env.scenarios.variation import Vary
from bots_env.seeds import first_world_seed

Progress = Callable[[float], None]
"""Called with the share of the work that is done."""

MAX_RESULTS = 10**8  # episodes x seats

_AGENTS_PER_BATCH = 20_000


@dataclasses.dataclass(frozen=True)
class Match:
    """The episodes of one line-up. The fields are as `evaluate` takes them."""

    scenario: Scenario[Any]
    environment_id: str  # another process may not have registered the game
    bots: Bots
    sources: dict[str, str]  # as in an `Evaluation`
    seed: int
    seeds: range
    batch_size: int | None
    threads: int | None = None
    vary: Vary = None
    replays: Any = None
    keep: Any = None
    overwrite: bool = False

    @classmethod
    def checked(
        cls,
        scenario: Scenario[Any],
        bots: Bots | None,
        episodes: Any,
        seed: Any,
        batch_size: Any = None,
        **options: Any,
    ) -> "Match":
        """From a user's arguments. The rest of them are checked when it is played."""
        episodes = whole_number("episodes", episodes, 1, MAX_RESULTS // scenario.settings.n_seats)
        first = first_world_seed(seed)
        if scenario.settings.max_cycles is None:
            raise UsageError("An evaluation needs max_cycles, or an episode might never end.")
        if batch_size is not None:
            batch_size = min(whole_number("batch_size", batch_size, 1, MAX_WORLDS), episodes)
        if options.get("keep") is not None and options.get("replays") is None:
            raise UsageError("keep needs a folder for its replays: add replays=, or --replays.")
        settings, line_up = scenario.settings, with_baselines(scenario, bots)
        seat = settings.seats[0]
        is_passed_over = bots and seat not in bots and team_of(seat) not in bots
        if options.get("keep") is not None and scenario.payoff_name != "margin" and is_passed_over:
            raise UsageError(
                f"keep ranks the episodes by the {scenario.payoff_name} of {seat}, which the "
                f"line-up leaves to the script. Put the policy in question in {seat}."
            )
        choices = choices_by_seat(settings, line_up)
        marks = {id(choice): source_of(choice) for choice in line_up.values()}
        sources = {s: marks[id(choice)] for s, choice in zip(settings.seats, choices, strict=True)}
        name, seeds = environment_id(type(scenario)), range(first, first + episodes)
        return cls(scenario, name, line_up, sources, int(seed), seeds, batch_size, **options)

    def worlds(self, agents_per_batch: int = _AGENTS_PER_BATCH) -> int:
        """How many are played at once: `batch_size`, or else an equal share of the episodes."""
        batches = -(-len(self.seeds) * self.scenario.settings.n_seats // agents_per_batch)
        return self.batch_size or -(-len(self.seeds) // batches)

    def simulation(self, num_worlds: int) -> Simulation:
        """One that can play it. Making it checks the line-up, `threads` and `vary`."""
        scenario = self.scenario
        simulation = Simulation(scenario, num_worlds, self.bots, self.threads, vary=self.vary)
        if learners := simulation.seating.agents:
            raise UsageError(f"Every seat needs a policy, but {learners[0]} has None.")
        team = team_of(scenario.settings.seats[0])
        if scenario.payoff_name != "margin" and not simulation.own.extent.fewest[team]:
            raise UsageError(
                f"The payoff is that of {team}_0, but with this vary it may be absent."
            )
        return simulation


def play(match: Match, progress: Progress) -> Evaluation:
    """In this thread, one batch after another."""
    scenario, size, episodes = match.scenario, match.worlds(), len(match.seeds)
    simulation = match.simulation(size)

    def report(share: float) -> None:
        progress((first + share * count) / episodes)

    parts = []
    drawn: dict[str, list[str]] = {place.key: [] for place in simulation.seating.pools}
    varied: dict[str, list[Array]] = {name: [] for name in simulation.vary}
    recording = _recording(simulation, match)
    with contextlib.closing(simulation), recording as written:
        for first in range(0, episodes, size):
            count = min(size, episodes - first)
            parts.append(_play_batch(simulation, match.seeds[first], count, report))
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
        match.environment_id,
        scenario.settings,
        match.seed,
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
    named: dict[str, Any] = {
        "seeds": np.array(match.seeds, np.uint64),
        "holds": simulation.seating.holds(),
        "sources": match.sources,
    }
    if outcome:
        return TeamEvaluation(*common, **named, scores=outcome[0], won=outcome[1])
    return Evaluation(*common, **named)


def _recording(
    simulation: Simulation, match: Match
) -> contextlib.AbstractContextManager[list[tuple[int, Path]]]:
    if match.replays is None:
        return contextlib.nullcontext([])
    from bots_env.replays.recording import recording_all

    return recording_all(simulation, match.replays, match.keep, match.seeds, match.overwrite)


def _play_batch(simulation: Simulation, seed: int, count: int, report: Progress) -> list[Array]:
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
