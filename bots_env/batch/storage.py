"""A batch's arrays: allocating them, limiting their size, and naming them for pickles."""

import math
from collections.abc import Mapping

import numpy as np
from gymnasium import spaces

from bots_env.arrays import Array, check_bytes
from bots_env.physics.grid import make_grid
from bots_env.physics.streams import STREAM
from bots_env.physics.worlds import ARENA, CLOCK, DISC, NO_DISC, NO_TEAM, Worlds
from bots_env.pickling import named_fields
from bots_env.scenarios.draws import WorldSettings
from bots_env.scenarios.scenario import Scenario, State
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.view import WorldView, is_written, state_size

# These are scratch space, or follow from the settings, or are written afresh in each cycle.
_NOT_STATE = ("active", "grid", "observers", "arena", "order", "events_before")


def allocate(scenario: Scenario[Settings], num_worlds: int) -> tuple[Worlds, State]:
    """The physics' arrays and the game's, before any episode."""
    return _make_worlds(scenario, num_worlds), scenario.allocate(num_worlds)


def blank_view(scenario: Scenario[Settings], pads_state: bool) -> WorldView:
    """That of one world before any episode, from which shapes can be read."""
    worlds, state = allocate(scenario, 1)
    world_settings = WorldSettings(scenario.settings, worlds)
    world_settings.pads_state = pads_state
    return scenario.view_type(world_settings, worlds, state, 0)


def make_state_space(scenario: Scenario[Settings], pads_state: bool) -> spaces.Box:
    blank = blank_view(scenario, pads_state)
    shape = (state_size(blank),) if is_written(blank) else blank.state().shape
    return spaces.Box(-1, 1, shape, np.float32)


def check_size(scenario: Scenario[Settings], num_worlds: int, more: int = 0) -> None:
    """`more` is the bytes that each world takes besides its own arrays."""
    settings = scenario.settings
    arrays = state_arrays(_make_worlds(scenario, 0), scenario.allocate(0)).values()
    per_world = sum(array.itemsize * math.prod(array.shape[1:]) for array in arrays)
    per_world += 2 * 4 * settings.n_seats * settings.layout.size  # observations, and final ones
    per_world += ARENA.itemsize + settings.record().itemsize + 8 * settings.n_movable
    check_bytes((per_world + more) * num_worlds, f"{num_worlds:,} x {settings.n_discs:,} discs")


def state_arrays(worlds: Worlds, state: State) -> dict[str, Array]:
    """Every array that a copy needs, by name."""
    arrays = {name: getattr(worlds, name) for name in worlds._fields if name not in _NOT_STATE}
    return arrays | {f"game.{name}": getattr(state, name) for name in getattr(state, "_fields", ())}


def named_arrays(scenario: Scenario[Settings], worlds: Worlds, state: State) -> dict[str, Array]:
    """Views of all that decides the worlds' future, with names such as "discs.x"."""
    return split_by_name(scenario, state_arrays(worlds, state))


def split_by_name(scenario: Scenario[Settings], arrays: Mapping[str, Array]) -> dict[str, Array]:
    """A view of each field, measure and event of some of the `state_arrays`."""
    columns = {"measures": scenario.measures, "events": scenario.event_names}
    parts: dict[str, Array] = {}
    for name, array in arrays.items():
        if name in columns:
            # A version 1 pickle may have fewer measures than the game has now.
            for k, column in enumerate(columns[name][: array.shape[-1]]):
                parts[f"{name}.{column}"] = array[..., k]
        else:
            parts.update(named_fields(name, array))
    return parts


def _make_worlds(scenario: Scenario[Settings], count: int) -> Worlds:
    settings = scenario.settings
    seats, sizes = (count, settings.n_seats), [*settings.teams.values(), settings.n_objects]
    discs = np.zeros((count, settings.n_discs), DISC)
    if count:
        discs["team"] = np.repeat([*range(len(settings.teams)), NO_TEAM], sizes)
    discs["speed_limit"], discs["hit"], discs["present"] = np.inf, NO_DISC, True
    return Worlds(
        active=np.arange(count),
        grid=make_grid(settings.width, settings.height, settings.n_discs if count else 1),
        observers=(0, settings.n_seats),
        arena=np.zeros(count, ARENA),
        clocks=np.zeros(count, CLOCK),
        streams=np.zeros(count, STREAM),
        seat_streams=np.zeros(seats, STREAM),
        discs=discs,
        order=make_order(count, settings.n_movable),
        actions=np.zeros((*seats, settings.action_layout.width), np.float32),
        rewards=np.zeros(seats, np.float32),
        measures=np.zeros((*seats, len(scenario.measures)), np.float32),
        events=np.zeros((*seats, len(scenario.event_names)), np.int64),
        events_before=np.zeros((*seats, len(scenario.event_names)), np.int64),
    )


def make_order(num_worlds: int, n_movable: int) -> Array:
    return np.arange(num_worlds * n_movable).reshape(num_worlds, n_movable) % max(n_movable, 1)
