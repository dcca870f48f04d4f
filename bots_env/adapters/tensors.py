"""What the adapters for torch's libraries share: a batch, in tensors."""

import dataclasses
from typing import Any

import numpy as np
import torch

from bots_env.adapters.rows import refuse_absence
from bots_env.arrays import Array
from bots_env.batch.env import BatchEnv
from bots_env.batch.guards import ARGUMENTS
from bots_env.errors import FixedError, UsageError, UsageTypeError
from bots_env.scenarios.variation import Variation


def as_tensor(array: Array, device: Any) -> torch.Tensor:
    """It shares the array's memory, unless that is a batch's to overwrite, or another's part."""
    return torch.from_numpy(np.require(array, requirements="O")).to(device)


def as_array(tensor: Any) -> Any:
    """What is no tensor is left for the batch to check."""
    return tensor.detach().cpu().numpy() if isinstance(tensor, torch.Tensor) else tensor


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

    def refuse_absence(self, library: str) -> None:
        """From now on, in copies too, refuse a `vary` under which an agent may be absent."""
        refuse_absence(self.batch, self, library)
        self._maskless = library

    def __setstate__(self, state: dict[str, Any]) -> None:
        getattr(super(), "__setstate__", vars(self).update)(state)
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
        batch = vars(self).get("batch")
        settings = dataclasses.fields(batch.settings) if batch else ()
        if name == "batch":
            raise FixedError(f"batch cannot be assigned: make a new {type(self).__name__}.")
        if batch and name in (
            *ARGUMENTS,
            "render_mode",
            "vary",
            *(field.name for field in settings),
        ):
            setattr(batch, name, value)
        else:
            super().__setattr__(name, value)
