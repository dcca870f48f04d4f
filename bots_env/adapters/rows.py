"""A batch as vector APIs see it: each learner's seat in each world is an environment."""

import functools
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.env import BatchEnv
from bots_env.batch.reports import STATE_KEYS


def by_agent(name: str, values: Array, n_agents: int) -> Array:
    """An entry of a batch's info as (W, A, ...), though it be one for each world."""
    if values.ndim > (2 if name in STATE_KEYS else 1):
        return values
    return values[:, None].repeat(n_agents, axis=1)


class _Attributes:
    """The dicts of a class's instances share their keys, as do copies, which halves them."""


class RowInfos:
    """Makes a dict for each row from a batch's info, of plain numbers and any states.

    The rows go world by world, or else as `order` picks them from those. While few rows change
    from step to step, it hands out copies of dicts that it keeps, which takes half the time.
    """

    def __init__(self, batch: BatchEnv, order: Array | None = None) -> None:
        self._n_agents, self._order = len(batch.possible_agents), order
        self._count = batch.num_worlds * self._n_agents
        self._last: dict[str, Array] = {}
        self._kept: list[dict[str, Any]] = []  # equal rows share one, so all fit in the cache

    def of(self, info: dict[str, Array]) -> list[dict[str, Any]]:
        pop_presence(info)
        columns = {name: self._column(name, values) for name, values in info.items()}
        last, self._last = self._last, {name: own for name, own in columns.items() if own.ndim == 1}
        if last and last.keys() == columns.keys():
            changed = np.flatnonzero(
                np.any([_bits(columns[n]) != _bits(last[n]) for n in last], axis=0)
            )
            if 4 * len(changed) < self._count:
                self._keep(columns, changed if self._kept else np.arange(self._count))
                return list(map(dict.copy, self._kept))
        self._kept = []
        rows: list[dict[str, Any]] = [{} for _ in range(self._count)]
        for name, values in columns.items():
            for row, value in zip(rows, values.tolist() if values.ndim == 1 else values):
                row[name] = value
        return rows

    def _column(self, name: str, given: Array) -> Array:
        values = by_agent(name, given, self._n_agents)
        values = values.reshape(self._count, *values.shape[2:])
        return values if self._order is None else values.take(self._order, axis=0)

    def _keep(self, columns: dict[str, Array], places: Array) -> None:
        parts = [values[places] for values in columns.values()]
        keys = list(zip(*(_bits(part).tolist() for part in parts)))
        dicts: dict[tuple[int, ...], dict[str, Any]] = {}
        for key, row in dict(zip(keys, zip(*(part.tolist() for part in parts)))).items():
            dicts[key] = vars(_Attributes())
            dicts[key].update(zip(columns, row))
        self._kept = self._kept or [{}] * self._count
        for place, key in zip(places.tolist(), keys):
            self._kept[place] = dicts[key]


def _bits(values: Array) -> Array:
    """For comparisons in which NaN equals itself, and the two zeros differ."""
    return values.view(f"u{values.itemsize}")


def row_attribute(batch: BatchEnv, world: int, agent: str, name: str) -> Any:
    """What an environment of that one seat would have under this name."""
    match name:
        case "observation_space" | "action_space":
            return getattr(batch, f"single_{name}")
        case "agent":
            return agent
        case "world":
            return batch.world[world]
        case "state":
            return batch.world[world].state
        case "render":
            return functools.partial(batch.render, world)
        case "np_random_seed":
            return batch.world[world].seed
    return getattr(batch, name)


def pop_presence(info: dict[str, Array]) -> Array | None:
    """Take out of a batch's info what it says of who plays. Returns `present`, if there is one."""
    if "present" not in info or info["present"].dtype != bool:  # a measure may have that name
        return None
    info.pop("final_present", None)
    return info.pop("present")


def available_actions(batch: BatchEnv, present: Array) -> Array:
    """(..., n): 1 for each discrete action of an agent that is present. Others can only coast."""
    n_actions = batch.settings.action_layout.n_discrete
    return np.asarray(present[..., None] | (np.arange(n_actions) == 0), np.float32)


def refuse_absence(batch: BatchEnv, adapter: Any, library: str) -> None:
    """For a library that would learn from the zeros of an absent agent."""
    advice = "Vary the sizes of teams that bots play, or make a TorchRLEnv of a varied batch."
    batch.object_to_absence(adapter, lambda _: f"{library} cannot leave an agent out. {advice}")
