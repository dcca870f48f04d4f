"""What an SB3 model shows of how it was trained: its wrappers, its layout and its hold."""

import inspect
import os
import pickle
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import gymnasium
import numpy as np
from stable_baselines3.common import vec_env
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from bots_env.adapters.sb3_wrappers import MADE_FOR, is_known
from bots_env.batch.environment import Environment
from bots_env.batch.guards import Guarded
from bots_env.errors import UsageError, UsageTypeError
from bots_env.files import expanded
from bots_env.scenarios.layout import Layout

Stage: TypeAlias = "int | VecNormalize"
"""What is done to an observation: that many are stacked, or it is normalised."""


class Training(NamedTuple):
    """How a model was trained, as far as it shows."""

    stages: tuple[Stage, ...]  # from the game's observation to the model's
    observation_size: int | None  # the game's
    observed: Mapping[str, slice] | None
    holds: set[int]


def read_training(model: Any, normalize: Any) -> Training:
    """For a model or a bare policy, with `normalize` as `SB3Policy` takes it.

    Raises:
        UsageError: Its observations or actions went through something that we cannot repeat.
    """
    name, policy = type(model).__name__, getattr(model, "policy", model)
    *wrappers, env = _layers(getattr(model, "env", None))
    if "action_masks" in inspect.signature(policy.predict).parameters and _may_mask(env, wrappers):
        raise UsageError(
            f"A seat has no action masks, so {name} plays only if it has an environment, and that "
            "has none either. Otherwise seat a function that calls its predict with the masks."
        )
    stages = _stages_of(wrappers, name)
    if isinstance(env, vec_env.SubprocVecEnv) and not env.closed:
        for kind in (gymnasium.ObservationWrapper, gymnasium.ActionWrapper):
            if any(env.env_is_wrapped(kind)):
                raise _cannot_repeat(name, f"an {kind.__name__}")
    if normalize is not None:
        places = [k for k, stage in enumerate(stages) if isinstance(stage, VecNormalize)]
        stages = [stage for stage in stages if isinstance(stage, int)]
        if normalize is not False:
            stages.insert(places[0] if places else 0, _given_statistics(normalize))
    seen = getattr(policy, "observation_space", None)
    if seen is None:
        return Training(tuple(stages), None, None, set())

    # After a stack the model's space is no longer the game's.
    stacks = [wrapper for wrapper in wrappers if isinstance(wrapper, VecFrameStack)]
    space = stacks[-1].venv.observation_space if stacks else seen
    if not (isinstance(space, gymnasium.spaces.Box) and len(space.shape) == 1) or (
        normalize is not False and not _starts_as_ours(space)
    ):
        raise UsageError(
            f"The observations of this {name} are not a game's, but {space!s:.60}, as after "
            "VecFrameStack or NormalizeObservation. Load it with the environment that it was "
            "trained in. If it did see a game's observations unchanged, pass normalize=False."
        )
    notes = [getattr(space, MADE_FOR, None), _made_for(env)]
    if model is not policy and notes[0] and "wrapper" in notes[0]:
        raise _cannot_repeat(name, notes[0]["wrapper"])
    has_statistics = any(isinstance(stage, VecNormalize) for stage in stages)
    if normalize is None and not has_statistics and _was_normalised(model, notes[0] or {}):
        raise UsageError(
            f"This {name} was trained under VecNormalize or the like, and does not have the "
            "statistics. Pass normalize= the VecNormalize or the path of its file, or False if it "
            "left the observations alone."
        )
    _check_sizes(stages, space.shape[0], name)

    holds = {hold for note in notes if note for hold in note["holds"]}
    slices = next((note["slices"] for note in notes if note), None)
    if slices and max(place.stop for place in slices.values()) != space.shape[0]:
        slices = None
    return Training(tuple(stages), space.shape[0], slices, holds)


def detached(statistics: VecNormalize) -> VecNormalize:
    """An unpickled one lacks attributes without which it cannot be pickled again."""
    vars(statistics).setdefault("class_attributes", {})
    vars(statistics).setdefault("returns", None)
    return statistics


def _layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the environment."""
    while True:
        if isinstance(env, vec_env.DummyVecEnv):
            env = env.envs[0]
        yield env
        is_last = isinstance(env, Guarded | gymnasium.Env) and not isinstance(
            env, gymnasium.Wrapper
        )
        own = {} if is_last else getattr(env, "__dict__", {})
        inside = [own[name] for name in ("venv", "env", "par_env", "aec_env") if name in own]
        if not (inside := inside or own.get("vec_envs", [])):  # SuperSuit's
            return
        env = inside[0]


def _may_mask(env: Any, wrappers: list[Any]) -> bool:
    if env is None or isinstance(env, vec_env.SubprocVecEnv):
        return env is None or env.closed or env.has_attr("action_masks")
    layers = [*wrappers, env, *getattr(env, "batches", ())]
    return any(hasattr(layer, "action_masks") for layer in layers)


def _stages_of(wrappers: list[Any], name: str) -> list[Stage]:
    stages: list[Stage] = []
    for wrapper in reversed(wrappers):
        if isinstance(wrapper, VecNormalize):
            stages.append(wrapper)
        elif isinstance(wrapper, VecFrameStack):
            stages.append(int(wrapper.stacked_obs.n_stack))
        elif not is_known(wrapper):
            raise _cannot_repeat(name, type(wrapper).__name__)
    return stages


def _cannot_repeat(name: str, wrapper: str) -> UsageError:
    return UsageError(
        f"This {name} was trained under {wrapper}, which a seat does not have. If that changes "
        "neither observations nor actions, pass the model's policy. Otherwise seat a function "
        "that does as it does."
    )


def _given_statistics(normalize: Any) -> VecNormalize:
    found = normalize
    if isinstance(normalize, str | os.PathLike):
        try:
            found = pickle.loads(expanded(normalize).read_bytes())
        except (OSError, pickle.UnpicklingError, EOFError) as error:
            raise UsageError(
                f"normalize={normalize!r} is no saved VecNormalize: {error}"
            ) from error
    if (statistics := vec_env.unwrap_vec_normalize(found)) is None:
        raise UsageTypeError(
            f"normalize takes a VecNormalize, the path of one or False, not {normalize!r:.80}."
        )
    return detached(statistics)


def _starts_as_ours(space: gymnasium.spaces.Box) -> bool:
    """Every layout starts with the same parts."""
    low, high = Layout().bounds()
    return np.array_equal((space.low[: len(low)], space.high[: len(low)]), (low, high))


def _was_normalised(model: Any, note: dict[str, Any]) -> bool:
    """SB3 saves the last observation that a model saw, and under VecNormalize an original one."""
    if "normalised" in note:
        return bool(note["normalised"])
    last, original = getattr(model, "_last_obs", None), getattr(model, "_last_original_obs", None)
    if last is None:  # as after load(path, env); an off-policy model always has an original
        return original is not None and not isinstance(model, OffPolicyAlgorithm)
    if not isinstance(model, OnPolicyAlgorithm | OffPolicyAlgorithm):  # ARS has the first of both
        return original is not None and not np.array_equal(last, original)
    if vec_env.is_vecenv_wrapped(model.env, VecFrameStack):  # whose bounds are in the wrong order
        return False
    space = model.observation_space
    return bool((last < space.low - 1e-3).any() or (last > space.high + 1e-3).any())


def _check_sizes(stages: list[Stage], size: int, name: str) -> None:
    for stage in stages:
        if isinstance(stage, int):
            size *= stage
        elif stage.observation_space.shape != (size,):
            shape = stage.observation_space.shape
            raise UsageError(f"The VecNormalize is for {shape}, but this {name} sees ({size},).")


def _made_for(env: Any) -> dict[str, Any] | None:
    if isinstance(env, Environment):
        return {"holds": [env.hold], "slices": env.layout.slices}
    return getattr(getattr(env, "observation_space", None), MADE_FOR, None)
