"""A native Stable-Baselines3 `VecEnv` over the batch. Importing this imports torch."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from bots_env.arrays import Array
from bots_env.batch.env import BatchEnv
from bots_env.errors import UsageError, whole_number
from bots_env.policies.actions import as_numbers

__all__ = ["SB3VecEnv"]

Indices = int | Iterable[int] | None


class SB3VecEnv(VecEnv):  # type: ignore[misc]
    """Each learner's seat in each world is a row, so one SB3 policy plays them all.

    Several batches of one game, such as one for each opponent, give their rows in turn.
    A row's info is empty, except at an episode's end: then it has the game's measures and what
    SB3 needs to bootstrap. Each action is held for `hold` cycles, whose rewards are summed. If an
    episode ends sooner, the rest of the hold is played in the next one, unrewarded.
    """

    def __init__(self, *batches: BatchEnv, hold: int = 1) -> None:
        if not batches or not all(batch.possible_agents for batch in batches):
            raise UsageError("SB3VecEnv needs at least one batch, and a learner's seat in each.")
        spaces = [(batch.single_observation_space, batch.single_action_space) for batch in batches]
        if any(pair != spaces[0] for pair in spaces):
            raise UsageError("The batches of an SB3VecEnv must have the same spaces.")
        self.batches = batches
        self.hold = whole_number("hold", hold, 1, 1000)
        self.render_mode = None
        self._ends = np.cumsum([batch.num_worlds * len(batch.possible_agents) for batch in batches])
        super().__init__(int(self._ends[-1]), *spaces[0])

    def reset(self) -> Array:
        seed, rows = self._seeds[0], []
        for batch in self.batches:
            observations, _ = batch.reset(seed, self._options[0] or None)
            rows.append(observations.reshape(-1, observations.shape[-1]))
            seed = None if seed is None else seed + batch.num_worlds
        self._reset_seeds()
        self._reset_options()
        return np.concatenate(rows)

    def step_async(self, actions: Any) -> None:
        one = self.action_space.shape
        rows = as_numbers(actions, (self.num_envs, *one), "The actions")
        parts = zip(self.batches, np.split(rows, self._ends[:-1]), strict=True)
        self._actions = [part.reshape(batch.num_worlds, -1, *one) for batch, part in parts]
        for batch, part in zip(self.batches, self._actions, strict=True):
            batch.check_actions(part)  # refuse before any batch has moved

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        observations, rewards, dones, infos = zip(
            *map(self._play, self.batches, self._actions), strict=True
        )
        rows = [info for part in infos for info in part]
        return np.concatenate(observations), np.concatenate(rewards), np.concatenate(dones), rows

    def _play(self, batch: BatchEnv, actions: Array) -> tuple[Array, Array, Array, list[Any]]:
        seats = len(batch.possible_agents)
        rewards = np.zeros((batch.num_worlds, seats), np.float32)
        done = np.zeros(batch.num_worlds, bool)
        infos: list[dict[str, Any]] = [{} for _ in range(rewards.size)]
        for _ in range(self.hold):
            observations, reward, terminated, truncated, info = batch.step(actions)
            rewards += reward * ~done[:, None]
            final = info.pop("final_obs")
            for w in np.flatnonzero((terminated | truncated) & ~done):
                done[w] = True
                for seat in range(seats):
                    infos[w * seats + seat] = {
                        **{name: float(values[w, seat]) for name, values in info.items()},
                        "terminal_observation": final[w, seat].copy(),
                        "TimeLimit.truncated": bool(truncated[w]),
                    }
        return observations.reshape(rewards.size, -1), rewards.ravel(), done.repeat(seats), infos

    def close(self) -> None:
        for batch in self.batches:
            batch.close()

    def _batches_of(self, indices: Indices) -> list[BatchEnv]:
        places = np.searchsorted(self._ends, list(self._get_indices(indices)), side="right")
        return [self.batches[place] for place in places]

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return [getattr(batch, attr_name) for batch in self._batches_of(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        for batch in self._batches_of(indices):
            setattr(batch, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any
    ) -> list[Any]:
        """Call the method once on each batch concerned; its rows share the result."""
        rows = self._batches_of(indices)
        once = {
            batch: getattr(batch, method_name)(*args, **kwargs) for batch in dict.fromkeys(rows)
        }
        return [once[batch] for batch in rows]

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
