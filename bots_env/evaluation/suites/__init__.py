"""The benchmark: frozen tasks for each game, and one score over them."""

import copy
import dataclasses
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from typing import TypeAlias

from bots_env.arrays import Array
from bots_env.errors import UsageError, UsageTypeError, unknown
from bots_env.evaluation.matches import Match, Progress
from bots_env.evaluation.run import play_all
from bots_env.evaluation.suites.results import SuiteResult, TaskResult, check_method
from bots_env.evaluation.suites.tasks import Suite, Task
from bots_env.policies.compiled import CompiledPolicy
from bots_env.policies.names import Policy, make_policy, numbered, read_now
from bots_env.policies.pools import Pool, identity, labelled
from bots_env.policies.recurrent import Actor
from bots_env.policies.seating import Choice, Seating
from bots_env.policies.specs import PolicySpec
from bots_env.registry import find_game
from bots_env.scenarios.settings import Settings

__all__ = ["Suite", "SuiteResult", "Task", "TaskResult", "check_method", "suite"]

Runs: TypeAlias = Choice | Iterable[Choice] | Mapping[str, Choice]


def suite(
    game: object,
    policy: Runs = None,
    *,
    by_task: Mapping[str, Runs] | None = None,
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
        by_task: In Couriers' suite, from a task's name to what plays it in place of `policy`.
            Every task needs the same number of runs.
        version: Of the suite; by default the newest.
        episodes: For each task, for a quick look. Only the default gives a score to cite.
        threads: How many share the worlds; None for as many as pay.
        progress: Called now and then with the share of the work that is done.
        executor: One of `concurrent.futures`, to play the tasks, with the same results.

    Raises:
        UsageError: The game has no suite, an argument is bad, or a policy has failed.
    """
    frozen, kind = Suite.of(game, version), find_game(game)
    defaults = kind().settings
    runs = _runs_of_tasks(frozen, policy, {} if by_task is None else by_task, defaults)

    episodes = frozen.episodes if episodes is None else episodes
    matches = []
    for task in frozen.tasks:
        scenario = kind(**task.settings)
        for label, choice in runs[task.name].items():
            if scenario.settings.layout.size > defaults.layout.size:
                spec = PolicySpec(_with_default_observation, choice, defaults, label=label)
            else:
                spec = PolicySpec(choice, label=label)
            bots = task.others | dict.fromkeys(task.seats, spec)
            match = Match.checked(scenario, bots, episodes=episodes, threads=threads)
            try:
                Seating.of(scenario.settings, 1, dict.fromkeys(task.seats, spec))
            except UsageError as error:
                raise UsageError(f"In the task {task.name}: {error}") from error
            seeds = range(frozen.seed, frozen.seed + len(match.seeds))
            matches.append(dataclasses.replace(match, seeds=seeds))
    played, tasks = iter(play_all(matches, executor, progress)), {}
    holds: dict[str, int] = {}
    for task in frozen.tasks:
        results = {label: next(played) for label in runs[task.name]}
        holds |= {label: result.holds[label] for label, result in results.items()}
        tasks[task.name] = TaskResult.of(task, results)
    labels = [*runs[frozen.tasks[0].name]]
    if any([*own] != labels for own in runs.values()):
        labels = [f"run {k}" for k, _ in enumerate(labels, 1)]
    return SuiteResult(frozen, labels, tasks, holds)


def _runs_of_tasks(
    frozen: Suite, policy: Runs, by_task: Mapping[str, Runs], defaults: Settings
) -> dict[str, dict[str, Choice]]:
    """For each task, its checked policies by their labels."""
    names = [task.name for task in frozen.tasks]
    if not isinstance(by_task, Mapping):
        raise UsageTypeError(f"by_task must be a dict from tasks to policies, not {by_task!r:.80}.")
    if by_task and not frozen.policy_per_task:
        raise UsageError(f"In {frozen.name} one policy plays every task.")
    for name in by_task:
        if name not in names:
            raise UsageError(unknown("task", name, names))
    others = [name for name in names if name not in by_task]
    if by_task and others and policy is None:
        raise UsageError(f"No policy is given for {', '.join(others)}.")
    if not others and policy is not None:
        raise UsageError("Every task has a policy of its own, so the general one would not play.")
    runs = dict.fromkeys(others, _labelled_runs(policy)) if others else {}
    runs |= {name: _labelled_runs(own) for name, own in by_task.items()}
    if len({len(own) for own in runs.values()}) > 1:
        counts = ", ".join(f"{name} {len(runs[name])}" for name in names)
        raise UsageError(f"Every task needs the same number of runs, not: {counts}.")

    # Two tasks may have different policies of one label, as two models of a library do.
    given = {(label, identity(c)): c for own in runs.values() for label, c in own.items()}
    checked = {
        key: (label, _checked_run(label, given[key], defaults))
        for key, label in zip(given, numbered(label for label, _ in given), strict=True)
    }
    return {
        name: dict(checked[label, identity(choice)] for label, choice in own.items())
        for name, own in runs.items()
    }


def _labelled_runs(policy: Runs) -> dict[str, Choice]:
    is_one = isinstance(policy, str) or callable(policy) or not isinstance(policy, Iterable)
    return labelled([policy] if is_one else policy, "A suite's policies")


def _checked_run(label: str, choice: Choice, defaults: Settings) -> Choice:
    if choice is None or isinstance(choice, Pool):
        raise UsageError(f"A suite scores a policy or a list of them, not {label}.")
    choice = read_now(choice, defaults)
    # Seating the policy now refuses one that cannot play, before any task.
    Seating.of(defaults, 1, {defaults.seats[0]: choice})
    return choice


def _with_default_observation(settings: Settings, choice: Choice, defaults: Settings) -> Policy:
    """One policy must be able to play every task, so it is shown only the default observation."""
    policy = make_policy(choice, defaults)
    if isinstance(policy, CompiledPolicy):
        return policy
    if isinstance(policy, Actor):
        policy = copy.copy(policy)
        policy.observation_size = defaults.layout.size
        return policy
    return _Narrowed(policy, defaults.layout.size)


class _Narrowed:
    """Gives an `observation_size` to a user's callable, which may take no new attribute."""

    def __init__(self, policy: Policy, size: int) -> None:
        self._policy, self.observation_size = policy, size
        if hasattr(policy, "reset"):
            self.reset = policy.reset

    def __call__(self, observations: Array) -> object:
        return self._policy(observations)
