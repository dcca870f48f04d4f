"""Playing a suite."""

import copy
import dataclasses
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from bots_env.errors import UsageError
from bots_env.evaluation.playing import Match, Progress
from bots_env.evaluation.spreading import play_all
from bots_env.evaluation.suites.results import SuiteResult, TaskResult
from bots_env.evaluation.suites.tasks import Suite
from bots_env.policies.compiled import CompiledPolicy
from bots_env.policies.names import Policy, make_policy, read_now
from bots_env.policies.pools import Pool, labelled
from bots_env.policies.recurrent import Actor
from bots_env.policies.seating import Seating
from bots_env.policies.specs import PolicySpec
from bots_env.registry import find_game
from bots_env.scenarios.settings import Settings


def suite(
    game: Any,
    policy: Any,
    *,
    version: int | None = None,
    episodes: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> SuiteResult:
    """Score a policy, or several runs of one method, on a game's frozen tasks.

    Args:
        game: A registered game's name or id, such as "gatherers".
        policy: As `bots` takes it. Or, for several runs, a list of such, or a dict from labels.
        version: Of the suite; by default the newest.
        episodes: For each task, for a quick look. Only the default gives a score to cite.
        threads: How many share the worlds; None for as many as pay.
        progress: Called now and then with the share of the work that is done.
        executor: One of `concurrent.futures`, to play the tasks, with the same results.

    Raises:
        UsageError: The game has no suite, an argument is bad, or a policy has failed.
    """
    frozen, kind = Suite.of(game, version), find_game(game)
    usual = kind().settings
    is_one = isinstance(policy, str) or callable(policy) or not isinstance(policy, Iterable)
    listed = labelled([policy] if is_one else policy, "A suite's policies")
    runs, holds = {}, {}
    for label, choice in listed.items():
        runs[label], holds[label] = _checked(label, choice, usual)

    matches, count = [], frozen.episodes if episodes is None else episodes
    for task in frozen.tasks:
        scenario = kind(**task.settings)
        sees_more = scenario.settings.layout.size > usual.layout.size
        for label, choice in runs.items():
            made = (_seeing_as_usual, choice, usual) if sees_more else (choice,)
            bots = task.others | dict.fromkeys(task.seats, PolicySpec(*made, label=label))
            match = Match.checked(scenario, bots, count, 0, threads=threads)
            seeds = range(frozen.seed, frozen.seed + len(match.seeds))
            matches.append(dataclasses.replace(match, seeds=seeds))
    played = iter(play_all(matches, executor, progress))
    tasks = {
        task.name: TaskResult(task, np.array([task.figures(next(played)) for _ in runs]))
        for task in frozen.tasks
    }
    return SuiteResult(frozen, list(runs), tasks, holds)


def _checked(label: str, choice: Any, settings: Settings) -> tuple[Any, int]:
    """It and its hold. One that cannot play is refused before any task, and a file is read once."""
    if choice is None or isinstance(choice, Pool):
        raise UsageError(f"A suite scores a policy or a list of them, not {label}.")
    choice = read_now(choice, settings)
    return choice, Seating.of(settings, 1, dict.fromkeys(settings.teams, choice)).fixed[0].hold


def _seeing_as_usual(settings: Settings, choice: Any, usual: Settings) -> Policy:
    """One policy must be able to play every task, so it is shown only the default observation."""
    policy = make_policy(choice, usual)
    if isinstance(policy, CompiledPolicy):
        return policy
    if isinstance(policy, Actor):
        policy = copy.copy(policy)
        policy.observation_size = usual.layout.size
        return policy
    return _Narrowed(policy, usual.layout.size)


class _Narrowed:
    """A policy with an `observation_size`, which it may not have room for itself."""

    def __init__(self, policy: Any, size: int) -> None:
        self._policy, self.observation_size = policy, size
        if hasattr(policy, "reset"):
            self.reset = policy.reset

    def __call__(self, observations: Any) -> Any:
        return self._policy(observations)
