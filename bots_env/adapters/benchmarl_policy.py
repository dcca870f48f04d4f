"""A BenchMARL policy in a bot's seat. Importing this imports torch."""

import contextlib
import math
import os
import random
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from benchmarl import models
from benchmarl.experiment import Experiment
from tensordict import TensorDict
from torchrl import envs
from torchrl.envs import ExplorationType, set_exploration_type

from bots_env.adapters.tensors import as_array, playing
from bots_env.arrays import Array
from bots_env.errors import UsageError, unknown
from bots_env.files import expanded
from bots_env.policies.actions import DISCRETE_ACTIONS, checked_hold, nearest_discrete
from bots_env.policies.recurrent import Actor
from bots_env.scenarios.settings import Settings

# In these no seat reads another's observation. In a GNN it does, and in a user's model it may.
_PER_SEAT = (models.Mlp, models.Gru, models.Lstm, models.SequenceModel)

# These transforms change nothing that a policy reads or writes, but for starting its memory.
_HARMLESS = (
    envs.Compose,
    envs.InitTracker,
    envs.RewardClipping,
    envs.RewardScaling,
    envs.RewardSum,
    envs.StepCounter,
    envs.TensorDictPrimer,
)


def trained(
    settings: Settings,
    experiment: "Experiment | str | os.PathLike[str]",
    group: str | None = None,
    deterministic: bool = False,
    hold: int | None = None,
) -> Actor:
    """A group's policy as a value for `bots`. It plays without an algorithm's exploration noise.

    Args:
        settings: Those of the game that it is to play.
        experiment: One on a task of ours, or its checkpoint. Like any pickle, load only your own.
        group: The team whose policy it is; by default the first.
        deterministic: Whether to take the likeliest action, and not a sample.
        hold: The cycles for which each action lasts. By default a policy without memory acts in
            every cycle, and one with memory keeps its task's `hold`.

    Raises:
        UsageError: There is no such checkpoint or group, or it was trained on other observations,
            or its task transforms them.
    """
    if isinstance(experiment, str | os.PathLike):
        experiment = _reloaded(experiment)
    group = group or next(iter(experiment.group_map))
    if group not in experiment.group_map:
        raise UsageError(unknown("group", group, experiment.group_map))
    try:
        settings.layout.columns_of(experiment.test_env.batch.layout.slices)
    except UsageError as error:
        raise UsageError(f"This policy was trained on another game or layout: {error}") from None
    for part in experiment.test_env.modules():
        if isinstance(part, envs.Transform) and not isinstance(part, _HARMLESS):
            raise UsageError(
                f"This {experiment.model_name} policy was trained through the transform "
                f"{type(part).__name__}, which a seat cannot apply. Do that work in the model."
            )
    return GroupPolicy(settings, experiment, group, deterministic, hold)


def _reloaded(checkpoint: str | os.PathLike[str]) -> Experiment:
    """BenchMARL would write over the run's config, start its loggers, and seed all generators."""
    if not expanded(checkpoint).is_file():
        raise UsageError(f"There is no checkpoint {checkpoint}.")
    with tempfile.TemporaryDirectory() as folder, _keeping_generators():
        quiet = {"save_folder": folder, "loggers": [], "create_json": False}
        on_cpu = dict.fromkeys(("sampling_device", "train_device", "buffer_device"), "cpu")
        patch = quiet | on_cpu | {"restore_map_location": "cpu"}
        return Experiment.reload_from_file(str(expanded(checkpoint)), patch)


@contextlib.contextmanager
def _keeping_generators() -> Iterator[None]:
    pythons, numpys = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng():
            yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)  # noqa: NPY002


class GroupPolicy(Actor):
    """What `trained` makes. A seat's memory is the hidden states of its RNNs, end to end."""

    _teams: tuple[int, ...] = ()

    def __init__(
        self,
        settings: Settings,
        experiment: Experiment,
        group: str,
        deterministic: bool,
        hold: int | None,
    ) -> None:
        env = experiment.test_env
        self.name, self._group = experiment.algorithm_name, group
        self.observation_size, self.observed = env.batch.layout.size, env.batch.layout.slices
        self._policy = experiment.algorithm.get_policy_for_loss(group)
        self._device = experiment.config.train_device
        self._n_agents = len(experiment.group_map[group])
        self._teams = tuple(filter(None, settings.teams.values()))
        self._shares_weights = experiment.config.share_policy_params
        self._mode = ExplorationType.DETERMINISTIC if deterministic else ExplorationType.RANDOM
        specs = env.full_observation_spec_unbatched[group].items(True, True)
        self._hidden = {
            key: spec.shape[1:]
            for key, spec in specs
            if key != "observation" and (group, key) in self._policy.in_keys
        }
        self._size = sum(map(math.prod, self._hidden.values()))
        usual = env.batch.hold if self._size else 1
        self._hold = checked_hold(usual if hold is None else hold)

    def __call__(self, observations: Array, memory: Array | None = None) -> Any:
        """The actions for (worlds, seats, D). Given memory, the pair of those and the next."""
        if memory is not None:
            return self.act(observations, memory, None)
        if self.size:
            raise UsageError("This policy has memory: pass that too, (worlds, seats, size).")
        return self.act(observations, observations[..., :0], None)[0]

    def act(self, observations: Array, memory: Array, seed: int | None) -> tuple[Array, Array]:
        """The network takes groups of the size that it was trained on, so seats are padded."""
        self._check_seats(observations)
        worlds, seats, _ = observations.shape
        rows = np.concatenate([observations, memory], axis=-1, dtype=np.float32)
        rows = np.pad(rows, [(0, 0), (0, -seats % self._n_agents), (0, 0)])
        groups = torch.from_numpy(rows.reshape(-1, self._n_agents, rows.shape[-1])).to(self._device)
        shapes = {"observation": observations.shape[-1:], **self._hidden}
        parts = groups.split([*map(math.prod, shapes.values())], dim=-1)
        own = {k: p.unflatten(-1, shapes[k]) for k, p in zip(shapes, parts, strict=True)}
        is_init = ~groups[..., observations.shape[-1] :].flatten(1).any(1, keepdim=True)
        entries = {self._group: TensorDict(own, groups.shape[:2]), "is_init": is_init}
        with playing(self._policy, seed), set_exploration_type(self._mode):
            result = self._policy(TensorDict(entries, groups.shape[:1], self._device))

        def by_seat(values: torch.Tensor) -> Any:
            return as_array(values).reshape(worlds, -1, *values.shape[2:])[:, :seats]

        hidden = [by_seat(result["next", self._group, key].flatten(2)) for key in self._hidden]
        return by_seat(result[self._group, "action"]), np.concatenate(hidden or [memory], axis=-1)

    def _check_seats(self, observations: Array) -> None:
        layers = (type(part) for part in self._policy.modules() if isinstance(part, models.Model))
        joint = next((layer.__name__ for layer in layers if layer not in _PER_SEAT), None)
        if self._shares_weights and not joint:
            return
        count, seats = self._n_agents, observations.shape[1]
        reason = f"its {joint} model joins" if joint else "it has a network for each of"
        if set(self._teams if seats == sum(self._teams) else [seats]) != {count}:
            raise ValueError(f"{reason} {count} seats, so give it {count} seats of one team")
        present = observations.any(axis=-1).reshape(-1, count)  # an absent seat observes zeros
        if joint and (present != present[:, :1]).any():
            raise ValueError(f"{reason} {count} seats, so their number cannot vary")


class StoredPolicy(GroupPolicy):
    """The step of a `Recurrent` in older pickles, which held its actions itself.

    A seat's memory is the cycles for which it will still hold, that action, and its RNNs' states.
    """

    _gives_discrete: bool

    def act(self, observations: Array, memory: Array, seed: int | None) -> tuple[Array, Array]:
        memory, due = memory.copy(), memory[:, 0, 0] == 0
        if due.any():
            actions, memory[due, :, 4:] = super().act(observations[due], memory[due, :, 4:], seed)
            memory[due, :, 1:4] = DISCRETE_ACTIONS[actions] if actions.ndim == 2 else actions
            memory[due, :, 0] = self._hold
        memory[..., 0] -= 1
        actions = memory[..., 1:4]
        return nearest_discrete(actions) if self._gives_discrete else actions, memory
