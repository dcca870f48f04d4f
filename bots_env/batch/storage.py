"""Allocating a batch's arrays, and refusing a batch that is too large."""

import math
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError
from bots_env.physics.grid import make_grid
from bots_env.physics.streams import STREAM
from bots_env.physics.worlds import ARENA, CLOCK, DISC, Worlds
from bots_env.scenarios.scenario import Scenario

MAX_BYTES = 16 * 2**30

_NOT_STATE = ("active", "grid", "arena")


def allocate(scenario: Scenario[Any], num_worlds: int) -> tuple[Worlds, Any]:
    """The physics' arrays and the game's, before any episode."""
    return _make_worlds(scenario, num_worlds), scenario.allocate(num_worlds)


def check_size(scenario: Scenario[Any], num_worlds: int) -> None:
    settings = scenario.settings
    arrays = state_arrays(_make_worlds(scenario, 0), scenario.allocate(0)).values()
    per_world = sum(array.itemsize * math.prod(array.shape[1:]) for array in arrays)
    per_world += 2 * 4 * settings.n_seats * settings.layout.size  # observations, and final ones
    if per_world * num_worlds > MAX_BYTES:
        raise UsageError(
            f"{num_worlds:,} x {settings.n_discs:,} discs would take "
            f"{per_world * num_worlds / 2**30:,.1f} GiB, and a batch may take "
            f"{MAX_BYTES // 2**30} GiB. Use fewer worlds, agents or slots."
        )


def state_arrays(worlds: Worlds, state: Any) -> dict[str, Array]:
    """Every array that a copy needs, by name."""
    arrays = {name: getattr(worlds, name) for name in worlds._fields if name not in _NOT_STATE}
    return arrays | {f"game.{name}": getattr(state, name) for name in getattr(state, "_fields", ())}


def _make_worlds(scenario: Scenario[Any], count: int) -> Worlds:
    settings = scenario.settings
    arena = np.zeros(1, ARENA)
    for name in ("width", "height", "radius", "sight", "max_speed", "max_acceleration"):
        arena[name] = getattr(settings, name)
    arena["skin"] = 1e-12 * max(settings.width, settings.height)
    arena["per_speed"], arena["per_sight"] = 1 / settings.max_speed, 1 / settings.sight
    arena["per_range"] = 1 / (settings.sight + 2 * settings.radius)
    arena["max_cycles"] = settings.max_cycles or 0
    seats = (count, settings.n_seats)
    n_movable = settings.n_discs if settings.objects_move else settings.n_seats
    return Worlds(
        active=np.arange(count),
        grid=make_grid(settings.width, settings.height, settings.n_discs if count else 1),
        arena=arena,
        clocks=np.zeros(count, CLOCK),
        streams=np.zeros(count, STREAM),
        seat_streams=np.zeros(seats, STREAM),
        discs=np.zeros((count, settings.n_discs), DISC),
        order=np.zeros((count, n_movable), np.int64),
        actions=np.zeros((*seats, 3), np.float32),
        rewards=np.zeros(seats, np.float32),
        measures=np.zeros((*seats, len(scenario.measures)), np.float32),
        events=np.zeros((*seats, len(scenario.event_names)), np.int64),
    )
