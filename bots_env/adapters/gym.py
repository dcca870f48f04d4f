"""Gymnasium environments: one learner among bots, in one world or in a vector of them."""

import pkgutil
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bots_env.adapters import seeding
from bots_env.adapters.parallel import ParallelEnv
from bots_env.adapters.rows import by_agent, pop_presence, refuse_absence, row_attribute
from bots_env.adapters.wrappers import hook_wrappers
from bots_env.arrays import Array
from bots_env.batch.base import Environment
from bots_env.batch.env import Autoreset, BatchEnv
from bots_env.errors import UsageError, unknown, whole_number
from bots_env.policies.actions import as_numbers
from bots_env.policies.seating import Bots, choices_by_seat, with_baselines
from bots_env.render.display import RENDER_FPS, RENDER_MODES
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings

_MAX_STEPS = 10**15

_AUTORESET: dict[AutoresetMode, Autoreset] = {
    AutoresetMode.NEXT_STEP: "next_step",
    AutoresetMode.SAME_STEP: "same_step",
    AutoresetMode.DISABLED: "disabled",
}


def _split(game: str, arguments: dict[str, Any]) -> tuple[Scenario[Settings], dict[str, Any]]:
    """The game with its settings, and the arguments that are not settings."""
    others = {name: arguments.pop(name) for name in arguments.keys() & {"hold", "vary"}}
    return pkgutil.resolve_name(game)(**arguments), others


def _autoreset_of(mode: Any) -> Autoreset:
    for member, name in _AUTORESET.items():
        if mode is member or (isinstance(mode, str) and mode in (name, member.value)):
            return name
    raise UsageError(unknown("autoreset_mode", mode, _AUTORESET.values()))


def _one_learner(scenario: Scenario[Settings], bots: Bots | None) -> Bots:
    """The baseline fills what `bots` leaves out. By default the learner has the first seat."""
    seats, filled = scenario.settings.seats, with_baselines(scenario, bots)
    choices = choices_by_seat(scenario.settings, filled)
    learners = [seat for seat, choice in zip(seats, choices, strict=True) if choice is None]
    if not learners and seats[0] not in filled:
        return {**filled, seats[0]: None}
    if len(learners) != 1:
        raise UsageError(
            f"A Gymnasium environment has one learner, but bots leaves {len(learners)} seats "
            "to the caller. Give None to exactly one seat."
        )
    return filled


class GymEnv(Environment, gymnasium.Env[Array, Any]):
    """`gymnasium.make` builds this. `game` is a scenario class, as `module:attribute`.

    The keyword arguments are `hold`, `vary` and the game's settings.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012
    np_random, np_random_seed = seeding.np_random, seeding.np_random_seed
    agent: str

    _read_only = ("agent", "agents", "possible_agents")
    _own_attributes = ("agent", "_env")

    def __init__(
        self, game: str, render_mode: str | None = None, bots: Bots | None = None, **settings: Any
    ) -> None:
        scenario, others = _split(game, settings)
        self._check_subclass(scenario.settings, bots=bots, **others)
        seated = _one_learner(scenario, bots)
        GymEnv._restore(self, ParallelEnv(scenario, render_mode, seated, **others))
        self.observation_space = self._env.observation_space(self.agent)
        self.action_space = self._env.action_space(self.agent)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        observations, infos = seeding.seeded_reset(self, self._env.reset, seed, options)
        return observations[self.agent], infos[self.agent]

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        me = self.agent
        observations, rewards, terminations, truncations, infos = self._env.step({me: action})
        info = infos[me].copy()  # SB3 marks a final info as SuperSuit does, and merges nothing
        return observations[me], rewards[me], terminations[me], truncations[me], info

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """Gymnasium would put a setting, which is no attribute here, on the outermost wrapper."""
        return super().set_wrapper_attr(
            name, value, force=force or bool(self._refusal(name, value))
        )

    def render(self) -> Any:
        return self._render(0)

    def _stored_state(self) -> dict[str, Any]:
        return {"env": self._env}

    def _restore(self, env: ParallelEnv) -> None:
        self._env, self._inner, self.metadata = env, (env,), env.metadata
        (vars(self)["agent"],) = env.possible_agents

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        del attributes["_simulation"], attributes["render_mode"]
        return {"env": attributes.pop("_env")}


class GymVectorEnv(Environment, VectorEnv[Array, Array, Array]):
    """`gymnasium.make_vec` builds this.

    `autoreset_mode` is as in Gymnasium's own vectors. `max_episode_steps`, which counts steps and
    not cycles, `render_mode="rgb_array_list"` and `disable_env_checker` are as in `gymnasium.make`.
    """

    metadata = GymEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    np_random, np_random_seed = seeding.np_random, seeding.np_random_seed

    _own_attributes = ("num_envs", "_batch")
    _frames: list[list[Any]] | None = None  # with "rgb_array_list", each world's since `render`

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        threads: int | None = None,
        bots: Bots | None = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        **settings: Any,
    ) -> None:
        scenario, others = _split(game, settings)
        self._check_subclass(scenario.settings, bots=bots, num_envs=num_envs, **others)
        batch = BatchEnv(
            scenario,
            num_envs,
            threads,
            bots=_one_learner(scenario, bots),
            autoreset=_autoreset_of(autoreset_mode),
            **others,
        )
        if max_episode_steps is not None and max_episode_steps != -1:
            batch.limit_steps(whole_number("max_episode_steps", max_episode_steps, 1, _MAX_STEPS))
        GymVectorEnv._restore(self, batch)
        self.render_mode = render_mode
        self.single_observation_space = batch.single_observation_space
        self.single_action_space = batch.single_action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def render_mode(self) -> str | None:
        """None, "rgb_array", "rgb_array_list" or "human". It can be assigned."""
        return self._batch.render_mode if self._frames is None else "rgb_array_list"

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        collects = isinstance(mode, str) and mode == "rgb_array_list"
        self._batch.render_mode = "rgb_array" if collects else mode
        self._frames = [[] for _ in range(self.num_envs)] if collects else None

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        observations, info = seeding.seeded_reset(self, self._batch.reset, seed, options)
        which = options.get("reset_mask") if isinstance(options, Mapping) else None
        self._collect_frames(which)
        return observations[:, 0], self._info(info, which)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        one = self.settings.action_shape
        rows = as_numbers(actions, (self.num_envs, *one), "The actions")
        is_last = self._batch.at_last_step()
        observations, rewards, terminated, truncated, info = self._batch.step(rows[:, None])
        truncated |= is_last  # as with Gymnasium's TimeLimit, even if the game is won in it
        self._collect_frames(None)
        final, done = info.pop("final_obs", None), terminated | truncated
        if final is None or not done.any():
            return observations[:, 0], rewards[:, 0], terminated, truncated, self._info(info, None)
        ended = np.full(self.num_envs, None, object)
        for w in np.flatnonzero(done):
            ended[w] = final[w, 0]
        infos = self._info(self._batch.current_info(), None)
        infos |= {"final_obs": ended, "final_info": self._info(info, done)}
        infos |= {"_final_obs": done, "_final_info": done.copy()}
        return observations[:, 0], rewards[:, 0], terminated, truncated, infos

    def _collect_frames(self, which: Any) -> None:
        for w, frames in enumerate(self._frames or ()):
            if which is None or which[w]:
                if self.world[w].cycle == 0:
                    frames.clear()
                frames.append(self._batch.render(w))

    def _info(self, of_batch: dict[str, Array], which: Any) -> dict[str, Any]:
        pop_presence(of_batch)
        info: dict[str, Any] = {}
        for name, values in of_batch.items():
            mask = np.full(self.num_envs, True if which is None else which)
            info[name], info[f"_{name}"] = np.where(mask, by_agent(name, values, 1)[:, 0], 0), mask
        return info

    def render(self) -> Any:
        return self.call("render")

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """As in Gymnasium's own vectors: each world's attribute, or the result of its method."""
        batch, agent = self._batch, self._batch.possible_agents[0]
        if name == "render_mode":
            return (self.render_mode,) * self.num_envs
        if name == "render" and self._frames is not None:
            collected, self._frames = self._frames, [[] for _ in self._frames]
            return tuple(collected)
        found = [row_attribute(batch, w, agent, name) for w in range(self.num_envs)]
        if not callable(found[0]):
            return tuple(found)
        if name not in ("state", "render"):
            raise UsageError(f"{name}() would act on every world at once; call it on the vector.")
        return tuple(method(*args, **kwargs) for method in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """The worlds share their attributes, so a list must have the same value for each."""
        if isinstance(values, list | tuple):
            if len(values) != self.num_envs or any(value != values[0] for value in values):
                raise UsageError(f"The {self.num_envs} worlds share {name}; give them one value.")
            values = values[0]
        setattr(self if name == "render_mode" else self._batch, name, values)

    close = VectorEnv.close

    def close_extras(self, **kwargs: Any) -> None:
        if self._inner:  # Gymnasium 1.2 also closes one whose arguments were refused
            self._batch.close()

    def _stored_state(self) -> dict[str, Any]:
        return {"batch": self._batch}

    def _restore(self, batch: BatchEnv) -> None:
        batch.metadata["autoreset_mode"] = AutoresetMode[batch.autoreset.upper()]
        self._batch, self._inner, self.metadata = batch, (batch,), batch.metadata
        vars(self)["num_envs"] = batch.num_worlds
        refuse_absence(batch, self, "Gymnasium")
        hook_wrappers(batch.settings)

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        simulation = attributes.pop("_simulation")
        return {"batch": BatchEnv.from_state(simulation=simulation, autoreset="next_step")}
