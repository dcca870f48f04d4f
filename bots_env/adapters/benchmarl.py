"""Our games as BenchMARL tasks, and its policies as bots. Importing this imports torch."""

import contextvars
import copy
import functools
import hashlib
import io
import math
import pickle
import weakref
from collections.abc import Callable
from typing import Any

import torch
from benchmarl.environments import TaskClass
from benchmarl.experiment import Callback, Experiment
from tensordict import TensorDict
from torchrl.data import Composite
from torchrl.envs import EnvBase

from bots_env.adapters.benchmarl_policy import StoredPolicy, trained
from bots_env.adapters.entries import Entries
from bots_env.adapters.tensors import as_array
from bots_env.adapters.torchrl import TorchRLEnv
from bots_env.batch.env import BatchEnv
from bots_env.errors import UsageError
from bots_env.policies.names import label_of
from bots_env.registry import class_name, find_game
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.variation import Between, Variation, Vary, read_vary
from bots_env.seeds import Purpose, first_world_seed

__all__ = ["BotsTask", "task", "trained"]

_Actor = StoredPolicy  # as pickles name it

_CHECKPOINT_KEY = "bots_env"

# Arguments of a batch that BenchMARL sets, each with the part of its configuration that does.
_SET_BY_BENCHMARL = {
    "num_worlds": "on_policy_n_envs_per_worker or off_policy_n_envs_per_worker",
    "autoreset": "collector",
    "state": "algorithm",
    "render_mode": "render",
}


def task(game: str | type[Scenario[Settings]], **arguments: Any) -> "BotsTask":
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
    """What `task` makes. Its `config` has the arguments, and each environment is a `TorchRLEnv`.

    Each experiment takes a copy as its `experiment.task`, so that no run changes another.
    """

    config: dict[str, Any]

    experiment: "Experiment | None" = None
    """The one whose copy this is."""

    _run: "_Run | None" = None

    def __init__(self, game: type[Scenario[Settings]], config: dict[str, Any]) -> None:
        super().__init__(None, config)
        self.game = game

    @functools.cached_property
    def _batches(self) -> weakref.WeakSet[BatchEnv]:
        return weakref.WeakSet()

    @functools.cached_property
    def _copies(self) -> "weakref.WeakValueDictionary[int, BotsTask]":
        """Those that experiments have taken, by the experiment's id."""
        return weakref.WeakValueDictionary()

    def copy_for(self, experiment: Experiment) -> "BotsTask":
        """The task of that experiment alone."""
        own = self._copies[id(experiment)] = copy.copy(self)
        own.config, own.experiment = dict(self.config), experiment
        return own

    def __getstate__(self) -> dict[str, object]:
        left_out = ("_batches", "_copies", "experiment", "_run")
        state = {name: value for name, value in vars(self).items() if name not in left_out}
        return state | {"_bots_digest": self._bots_digest}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state)
        if "_name" not in state:  # release 0.2 stored it
            self.name = self.__dict__.pop("name")
            self.config = {**self.game.settings_type.former_defaults, **self.config}

    @property
    def name(self) -> str:
        """What results are filed under: the game's name and a digest of the rest. It can be set."""
        if self._name is not None:
            return self._name
        bots = [(key, bot if isinstance(bot, str) else label_of(bot)) for key, bot in self._bots()]
        game = (class_name(self.game), self.settings(), sorted(self.stored_vary().items()))
        digest = _digest(*game, self.config.get("hold", 1), bots, self._bots_digest)
        return f"{self.game.name}_{digest}"

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = name

    def _bots(self) -> list[tuple[str, object]]:
        return sorted((self.config.get("bots") or {}).items())

    @functools.cached_property
    def _bots_digest(self) -> str:
        """Tells apart two networks with one label. It is taken once, for a pool may grow later."""
        return _digest(*(bot for _, bot in self._bots() if not isinstance(bot, str)))

    def settings(self) -> Settings:
        """Those of its game."""
        names = self.game.settings_type.names()
        own = {name: value for name, value in self.config.items() if name in names}
        settings: Settings = self.game.settings_type(**own)
        return settings

    def stored_vary(self) -> dict[str, Any]:
        """`vary` as plain data."""
        return read_vary(self.settings(), self.config.get("vary")).to_dict()

    def _in_use(self) -> "BotsTask":
        """In a callback of one of its experiments, that one's copy. Elsewhere, this task."""
        return self._copies.get(id(_running.get()), self)

    @property
    def vary(self) -> Vary:
        """What each episode draws. An assignment reaches every environment of the experiment."""
        ranges = self._in_use().config.get("vary")
        return None if ranges is None else Variation(ranges)

    @vary.setter
    def vary(self, ranges: Vary) -> None:
        if self._in_use() is not self:
            self._in_use().vary = ranges
            return
        self._make_env(1, "cpu", vary=ranges)  # which may refuse them
        own = None if ranges is None else copy.deepcopy(dict(ranges))
        self.config = self.config | {"vary": own}
        for batch in self._batches:
            batch.vary = ranges
        for each in self._copies.values():
            each.vary = ranges

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: torch.device
    ) -> Callable[[], TorchRLEnv]:
        for name, decider in _SET_BY_BENCHMARL.items():
            if name in self.config:
                raise UsageError(f"A task takes no {name}: BenchMARL's {decider} decides it.")
        purpose: Purpose = "training"
        skipped = 0
        if self._run is not None:  # a resumed run does not play its first episodes again
            skipped = self._run.frames_before
        elif self.experiment is not None:  # an experiment asks first for its evaluation's worlds
            purpose, self._run = "validation", _Run(self.experiment)

        def make_env() -> TorchRLEnv:
            env = self._make_env(num_envs, device, continuous_actions=continuous_actions)
            env.purpose = purpose
            if seed is not None:
                env.seed_worlds(first_world_seed(seed, purpose) + skipped)
            self._batches.add(env.batch)
            return env

        return make_env

    def _make_env(self, count: int, device: torch.device, **changes: Any) -> TorchRLEnv:
        env = TorchRLEnv(Entries(self.game).batch_env(count, **self.config | changes), None, device)
        env.refuse_absence("BenchMARL")
        return env

    @staticmethod
    def log_info(batch: TensorDict) -> dict[str, float]:
        """The measures at the ends of episodes. BenchMARL's own curves are means over all steps."""
        finals = _final_measures(batch).items()
        return {f"collection/{group}/{name}": ends.mean().item() for (group, name), ends in finals}

    def supports_continuous_actions(self) -> bool:
        return bool(self.config.get("continuous_actions", True))

    def supports_discrete_actions(self) -> bool:
        return not self.config.get("continuous_actions", False)

    def max_steps(self, env: EnvBase) -> int:
        if env.batch.max_cycles is None:
            raise UsageError("BenchMARL needs max_cycles, or an evaluation might never end.")
        steps: int = math.ceil(env.batch.max_cycles / env.batch.hold)
        return steps

    def has_render(self, env: EnvBase) -> bool:
        return True

    def group_map(self, env: EnvBase) -> dict[str, list[str]]:
        return dict(env.group_map)

    def observation_spec(self, env: EnvBase) -> Composite:
        return _of_groups(env, "observation")

    def info_spec(self, env: EnvBase) -> "Composite | None":
        spec = _of_groups(env, "info")
        return None if spec.is_empty() else spec

    def state_spec(self, env: EnvBase) -> Composite:
        return Composite(state=env.full_observation_spec_unbatched["state"].clone())

    def action_spec(self, env: EnvBase) -> Composite:
        return env.full_action_spec_unbatched

    def action_mask_spec(self, env: EnvBase) -> None:
        return None

    @staticmethod
    def env_name() -> str:
        return "bots"


class _Run(Callback):  # type: ignore[misc]
    """What a task adds to its experiment: the state to resume, and the final measures.

    It is made before the experiment's worlds are, so that those of a resumed run start right.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, task = experiment, experiment.task
        others = [other for other in experiment.callbacks if not isinstance(other, _Run)]
        experiment.callbacks = [*others, self]
        self._former_rules = task.game.settings_type.former_defaults
        self._first_vary = task.stored_vary()
        self.frames_before = 0
        """Those that the run had collected when it was resumed."""

        stored = {}
        if path := experiment.config.restore_file:
            stored = torch.load(path, map_location="cpu", mmap=True, weights_only=True)
            self.frames_before = stored["state"]["total_frames"]
            rules = stored.get(_CHECKPOINT_KEY, {}).get("rules", self._former_rules)
            task.config = {**rules, **task.config}
        task.name = task.name  # from now on, a curriculum does not change it
        experiment.task_name = task.name.lower()
        self.on_load_state_dict(stored)

    def on_state_dict(self, state_dict: dict[str, Any]) -> None:
        task = self.experiment.task
        state_dict[_CHECKPOINT_KEY] = {
            "rules": {name: getattr(task.settings(), name) for name in self._former_rules},
            "first": self._first_vary,
            "vary": task.stored_vary(),
        }

    def on_load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """The curriculum goes on, unless the run is resumed with a task that has another `vary`."""
        stored = state_dict.get(_CHECKPOINT_KEY)
        if stored and stored["first"] == self._first_vary and stored["vary"] != stored["first"]:
            self.experiment.task.vary = {
                name: Between(**given) if isinstance(given, dict) else given
                for name, given in stored["vary"].items()
            }

    def on_evaluation_end(self, rollouts: list[TensorDict]) -> None:
        """Log the measures at the end of each world's first episode. BenchMARL logs the returns."""
        run, logger = self.experiment, self.experiment.logger
        first_ends = torch.cat([data[data["next", "done"][:, 0]][:1] for data in rollouts])
        finals = _final_measures(first_ends).items()
        means = {f"eval/{group}/{name}": values.mean().item() for (group, name), values in finals}
        logger.log(means, step=run.n_iters_performed)
        if logger.json_writer is not None:
            metrics = {f"{group}_{name}": values for (group, name), values in finals}
            step = run.total_frames // run.config.evaluation_interval
            logger.json_writer.write(run.total_frames, metrics, step)


def _final_measures(data: TensorDict) -> dict[tuple[str, str], torch.Tensor]:
    """By group and name, the group's mean of each info key in each episode that ends in `data`."""
    after = data["next"]
    ended = after["done"][..., 0]
    return {
        (key[0], f"final_{key[2]}"): values[ended].float().mean((1, 2))
        for key, values in after.items(True, True)
        if isinstance(key, tuple) and key[1:-1] == ("info",) and ended.any()
    }


def _of_groups(env: EnvBase, name: str) -> Composite:
    groups = {group: env.full_observation_spec_unbatched[group] for group in env.group_map}
    return Composite(
        {
            group: Composite({name: spec[name].clone()}, shape=spec.shape)
            for group, spec in groups.items()
            if name in spec
        }
    )


def _digest(*parts: object) -> str:
    """A hash that is the same in every process. A tensor's own pickle would hold its address."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: object) -> bytes | None:
            if isinstance(part, torch.Tensor):
                return b"" if part.is_meta else as_array(part).tobytes()
            return part.encode() if isinstance(part, str) else None  # whether interned or not

    Pickler(stream := io.BytesIO(), protocol=5).dump(parts)
    return hashlib.blake2b(stream.getvalue(), digest_size=4).hexdigest()


# BenchMARL tells a task nothing of its experiment, so we wrap the public methods of `Experiment`.
# With any other task they do as before.
_running = contextvars.ContextVar["Experiment | None"]("experiment", default=None)
_benchmarls_init = Experiment.__init__


@functools.wraps(_benchmarls_init)
def _init(experiment: Experiment, task: TaskClass, *args: object, **kwargs: object) -> None:
    if isinstance(task, BotsTask):
        task = task.copy_for(experiment)
    _benchmarls_init(experiment, task, *args, **kwargs)


def _marking_as_running(method: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(method)
    def call(experiment: Experiment, *args: object, **kwargs: object) -> None:
        before = _running.set(experiment)
        try:
            method(experiment, *args, **kwargs)
        finally:
            _running.reset(before)

    return call


Experiment.__init__ = _marking_as_running(_init)
Experiment.run = _marking_as_running(Experiment.run)
Experiment.evaluate = _marking_as_running(Experiment.evaluate)
