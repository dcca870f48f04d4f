"""What the adapters for torch's libraries share: a batch, in tensors."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from bots_env.adapters.rows import refuse_absence
from bots_env.adapters.wrappers import hook_wrappers
from bots_env.arrays import Array
from bots_env.batch.base import ASSIGNABLE, FIXED_ARGUMENTS
from bots_env.batch.env import BatchEnv
from bots_env.errors import FixedError, UsageError, UsageTypeError
from bots_env.scenarios.variation import Variation

_playing = threading.RLock()  # torch's generator belongs to the process, and a mode to its module


@contextlib.contextmanager
def playing(module: torch.nn.Module, seed: int | None) -> Iterator[None]:
    """In the block a network is as in `eval()`, keeps no gradients, and draws from `seed`.

    Afterwards its modes and torch's generators are as they were. With no seed, it uses those.
    """
    gpus = {weights.get_device() for weights in module.parameters() if weights.is_cuda}
    generators = [torch.default_generator, *(torch.cuda.default_generators[k] for k in gpus)]
    with _playing, torch.no_grad(), torch.random.fork_rng(list(gpus), enabled=seed is not None):
        for generator in generators if seed is not None else ():
            generator.manual_seed(seed)
        modes = [(part, part.training) for part in module.modules()]
        try:
            module.eval()
            yield
        finally:
            for part, was_training in modes:
                part.training = was_training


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
