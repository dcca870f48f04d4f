"""A native Stable-Baselines3 `VecEnv` over the batch. Importing this imports torch."""

import contextlib
import copy
import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import tile_images

from bots_env.adapters.rows import RowInfos, refuse_absence, row_attribute
from bots_env.adapters.sb3_policy import SB3Policy
from bots_env.adapters.sb3_wrappers import MADE_FOR
from bots_env.adapters.wrappers import hook_wrappers
from bots_env.arrays import Array, check_bytes
from bots_env.batch.base import Environment
from bots_env.batch.env import BatchEnv
from bots_env.batch.guards import Guard
from bots_env.errors import OrderError, UsageError, UsageTypeError, checked_truth
from bots_env.physics.streams import MAX_SEED
from bots_env.policies.actions import as_numbers
from bots_env.seeds import first_world_seed

__all__ = ["SB3Policy", "SB3VecEnv"]

Indices = int | Iterable[int] | None


class _Row(NamedTuple):
    batch: BatchEnv
    world: int
    agent: str


class SB3VecEnv(Environment, VecEnv):  # type: ignore[misc]
    """Each learner's seat in each world is a row, so one SB3 policy plays them all.

    Its `settings`, `hold`, `max_cycles` and `vary` are the first batch's, and an assignment goes
    to all. The rows of a world share its seed, its options and its episode. SB3 evaluates on the
    last few rows, so neighbouring rows are of different worlds, and go through the batches and the
    seats. `get_attr("world")` and `get_attr("agent")` say whose each row is.

    Args:
        *batches: Of one game, such as one for each opponent.
        grouped: If true, the rows go batch by batch and world by world, as a central critic needs.

    Raises:
        UsageError: The batches do not go together, or one has no learner, or the states of the rows
            would be too large.
    """

    _read_only = ("batches", "agents", "possible_agents")
    _own_attributes = (
        *("batches", "num_envs", "observation_space", "action_space", "reset_infos"),
        *("_rows", "_ends", "_seeds", "_options", "_actions"),
        *("_grouped", "_order", "_places", "_infos"),
    )
    batches: tuple[BatchEnv, ...]

    def __init__(self, *batches: BatchEnv, grouped: bool = False) -> None:
        if not all(isinstance(batch, BatchEnv) for batch in batches):
            raise UsageTypeError("SB3VecEnv takes batches, such as a game's batch_env(64).")
        if not batches or not all(batch.possible_agents for batch in batches):
            raise UsageError("SB3VecEnv needs at least one batch, and a learner's seat in each.")
        if len(set(batches)) < len(batches):
            raise UsageError("An SB3VecEnv was given one batch twice; make another.")
        kinds = [
            (b.single_observation_space, b.single_action_space, b.render_mode) for b in batches
        ]
        if any(kind != kinds[0] for kind in kinds):
            raise UsageError(
                "The batches of an SB3VecEnv must have the same spaces and render_mode."
            )
        checked_truth("grouped", grouped)
        check_bytes(sum(map(_state_bytes, batches)), "The states in the infos of SB3's rows")
        SB3VecEnv._restore(self, batches, grouped=grouped)

    @property
    def world(self) -> NoReturn:
        """There is none for all rows: use `get_attr`."""
        raise AttributeError("Each row has its own world and pools: use get_attr.")

    pools = world

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Set the seed of the run, for the next reset. Returns that of each row's world.

        The worlds' seeds count up from `first_world_seed(seed, "training")`.
        """
        first = first_world_seed(super().seed()[0] if seed is None else seed, "training")
        self._seeds = self._as_rows(_seeds_of_seats(self.batches, first))
        return list(self._seeds)

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Set the options of the next reset: one dict, or one for each row.

        Raises:
            UsageError: Some are bad, or the rows of a world disagree.
        """
        before = self._options
        try:
            super().set_options(options)
            for batch, own in zip(self.batches, self._options_by_batch(), strict=True):
                batch.check_reset(options=own)
        except UsageError:
            self._options: list[dict[str, Any]] = before
            raise

    def _options_by_batch(self) -> list[Any]:
        rows = self._options
        if not isinstance(rows, list | tuple) or len(rows) != self.num_envs:
            raise UsageError(f"set_options takes a dict, or a list of {self.num_envs}, one a row.")
        if all(row is rows[0] for row in rows):
            return [rows[0] or None] * len(self.batches)
        firsts: dict[tuple[BatchEnv, int], int] = {}
        for k, row in enumerate(self._rows):
            first = firsts.setdefault((row.batch, row.world), k)
            if not _equal(rows[first] or {}, rows[k] or {}):
                raise UsageError(f"Rows {first} and {k} share a world, so they need equal options.")
        return [[rows[firsts[b, w]] or {} for w in range(b.num_worlds)] for b in self.batches]

    def _as_rows(self, of_seats: list[Any]) -> list[Any]:
        """From the batches' own order to that of the rows."""
        return of_seats if self._grouped else [of_seats[k] for k in self._order.tolist()]

    def _joined(self, parts: Sequence[Array]) -> Array:
        """The same for an array (seats, ...) of each batch. The result is a new array."""
        if self._grouped:
            return np.concatenate(parts)
        return (parts[0] if len(parts) == 1 else np.concatenate(parts)).take(self._order, axis=0)

    def reset(self) -> Array:
        """Start an episode in every world. Returns the observations, (rows, D)."""
        with self._guard.whole():
            seeds = [self._seeds[self._places[first]] for first in (0, *self._ends[:-1])]
            starts = zip(self.batches, seeds, self._options_by_batch(), strict=True)
            observations, infos = zip(
                *(batch.reset(*start) for batch, *start in starts), strict=True
            )
            parts = map(RowInfos.of, map(RowInfos, self.batches), infos)
            self.reset_infos = self._as_rows([*itertools.chain(*parts)])
            self._reset_seeds()
            self._reset_options()
            return self._joined([seen.reshape(-1, seen.shape[-1]) for seen in observations])

    def step_async(self, actions: Any) -> None:
        """Check an action for each row, and keep them for `step_wait`."""
        with self._guard.alone():
            one = self.settings.action_shape
            rows = as_numbers(actions, (self.num_envs, *one), "The actions").take(
                self._places, axis=0
            )
            split = zip(self.batches, np.split(rows, self._ends[:-1]), strict=True)
            parts = [part.reshape(batch.num_worlds, -1, *one) for batch, part in split]
            for batch, part in zip(self.batches, parts, strict=True):
                batch.check_actions(part)  # refuse before any batch has moved
            self._actions: list[Array] | None = parts

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        """Play the actions. A row's info has the game's measures, and what SB3 needs at an end."""
        with self._guard.whole():
            if self._actions is None:
                raise OrderError("step_wait() was called without step_async().")
            parts = map(self._play, self.batches, self._actions, (0, *self._ends[:-1]))
            with contextlib.ExitStack() as undo:
                if any(batch.calls_policies for batch in self.batches[1:]):
                    for batch in self.batches[:-1]:
                        undo.enter_context(batch.undoing_on_error())
                observations, rewards, dones, infos = zip(*parts, strict=True)
            self._actions = None
            rows = infos[0] if len(infos) == 1 else self._as_rows([*itertools.chain(*infos)])
            return self._joined(observations), self._joined(rewards), self._joined(dones), rows

    def _play(
        self, batch: BatchEnv, actions: Array, first_seat: int
    ) -> tuple[Array, Array, Array, list[Any]]:
        with batch.stepping("same_step"):
            observations, rewards, terminated, truncated, info = batch.step(actions)
        final, seats = info.pop("final_obs"), actions.shape[1]
        is_alone = len(self.batches) == 1
        infos = self._infos[batch].of(info | {"TimeLimit.truncated": truncated})
        done = (terminated | truncated).repeat(seats)
        if done.any():
            starts, ended = RowInfos(batch).of(batch.current_info()), np.flatnonzero(done)
            places = self._places[first_seat + ended]
            for k, row in zip(ended.tolist(), places.tolist(), strict=True):
                self.reset_infos[row] = starts[k]
                last = final[divmod(k, seats)].copy()
                infos[row if is_alone else k]["terminal_observation"] = last
        return observations.reshape(rewards.size, -1), rewards.ravel(), done, infos

    def get_images(self) -> Sequence[Array | None]:
        """A picture for each row. The rows of a world share one array."""
        return self.env_method("render")

    def render(self, mode: str | None = None) -> Array | None:
        """With "rgb_array", the picture of each world once, tiled."""
        if self.render_mode != "rgb_array" or mode not in (None, "rgb_array"):
            picture: Array | None = super().render(mode)
            return picture
        pictures = [batch.render(w) for batch in self.batches for w in range(batch.num_worlds)]
        return np.asarray(tile_images(pictures))

    def _rows_at(self, indices: Indices) -> list[_Row]:
        chosen = [indices] if isinstance(indices, np.integer) else self._get_indices(indices)
        return [self._rows[k] for k in chosen]

    def _whole_batches(self, rows: list[_Row], what: str) -> list[BatchEnv]:
        batches = list(dict.fromkeys(row.batch for row in rows))
        if len(set(rows)) < sum(batch.num_worlds * len(batch.possible_agents) for batch in batches):
            raise UsageError(f"{what} acts on a whole batch, so indices must have all of its rows.")
        return batches

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        """An attribute of each row's batch; but the spaces, `agent` and `world` are the row's."""
        return [row_attribute(*row, attr_name) for row in self._rows_at(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        """Assign an attribute of each batch concerned, all of whose rows `indices` must have."""
        batches = self._whole_batches(self._rows_at(indices), f"Assigning {attr_name}")
        for batch in batches if attr_name == "vary" else ():
            batch.check_vary(value)  # refuse before any batch has taken it
        for batch in batches:
            setattr(batch, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any
    ) -> list[Any]:
        """Call `state` or `render` once for each world concerned, or else once for each batch."""
        rows = self._rows_at(indices)
        if method_name == "get_wrapper_attr":
            return self.get_attr(*args, indices=indices)  # type: ignore[misc]
        if method_name == "set_wrapper_attr":
            self.set_attr(*args, indices=indices)  # type: ignore[misc]
            return [True] * len(rows)
        if method_name in ("state", "render"):

            @functools.cache
            def call(batch: BatchEnv, world: int) -> Any:
                return row_attribute(batch, world, "", method_name)(*args, **kwargs)

            return [call(row.batch, row.world) for row in rows]
        batches = self._whole_batches(rows, f"{method_name}()")
        once = {batch: getattr(batch, method_name)(*args, **kwargs) for batch in batches}
        return [once[row.batch] for row in rows]

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        """No row is."""
        return [False for _ in self._rows_at(indices)]

    def _stored_state(self) -> dict[str, Any]:
        more = {"metadata": self.metadata, "grouped": self._grouped}
        return _state_of(self.__dict__) | more

    def _restore(
        self,
        batches: tuple[BatchEnv, ...],
        *,
        hold: int | None = None,
        seeds: Any = None,
        options: Any = None,
        actions: Any = None,
        reset_infos: Any = None,
        metadata: Any = None,
        grouped: bool = True,
    ) -> None:
        self._inner, self._guard = batches, Guard()
        for batch in batches:
            refuse_absence(batch, self, "SB3")
            hook_wrappers(batch.settings)
            if hold is not None:  # an older pickle has it here, and not in its batches
                batch.simulation.hold = hold
        seats = [
            _Row(batch, world, agent)
            for batch in batches
            for world in range(batch.num_worlds)
            for agent in batch.possible_agents
        ]
        self._grouped, self._order = grouped, np.arange(len(seats)) if grouped else _mixed(batches)
        self._places = np.argsort(self._order)  # the row of each seat
        order = self._order if len(batches) == 1 else None  # ordering dicts would cost 8% of a step
        self._infos = {batch: RowInfos(batch, order) for batch in batches}
        self._rows: list[_Row] = self._as_rows(seats)
        self.__dict__.update(batches=batches, num_envs=len(self._rows))
        self._ends = np.cumsum([b.num_worlds * len(b.possible_agents) for b in batches]).tolist()
        first = batches[0]
        holds = [simulation.hold for simulation in self.simulations]
        space = copy.copy(first.single_observation_space)
        setattr(space, MADE_FOR, {"holds": holds, "slices": first.layout.slices})
        VecEnv.__init__(self, len(self._rows), space, first.single_action_space)
        self.__dict__["metadata"] = metadata or first.metadata
        self._actions = actions
        self._seeds, self._options = seeds or self._seeds, options or self._options
        self.reset_infos = reset_infos or self.reset_infos

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        del attributes["render_mode"]
        state = _state_of(attributes) | {"hold": attributes.pop("hold")}
        if state["seeds"][0] is not None:  # only the first row's counted
            state["seeds"] = _seeds_of_seats(state["batches"], state["seeds"][0])
        return state


def _state_bytes(batch: BatchEnv) -> int:
    """At an end a row has four states: two in its info, and its old and new reset infos."""
    state = batch.blank_info().get("state")
    if state is None or state.ndim < 2:
        return 0
    return int(4 * batch.num_worlds * len(batch.possible_agents) * state.itemsize * state.shape[-1])


def _mixed(batches: Iterable[BatchEnv]) -> Array:
    """For each row, its place among the seats of the batches.

    The rows go in rounds of one seat from each world, and the last round has every world. The rows
    of a batch count through its worlds and seats at once, skipping a seat when a pair would recur.
    """
    places, rounds, turns, first = [], [], [], 0
    for batch in batches:
        n_worlds, n_seats = batch.num_worlds, len(batch.possible_agents)
        k = np.arange(n_worlds * n_seats)
        world, seat = k % n_worlds, (k + k // math.lcm(n_worlds, n_seats)) % n_seats
        places.append(first + world * n_seats + seat)
        rounds.append(k // n_worlds - n_seats)
        turns.append((world + 1) / n_worlds)
        first += len(k)
    return np.concatenate(places)[np.lexsort((np.concatenate(turns), np.concatenate(rounds)))]


def _seeds_of_seats(batches: Iterable[BatchEnv], first: int) -> list[int]:
    seats = [len(batch.possible_agents) for batch in batches for _ in range(batch.num_worlds)]
    return [(first + w) & MAX_SEED for w, count in enumerate(seats) for _ in range(count)]


def _state_of(attributes: Mapping[str, Any]) -> dict[str, Any]:
    names = ("batches", "_seeds", "_options", "_actions", "reset_infos")
    return {name.lstrip("_"): attributes.get(name) for name in names}


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_equal(one[key], other[key]) for key in one)
    return bool(np.array_equal(one, other))
