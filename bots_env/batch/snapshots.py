"""A simulation's state as plain named arrays, such as "discs.x", and its migrations.

Names, not positions, tie a stored array to its place. So the physics or a game may gain an array,
a field, a measure or an event, and what an older pickle lacks keeps its value from allocation.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.storage import state_arrays
from bots_env.errors import UsageError
from bots_env.physics.worlds import Worlds
from bots_env.policies.bots import Bot
from bots_env.policies.seating import PoolSeats, Seating
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings


def named_arrays(scenario: Scenario[Any], worlds: Worlds, state: Any) -> dict[str, Array]:
    """Views of all that decides the worlds' future."""
    return split_by_name(scenario, state_arrays(worlds, state))


def split_by_name(scenario: Scenario[Any], arrays: Mapping[str, Array]) -> dict[str, Array]:
    """A view of each field, measure and event of some of the `state_arrays`."""
    return _split(arrays, {"measures": scenario.measures, "events": scenario.event_names})


def fill(targets: Mapping[str, Array], stored: Mapping[str, Array]) -> None:
    """Copy each stored array to its place. Refuse one that has none, for it would be lost."""
    for name, array in stored.items():
        if name == "order":  # release 0.1 kept it, though no later cycle reads it
            continue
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


def of_seating(seating: Seating) -> dict[str, Any]:
    """The bots and the pools, with their memories and draws."""

    def stored(bot: Bot) -> dict[str, Any]:
        memory = _named_memory(bot)
        return {"label": bot.label, "policy": bot.policy, "seats": bot.seats.tolist()} | memory

    pools = [
        place._asdict() | {"seats": place.seats.tolist(), "members": [*map(stored, place.members)]}
        for place in seating.pools
    ]
    return {"bots": [*map(stored, seating.fixed)], "pools": pools}


def seating_from(
    settings: Settings,
    num_worlds: int,
    bots: Iterable[dict[str, Any]],
    pools: Iterable[dict[str, Any]],
) -> Seating:
    """From what `of_seating` gave."""

    def restored(label: str, policy: Any, seats: list[int], **memory: Array) -> Bot:
        bot = Bot(label, policy, np.array(seats, np.int64), settings, num_worlds)
        fill(_named_memory(bot), memory)
        return bot

    def place(key: str, pool: Any, seats: list[int], members: Any, drawn: Array) -> PoolSeats:
        bots = [restored(**bot) for bot in members]
        return PoolSeats(key, pool, np.array(seats, np.int64), bots, np.array(drawn))

    fixed = [restored(**bot) for bot in bots]
    return Seating(settings, num_worlds, fixed, [place(**stored) for stored in pools])


def _named_memory(bot: Bot) -> dict[str, Array]:
    return {} if bot.memory is None else dict(_fields("memory", bot.memory))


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
