"""A simulation's state as plain named arrays, such as "discs.x", and its migrations.

Names, not positions, tie a stored array to its place. So the physics or a game may gain an array,
a field, a measure or an event, and what an older pickle lacks keeps its value from allocation.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.storage import state_arrays
from bots_env.errors import UsageError
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.scenario import Scenario


def named_arrays(scenario: Scenario[Any], worlds: Worlds, state: Any) -> dict[str, Array]:
    """Views of all that decides the worlds' future."""
    columns = {"measures": scenario.measures, "events": scenario.event_names}
    return _split(state_arrays(worlds, state), columns)


def fill(targets: Mapping[str, Array], stored: Mapping[str, Array]) -> None:
    """Copy each stored array to its place. Refuse one that has none, for it would be lost."""
    for name, array in stored.items():
        target = targets.get(name)
        if (
            target is None
            or array.shape != target.shape
            or not np.can_cast(array.dtype, target.dtype)
        ):
            raise UsageError(
                f"This pickle holds {name} as {array.dtype} {array.shape}, and the game has no "
                "place for that. It was made by a newer bots-env or another version of the game."
            )
        target[...] = array


def simulation_from_version_1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 had tuples for names, whole records, and measures by their position."""
    scenario, num_worlds, threads, copy = stored["arguments"]
    measures = scenario.measures[: stored["arrays"]["measures"].shape[-1]]
    return {
        "scenario": scenario,
        "num_worlds": num_worlds,
        "threads": threads,
        "copy": copy,
        "bots": [
            dict(zip(("label", "policy", "seats"), bot, strict=True)) for bot in stored["bots"]
        ],
        "started": stored["started"],
        "arrays": _split(stored["arrays"], {"measures": measures}),
    }


def _split(arrays: Mapping[str, Array], columns: Mapping[str, tuple[str, ...]]) -> dict[str, Array]:
    parts: dict[str, Array] = {}
    for name, array in arrays.items():
        if name in columns:
            parts |= {f"{name}.{column}": array[..., k] for k, column in enumerate(columns[name])}
        else:
            parts.update(_fields(name, array))
    return parts


def _fields(name: str, array: Array) -> Iterator[tuple[str, Array]]:
    if array.dtype.names is None:
        yield name, array
    for field in array.dtype.names or ():
        yield from _fields(f"{name}.{field}", array[field])
