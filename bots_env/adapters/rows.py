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


def rows_of(
    info: dict[str, Array], batch: BatchEnv, order: Array | None = None
) -> list[dict[str, Any]]:
    """A batch's info as a dict for each row, of plain numbers and any states.

    The rows go world by world, or else as `order` picks them from those.
    """
    n_agents = len(batch.possible_agents)
    pop_presence(info)
    rows: list[dict[str, Any]] = [{} for _ in range(batch.num_worlds * n_agents)]
    for name, given in info.items():
        values = by_agent(name, given, n_agents)
        values = values.reshape(len(rows), *values.shape[2:])
        values = values if order is None else values.take(order, axis=0)
        for row, value in zip(rows, values.tolist() if values.ndim == 1 else values):
            row[name] = value
    return rows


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
