"""The raw results of a suite, and the scores that follow from them."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.evaluation.estimates import Estimate, bootstrap_interval
from bots_env.evaluation.suites.tasks import Suite, Task
from bots_env.evaluation.tables import Table, as_html

FORMAT_VERSION = 1

_ENOUGH_RUNS = 5
_FORMATS = {"margin": "+.2f", "wins": ".1%", "reward": "+.3f"}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TaskResult:
    """How the runs have done at one task."""

    task: Task
    """What was played."""

    figures: Array
    """The raw figure of each episode, (runs, episodes)."""

    @property
    def evidence(self) -> Array:
        """What the intervals come from. That is each run's mean, or a lone run's episodes."""
        return np.asarray(self.figures[0] if len(self.figures) == 1 else self.figures.mean(axis=1))

    @property
    def raw(self) -> Estimate:
        """The mean figure."""
        if self.task.figure == "wins" and len(self.figures) == 1:
            return Estimate.of_share(self.evidence)
        found = Estimate.of_mean(self.evidence)
        if self.task.figure == "wins":
            return Estimate(found.mean, max(found.low, 0.0), min(found.high, 1.0))
        return found

    @property
    def score(self) -> Estimate:
        """The same on the task's anchors, where `random` has 0 and the best baseline 1."""
        return Estimate(*map(self.task.score, dataclasses.astuple(self.raw)))

    def to_dict(self) -> dict[str, Any]:
        """For JSON, with the task itself and each run's mean."""
        figures = {"raw": self.raw.to_dict(), "score": self.score.to_dict()}
        return vars(self.task) | figures | {"runs": self.figures.mean(axis=1).tolist()}

    def __repr__(self) -> str:
        return f"<{self.task.name}: {self.task.figure} {self.raw}, score {self.score}>"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SuiteResult:
    """What `suite` returns."""

    suite: Suite
    """What was played."""

    runs: list[str]
    """The label of each policy."""

    tasks: dict[str, TaskResult]
    """By the task's name."""

    @property
    def episodes(self) -> int:
        """How many each run has played of each task."""
        return int(next(iter(self.tasks.values())).figures.shape[1])

    @cached_property
    def score(self) -> Estimate:
        """The interquartile mean over runs and tasks, with a stratified bootstrap interval."""
        samples = [each.task.score(each.evidence) for each in self.tasks.values()]

        def statistic(*by_task: Array, axis: int = -1) -> Any:
            if len(self.runs) == 1:
                by_task = tuple(scores.mean(axis, keepdims=True) for scores in by_task)
            return _interquartile_mean(np.concatenate(by_task, axis), axis)

        low, high = bootstrap_interval(statistic, *samples)
        return Estimate(float(statistic(*samples)), float(low), float(high))

    def heading(self) -> list[str]:
        """Lines that say what was played."""
        lines = [f"{self.suite.name}, {self.episodes} episodes of each task"]
        if self.episodes != self.suite.episodes:
            lines[0] += f"; a score to cite takes {self.suite.episodes}"
        what = "policy" if len(self.runs) == 1 else "pooled as runs of one method"
        lines.append(f"{what}: {', '.join(self.runs)}")
        if 1 < len(self.runs) < _ENOUGH_RUNS:
            lines.append(f"With fewer than {_ENOUGH_RUNS} runs the score's interval is too narrow.")
        return lines

    def table(self) -> Table:
        """What `bots-env suite` prints."""
        rows: list[tuple[str, ...]] = [
            (
                name,
                each.task.figure,
                f"{each.raw:{_FORMATS[each.task.figure]}}",
                f"{each.score:z.2f}",
            )
            for name, each in self.tasks.items()
        ]
        rows.append(("Interquartile mean", "", "", f"{self.score:z.2f}"))
        return Table(("Task", "Figure", "Raw [95% interval]", "Score"), rows)

    def _repr_html_(self) -> str:
        return as_html(self.heading(), [self.table()])

    def to_dict(self) -> dict[str, Any]:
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
            "score": self.score.to_dict(),
            "tasks": [each.to_dict() for each in self.tasks.values()],
        }

    def to_marl_eval(self, method: str) -> dict[str, Any]:
        """What marl-eval reads, with the metrics `score` and `raw`, for a method of this name.

        Raises:
            UsageError: marl-eval would refuse the name.
        """
        check_method(method)

        def of_run(task: Task, figures: Array) -> dict[str, Any]:
            metrics = {"score": task.score(figures).tolist(), "raw": figures.tolist()}
            return {"step_1": {"step_count": 0, **metrics}, "absolute_metrics": metrics}

        tasks = {
            name: {
                method: {f"run_{k + 1}": of_run(each.task, f) for k, f in enumerate(each.figures)}
            }
            for name, each in self.tasks.items()
        }
        return {self.suite.name: tasks}

    def __repr__(self) -> str:
        return f"<{self.suite.name}: score {self.score}>"


def check_method(name: str) -> None:
    """Raise `UsageError` unless marl-eval would take this as the name of a method."""
    if not isinstance(name, str) or not name.strip() or "," in name:
        raise UsageError(f"For marl-eval a method's name is text with no comma, not {name!r:.80}.")


def _interquartile_mean(scores: Array, axis: int) -> Any:
    from scipy import stats

    return stats.trim_mean(scores, 0.25, axis=axis)
