"""What the adapters for torch's libraries share: tensors, and playing a network."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from bots_env.arrays import Array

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
