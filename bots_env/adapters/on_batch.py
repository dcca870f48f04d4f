"""The base of the adapters that hold a batch, and are not one of our `Environment`s."""

from typing import Any

from bots_env.adapters.rows import refuse_absence
from bots_env.adapters.wrappers import hook_wrappers
from bots_env.batch.base import ASSIGNABLE, FIXED_ARGUMENTS
from bots_env.batch.env import BatchEnv
from bots_env.errors import FixedError, UsageError, UsageTypeError
from bots_env.scenarios.variation import Variation


class OnBatch:
    """A library's environment around `batch`, to which it passes on what is assigned for that."""

    batch: BatchEnv
    _maskless = ""  # the library that it serves, if that cannot leave an agent out

    def _take(self, batch: BatchEnv) -> None:
        name = type(self).__name__
        if not isinstance(batch, BatchEnv):
            raise UsageTypeError(f"{name} takes a batch, such as a game's batch_env(64).")
        if not batch.possible_agents:
            raise UsageError(f"{name} needs an agent, but bots have every seat.")
        vars(self)["batch"] = batch
        hook_wrappers(batch.settings)

    def refuse_absence(self, library: str) -> None:
        """From now on, in copies too, refuse a `vary` under which an agent may be absent."""
        refuse_absence(self.batch, self, library)
        self._maskless = library

    def __setstate__(self, state: dict[str, Any]) -> None:
        getattr(super(), "__setstate__", vars(self).update)(state)
        hook_wrappers(self.batch.settings)
        if self._maskless:
            refuse_absence(self.batch, self, self._maskless)

    @property
    def vary(self) -> Variation:
        """That of the batch. It can be assigned."""
        return self.batch.vary

    @property
    def max_cycles(self) -> int | None:
        """That of the batch. It can be assigned."""
        return self.batch.max_cycles

    @property
    def render_mode(self) -> str | None:
        """That of the batch. It can be assigned."""
        return self.batch.render_mode

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "batch":
            raise FixedError(f"batch cannot be assigned: make a new {type(self).__name__}.")
        batch = vars(self).get("batch")
        if batch and name in (*ASSIGNABLE, *FIXED_ARGUMENTS, *batch.settings.names()):
            setattr(batch, name, value)
        else:
            super().__setattr__(name, value)
