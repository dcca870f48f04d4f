"""A model of Stable-Baselines3 in a bot's seat. Importing this imports torch."""

import math
import pickle
from types import SimpleNamespace
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm

from bots_env.adapters.sb3_training import Stage, detached, read_training
from bots_env.adapters.tensors import playing
from bots_env.arrays import Array
from bots_env.errors import UsageError, UsageTypeError
from bots_env.policies.actions import N_DISCRETE, checked_hold, make_action_space
from bots_env.policies.recurrent import Actor


class SB3Policy(Actor):
    """A model of SB3 or sb3-contrib as a value for `bots`.

    It plays with the model's weights and statistics of the moment, and changes neither. For a
    frozen opponent, take a `copy.deepcopy` of it. In a seat, its samples follow from the worlds'
    seeds, and the environment keeps the memory of an LSTM or a `VecFrameStack`.

    Args:
        model: One whose `predict` takes our observations, or the `policy` of one.
        deterministic: As in `predict`. By default it samples, but without the exploration that
            DQN, QRDQN and gSDE add for training.
        normalize: The `VecNormalize` that it was trained under, or the path of a saved one, or
            False for none. By default, that of the model's environment.
        hold: The cycles for which each action lasts. By default 1, but a model with memory keeps
            the hold that it was trained with.

    Raises:
        UsageError: An argument is bad, or the model could not be played as it was trained.
    """

    _stages: tuple[Stage, ...] = ()
    _widths: tuple[int, ...] = ()  # of the parts of a seat's memory: for each stage, then the LSTM
    _explorer: Any = None  # what has the `exploration_rate`, if it explores

    def __init__(
        self,
        model: Any,
        deterministic: bool | None = None,
        *,
        normalize: Any = None,
        hold: int | None = None,
    ) -> None:
        if not hasattr(model, "predict"):
            raise UsageTypeError(f"SB3Policy takes a model, as from PPO.load, not {model!r:.80}.")
        self.name = type(model).__name__
        self.policy = getattr(model, "policy", model)  # which pickles, as a model may not
        self._check_kind(model)
        has_sde = any(getattr(part, "use_sde", False) for part in self._module().modules())
        self.deterministic = has_sde if deterministic is None else deterministic
        if deterministic is not None and not deterministic and hasattr(model, "exploration_rate"):
            self._explorer = model

        self._stages, self.observation_size, self.observed, holds = read_training(model, normalize)
        widths, width = [], self.observation_size or 0
        for stage in self._stages:
            widths.append(width * (stage - 1) if isinstance(stage, int) else 0)
            width += widths[-1]
        self._widths = (
            *widths,
            2 * math.prod(getattr(self.policy, "lstm_hidden_state_shape", [0])),
        )
        self._size = sum(self._widths)
        if hold is not None:
            self._hold = checked_hold(hold)
        elif self._size and len(holds) != 1:
            raise UsageError(
                f"This {self.name} has a memory, which counts decisions, and it does not show one "
                "hold that it was trained with. Pass that, as in SB3Policy(model, hold=1)."
            )
        elif self._size:
            (self._hold,) = holds

    def _check_kind(self, model: Any) -> None:
        library = getattr(model.predict, "__module__", "").partition(".")[0]
        if isinstance(model, BaseAlgorithm) and library not in ("stable_baselines3", "sb3_contrib"):
            raise UsageError(
                f"{self.name} has a predict of its own, which SB3Policy would pass over. Seat a "
                "function that calls it."
            )
        space = getattr(self.policy, "action_space", None)
        if space is not None and space != make_action_space(isinstance(space, spaces.Box)):
            raise UsageError(
                f"The actions of this {self.name} are {space}, which no game takes. Seat a "
                "function that calls its predict and converts them, as its wrapper did."
            )

    def _module(self) -> torch.nn.Module:
        return self.policy if isinstance(self.policy, torch.nn.Module) else torch.nn.Module()

    def __call__(self, observations: Array, memory: Array | None = None) -> Any:
        """From observations (..., D) to actions (..., 3), or (...) if discrete.

        A model with memory also takes that, (..., size), which is zeros at an episode's start. It
        returns the pair of the actions and the next memory.
        """
        if memory is not None:
            return self.act(observations, memory, None)
        if self.size:
            raise UsageError(f"This {self.name} has a memory: call it with (observations, memory).")
        return self.act(observations, observations[..., :0], None)[0]

    def act(self, observations: Array, memory: Array, seed: int | None) -> tuple[Array, Array]:
        """As a call, with its draws made from `seed`. The environment uses this."""
        seats = observations.shape[:-1]
        rows = observations.reshape(-1, observations.shape[-1])
        parts = np.hsplit(
            memory.reshape(len(rows), self.size), np.cumsum(self._widths[:-1], dtype=int)
        )
        for k, stage in enumerate(self._stages):
            if isinstance(stage, int):
                newest, rows = rows, np.hstack([parts[k], rows])
                parts[k] = rows[:, newest.shape[1] :]
            else:
                rows = stage.normalize_obs(rows)
        with playing(self._module(), seed):
            actions, parts[-1] = self._predict(rows, parts[-1])
            if self._explorer is not None:  # SB3 would draw from numpy's global generator
                explores = torch.rand(len(rows)).numpy() < self._explorer.exploration_rate
                actions = np.where(explores, torch.randint(N_DISCRETE, (len(rows),)), actions)
        return actions.reshape(*seats, *actions.shape[1:]), np.hstack(parts).reshape(memory.shape)

    def _predict(self, rows: Array, lstm: Array) -> tuple[Array, Array]:
        if not lstm.shape[1]:
            actions, state = self.policy.predict(rows, deterministic=self.deterministic)
            if state is not None:
                raise UsageError(
                    f"{self.name} has a memory of its own kind; use bots_env.Recurrent."
                )
            return np.asarray(actions), lstm
        layers, _, width = self.policy.lstm_hidden_state_shape
        state = np.ascontiguousarray(lstm.reshape(-1, 2, layers, width).transpose(1, 2, 0, 3))
        actions, state = self.policy.predict(rows, tuple(state), deterministic=self.deterministic)
        return actions, np.stack(state).transpose(2, 0, 1, 3).reshape(lstm.shape)

    def __getstate__(self) -> dict[str, Any]:
        if self._explorer is None:
            return vars(self)
        rate = self._explorer.exploration_rate
        return vars(self) | {"_explorer": SimpleNamespace(exploration_rate=rate)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._stages = tuple(s if isinstance(s, int) else detached(s) for s in self._stages)
        if "observation_size" not in state and hasattr(self.policy, "observation_space"):
            self.observation_size = self.policy.observation_space.shape[-1]

    def __deepcopy__(self, memo: Any) -> Any:
        """After an update SB3's policy holds tensors of the graph, which torch will not copy."""
        return pickle.loads(cloudpickle.dumps(self))
