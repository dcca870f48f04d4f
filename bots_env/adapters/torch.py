"""A torch module in a bot's seat. Importing this imports torch."""

import contextlib
import itertools
import logging
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.modules.batchnorm import _BatchNorm

from bots_env.adapters.tensors import as_array, playing
from bots_env.arrays import Array
from bots_env.errors import UsageError, UsageTypeError, whole_number
from bots_env.policies.actions import checked_hold
from bots_env.policies.recurrent import MAX_MEMORY_SIZE, Actor, Recurrent
from bots_env.scenarios.actions import PLAIN_ACTIONS

__all__ = ["torch_policy"]


def torch_policy(
    module: torch.nn.Module,
    memory_size: int | tuple[int, ...] | None = None,
    observation_size: int | None = None,
    *,
    hold: int | None = None,
) -> Actor:
    """A value for `bots` that plays the module as in `eval()`, and leaves it as it was.

    It plays with the weights of the moment; for a frozen opponent, take a `copy.deepcopy`. In a
    seat, whatever the module draws from torch follows from the worlds' seeds.

    Args:
        module: From observations (rows, D) to actions (rows, width), or (rows,) if discrete, or to
            a `Distribution` of them, which is sampled.
        memory_size: For a recurrent module, which also takes a hidden state (rows, memory_size)
            and returns the pair of the actions and the next one. If the state is a tuple, as
            an LSTM's is, this is the tuple of its sizes.
        observation_size: The D that it was made for, so that it also plays where the layout has
            been extended, as by obstacles.
        hold: The cycles for which each action lasts, by default 1. For a recurrent module, give
            the hold that it was trained with.

    Raises:
        UsageError: An argument is bad.
    """
    if not isinstance(module, torch.nn.Module):
        raise UsageTypeError(f"torch_policy takes a torch.nn.Module, not {module!r:.80}.")
    cycles = 1 if hold is None else checked_hold(hold)
    policy = _OnRows(module, cycles)
    for part in module.modules():
        if isinstance(part, _BatchNorm) and part.running_mean is None:
            raise UsageError(
                f"{policy.name} has a {type(part).__name__} that would mix the worlds of a batch, "
                "even in eval(). Train it with track_running_stats=True."
            )
    if observation_size is not None:
        policy.observation_size = whole_number("observation_size", observation_size, 1, 10**9)
    if memory_size is None:
        return policy
    sizes = memory_size if isinstance(memory_size, tuple) else (memory_size,)
    sizes = tuple(whole_number("memory_size", size, 1, MAX_MEMORY_SIZE) for size in sizes)
    policy.parts = sizes if isinstance(memory_size, tuple) else ()
    if hold is None:
        logging.getLogger("bots_env").warning(
            "bots-env: %s has a memory and no hold=, so it plays as if trained with hold=1",
            policy.name,
        )
    return Recurrent(policy, sum(sizes), cycles)


class NetworkPolicy(Actor):
    """The base of the wrappers of networks, which can also be called outside a seat."""

    name: str

    def __call__(self, observations: Array, memory: Array | None = None) -> Any:
        """From observations (..., D) to actions (..., width), or (...) if discrete.

        A policy with memory also takes that, (..., size), which is zeros at an episode's start. It
        returns the pair of the actions and the next memory.
        """
        if memory is not None:
            return self.act(observations, memory, None)
        if self.size:
            raise UsageError(f"This {self.name} has a memory: call it with (observations, memory).")
        return self.act(observations, observations[..., :0], None)[0]

    def act(self, observations: Array, memory: Array, seed: int | None) -> tuple[Array, Array]:
        """As a call, with its draws made from `seed`, or else from torch's own generator."""
        raise NotImplementedError


class _OnRows(NetworkPolicy):
    """Plays a module that takes one row for each seat of each world."""

    parts: tuple[int, ...] = ()  # the sizes in a hidden state that is a tuple

    def __init__(self, module: torch.nn.Module, hold: int) -> None:
        self.module, self.name, self._hold = module, type(module).__name__, hold

    def act(self, observations: Array, memory: Array, seed: int | None) -> tuple[Array, Array]:
        tensors = itertools.chain(self.module.parameters(), self.module.buffers())
        like = next((t for t in tensors if t.is_floating_point()), torch.zeros(0))

        def as_rows(array: Array) -> torch.Tensor:
            return torch.tensor(array.reshape(-1, array.shape[-1])).to(like)

        def as_seats(rows: torch.Tensor) -> Array:
            if rows.dtype == torch.bfloat16:  # which numpy lacks
                rows = rows.float()
            array: Array = as_array(rows)
            return array.reshape((*observations.shape[:-1], *rows.shape[1:]))

        # A frozen script has no mode, and an exported module has an `eval` that refuses.
        has_mode = hasattr(self.module, "training") and "eval" not in vars(self.module)
        with (
            playing(self.module if has_mode else torch.nn.Module(), seed),
            _keeping_buffers(self.module),
        ):
            if not memory.shape[-1]:
                return as_seats(_actions_of(self.module(as_rows(observations)))), memory
            actions, hidden = self._step_recurrent(as_rows(observations), as_rows(memory))
            return as_seats(actions), as_seats(hidden)

    def _step_recurrent(
        self, rows: torch.Tensor, hidden: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        result = self.module(rows, hidden.split(list(self.parts), 1) if self.parts else hidden)
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError("with a memory_size a module returns (actions, hidden)")
        actions, hidden = result
        if isinstance(hidden, tuple | list) != bool(self.parts):
            raise TypeError("memory_size is a tuple of sizes just when the hidden state is a tuple")
        return _actions_of(actions), torch.cat(hidden, 1) if self.parts else hidden


def _actions_of(result: object) -> torch.Tensor:
    if isinstance(result, torch.distributions.Distribution):
        result = result.sample()
    if not isinstance(result, torch.Tensor):
        raise TypeError(
            "a module returns actions or a Distribution, or with a memory_size (actions, hidden), "
            f"but this gave a {type(result).__name__}"
        )
    if result.ndim == 2 and result.shape[1] % PLAIN_ACTIONS.n_discrete == 0:
        raise TypeError("these are logits or values: return their argmax(-1), or a Categorical")
    return result


@contextlib.contextmanager
def _keeping_buffers(module: torch.nn.Module) -> Iterator[None]:
    """Undo and refuse any change to the module's buffers.

    Even in `eval()`, a module changes them if it was traced in training or never asks its mode.
    """
    before = {name: buffer.clone() for name, buffer in module.named_buffers()}
    yield
    changed = []
    for name, buffer in module.named_buffers():
        was = before.get(name, buffer)
        if was.shape != buffer.shape or not torch.allclose(was, buffer, 0, 0, equal_nan=True):
            buffer.data = was
            changed.append(name)
    if changed:
        raise ValueError(
            f"even in eval() it changes {', '.join(changed)}. Update statistics only while "
            "self.training, trace a module in eval(), and keep a memory with memory_size"
        )
