"""Noting which of SB3's wrappers a model is trained under, so that it can be played alike."""

import copy
from typing import Any

from pettingzoo.utils import OrderEnforcingWrapper
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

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
    """SB3 has no hook for this. Around any environment but ours, it is an ordinary assignment."""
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


VecEnvWrapper.__setattr__ = _assign
