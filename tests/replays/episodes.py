"""Making replays, and editing their files as damage or another version would."""

import json

import numpy as np

from bots_env import Replay, evaluate
from bots_env.replays.replay import playback_to_draw
from bots_env.scenarios.scenario import scene_of


def recorded(folder, game="gatherers", bots=None, **keywords):
    """The path of one short episode."""
    result = evaluate(game, bots, episodes=1, replays=folder, **{"max_cycles": 90} | keywords)
    return result.replays[result.seeds[0]]


def loaded(folder):
    return {path.name.removesuffix(".replay.npz"): Replay.load(path) for path in folder.iterdir()}


def contents(path):
    with np.load(path) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").item()), arrays


def write(path, header, arrays):
    np.savez(path, header=np.array(json.dumps(header).encode()), **arrays)
    return path


def edited(path, **changes):
    header, arrays = contents(path)
    for name, value in changes.items():
        place = arrays if name in arrays else header
        place[name] = value(place[name]) if callable(value) else value
    return write(path.with_name("edited.npz"), header, arrays)


def assert_plays_again(replay):
    """The file draws each cycle as a live world does that is given the file's actions."""
    env, playback = replay.env_at(0, continuous_actions=True), playback_to_draw(replay)
    seats = replay.settings.seats
    for cycle in range(replay.length + 1):
        playback.seek(cycle)
        live, stored = env.world, playback.world
        here = live.present
        assert np.abs(live.positions - replay.positions[cycle])[here].max() < 3.2e-4
        for name in ("cycle", "terminated", "events", "measures", "present", "collided", "hit"):
            np.testing.assert_array_equal(getattr(stored, name), getattr(live, name), name)
        one, other = scene_of(playback.scenario, live), playback.scene()
        for name in ("colours", "sizes", "hollow", "arrows", "zones", "status", "banner"):
            np.testing.assert_equal(getattr(other, name), getattr(one, name), name)
        if cycle < replay.length:
            env.step({agent: replay.actions[cycle, seats.index(agent)] for agent in env.agents})
    assert bool(env.agents) == (replay.ending == "unfinished")
    return env
