"""The raw results of a suite, and the scores that follow from them."""

import dataclasses
from collections.abc import Mapping
from typing import Self

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.evaluation.results import Evaluation, Json
from bots_env.evaluation.stats import Estimate, jackknife, with_errors
from bots_env.evaluation.suites.tasks import Suite, Task
from bots_env.evaluation.tables import Table, as_html, caption, describe_holds

FORMAT_VERSION = 1

_FORMATS = {"margin": "+.2f", "wins": ".1%", "reward": "+.3f", "score": ".1f"}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TaskResult:
    """How the runs have done at one task."""

    task: Task
    """What was played."""

    figures: Array
    """The raw figure of each episode, (runs, episodes)."""

    policies: tuple[str, ...] = ()
    """The label of the policy that played it in each run."""

    counts: tuple[tuple[str, Array], ...] = ()
    """Each of the game's success rates, with its successes and failures, (2, runs, episodes)."""

    @classmethod
    def of(cls, task: Task, runs: Mapping[str, Evaluation]) -> Self:
        """From each run's evaluation, by its policy's label."""
        counts = [result.success_counts for result in runs.values()]
        stacked = ((name, np.stack([run[name] for run in counts], axis=1)) for name in counts[0])
        figures = np.array([task.figures(result) for result in runs.values()])
        return cls(task, figures, tuple(runs), tuple(stacked))

    @property
    def success_rates(self) -> dict[str, Estimate]:
        """Such as Couriers' `accuracy`. The interval allows for other starts and other runs."""
        rates = {}
        for name, counts in self.counts:
            errors = [Estimate.of_rate(*counts.sum(axis=1))]
            if len(self.figures) > 1:
                errors.append(Estimate.of_rate(*counts.sum(axis=2)))
            rate = with_errors(errors[0].mean, *errors)
            rates[name] = Estimate(rate.mean, max(0.0, rate.low), min(1.0, rate.high))
        return rates

    @property
    def raw(self) -> Estimate:
        """The mean figure. Its interval allows for other starts and, of several, for other runs."""
        is_share = self.task.figure == "wins"
        by_start, by_run = self.figures.mean(axis=0), self.figures.mean(axis=1)
        # For a share, a start counts as won if most of the runs won it.
        errors = [Estimate.of_share(by_start.round()) if is_share else Estimate.of_mean(by_start)]
        if len(by_run) > 1:
            errors.append(Estimate.of_mean(by_run))
        raw = with_errors(float(self.figures.mean()), *errors)
        return Estimate(raw.mean, max(raw.low, 0.0), min(raw.high, 1.0)) if is_share else raw

    @property
    def score(self) -> Estimate:
        """The same on the task's anchors, where `random` has 0 and the best baseline 1."""
        return Estimate(*map(self.task.score, dataclasses.astuple(self.raw)))

    def to_dict(self) -> Json:
        """For JSON, with the task itself and each run's mean."""
        figures = {"raw": self.raw.to_dict(), "score": self.score.to_dict()}
        runs = {"runs": self.figures.mean(axis=1).tolist(), "policies": list(self.policies)}
        rates = {name: rate.to_dict() for name, rate in self.success_rates.items()}
        return vars(self.task) | figures | runs | ({"success_rates": rates} if rates else {})

    def __repr__(self) -> str:
        return f"<{self.task.name}: {self.task.figure} {self.raw}, score {self.score}>"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SuiteResult:
    """What `suite` returns."""

    suite: Suite
    """What was played."""

    runs: list[str]
    """The label of each policy; or "run 1" and so on, if the tasks have policies of their own."""

    tasks: dict[str, TaskResult]
    """By the task's name."""

    holds: dict[str, int] = dataclasses.field(default_factory=dict)
    """For each policy, the cycles for which an action lasted."""

    @property
    def episodes(self) -> int:
        """How many each run has played of each task."""
        return int(next(iter(self.tasks.values())).figures.shape[1])

    @property
    def score(self) -> Estimate:
        """The interquartile mean over runs and tasks.

        Every run plays every task, and all of them from the same starts. So the units of its
        interval are whole starts and, if there are several, whole runs.
        """
        scores = np.array([each.task.score(each.figures) for each in self.tasks.values()])
        means = scores.mean(axis=2)  # (tasks, runs)
        score = float(_interquartile_mean(means.ravel()))
        without_start = (scores.sum(axis=2, keepdims=True) - scores) / max(self.episodes - 1, 1)
        errors = [jackknife(score, _interquartile_mean(without_start.reshape(means.size, -1)))]
        if len(self.runs) > 1:
            without_run = [np.delete(means, k, axis=1).ravel() for k in range(len(self.runs))]
            pooled = jackknife(score, _interquartile_mean(np.transpose(without_run)))
            # The jackknife misses a run that is trimmed off, but the runs' own scores show it.
            apart = Estimate.of_mean(_interquartile_mean(means))
            errors.append(max(pooled, apart, key=lambda each: each.high - each.low))
        return with_errors(score, *errors)

    def heading(self) -> list[str]:
        """Lines that say what was played."""
        lines = [f"{self.suite.name}, {self.episodes} episodes of each task"]
        if self.episodes != self.suite.episodes:
            lines[0] += f"; a score to cite takes {self.suite.episodes}"
        what = "policy" if len(self.runs) == 1 else "pooled as runs of one method"
        if len({each.policies for each in self.tasks.values()}) > 1:
            lines += [f"{name}: {', '.join(each.policies)}" for name, each in self.tasks.items()]
        else:
            lines.append(f"{what}: {', '.join(self.runs)}")
        return lines + describe_holds(self.holds)

    def table(self) -> Table:
        """What `bots-env suite` prints."""
        rows: list[tuple[str, ...]] = []
        for name, each in self.tasks.items():
            figure, rates = each.task.figure, each.success_rates
            raw = [format(each.raw, _FORMATS[figure]), *(f"{rate:.0%}" for rate in rates.values())]
            rows.append((name, figure, *raw, f"{each.score:.2f}"))
        rows.append(("Interquartile mean", "", *[""] * len(raw), f"{self.score:.2f}"))
        return Table(("Task", "Figure", "Raw [95% interval]", *map(caption, rates), "Score"), rows)

    def _repr_html_(self) -> str:
        return as_html(self.heading(), [self.table()])

    def to_dict(self) -> Json:
        """What `bots-env suite --json` prints."""
        return {
            "format_version": FORMAT_VERSION,
            "suite": self.suite.name,
            "environment_id": self.suite.environment_id,
            "version": self.suite.version,
            "seed": self.suite.seed,
            "episodes": self.episodes,
            "follows_protocol": self.episodes == self.suite.episodes,
            "runs": self.runs,
            "holds": self.holds,
            "score": self.score.to_dict(),
            "tasks": [each.to_dict() for each in self.tasks.values()],
        }

    def to_marl_eval(self, method: str) -> Json:
        """What marl-eval reads, with the metrics `score` and `raw`, for a method of this name.

        Raises:
            UsageError: marl-eval would refuse the name.
        """
        check_method(method)
        tasks = {}
        for name, each in self.tasks.items():
            runs = {}
            for k, figures in enumerate(each.figures, 1):
                metrics = {"score": each.task.score(figures).tolist(), "raw": figures.tolist()}
                step = {"step_count": 0, **metrics}
                runs[f"run_{k}"] = {"step_1": step, "absolute_metrics": metrics}
            tasks[name] = {method: runs}
        return {self.suite.name: tasks}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"holds": {}, **state})  # release 0.2 stored no holds

    def __repr__(self) -> str:
        return f"<{self.suite.name}: score {self.score}>"


def check_method(name: str) -> None:
    """Raise `UsageError` unless marl-eval would take this as the name of a method."""
    if not isinstance(name, str) or not name.strip() or "," in name:
        raise UsageError(f"For marl-eval a method's name is text with no comma, not {name!r:.80}.")


def _interquartile_mean(scores: Array) -> Array:
    """Along the first axis. scipy's `trim_mean` gives the same, but is several times slower."""
    cut = len(scores) // 4
    return np.asarray(np.sort(scores, axis=0)[cut : len(scores) - cut].mean(axis=0))
