"""The benchmark: frozen tasks for each game, and one score over them."""

from bots_env.evaluation.suites.results import SuiteResult, TaskResult, check_method
from bots_env.evaluation.suites.running import suite
from bots_env.evaluation.suites.tasks import Suite, Task

__all__ = ["Suite", "SuiteResult", "Task", "TaskResult", "check_method", "suite"]
