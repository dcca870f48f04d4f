"""`check_scenario`: whether a game keeps the contract that the rest of the package relies on."""

import contextlib
import dataclasses
import math
import pickle
import re
from typing import Any

import numpy as np

from bots_env.arrays import Array
from bots_env.batch import storage
from bots_env.batch.simulation import Simulation
from bots_env.batch.varying import checked_vary
from bots_env.errors import UsageError
from bots_env.physics.placement import find_overlap
from bots_env.render.display import Display
from bots_env.render.drawing.legend import legend_of
from bots_env.scenarios.messages import bits_of
from bots_env.scenarios.outcomes import read_outcome
from bots_env.scenarios.scenario import Scenario, story_of
from bots_env.scenarios.scene import Scene
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.states import WORLD

_WORLDS = 3


def check_scenario(game: type[Scenario[Settings]], cycles: int = 200, **settings: Any) -> None:
    """Play a game with random actions, to see that it keeps the contract of a `Scenario`.

    Args:
        game: Its class.
        cycles: How long each of several runs is.
        **settings: Choose some under which its rules come into play.

    Raises:
        AssertionError: It has broken the rule that the message names.
    """
    scenario = game(**settings)
    _expect(re.fullmatch(r"[a-z]+_v\d+", game.name), "its name must be like 'kicker_v0'")
    for names in (scenario.measures, scenario.event_names):
        is_sound = not isinstance(names, str) and len(set(names)) == len(names)
        _expect(
            is_sound, f"measures and event_names must be tuples of distinct names, not {names!r}"
        )
    state = scenario.allocate(_WORLDS)
    _expect(state == () or hasattr(state, "_fields"), "allocate must return a NamedTuple")
    _expect(
        all(isinstance(part, np.ndarray) and part.shape[:1] == (_WORLDS,) for part in state),
        "allocate must return only arrays, each with the worlds as its first axis",
    )
    shape = (cycles, _WORLDS, scenario.settings.n_seats)
    rng = np.random.default_rng(0)
    layout = scenario.settings.action_layout
    actions: Array = rng.uniform(-1, 1, (*shape, layout.width))
    if not scenario.settings.continuous_actions:
        actions = rng.integers(layout.n_discrete, size=shape)

    batch = Simulation(scenario, _WORLDS)
    batch.reset(0)
    _check_state_kernel(batch)
    first = _play_and_check(batch, actions)
    if bits_of(scenario.settings):
        heard = first[..., scenario.settings.layout.slices["heard"]]
        _expect(heard.any(), "with message_bits, observe must call hear, but nothing was heard")

    batch.reset(0)
    _expect(
        np.array_equal(_play(batch, actions), first),
        "a seed must give the same episode again: begin must set all of the game's state, "
        "and only the world's own stream may be drawn from",
    )
    alone = Simulation(scenario)
    alone.reset(_WORLDS - 1)
    _expect(
        np.array_equal(_play(alone, actions[:, -1:]), first[:, -1:]),
        "a world must play the same alone as in a batch",
    )
    twin = pickle.loads(pickle.dumps(batch))
    _expect(
        np.array_equal(_play(twin, actions), _play(batch, actions)),
        "a pickled copy must continue identically: keep all state in what allocate returns",
    )
    batch.retire(np.arange(_WORLDS) > 0)
    batch.step(actions[0])  # which clears the rewards of those that wait
    before = _state(batch, slice(1, None))
    batch.step(actions[0])
    batch.restart(np.arange(_WORLDS) == 0)
    _expect(_state(batch, slice(1, None)) == before, "kernels must touch only worlds.active")
    scene = scenario.draw(alone.world[0])
    _expect(isinstance(scene, Scene), "draw must return a Scene")
    Display("rgb_array").render(scenario, alone.world, 0)
    legend_of(scene, alone.world[0])
    read_outcome(scenario, batch.world, np.arange(0))
    if scenario.can_vary:
        _check_varying(scenario, actions)


def _check_varying(scenario: Scenario[Settings], actions: Array) -> None:
    """The last world draws other settings than the rest, and then smaller counts."""
    plain, last = scenario.settings, np.arange(_WORLDS) == _WORLDS - 1
    others, counts = _nearby_settings(scenario)
    batch = Simulation(scenario, _WORLDS)
    batch.reset(0)
    batch.vary = others
    batch.reset(0, {"reset_mask": last})
    values = dataclasses.asdict(plain) | {name: value for name, (value,) in others.items()}
    alone = Simulation(type(scenario)(**values))
    alone.reset(_WORLDS - 1)
    _expect(
        np.array_equal(_play(batch, actions)[:, last], _play(alone, actions[:, last])),
        "with can_vary, a world must play as a plain one with its settings does: read settings[w] "
        "and worlds.arena[w], not [0]",
    )
    batch.vary = counts
    batch.reset(0)
    trace, discs = _play(batch, actions), batch.worlds.discs
    absent = ~discs["present"]
    _expect(
        np.isfinite(trace).all()
        and not (discs["solid"] | discs["collided"])[absent].any()
        and not batch.worlds.events[absent[:, : plain.n_seats]].any(),
        "with can_vary, a disc that is not `present` must take no part",
    )


def _nearby_settings(scenario: Scenario[Settings]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Two values of `vary` that change all they can: one the counts, and one all else."""
    others: dict[str, Any] = {}
    counts: dict[str, Any] = {}
    for field in dataclasses.fields(scenario.settings):
        name, value = field.name, getattr(scenario.settings, field.name)
        if field.metadata["optional"]:
            continue
        if field.metadata["choices"] or isinstance(value, bool):
            tried = [
                other for other in field.metadata["choices"] or (True, False) if other != value
            ]
        else:
            step = field.metadata["step"]
            is_whole = isinstance(value, int)
            tried = [value - step, value + step] if is_whole else [value * 0.9, value + 0.5]
        for other in (other for other in tried if other != value):
            with contextlib.suppress(UsageError):
                own = counts if checked_vary(scenario, {name: [other]})[1].counts else others
                checked_vary(scenario, own | {name: [other]})
                own[name] = [other]
                break
    return others, counts


def _play(simulation: Simulation, actions: Array) -> Array:
    return np.array([_advance(simulation, each) for each in actions])


def _advance(simulation: Simulation, actions: Array) -> Array:
    simulation.step(actions)
    worlds = simulation.worlds
    with np.errstate(invalid="ignore"):  # what a faulty game leaves unwritten may be anything
        result = np.dstack(
            [simulation.observations.all, worlds.rewards, worlds.measures, worlds.events]
        )
    if simulation.n_finished:
        simulation.restart(simulation.finished())
    return result


def _play_and_check(simulation: Simulation, actions: Array) -> Array:
    worlds, scenario, settings = simulation.worlds, simulation.scenario, simulation.settings
    low, high = settings.layout.bounds()
    offsets = settings.layout.offsets_for_observe()
    states, trace = simulation.state_space, []
    for each in actions:
        counts = worlds.events.copy()
        trace.append(_advance(simulation, each))
        for w, seat, k in np.argwhere(worlds.events > counts).tolist():
            story_of(scenario, simulation.world[w], scenario.event_names[k], seat)
        seen, before = (
            np.full_like(simulation.observations.all, np.nan),
            _state(simulation, slice(None)),
        )
        scenario.observe(worlds, simulation.state, simulation.world_settings.records, offsets, seen)
        _expect(_state(simulation, slice(None)) == before, "observe must change nothing")
        _expect(not np.isnan(seen).any(), "observe must write every number of an observation")
        _expect(((low <= seen) & (seen <= high)).all(), "observations must lie within the layout")
        _check_one_observer(simulation, len(trace) % settings.n_seats, seen)
        _expect(np.isfinite(trace[-1]).all(), "rewards and measures must be finite")
        for w in range(_WORLDS):
            overlap = find_overlap(worlds.arena[w:], worlds.grid, worlds.discs[w])
            _expect(overlap == (-1, -1), f"solid discs must not overlap, but {overlap} do")
            _expect(states.contains(simulation.world[w].state()), "the state must lie in [-1, 1]")
    return np.array(trace)


def _check_one_observer(simulation: Simulation, seat: int, everyones: Array) -> None:
    """Between the decisions of a hold, only the bots' observations are asked for."""
    worlds, seen = simulation.worlds.for_observers((seat, seat + 1)), np.full_like(everyones, -1)
    arguments = (
        simulation.state,
        simulation.world_settings.records,
        simulation.settings.layout.offsets_for_observe(),
        seen,
    )
    simulation.scenario.observe(worlds, *arguments)
    _expect(
        np.array_equal(seen[:, seat], everyones[:, seat]),
        "an observation must not be made from that of a seat outside worlds.observers",
    )
    _expect(
        not simulation.scenario.observe.is_by_seats or (np.delete(seen, seat, 1) == -1).all(),
        "under @by_seats, observe must write no row outside worlds.observers",
    )


def _check_state_kernel(simulation: Simulation) -> None:
    """It gets room to spare here, so this comes before anything else calls it."""
    view, sizes = simulation.world, list(simulation.settings.teams.values())
    size = sum(map(math.prod, view.state_shapes()))
    first = simulation.worlds._replace(active=np.arange(1))
    for viewer in (WORLD, *(sum(sizes[:k]) for k in np.flatnonzero(sizes))):
        room = np.full(16 * size, np.nan, np.float32)
        view.write_state(
            first,
            simulation.state,
            simulation.world_settings.records,
            viewer,
            room[:size].reshape(1, -1),
        )
        _expect(
            (abs(room[:size]) <= 1).all() and np.isnan(room[size:]).all(),
            "write_state must write just the numbers of state_shapes, each in [-1, 1]",
        )


def _state(simulation: Simulation, which: slice) -> list[Any]:
    arrays = storage.state_arrays(simulation.worlds, simulation.state).values()
    return [array[which].tobytes() for array in arrays]


def _expect(holds: Any, rule: str) -> None:
    if not holds:
        raise AssertionError(f"The scenario breaks its contract: {rule}.")
