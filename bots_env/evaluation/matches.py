"""A match, which is the seeded episodes of one line-up, and how a simulation plays it."""

import contextlib
import dataclasses
import logging
import math
import os
import uuid
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.simulation import MAX_WORLDS, Simulation
from bots_env.errors import UsageError, whole_number
from bots_env.evaluation.results import Evaluation, TeamEvaluation
from bots_env.policies.seating import Bots, choices_by_seat, with_baselines
from bots_env.registry import environment_id
from bots_env.scenarios.outcomes import read_outcome
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings, team_of
from bots_env.scenarios.variation import Vary
from bots_env.seeds import first_world_seed

Progress: TypeAlias = Callable[[float], None]
"""Called with the share of the work that is done."""

Fields: TypeAlias = dict[str, Any]
"""Fields of an `Evaluation`, by name."""

_MAX_RESULTS = 10**8  # episodes x seats
_AGENTS_PER_BATCH = 20_000

_marks: "weakref.WeakKeyDictionary[object, str]" = weakref.WeakKeyDictionary()


class ReplayOptions(NamedTuple):
    """The arguments `replays`, `keep` and `overwrite` of `evaluate`."""

    folder: str | os.PathLike[str] | None = None
    keep: int | None = None
    overwrite: bool = False


_NO_REPLAYS = ReplayOptions()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Match:
    """The episodes of one line-up. The fields are those of `evaluate` and `Evaluation`."""

    scenario: Scenario[Settings]
    environment_id: str  # a worker's process may not have registered the game
    bots: Bots
    sources: dict[str, str]
    seed: int
    seeds: range
    batch_size: int | None
    threads: int | None
    vary: Vary
    replays: ReplayOptions

    @classmethod
    def checked(
        cls,
        scenario: Scenario[Settings],
        bots: Bots | None,
        *,
        episodes: int,
        seed: int = 0,
        batch_size: int | None = None,
        threads: int | None = None,
        vary: Vary = None,
        replays: ReplayOptions = _NO_REPLAYS,
    ) -> Self:
        """Make one from a user's arguments. `simulation` checks those that this does not."""
        settings = scenario.settings
        episodes = whole_number("episodes", episodes, 1, _MAX_RESULTS // settings.n_seats)
        first_seed = first_world_seed(seed)
        if settings.max_cycles is None:
            raise UsageError("An evaluation needs max_cycles, or an episode might never end.")
        if batch_size is not None:
            batch_size = min(whole_number("batch_size", batch_size, 1, MAX_WORLDS), episodes)
        line_up = with_baselines(scenario, bots)
        if replays.keep is not None:
            _check_can_keep(scenario, bots, replays)
        source_by_id = {id(choice): _source_of(choice) for choice in line_up.values()}
        seated = zip(settings.seats, choices_by_seat(settings, line_up), strict=True)
        return cls(
            scenario=scenario,
            environment_id=environment_id(type(scenario)),
            bots=line_up,
            sources={seat: source_by_id[id(choice)] for seat, choice in seated},
            seed=int(seed),
            seeds=range(first_seed, first_seed + episodes),
            batch_size=batch_size,
            threads=threads,
            vary=vary,
            replays=replays,
        )

    def batches(self, agents_per_batch: int = _AGENTS_PER_BATCH) -> list[range]:
        """The seeds of each batch: `batch_size` of them, or else an equal share of the episodes."""
        episodes = len(self.seeds)
        n_batches = math.ceil(episodes * self.scenario.settings.n_seats / agents_per_batch)
        size = self.batch_size or math.ceil(episodes / n_batches)
        return [self.seeds[first : first + size] for first in range(0, episodes, size)]

    def simulation(self, num_worlds: int) -> Simulation:
        """A simulation that can play it. Making one checks the line-up, `threads` and `vary`."""
        scenario = self.scenario
        simulation = Simulation(scenario, num_worlds, self.bots, self.threads, vary=self.vary)
        if learners := simulation.seating.agents:
            raise UsageError(f"Every seat needs a policy, but {learners[0]} has None.")
        team = team_of(scenario.settings.seats[0])
        if scenario.payoff_name != "margin" and not simulation.world_settings.extent.fewest[team]:
            raise UsageError(
                f"The payoff is that of {team}_0, but with this vary it may be absent."
            )
        return simulation


def _check_can_keep(
    scenario: Scenario[Settings], bots: Bots | None, replays: ReplayOptions
) -> None:
    if replays.folder is None:
        raise UsageError("keep needs a folder for its replays: add replays=, or --replays.")
    seat = scenario.settings.seats[0]
    is_left_out = bots and seat not in bots and team_of(seat) not in bots
    if is_left_out and scenario.payoff_name != "margin":
        raise UsageError(
            f"keep ranks the episodes by the {scenario.payoff_name} of {seat}, which the "
            f"line-up leaves to the script. Put the policy in question in {seat}."
        )


def _source_of(choice: object) -> str:
    """The text of a value of `bots`, or else a mark that no other object ever gets.

    `Evaluation.compare` tells policies apart by it, because two of them may have one label.
    """
    if isinstance(choice, str | os.PathLike):
        return str(choice)
    try:
        return _marks.setdefault(choice, uuid.uuid4().hex)
    except TypeError:  # it cannot be a weak key
        return uuid.uuid4().hex


def play(match: Match, progress: Progress) -> Evaluation:
    """Play a match in this thread, one batch after another."""
    batches = match.batches()
    simulation = match.simulation(match.batch_size or len(batches[0]))

    def report(share: float) -> None:
        progress((seeds.start - match.seeds.start + share * len(seeds)) / len(match.seeds))

    parts = []
    with contextlib.closing(simulation), _recording(simulation, match) as written:
        for seeds in batches:
            sums = _play_batch(simulation, seeds, report)
            parts.append(_read_episodes(simulation, seeds, sums))
    episodes = joined(parts)
    if not np.isfinite(episodes["averages"]["reward"]).all():
        logging.getLogger("bots_env").warning(
            "bots-env: %s has paid a reward that is not finite; see check_scenario.",
            match.scenario.name,
        )
    kind = TeamEvaluation if "scores" in episodes else Evaluation
    return kind(
        environment_id=match.environment_id,
        settings=match.scenario.settings,
        vary=dict(simulation.vary),
        seed=match.seed,
        line_up=simulation.seating.line_up(),
        sources=match.sources,
        holds=simulation.seating.holds(),
        payoff=match.scenario.payoff_name,
        rates=match.scenario.success_rates,
        replays=dict(sorted(written)),
        **episodes,
    )


def _recording(
    simulation: Simulation, match: Match
) -> contextlib.AbstractContextManager[list[tuple[int, Path]]]:
    folder, keep, overwrite = match.replays
    if folder is None:
        return contextlib.nullcontext([])
    from bots_env.replays.recording import recording_all  # `import bots_env` leaves replays out

    return recording_all(simulation, folder, keep, match.seeds, overwrite)


def _play_batch(simulation: Simulation, seeds: range, report: Progress) -> dict[str, Array]:
    """Play a world for each seed to its end, where it then waits. Any further worlds sit out.

    Returns the sum of the reward and of each measure over the cycles, each (worlds, seats).
    """
    simulation.reset(seeds.start)
    simulation.retire(np.arange(simulation.num_worlds) >= len(seeds))
    worlds, limit = simulation.worlds, simulation.settings.max_cycles
    assert limit is not None  # a match refuses episodes without an end
    rewards, measures = np.zeros(worlds.rewards.shape), np.zeros(worlds.measures.shape)
    for cycle in range(limit):
        playing = ~simulation.finished()
        if not playing.any():
            break
        simulation.step()
        rewards += worlds.rewards
        np.add(measures, worlds.measures, out=measures, where=playing[:, None, None])
        if cycle % 16 == 0:
            report(cycle / limit)
    report(1)
    return {"reward": rewards} | _by_name(simulation.scenario.measures, measures)


def _read_episodes(simulation: Simulation, seeds: range, sums: dict[str, Array]) -> Fields:
    """Copy what an `Evaluation` has for each episode out of the worlds that have played it."""
    scenario, worlds, played = simulation.scenario, simulation.worlds, np.arange(len(seeds))
    lengths = worlds.clocks["cycle"][played]
    episodes: Fields = {
        "seeds": np.array(seeds, np.uint64),
        "lengths": lengths,
        "terminated": simulation.terminated[played],
        "averages": {name: total[played] / lengths[:, None] for name, total in sums.items()},
        "finals": _by_name(scenario.measures, worlds.measures[played]),
        "events": _by_name(scenario.event_names, worlds.events[played]),
        "drawn": {
            place.key: np.array([place.members[k].label for k in place.drawn[played]])
            for place in simulation.seating.pools
        },
        "varied": {
            name: simulation.world_settings.values(name)[played] for name in simulation.vary
        },
    }
    if simulation.world_settings.counts_vary:
        episodes["present"] = worlds.discs["present"][played, : scenario.settings.n_seats]
    if outcome := read_outcome(scenario, simulation.world, played):
        episodes["scores"], episodes["won"] = outcome
    return episodes


def _by_name(names: Sequence[str], array: Array) -> dict[str, Array]:
    return {name: array[..., k] for k, name in enumerate(names)}


def joined(parts: Sequence[Fields]) -> Fields:
    """Put the arrays of some episodes end to end. Any other value is taken from the first part."""
    whole = dict(parts[0])
    for name, value in whole.items():
        if isinstance(value, np.ndarray):
            whole[name] = np.concatenate([part[name] for part in parts])
        elif isinstance(value, dict):
            whole[name] = joined([part[name] for part in parts])
    return whole
