"""A model of Stable-Baselines3 in a bot's seat. Importing this imports torch."""

import inspect
import math
import os
import pickle
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, Self, TypeAlias

import cloudpickle  # type: ignore[import-untyped]
import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common import vec_env
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, VecNormalize

from bots_env.adapters.sb3_wrappers import MADE_FOR, is_known
from bots_env.adapters.tensors import playing
from bots_env.adapters.torch import NetworkPolicy
from bots_env.arrays import Array
from bots_env.batch.base import Environment
from bots_env.errors import UsageError, UsageTypeError
from bots_env.files import expanded
from bots_env.policies.actions import checked_hold
from bots_env.scenarios.actions import PLAIN_ACTIONS
from bots_env.scenarios.layout import Layout

Model: TypeAlias = "BaseAlgorithm | BasePolicy"
Normalize: TypeAlias = "VecEnv | str | os.PathLike[str] | bool | None"

Stage: TypeAlias = "int | VecNormalize"
"""A step on an observation's way to the model: so many are stacked, or it is normalised."""


class SB3Policy(NetworkPolicy):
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
    _explorer: "BaseAlgorithm | None" = None  # what has the `exploration_rate`, if it explores

    def __init__(
        self,
        model: Model,
        deterministic: bool | None = None,
        *,
        normalize: Normalize = None,
        hold: int | None = None,
    ) -> None:
        if not hasattr(model, "predict"):
            raise UsageTypeError(f"SB3Policy takes a model, as from PPO.load, not {model!r:.80}.")
        self.name = type(model).__name__
        self.policy = getattr(model, "policy", model)  # which pickles, as a model may not
        has_sde = any(getattr(part, "use_sde", False) for part in self._module().modules())
        self.deterministic = has_sde if deterministic is None else deterministic
        if deterministic is not None and not deterministic and hasattr(model, "exploration_rate"):
            self._explorer = model

        *wrappers, env = _layers(getattr(model, "env", None))
        self._check_actions(model, env, wrappers)
        self._check_wrappers(env, wrappers)
        self._stages = _stages_of(wrappers, normalize)
        holds: set[int] = set()
        if hasattr(self.policy, "observation_space"):
            # After a stack the model's space is no longer the game's.
            stacks = [wrapper for wrapper in wrappers if isinstance(wrapper, VecFrameStack)]
            space = (stacks[-1].venv if stacks else self.policy).observation_space
            self._check_observations(model, space, normalize)
            self.observation_size = space.shape[0]
            self.observed, holds = _slices_and_holds(space, env)

        self._widths = self._memory_widths()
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

    @property
    def n_discrete(self) -> int | None:
        """How many discrete actions it chooses from; None if they are continuous."""
        return getattr(getattr(self.policy, "action_space", None), "n", None)

    def act(self, observations: Array, memory: Array, seed: int | None) -> tuple[Array, Array]:
        """As a call, with its draws made from `seed`. The environment uses this."""
        rows = observations.reshape(-1, observations.shape[-1])
        ends = np.cumsum(self._widths[:-1], dtype=int)
        parts = np.hsplit(memory.reshape(len(rows), self.size), ends)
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
                at_random = torch.randint(self.policy.action_space.n, (len(rows),))
                actions = np.where(explores, at_random, actions)
        actions = actions.reshape(*observations.shape[:-1], *actions.shape[1:])
        return actions, np.hstack(parts).reshape(memory.shape)

    def _predict(self, rows: Array, lstm: Array) -> tuple[Array, Array]:
        if not lstm.shape[1]:
            actions, state = self.policy.predict(rows, deterministic=self.deterministic)
            if state is not None:
                raise UsageError(f"{self.name} has its own kind of memory; use bots_env.Recurrent.")
            return np.asarray(actions), lstm
        layers, _, width = self.policy.lstm_hidden_state_shape
        state = np.ascontiguousarray(lstm.reshape(-1, 2, layers, width).transpose(1, 2, 0, 3))
        actions, state = self.policy.predict(rows, tuple(state), deterministic=self.deterministic)
        return actions, np.stack(state).transpose(2, 0, 1, 3).reshape(lstm.shape)

    def _module(self) -> torch.nn.Module:
        return self.policy if isinstance(self.policy, torch.nn.Module) else torch.nn.Module()

    def _memory_widths(self) -> tuple[int, ...]:
        widths, size = [], self.observation_size or 0
        for stage in self._stages:
            if isinstance(stage, int):
                widths.append(size * (stage - 1))
                size *= stage
                continue
            widths.append(0)
            if size and (shape := stage.observation_space.shape) != (size,):
                raise UsageError(f"The VecNormalize is for {shape}; {self.name} sees ({size},).")
        return *widths, 2 * math.prod(getattr(self.policy, "lstm_hidden_state_shape", [0]))

    def _check_actions(self, model: Model, env: VecEnv, wrappers: list[VecEnv]) -> None:
        library = getattr(model.predict, "__module__", "").partition(".")[0]
        if isinstance(model, BaseAlgorithm) and library not in ("stable_baselines3", "sb3_contrib"):
            raise UsageError(
                f"{self.name} has a predict of its own, which SB3Policy would pass over. Seat a "
                "function that calls it."
            )
        space = getattr(self.policy, "action_space", None)
        if space is not None and not _is_a_games_action_space(space):
            raise UsageError(
                f"The actions of this {self.name} are {space}, which no game takes. Seat a "
                "function that calls its predict and converts them, as its wrapper did."
            )
        takes_masks = "action_masks" in inspect.signature(self.policy.predict).parameters
        if takes_masks and _may_mask(env, wrappers):
            raise UsageError(
                f"A seat has no action masks, so {self.name} plays only if it has an environment "
                "that has none either. Otherwise seat a function that gives its predict the masks."
            )

    def _check_wrappers(self, env: VecEnv, wrappers: list[VecEnv]) -> None:
        for wrapper in reversed(wrappers):
            if not is_known(wrapper):
                raise self._cannot_repeat(type(wrapper).__name__)
        if isinstance(env, vec_env.SubprocVecEnv) and not env.closed:
            for kind in (gymnasium.ObservationWrapper, gymnasium.ActionWrapper):
                if any(env.env_is_wrapped(kind)):
                    raise self._cannot_repeat(f"an {kind.__name__}")

    def _check_observations(
        self, model: Model, space: spaces.Space[Array], normalize: Normalize
    ) -> None:
        is_vector = isinstance(space, spaces.Box) and len(space.shape) == 1
        if not is_vector or (normalize is not False and not _has_a_games_bounds(space)):
            raise UsageError(
                f"The observations of this {self.name} are not a game's, but {space!s:.60}, as "
                "after VecFrameStack or NormalizeObservation. Load it with the environment that it "
                "was trained in. If it did see a game's observations, pass normalize=False."
            )
        note = getattr(space, MADE_FOR, {})
        if "wrapper" in note and model is not self.policy:
            raise self._cannot_repeat(note["wrapper"])
        if normalize is not None or any(isinstance(stage, VecNormalize) for stage in self._stages):
            return
        was_normalised = note["normalised"] if "normalised" in note else _seems_normalised(model)
        if was_normalised:
            raise UsageError(
                f"This {self.name} was trained under VecNormalize or the like, and does not have "
                "the statistics. Pass normalize= the VecNormalize or the path of its file, or "
                "False if it left the observations alone."
            )

    def _cannot_repeat(self, wrapper: str) -> UsageError:
        return UsageError(
            f"This {self.name} was trained under {wrapper}, which a seat does not have. If that "
            "changes neither observations nor actions, pass the model's policy. Otherwise seat a "
            "function that does as it does."
        )

    def __getstate__(self) -> dict[str, object]:
        if self._explorer is None:
            return vars(self)
        rate = self._explorer.exploration_rate
        return vars(self) | {"_explorer": SimpleNamespace(exploration_rate=rate)}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._stages = tuple(s if isinstance(s, int) else _picklable(s) for s in self._stages)
        if "observation_size" not in state and hasattr(self.policy, "observation_space"):
            self.observation_size = self.policy.observation_space.shape[-1]

    def __deepcopy__(self, memo: object) -> Self:
        """After an update SB3's policy holds tensors of the graph, which torch will not copy."""
        twin: Self = pickle.loads(cloudpickle.dumps(self))
        return twin


def _layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the environment."""
    while True:
        if isinstance(env, vec_env.DummyVecEnv):
            env = env.envs[0]
        yield env
        is_gym_env = isinstance(env, gymnasium.Env) and not isinstance(env, gymnasium.Wrapper)
        if is_gym_env or isinstance(env, Environment):
            return
        own = getattr(env, "__dict__", {})
        inside = [own[name] for name in ("venv", "env", "par_env", "aec_env") if name in own]
        inside += own.get("vec_envs", [])  # SuperSuit's
        if not inside:
            return
        env = inside[0]


def _may_mask(env: VecEnv, wrappers: list[VecEnv]) -> bool:
    if env is None:
        return True
    if isinstance(env, vec_env.SubprocVecEnv):
        return bool(env.closed or env.has_attr("action_masks"))
    layers = [*wrappers, env, *getattr(env, "batches", ())]
    return any(hasattr(layer, "action_masks") for layer in layers)


def _stages_of(wrappers: list[VecEnv], normalize: Normalize) -> tuple[Stage, ...]:
    """From the game's observation to the model's. `normalize` replaces the wrappers' statistics."""
    stages: list[Stage] = []
    for wrapper in reversed(wrappers):
        if isinstance(wrapper, VecNormalize):
            stages.append(wrapper)
        elif isinstance(wrapper, VecFrameStack):
            stages.append(int(wrapper.stacked_obs.n_stack))
    if normalize is not None:
        place = next((k for k, stage in enumerate(stages) if isinstance(stage, VecNormalize)), 0)
        stages = [stage for stage in stages if isinstance(stage, int)]
        if normalize is not False:
            stages.insert(place, _read_statistics(normalize))
    return tuple(stages)


def _read_statistics(normalize: Normalize) -> VecNormalize:
    found = normalize
    if isinstance(normalize, str | os.PathLike):
        try:
            found = pickle.loads(expanded(normalize).read_bytes())
        except (OSError, pickle.UnpicklingError, EOFError) as error:
            raise UsageError(f"{normalize} is no saved VecNormalize: {error}") from error
    if (statistics := vec_env.unwrap_vec_normalize(found)) is None:
        raise UsageTypeError(
            f"normalize takes a VecNormalize, the path of one or False, not {normalize!r:.80}."
        )
    return _picklable(statistics)


def _picklable(statistics: VecNormalize) -> VecNormalize:
    """An unpickled one lacks two attributes, without which it cannot be pickled again."""
    vars(statistics).setdefault("class_attributes", {})
    vars(statistics).setdefault("returns", None)
    return statistics


def _is_a_games_action_space(space: spaces.Space[Array]) -> bool:
    """The bot checks the width, once it knows its game."""
    if isinstance(space, spaces.Discrete):
        return bool(space.start == 0 and space.n % PLAIN_ACTIONS.n_discrete == 0)
    return isinstance(space, spaces.Box) and space == spaces.Box(-1, 1, space.shape[:1])


def _has_a_games_bounds(space: Any) -> bool:
    """Every layout starts with the same parts."""
    low, high = Layout().bounds()
    return np.array_equal((space.low[: len(low)], space.high[: len(low)]), (low, high))


def _seems_normalised(model: Model) -> bool:
    """SB3 saves the last observation that a model saw, and under VecNormalize an original one."""
    last, original = getattr(model, "_last_obs", None), getattr(model, "_last_original_obs", None)
    if last is None:  # as after load(path, env); an off-policy model always has an original
        return original is not None and not isinstance(model, OffPolicyAlgorithm)
    if not isinstance(model, OnPolicyAlgorithm | OffPolicyAlgorithm):  # ARS has the first of both
        return original is not None and not np.array_equal(last, original)
    if vec_env.is_vecenv_wrapped(model.env, VecFrameStack):  # whose bounds are in the wrong order
        return False
    space = model.observation_space
    return bool((last < space.low - 1e-3).any() or (last > space.high + 1e-3).any())


def _slices_and_holds(
    space: spaces.Box, env: VecEnv
) -> tuple[Mapping[str, slice] | None, set[int]]:
    """The layout and the holds of a training, as far as the model's space and its env show them."""
    spaces_seen = (space, getattr(env, "observation_space", None))
    notes = [getattr(each, MADE_FOR) for each in spaces_seen if hasattr(each, MADE_FOR)]
    if isinstance(env, Environment):
        notes.append({"holds": [env.hold], "slices": env.settings.layout.slices})
    holds = {hold for note in notes for hold in note["holds"]}
    if notes and max(place.stop for place in notes[0]["slices"].values()) == space.shape[0]:
        return notes[0]["slices"], holds
    return None, holds
