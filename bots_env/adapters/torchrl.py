"""A native TorchRL environment over the batch. Importing this imports torch."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from torchrl.data import Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from bots_env.adapters.on_batch import OnBatch
from bots_env.adapters.rows import pop_presence
from bots_env.adapters.tensors import as_array, as_tensor
from bots_env.arrays import Array
from bots_env.batch.env import BatchEnv
from bots_env.errors import UsageError
from bots_env.policies.actions import as_numbers
from bots_env.scenarios.settings import team_of
from bots_env.seeds import Purpose, first_world_seed

__all__ = ["TorchRLEnv"]

_FLAGS = ("done", "terminated", "truncated")


class TorchRLEnv(OnBatch, EnvBase):  # type: ignore[misc]
    """An `EnvBase` with `batch_size=[W]`, and a group for each team that has an agent.

    A group has `observation`, `action`, `reward` and `info`, and with `state="team"` its own
    `state`. The root has `state`, `done`, `terminated`, `truncated`, and any `info` of whole
    worlds. TorchRL restarts a finished world itself, so the batch's `autoreset` plays no part.
    If a count varies when it is made, a group's `mask`, (W, agents), marks those who play.

    Args:
        batch: A game's `batch_env`.
        seed: That of the run, as for `set_seed`. Runs with different seeds share no episode.
        device: Where the tensors go. The worlds stay on the CPU.

    Raises:
        UsageError: An argument is bad, or bots have every seat.
    """

    purpose: Purpose = "training"
    """What its seeds are for: see `first_world_seed`."""

    def __init__(self, batch: BatchEnv, seed: int | None = None, device: Any = "cpu") -> None:
        self._take(batch)
        super().__init__(device=device, batch_size=torch.Size([batch.num_worlds]))
        teams = itertools.groupby(batch.possible_agents, team_of)
        self.group_map: dict[str, list[str]] = {team: list(agents) for team, agents in teams}
        ends = itertools.accumulate(map(len, self.group_map.values()), initial=0)
        places = itertools.starmap(slice, itertools.pairwise(ends))
        self._places = dict(zip(self.group_map, places, strict=True))
        self._has_mask = pop_presence(batch.blank_info()) is not None
        if not self._has_mask:
            self.refuse_absence("a TorchRLEnv that was made before any count varied")
        self._set_seed(seed)
        self._make_specs()

    def _make_specs(self) -> None:
        batch, count = self.batch, self.batch.num_worlds
        low, high = map(torch.from_numpy, batch.settings.layout.bounds())
        state_size = batch.state_space.shape[0]
        observations = Composite(state=Bounded(-1, 1, (count, state_size)), shape=(count,))
        actions, rewards = Composite(shape=(count,)), Composite(shape=(count,))
        for group, agents in self.group_map.items():
            shape = (count, len(agents))
            size = (*shape, len(low))
            seen = Bounded(low.expand(size), high.expand(size), size, dtype=torch.float32)
            observations[group] = Composite(observation=seen, shape=shape)
            if self._has_mask:
                observations[group, "mask"] = Categorical(2, shape, dtype=torch.bool)
            action = Categorical(batch.settings.action_layout.n_discrete, shape)
            if batch.settings.continuous_actions:
                action = Bounded(-1, 1, (*shape, *batch.settings.action_shape))
            actions[group] = Composite(action=action, shape=shape)
            rewards[group] = Composite(reward=Unbounded((*shape, 1)), shape=shape)
        blank = self._tensors(np.zeros((count, len(batch.possible_agents), 0)), batch.blank_info())
        for key, value in blank.items(include_nested=True):
            if key not in observations.keys(include_nested=True):
                is_leaf = isinstance(value, torch.Tensor)
                spec = Unbounded(value.shape, dtype=value.dtype) if is_leaf else None
                observations[key] = spec if is_leaf else Composite(shape=value.shape)
        flags = {name: Categorical(2, (count, 1), dtype=torch.bool) for name in _FLAGS}
        self.observation_spec, self.full_action_spec = observations, actions
        self.full_reward_spec, self.full_done_spec = rewards, Composite(flags, shape=(count,))

    def _set_seed(self, seed: int | None) -> None:
        self.seed_worlds(None if seed is None else first_world_seed(seed, self.purpose))

    def seed_worlds(self, first: int | None) -> None:
        """World i takes the seed `first + i` when it is next reset."""
        self._seeds = [None if first is None else first + w for w in range(self.batch.num_worlds)]

    def _reset(self, tensordict: Any = None, seed: Any = None, options: Any = None) -> TensorDict:
        """`reset(seed=..., options=...)` takes what the batch's does."""
        asked = None if tensordict is None else tensordict.get("_reset", None)
        mask = np.ones(self.batch.num_worlds, bool) if asked is None else as_array(asked).ravel()
        if isinstance(options, Mapping) and options.get("reset_mask") is not None:
            self.batch.check_reset(options=options)
            mask = mask & options["reset_mask"]
        if not mask.all():
            if isinstance(options, list | tuple):
                raise UsageError("With a _reset mask, options must be one dict for all worlds.")
            options = {**(options or {}), "reset_mask": mask}
        is_seeded = any(own is not None for own in self._seeds)
        seed = self._seeds if seed is None and is_seeded else seed
        observations, info = self.batch.reset(seed, options)
        if is_seeded:
            self._seeds = [None if m else s for m, s in zip(mask, self._seeds, strict=True)]
        return self._with_flags(self._tensors(observations, info), *self.batch.flags())

    def _step(self, tensordict: Any) -> TensorDict:
        batch = self.batch
        one = batch.settings.action_shape
        parts = []
        for group, agents in self.group_map.items():
            given = tensordict.get((group, "action"), None)
            if given is None:
                raise UsageError(f"The tensordict has no {(group, 'action')}; every group acts.")
            shape = (batch.num_worlds, len(agents), *one)
            parts.append(as_numbers(as_array(given), shape, f"The actions of {group}"))
        playing = tensordict.get("_step", None)
        if playing is not None and (~as_array(playing).ravel() & ~np.any(batch.flags(), 0)).any():
            raise UsageError("The worlds of a batch step together: _step may omit only done ones.")
        with batch.stepping("disabled"):
            observations, rewards, *flags, info = batch.step(np.concatenate(parts, axis=1))
        result = self._with_flags(self._tensors(observations, info), *flags)
        paid = as_tensor(rewards, self.device)
        for group, place in self._places.items():
            result[group].set("reward", paid[:, place, None])
        return result

    def _tensors(self, observations: Array, info: dict[str, Array]) -> TensorDict:
        device, state = self.device, info.pop("state", None)
        by_agent = {"observation": as_tensor(observations, device)}
        if (present := pop_presence(info)) is not None and self._has_mask:
            by_agent["mask"] = as_tensor(present, device)
        if state is not None and state.ndim == 3:
            by_agent["state"], state = as_tensor(state, device), None
        columns = {name: as_tensor(values, device)[..., None] for name, values in info.items()}
        entries: dict[str, Any] = {}
        if self.batch.started:
            entries["state"] = as_tensor(self.batch.state() if state is None else state, device)
        if of_worlds := {name: values for name, values in columns.items() if values.ndim == 2}:
            entries["info"] = of_worlds
        for group, place in self._places.items():
            own: dict[str, Any] = {name: values[:, place] for name, values in by_agent.items()}
            if told := {name: v[:, place] for name, v in columns.items() if v.ndim == 3}:
                own["info"] = told
            entries[group] = TensorDict(own, own["observation"].shape[:2], device)
        return TensorDict(entries, self.batch_size, device)

    def _with_flags(self, result: TensorDict, terminated: Array, truncated: Array) -> TensorDict:
        for name, flag in zip(_FLAGS, (terminated | truncated, terminated, truncated), strict=True):
            result.set(name, as_tensor(flag, self.device)[:, None])
        return result

    def render(self, mode: str | None = None, world: int = 0) -> Array | None:
        """The picture of one world. `mode` becomes the batch's; by default it is "rgb_array"."""
        self.batch.render_mode = mode or self.batch.render_mode or "rgb_array"
        return self.batch.render(world)

    def close(self, **kwargs: Any) -> None:
        """End the batch's threads, and close any window."""
        self.batch.close()
        super().close(**kwargs)
