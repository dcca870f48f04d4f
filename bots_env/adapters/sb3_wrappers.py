"""SB3's wrappers around an `SB3VecEnv`. They have no hook for assignments, so we add one."""

import copy
import dataclasses
import inspect
from typing import Any

from pettingzoo.utils import OrderEnforcingWrapper
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

from bots_env.batch.guards import Guarded

MADE_FOR = "bots_env"
"""An attribute of `SB3VecEnv`'s observation space, which SB3 keeps in a policy and saves with it.

It is a dict of "holds" and "slices". A wrapper's space may add whether it is "normalised", or the
name of a "wrapper" that is not known. All is plain data, so a model loads without this package.
"""

# These wrappers, and their subclasses, leave observations and actions as they are.
_NEUTRAL = {
    *("VecMonitor", "VecCheckNan", "VecVideoRecorder", "SB3VecEnvWrapper", "Monitor"),
    *("OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "RecordEpisodeStatistics", "RecordVideo"),
    *("RewardWrapper", "NormalizeReward", "FlattenObservation", "RenderCollection"),
    *("ConcatVecEnv", "MarkovVectorEnv", "aec_to_parallel_wrapper", "parallel_to_aec_wrapper"),
    *("black_death_par", "aec_reward_lambda"),
}


def is_known(wrapper: Any) -> bool:
    """Whether `SB3Policy` can play a model that was trained under it."""
    names = {kind.__name__ for kind in type(wrapper).__mro__}
    is_neutral = type(wrapper) is OrderEnforcingWrapper  # on which SuperSuit builds others
    return is_neutral or bool(names & {*_NEUTRAL, "VecNormalize", "VecFrameStack"})


def _assign(wrapper: VecEnvWrapper, name: str, value: Any) -> None:
    """Around any other environment, this is an ordinary assignment."""
    env = wrapper
    while isinstance(env, VecEnvWrapper):
        env = vars(env).get("venv")
    if isinstance(env, Guarded) and _is_the_environments(name, type(wrapper), env):
        setattr(env, name, value)
        return
    super(VecEnvWrapper, wrapper).__setattr__(name, value)
    if name == "norm_obs" and isinstance(wrapper, VecNormalize):
        _note(wrapper, normalised=bool(value))
    elif name == "observation_space" and hasattr(value, MADE_FOR) and not is_known(wrapper):
        _note(wrapper, wrapper=type(wrapper).__name__)


def _note(owner: VecEnvWrapper, **facts: Any) -> None:
    """On a copy of its space, for the environment inside may be used without it."""
    if hasattr(owner.observation_space, MADE_FOR):
        space = vars(owner)["observation_space"] = copy.copy(owner.observation_space)
        setattr(space, MADE_FOR, getattr(space, MADE_FOR) | facts)


def _is_the_environments(name: str, kind: type, env: Guarded) -> bool:
    """A user's own wrapper may have a `hold` or a `width` of its own."""
    if not kind.__module__.startswith("stable_baselines3."):
        return name == "vary"
    ours = ("vary", "hold", "bots", *(field.name for field in dataclasses.fields(env.settings)))
    return name in ours and name not in inspect.signature(kind).parameters


VecEnvWrapper.__setattr__ = _assign
