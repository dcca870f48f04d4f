"""A BenchMARL policy in a bot's seat. Importing this imports torch."""

import contextlib
import math
import os
import random
import tempfile
from collections.abc import Iterator

import numpy as np
import torch
from benchmarl import models
from benchmarl.experiment import Experiment
from tensordict import TensorDict
from torchrl import envs
from torchrl.envs import ExplorationType, set_exploration_type

from bots_env.adapters.tensors import as_array, playing
from bots_env.adapters.torch import NetworkPolicy
from bots_env.arrays import Array
from bots_env.errors import UsageError, unknown
from bots_env.files import expanded
from bots_env.policies.actions import checked_hold
from bots_env.scenarios.actions import PLAIN_ACTIONS
from bots_env.scenarios.settings import Settings

# In these models no seat reads another's observation. In a GNN it does, and in a user's it may.
_PER_SEAT = (models.Mlp, models.Gru, models.Lstm, models.SequenceModel)

# These transforms leave a policy's observations and actions as they are.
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
) -> NetworkPolicy:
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
    return GroupPolicy(settings, experiment, group, deterministic=deterministic, hold=hold)


def _reloaded(checkpoint: str | os.PathLike[str]) -> Experiment:
    """Load it without writing to its folder, starting its loggers or seeding the generators."""
    if not expanded(checkpoint).is_file():
        raise UsageError(f"There is no checkpoint {checkpoint}.")
    devices = ("sampling_device", "train_device", "buffer_device", "restore_map_location")
    with tempfile.TemporaryDirectory() as folder, _keeping_generators():
        quiet = {"save_folder": folder, "loggers": [], "create_json": False}
        patch = quiet | dict.fromkeys(devices, "cpu")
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


class GroupPolicy(NetworkPolicy):
    """What `trained` makes. A seat's memory is the hidden states of its RNNs, end to end."""

    _team_sizes: tuple[int, ...] = ()
    _n_discrete: int | None = None

    def __init__(
        self,
        settings: Settings,
        experiment: Experiment,
        group: str,
        *,
        deterministic: bool,
        hold: int | None,
    ) -> None:
        env = experiment.test_env
        self.name, self._group = experiment.algorithm_name, group
        self.observation_size, self.observed = env.batch.layout.size, env.batch.layout.slices
        self._n_discrete = getattr(env.batch.single_action_space, "n", None)
        self._policy = experiment.algorithm.get_policy_for_loss(group)
        self._device = experiment.config.train_device
        self._n_agents = len(experiment.group_map[group])
        self._team_sizes = tuple(size for size in settings.teams.values() if size)
        self._shares_weights = experiment.config.share_policy_params
        self._mode = ExplorationType.DETERMINISTIC if deterministic else ExplorationType.RANDOM
        specs = env.full_observation_spec_unbatched[group].items(True, True)
        self._hidden = {
            key: spec.shape[1:]
            for key, spec in specs
            if key != "observation" and (group, key) in self._policy.in_keys
        }
        self._size = sum(map(math.prod, self._hidden.values()))
        if hold is not None:
            self._hold = checked_hold(hold)
        elif self._size:
            self._hold = env.batch.hold

    @property
    def n_discrete(self) -> int | None:
        """How many discrete actions it chooses from; None if they are continuous."""
        return self._n_discrete

    def act(self, observations: Array, memory: Array, seed: int | None) -> tuple[Array, Array]:
        """As a call, for (worlds, seats, D), with its draws made from `seed`."""
        self._check_seats(observations)
        with playing(self._policy, seed), set_exploration_type(self._mode):
            result = self._policy(self._in_groups(observations, memory))
        worlds, seats, _ = observations.shape

        def by_seat(values: torch.Tensor) -> Array:
            array: Array = as_array(values)
            return array.reshape(worlds, -1, *values.shape[2:])[:, :seats]

        hidden = [by_seat(result["next", self._group, key].flatten(2)) for key in self._hidden]
        return by_seat(result[self._group, "action"]), np.concatenate(hidden or [memory], axis=-1)

    def _in_groups(self, observations: Array, memory: Array) -> TensorDict:
        """The network's input: groups of the size that it was trained on, padded with zeros."""
        _, seats, size = observations.shape
        rows = np.concatenate([observations, memory], axis=-1, dtype=np.float32)
        rows = np.pad(rows, [(0, 0), (0, -seats % self._n_agents), (0, 0)])
        groups = torch.from_numpy(rows.reshape(-1, self._n_agents, rows.shape[-1])).to(self._device)

        shapes = {"observation": (size,), **self._hidden}
        parts = groups.split([math.prod(shape) for shape in shapes.values()], dim=-1)
        own = {k: part.unflatten(-1, shapes[k]) for k, part in zip(shapes, parts, strict=True)}
        is_start = ~groups[..., size:].flatten(1).any(1, keepdim=True)  # the memory is all zeros
        entries = {self._group: TensorDict(own, groups.shape[:2]), "is_init": is_start}
        return TensorDict(entries, groups.shape[:1], self._device)

    def _check_seats(self, observations: Array) -> None:
        """Unless one network plays each seat alone, it needs whole groups of the trained size."""
        layers = (type(part) for part in self._policy.modules() if isinstance(part, models.Model))
        joint = next((layer.__name__ for layer in layers if layer not in _PER_SEAT), None)
        if self._shares_weights and not joint:
            return
        count, seats = self._n_agents, observations.shape[1]
        reason = f"its {joint} model joins" if joint else "it has a network for each of"
        groups = self._team_sizes if seats == sum(self._team_sizes) else (seats,)
        if any(size != count for size in groups):
            raise ValueError(f"{reason} {count} seats, so give it {count} seats of one team")
        present = observations.any(axis=-1).reshape(-1, count)  # an absent seat observes zeros
        if joint and (present != present[:, :1]).any():
            raise ValueError(f"{reason} {count} seats, so their number cannot vary")


class StoredPolicy(GroupPolicy):
    """The step of a `Recurrent` in pickles of release 0.2, whose memory holds the action too."""

    _gives_discrete: bool

    def act(self, observations: Array, memory: Array, seed: int | None) -> tuple[Array, Array]:
        memory = memory.copy()
        cycles_left, held, hidden = memory[..., 0], memory[..., 1:4], memory[..., 4:]
        due = cycles_left[:, 0] == 0
        if due.any():
            actions, hidden[due] = super().act(observations[due], hidden[due], seed)
            held[due] = PLAIN_ACTIONS.from_discrete(actions) if actions.ndim == 2 else actions
            cycles_left[due] = self._hold
        cycles_left -= 1
        return PLAIN_ACTIONS.nearest_discrete(held) if self._gives_discrete else held, memory
