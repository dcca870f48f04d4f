"""Measures how often each kind of 95% interval holds the truth, and rewrites evaluation.md's table.

A large set of real episodes stands for all of them, so its figure is the truth. Each trial draws
some of them, and makes its interval as a result would.

It cannot be called coverage.py: numba imports a module of that name, and would get this one.
"""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
from scipy import stats

import bots_env
from bots_env.arrays import Array
from bots_env.evaluation import Estimate, Evaluation, Tournament
from bots_env.evaluation.suites import Suite, SuiteResult, TaskResult

EPISODES, RUNS = (5, 10, 30, 200), (2, 3, 5, 10)

Figures = Callable[[Tournament], list[Estimate]]


def means(result: Tournament) -> list[Estimate]:
    """What `evaluate` prints for the first policy against each, with two seats' events."""
    found = []
    for column in result.policies:
        match = result.matches[result.policies[0], column]
        first, *_, last = match.line_up
        found += [match.length, *match.returns.values()]
        found += [each for own in match.policies.values() for each in own.values()]
        found += [match.event_count(name, seat) for name in match.events for seat in (first, last)]
    return found


def shares(result: Tournament) -> list[Estimate]:
    return [e for match in result.matches.values() for e in getattr(match, "shares", {}).values()]


def differences(result: Tournament) -> list[Estimate]:
    first, *others = result.policies
    pairs = [(result.matches[first, name], result.matches[name, name], name) for name in others]
    return [e for one, other, name in pairs for e in (one.compare(other), one.lead(first, name))]


def cells(result: Tournament) -> list[Estimate]:
    return [result.score(*pair) for pair in result.matches]


def rows(result: Tournament) -> list[Estimate]:
    return [result.overall(name) for name in result.policies]


def elos(result: Tournament) -> list[Estimate]:
    return [rating.elo for rating in result.ratings.values()]


def ratios(result: Tournament) -> list[Estimate]:
    """Of two seats' steals and pick-ups, in the forms that `bots-env behaviours` has."""
    events = result.matches[result.policies[0], result.policies[1]].events
    if "steals" not in events:
        return []
    totals = [events[name][:, seat] for seat in (0, -1) for name in ("steals", "pick_ups")]
    return [
        Estimate.of_totals(np.divide, *totals[:2]),
        Estimate.of_totals(np.divide, *totals[2:]),
        Estimate.of_totals(lambda a, b, c, d: a / b - c / d, *totals),
        Estimate.of_totals(lambda a, b, c, d: (a / b) / (c / d), *totals),
    ]


KINDS: dict[str, Figures] = {
    "A mean": means,
    "A share": shares,
    "`compare` and `lead`": differences,
    "A tournament's cell, or a margin": cells,
    "A tournament's row": rows,
    "Elo": elos,
    "A ratio in `behaviours`": ratios,
}


def _picked(value: object, starts: Array) -> object:
    if isinstance(value, dict):
        return {name: _picked(each, starts) for name, each in value.items()}
    return value[starts] if isinstance(value, np.ndarray) else value


def _some_of(match: Evaluation, starts: Array) -> Evaluation:
    names = (field.name for field in dataclasses.fields(match))
    return type(match)(**{name: _picked(getattr(match, name), starts) for name in names})


def _holds(found: list[Estimate], truths: list[float]) -> list[bool]:
    return [each.low <= truth <= each.high for each, truth in zip(found, truths, strict=True)]


def of_episodes(figures: Figures, played: Tournament, size: int, trials: int) -> Array:
    """The coverage of each of the figures."""
    rng, truths, held = np.random.default_rng(0), [each.mean for each in figures(played)], []
    for starts in rng.integers(next(iter(played.matches.values())).episodes, size=(trials, size)):
        matches = {pair: _some_of(match, starts) for pair, match in played.matches.items()}
        held.append(_holds(figures(Tournament(played.policies, matches)), truths))
    return np.mean(held, axis=0)


def _of_suite(played: SuiteResult, figures: Array) -> list[Estimate]:
    """The score and then each task's, from figures (tasks, runs, episodes)."""
    pairs = zip(played.tasks.items(), figures, strict=True)
    tasks = {name: TaskResult(each.task, own) for (name, each), own in pairs}
    result = SuiteResult(played.suite, [str(k) for k in range(figures.shape[1])], tasks)
    return [result.score, *(each.score for each in tasks.values())]


def of_one_run(played: SuiteResult, run: int, size: int, trials: int) -> Array:
    """The coverage of the score and then of each task."""
    figures = np.array([each.figures[[run]] for each in played.tasks.values()])
    truths = [each.mean for each in _of_suite(played, figures)]
    draws = np.random.default_rng(0).integers(played.episodes, size=(trials, size))
    return np.mean([_holds(_of_suite(played, figures[..., s]), truths) for s in draws], axis=0)


def _skills(rng: np.random.Generator, tasks: int, runs: int, failures: float) -> Array:
    """Most runs have about 0.8, with a tail below, and a share of `failures` has about 0.1."""
    own = np.where(rng.random(runs) < failures, 0.1, 0.95 - rng.gamma(3, 0.05, runs))
    return rng.normal(own, 0.05, (tasks, runs)).clip(0, 1)


def of_runs(played: SuiteResult, runs: int, failures: float, trials: int) -> Array:
    """The same for a method, whose runs mix the episodes of the first policy and the last.

    A run's skill at a task is its share of the first's.
    """
    rng, tasks = np.random.default_rng(0), list(played.tasks.values())
    good, bad = (np.array([each.figures[[k]] for each in tasks]) for k in (0, -1))
    skills = functools.partial(_skills, rng, len(tasks), failures=failures)
    expected = bad.mean(axis=2) + skills(10**5) * (good - bad).mean(axis=2)
    scores = np.array([each.task.score(own) for each, own in zip(tasks, expected, strict=True)])
    truths, held = [stats.trim_mean(scores.ravel(), 0.25), *scores.mean(axis=1)], []
    for starts in rng.integers(played.episodes, size=(trials, played.suite.episodes)):
        is_good = rng.random((len(tasks), runs, len(starts))) < skills(runs)[..., None]
        figures = np.where(is_good, good[..., starts], bad[..., starts])
        held.append(_holds(_of_suite(played, figures), truths))
    return np.mean(held, axis=0)


def deliveries(episodes: int, noise: float) -> list[Array]:
    """The right and the wrong ones, (2, episodes), of `courier` and of `random`."""
    play = functools.partial(
        bots_env.evaluate, "couriers", episodes=episodes, told="partner", message_noise=noise
    )
    return [play({"agent": name}).success_counts["accuracy"] for name in ("courier", "random")]


def of_rate(good: Array, bad: Array, runs: int, size: int, trials: int) -> float:
    """The coverage of a success rate. One run has the `good` episodes, and several mix in `bad`."""
    rng, task, held = np.random.default_rng(0), Suite.of("couriers").tasks[0], []

    def skills(count: int) -> Array:
        return _skills(rng, 1, count, 0)[0] if runs > 1 else np.ones(count)

    right, wrong = (bad + skills(10**5).mean() * (good - bad)).mean(axis=1)
    for starts in rng.integers(good.shape[1], size=(trials, size)):
        is_good = rng.random((runs, size)) < skills(runs)[:, None]
        counts = np.where(is_good, good[:, None, starts], bad[:, None, starts])
        rate = TaskResult(task, counts[0], counts=(("rate", counts),)).success_rates["rate"]
        held.append(rate.low <= right / (right + wrong) <= rate.high)
    return float(np.mean(held))


def _row(kind: str, unit: str, by_size: dict[int, Array]) -> tuple[str, ...]:
    sizes = f"{', '.join(map(str, by_size))} {unit}"
    return kind, sizes, *(f"{each.mean():.0%} ({each.min():.0%})" for each in by_size.values())


def _suite_rows(what: str, unit: str, by_size: dict[int, list[Array]]) -> list[tuple[str, ...]]:
    return [
        _row(
            f"{kind}, {what}", unit, {n: np.hstack([c[part] for c in by_size[n]]) for n in by_size}
        )
        for kind, part in (("A task", slice(1, None)), ("A suite", slice(1)))
    ]


def main(write: bool = True, episodes: int = 1000, trials: int = 400) -> None:
    """`episodes` is the size of each tournament. A suite has its own number."""
    from run import rewrite, table

    players = {"gatherers": ["raider", "gatherer", "guard"], "tag": ["dodger", "tagger", "random"]}
    tournaments = [
        *(bots_env.tournament(game, names, episodes=episodes) for game, names in players.items()),
        bots_env.tournament("gatherers", ["gatherer", "random"], episodes=episodes),
        bots_env.tournament("friendly", ["friendly", "polite"], episodes=episodes),
    ]
    suites = [
        bots_env.suite(game, [name, "random"])
        for game, name in (("gatherers", "raider"), ("tag", "tagger"), ("friendly", "friendly"))
    ]
    found = []
    for kind, figures in KINDS.items():
        by_size = {n: [of_episodes(figures, t, n, trials) for t in tournaments] for n in EPISODES}
        found.append(_row(kind, "episodes", {n: np.hstack(each) for n, each in by_size.items()}))
    counts = [deliveries(episodes, noise) for noise in (0, 0.3, 0.4, 0.5)]
    for what, unit, shapes in (
        ("one run", "episodes", {n: (1, n) for n in EPISODES}),
        ("several runs", "runs", {n: (n, 400) for n in RUNS}),
    ):
        by_size = {n: np.array([of_rate(*c, *shapes[n], trials) for c in counts]) for n in shapes}
        found.append(_row(f"A success rate, {what}", unit, by_size))
    sizes = (*EPISODES[:-1], suites[0].suite.episodes)
    alone = {n: [of_one_run(s, run, n, trials) for s in suites for run in (0, 1)] for n in sizes}
    found += _suite_rows("one run", "episodes", alone)
    for what, failures in (("several runs", 0), ("if one run in five fails", 0.2)):
        by_size = {n: [of_runs(each, n, failures, trials) for each in suites] for n in RUNS}
        found += _suite_rows(what, "runs", by_size)
    text = table(("Interval", "Sizes", "Smallest", "Second", "Third", "Largest"), found)
    print(text)
    if write:
        rewrite("coverage", text, "evaluation.md")


if __name__ == "__main__":
    import tyro

    tyro.cli(main)
