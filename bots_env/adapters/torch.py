"""A torch module in a bot's seat. Importing this imports torch."""

from typing import Any

import torch

from bots_env.adapters.tensors import as_array
from bots_env.arrays import Array
from bots_env.errors import UsageTypeError, whole_number
from bots_env.policies.recurrent import Recurrent

__all__ = ["torch_policy"]


def torch_policy(
    module: torch.nn.Module, memory_size: int | None = None, observation_size: int | None = None
) -> Any:
    """A value for `bots` that plays with the module's weights of the moment, without gradients.

    For a frozen opponent, pass a `copy.deepcopy` of the module. If it has dropout or batch
    normalisation, call its `eval()` first.

    Args:
        module: From observations (rows, D) to actions (rows, 3), or (rows,) if discrete.
        memory_size: For a recurrent module, which also takes a hidden state (rows, memory_size)
            and returns the pair of the actions and the next one.
        observation_size: The D that it was made for, so that it also plays where the layout has
            been extended, as by obstacles.

    Raises:
        UsageError: An argument is bad.
    """
    if not isinstance(module, torch.nn.Module):
        raise UsageTypeError(f"torch_policy takes a torch.nn.Module, not {module!r:.80}.")
    policy = _OnRows(module)
    if observation_size is not None:
        policy.observation_size = whole_number("observation_size", observation_size, 1, 10**9)
    return policy if memory_size is None else Recurrent(policy, memory_size)


class _OnRows:
    observation_size: int | None = None

    def __init__(self, module: torch.nn.Module) -> None:
        self.module, self.name = module, type(module).__name__

    def __call__(self, *arrays: Array) -> Any:
        weights = next(self.module.parameters(), torch.zeros(0))
        rows = [torch.tensor(array.reshape(-1, array.shape[-1])).to(weights) for array in arrays]
        with torch.no_grad():
            result = self.module(*rows)

        def unflattened(tensor: torch.Tensor) -> Any:
            return as_array(tensor).reshape((*arrays[0].shape[:-1], *tensor.shape[1:]))

        if isinstance(result, tuple) != (len(arrays) > 1):
            raise TypeError("a module returns actions, or with a memory_size (actions, hidden)")
        return tuple(map(unflattened, result)) if len(arrays) > 1 else unflattened(result)
