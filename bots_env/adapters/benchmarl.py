"""Our games as BenchMARL tasks, and its policies as bots. Importing this imports torch."""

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
from benchmarl.experiment import Experiment
from torchrl.data import Composite

from bots_env.adapters.benchmarl_policy import StoredPolicy, trained
from bots_env.adapters.benchmarl_run import Run, final_measures
from bots_env.adapters.callers import caller_of_type
from bots_env.adapters.entries import Entries
from bots_env.adapters.tensors import as_array
from bots_env.adapters.torchrl import TorchRLEnv
from bots_env.errors import UsageError
from bots_env.policies.names import label_of
from bots_env.registry import class_name, find_game, setting_names
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.variation import Variation, Vary, read_vary
from bots_env.seeds import first_world_seed

__all__ = ["BotsTask", "task", "trained"]

_Actor = StoredPolicy  # as pickles name it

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
    """What `task` makes. Its `config` has the arguments, and each environment is a `TorchRLEnv`.

    Each experiment takes a copy as its `experiment.task`, so that no run changes another.
    """

    config: dict[str, Any]

    def __init__(self, game: type[Scenario[Any]], config: dict[str, Any]) -> None:
        super().__init__(None, config)
        self.game = game

    @functools.cached_property
    def _batches(self) -> "weakref.WeakSet[Any]":
        return weakref.WeakSet()

    @functools.cached_property
    def _runs(self) -> "weakref.WeakKeyDictionary[Experiment, int]":
        """The experiments made from this task, each with the frames that it was resumed after."""
        return weakref.WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name not in ("_batches", "_runs")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_name" not in state:  # it was stored under the former defaults
            self.name = self.__dict__.pop("name")
            self.config = {**self.game.settings_type.former_defaults, **self.config}

    @property
    def name(self) -> str:
        """What results are filed under: the game's name and a digest of the rest. It can be set."""
        if self._name is not None:
            return self._name
        bots = [(key, c if isinstance(c, str) else label_of(c)) for key, c in self._bots()]
        game = (class_name(self.game), self.settings(), sorted(self.stored_vary().items()))
        digest = _digest(*game, self.config.get("hold", 1), bots, self._bots_at_first)
        return f"{self.game.name}_{digest}"

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = name

    def _bots(self) -> list[tuple[str, Any]]:
        return sorted((self.config.get("bots") or {}).items())

    @functools.cached_property
    def _bots_at_first(self) -> str:
        """Two networks may have one label. It is taken once, because a bot may change in play."""
        return _digest(*(choice for _, choice in self._bots() if not isinstance(choice, str)))

    def settings(self) -> Settings:
        """Those of its game."""
        own = {name: self.config[name] for name in setting_names(self.game) & self.config.keys()}
        settings: Settings = self.game.settings_type(**own)
        return settings

    def stored_vary(self) -> dict[str, Any]:
        """`vary` as plain data."""
        return read_vary(self.settings(), self.config.get("vary")).to_dict()

    def _in_use(self) -> list["BotsTask"]:
        """Within one of its experiments, that one's copy. Elsewhere, itself and every copy."""
        running = caller_of_type(Experiment)
        if running is not None and running in self._runs:
            return [running.task]
        return [self, *(experiment.task for experiment in self._runs)]

    @property
    def vary(self) -> Any:
        """What each episode draws. An assignment reaches every environment of the experiment."""
        ranges = self._in_use()[0].config.get("vary")
        return None if ranges is None else Variation(ranges)

    @vary.setter
    def vary(self, ranges: Vary) -> None:
        self._make_env(1, "cpu", vary=ranges)  # which may refuse them
        for each in self._in_use():
            each.config = each.config | {"vary": copy.deepcopy(ranges and dict(ranges))}
            for batch in each._batches:  # noqa: SLF001
                batch.vary = ranges

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], TorchRLEnv]:
        for name in _BENCHMARLS.keys() & self.config.keys():
            raise UsageError(f"A task takes no {name}: BenchMARL's {_BENCHMARLS[name]} decides it.")
        # BenchMARL has no hook for this. An experiment asks first for its evaluation's worlds.
        experiment = caller_of_type(Experiment)
        is_first = experiment and experiment.task is self and experiment not in self._runs
        if is_first:
            self._join(experiment)
        own = self._in_use()[0]
        skipped = 0 if is_first or experiment is None else self._runs.get(experiment, 0)

        def make_env() -> TorchRLEnv:
            env = own._make_env(num_envs, device, continuous_actions=continuous_actions)  # noqa: SLF001
            env.purpose = "validation" if is_first else "training"
            if seed is not None:  # a resumed run does not play its first episodes again
                env.seed_worlds(first_world_seed(seed, env.purpose) + skipped)
            own._batches.add(env.batch)  # noqa: SLF001
            return env

        return make_env

    def _join(self, experiment: Experiment) -> None:
        own = experiment.task = copy.copy(self)
        own.config = dict(self.config)
        run = Run(experiment)
        others = [other for other in experiment.callbacks if not isinstance(other, Run)]
        experiment.callbacks = [*others, run]
        self._runs[experiment] = own._runs[experiment] = run.frames_before  # noqa: SLF001

    def _make_env(self, count: int, device: Any, **changes: Any) -> TorchRLEnv:
        env = TorchRLEnv(Entries(self.game).batch_env(count, **self.config | changes), None, device)
        env.refuse_absence("BenchMARL")
        return env

    @staticmethod
    def log_info(batch: Any) -> dict[str, float]:
        """BenchMARL's own curves of the info are means over all steps."""
        finals = final_measures(batch).items()
        return {f"collection/{group}/{name}": ends.mean().item() for (group, name), ends in finals}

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


def _of_groups(env: Any, name: str) -> Composite:
    groups = {group: env.full_observation_spec_unbatched[group] for group in env.group_map}
    return Composite(
        {
            group: Composite({name: spec[name].clone()}, shape=spec.shape)
            for group, spec in groups.items()
            if name in spec
        }
    )


def _digest(*parts: Any) -> str:
    """It is the same in every process. A tensor's own pickle has its address in it."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: Any) -> bytes | None:
            if isinstance(part, torch.Tensor):
                return b"" if part.is_meta else as_array(part).tobytes()
            return part.encode() if isinstance(part, str) else None  # whether interned or not

    Pickler(stream := io.BytesIO(), protocol=5).dump(parts)
    return hashlib.blake2b(stream.getvalue(), digest_size=4).hexdigest()
