"""A batch as vector APIs see it: each learner's seat in each world is an environment."""

import functools
from typing import Any

from bots_env.arrays import Array
from bots_env.batch.env import BatchEnv


def rows_of(info: dict[str, Array], count: int) -> list[dict[str, Any]]:
    """A batch's info as a dict of plain numbers for each of its `count` rows."""
    rows: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, values in info.items():
        for row, value in zip(rows, values.ravel().tolist()):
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
