"""Our games as BenchMARL tasks, and its policies as bots. Importing this imports torch."""

import contextlib
import functools
import math
import os
import random
import tempfile
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from benchmarl.environments import TaskClass
from benchmarl.experiment import Experiment
from tensordict import TensorDict
from torchrl.data import Composite
from torchrl.envs import ExplorationType, set_exploration_type

from bots_env.adapters.entries import Entries
from bots_env.adapters.tensors import as_array
from bots_env.adapters.torchrl import TorchRLEnv
from bots_env.arrays import Array
from bots_env.errors import UsageError, unknown
from bots_env.files import expanded
from bots_env.policies.actions import DISCRETE_ACTIONS, nearest_discrete
from bots_env.policies.recurrent import Recurrent
from bots_env.registry import find_game
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.variation import Vary

__all__ = ["BotsTask", "task", "trained"]

_BENCHMARLS = {
    "num_worlds": "on_policy_n_envs_per_worker or off_policy_n_envs_per_worker",
    "autoreset": "collector",
    "state": "algorithm",
    "render_mode": "render",
}


def task(game: Any, **arguments: Any) -> "BotsTask":
    """A game as a task for BenchMARL's `Experiment`.

    Args:
        game: A registered game's name or id, such as "gatherers"; or a game's class.
        **arguments: The game's settings, and `bots`, `hold`, `vary`, `stats` and `threads`. Unless
            `continuous_actions` is among them, the algorithm chooses the kind of action.

    Raises:
        UsageError: An argument is bad, an episode has no limit, or an agent may be absent.
    """
    made = BotsTask(find_game(game), arguments)
    made.max_steps(made.get_env_fun(1, arguments.get("continuous_actions", True), None, "cpu")())
    return made


class BotsTask(TaskClass):  # type: ignore[misc]
    """What `task` makes. Its `config` has the arguments, and each environment is a `TorchRLEnv`."""

    def __init__(self, game: type[Scenario[Any]], config: dict[str, Any]) -> None:
        super().__init__(game.name, config)
        self.game = game

    @functools.cached_property
    def _batches(self) -> "weakref.WeakSet[Any]":
        return weakref.WeakSet()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_batches"}

    @property
    def vary(self) -> Any:
        """What each episode draws. An assignment reaches every environment of the experiment."""
        return self.config.get("vary")

    @vary.setter
    def vary(self, ranges: Vary) -> None:
        arguments = {"continuous_actions": True} | self.config | {"vary": ranges}
        _make_env(self.game, 1, arguments, None, "cpu")  # which may refuse them
        self.config["vary"] = ranges
        for batch in self._batches:
            batch.vary = ranges

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], TorchRLEnv]:
        for name in _BENCHMARLS.keys() & self.config.keys():
            raise UsageError(f"A task takes no {name}: BenchMARL's {_BENCHMARLS[name]} decides it.")

        def make_env() -> TorchRLEnv:
            arguments = self.config | {"continuous_actions": continuous_actions}
            env = _make_env(self.game, num_envs, arguments, seed, device)
            self._batches.add(env.batch)
            return env

        return make_env

    def supports_continuous_actions(self) -> bool:
        return bool(self.config.get("continuous_actions", True))

    def supports_discrete_actions(self) -> bool:
        return not self.config.get("continuous_actions", False)

    def max_steps(self, env: Any) -> int:
        if env.batch.max_cycles is None:
            raise UsageError("BenchMARL needs max_cycles, or an evaluation might never end.")
        steps: int = math.ceil(env.batch.max_cycles / env.batch.hold)
        return steps

    def has_render(self, env: Any) -> bool:
        return True

    def group_map(self, env: Any) -> dict[str, list[str]]:
        return dict(env.group_map)

    def observation_spec(self, env: Any) -> Composite:
        return _of_groups(env, "observation")

    def info_spec(self, env: Any) -> "Composite | None":
        spec = _of_groups(env, "info")
        return None if spec.is_empty() else spec

    def state_spec(self, env: Any) -> Composite:
        return Composite(state=env.full_observation_spec_unbatched["state"].clone())

    def action_spec(self, env: Any) -> Composite:
        return env.full_action_spec_unbatched

    def action_mask_spec(self, env: Any) -> None:
        return None

    @staticmethod
    def env_name() -> str:
        return "bots"


def _make_env(
    game: type[Scenario[Any]], count: int, arguments: dict[str, Any], seed: int | None, device: Any
) -> TorchRLEnv:
    env = TorchRLEnv(Entries(game).batch_env(count, **arguments), seed, device)
    env.refuse_absence("BenchMARL")
    return env


def _of_groups(env: Any, name: str) -> Composite:
    groups = {group: env.full_observation_spec_unbatched[group] for group in env.group_map}
    return Composite(
        {
            group: Composite({name: spec[name].clone()}, shape=spec.shape)
            for group, spec in groups.items()
            if name in spec
        }
    )


def trained(
    settings: Settings,
    experiment: "Experiment | str | os.PathLike[str]",
    group: str | None = None,
    deterministic: bool = False,
) -> Recurrent:
    """A group's policy as a value for `bots`, with its hidden state and the `hold` of its task.

    Args:
        settings: Those of the game that it is to play.
        experiment: One on a task of ours, or its checkpoint. Like any pickle, load only your own.
        group: The team whose policy it is; by default the first.
        deterministic: Whether to take the likeliest action, and not a sample.

    Raises:
        UsageError: There is no such checkpoint or group, or it was trained on other observations.
    """
    if isinstance(experiment, str | os.PathLike):
        experiment = _reloaded(experiment)
    group = group or next(iter(experiment.group_map))
    if group not in experiment.group_map:
        raise UsageError(unknown("group", group, experiment.group_map))
    if not settings.layout.serves(experiment.test_env.batch.layout.slices):
        raise UsageError("This policy was trained on another game or another number of slots.")
    actor = _Actor(experiment, group, deterministic, settings)
    return Recurrent(actor, actor.size)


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


class _Actor:
    """A seat's memory is the cycles for which it will still hold, that action, and its RNN's."""

    _ACTION = slice(1, 4)

    def __init__(
        self, experiment: Experiment, group: str, deterministic: bool, settings: Settings
    ) -> None:
        env = experiment.test_env
        self._gives_discrete = not (experiment.continuous_actions or settings.continuous_actions)
        self.name, self._group, self._hold = experiment.algorithm_name, group, env.batch.hold
        self._policy = experiment.algorithm.get_policy_for_loss(group)
        self._n_agents, self._device = len(experiment.group_map[group]), env.device
        self.observation_size = env.batch.layout.size
        self._shares_weights = experiment.config.share_policy_params
        self._mode = ExplorationType.DETERMINISTIC if deterministic else ExplorationType.RANDOM
        specs = env.full_observation_spec_unbatched[group].items(True, True)
        own = ("observation", "info", "mask")
        self._hidden = {k: s.shape[1:] for k, s in specs if np.ravel(k)[0] not in own}
        self.size = self._ACTION.stop + sum(map(math.prod, self._hidden.values()))

    def __call__(self, observations: Array, memory: Array) -> tuple[Array, Array]:
        if not self._shares_weights and observations.shape[1] != self._n_agents:
            raise ValueError(f"it has a network for each of {self._n_agents} seats")
        memory, due = memory.copy(), memory[:, 0, 0] == 0
        if due.any():
            memory[due] = self._decide(observations[due], memory[due])
        memory[..., 0] -= 1
        actions = memory[..., self._ACTION]
        return nearest_discrete(actions) if self._gives_discrete else actions, memory

    def _decide(self, observations: Array, memory: Array) -> Array:
        """The network takes groups of the size that it was trained on, so rows are padded."""
        count = memory[..., 0].size
        rows = np.concatenate([observations, memory[..., self._ACTION.stop :]], axis=-1)
        rows = np.pad(rows.reshape(count, -1), [(0, -count % self._n_agents), (0, 0)])
        groups = torch.from_numpy(rows).to(self._device).unflatten(0, (-1, self._n_agents))
        shapes = {"observation": observations.shape[-1:], **self._hidden}
        parts = groups.split([*map(math.prod, shapes.values())], dim=-1)
        own = {k: p.unflatten(-1, shapes[k]) for k, p in zip(shapes, parts, strict=True)}
        is_init = torch.zeros(len(groups), 1, dtype=torch.bool)  # zeroed memory does the same
        entries = {self._group: TensorDict(own, groups.shape[:2]), "is_init": is_init}
        with torch.no_grad(), set_exploration_type(self._mode):
            result = self._policy(TensorDict(entries, groups.shape[:1], self._device))
        actions = as_array(result[self._group, "action"])
        actions = DISCRETE_ACTIONS[actions] if actions.ndim == 2 else actions
        columns = [np.full((*groups.shape[:2], 1), self._hold), actions]
        columns += [as_array(result["next", self._group, key].flatten(2)) for key in self._hidden]
        return np.concatenate(columns, axis=-1).reshape(-1, self.size)[:count].reshape(memory.shape)
