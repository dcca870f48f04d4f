"""The raw results of a suite, and the scores that follow from them."""

import dataclasses
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.evaluation.estimates import Estimate, around, jackknife
from bots_env.evaluation.suites.tasks import Suite, Task
from bots_env.evaluation.tables import Table, as_html, of_holds

FORMAT_VERSION = 1

_FORMATS = {"margin": "+.2f", "wins": ".1%", "reward": "+.3f"}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TaskResult:
    """How the runs have done at one task."""

    task: Task
    """What was played."""

    figures: Array
    """The raw figure of each episode, (runs, episodes)."""

    @property
    def raw(self) -> Estimate:
        """The mean figure. Its interval allows for other starts and, of several, for other runs."""
        figures, is_share = self.figures, self.task.figure == "wins"
        by_start = figures.mean(axis=0)  # Wilson's counts a start as won if most runs won it
        sources = [Estimate.of_share(by_start.round()) if is_share else Estimate.of_mean(by_start)]
        if len(figures) > 1:
            sources.append(Estimate.of_mean(figures.mean(axis=1)))
        found = around(float(figures.mean()), *sources)
        return (
            Estimate(found.mean, max(found.low, 0.0), min(found.high, 1.0)) if is_share else found
        )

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

    holds: dict[str, int] = dataclasses.field(default_factory=dict)
    """For each run, the cycles for which an action lasted."""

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
        others = (scores.sum(axis=2, keepdims=True) - scores) / max(self.episodes - 1, 1)
        sources = [jackknife(score, _interquartile_mean(others.reshape(means.size, -1)))]
        if len(self.runs) > 1:
            without = [np.delete(means, k, axis=1).ravel() for k in range(len(self.runs))]
            pooled = jackknife(score, _interquartile_mean(np.transpose(without)))
            # The jackknife is blind to a run that is trimmed off, and each run's own score is not.
            apart = Estimate.of_mean(_interquartile_mean(means))
            sources.append(max(pooled, apart, key=lambda each: each.high - each.low))
        return around(score, *sources)

    def heading(self) -> list[str]:
        """Lines that say what was played."""
        lines = [f"{self.suite.name}, {self.episodes} episodes of each task"]
        if self.episodes != self.suite.episodes:
            lines[0] += f"; a score to cite takes {self.suite.episodes}"
        what = "policy" if len(self.runs) == 1 else "pooled as runs of one method"
        lines.append(f"{what}: {', '.join(self.runs)}")
        return lines + of_holds(self.holds)

    def table(self) -> Table:
        """What `bots-env suite` prints."""
        rows: list[tuple[str, ...]] = [
            (
                name,
                each.task.figure,
                f"{each.raw:{_FORMATS[each.task.figure]}}",
                f"{each.score:.2f}",
            )
            for name, each in self.tasks.items()
        ]
        rows.append(("Interquartile mean", "", "", f"{self.score:.2f}"))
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
            "holds": self.holds,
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"holds": {}} | state)

    def __repr__(self) -> str:
        return f"<{self.suite.name}: score {self.score}>"


def check_method(name: str) -> None:
    """Raise `UsageError` unless marl-eval would take this as the name of a method."""
    if not isinstance(name, str) or not name.strip() or "," in name:
        raise UsageError(f"For marl-eval a method's name is text with no comma, not {name!r:.80}.")


def _interquartile_mean(scores: Array) -> Any:
    """Along the first axis. scipy's `trim_mean` gives the same, in several times as long."""
    cut = len(scores) // 4
    return np.sort(scores, axis=0)[cut : len(scores) - cut].mean(axis=0)
