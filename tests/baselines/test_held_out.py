"""The scripts that no shipped policy has met each have a style of their own."""

import json

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import bots_env
from bots_baselines import Guard
from bots_env import friendly_v0, gatherers_v0, tag_v0
from tests.manual import ROOT

HELD_OUT = {"guard", "camper", "gang", "shy", "polite", "dodger", "sidestepper"}


def watched(game, bots, read, skip=300, cycles=200, **settings):
    """The mean of a reading of 24 worlds, once they have settled."""
    batch = game.batch_env(24, bots=bots, **settings)
    batch.reset(seed=0)
    readings = [read(batch.world) for k in range(skip + cycles) if batch.step() and k >= skip]
    return np.mean(readings)


def gaps(points):
    """From each to the nearest other."""
    return np.sort(np.linalg.norm(points[:, None] - points[:, :, None], axis=-1))[..., 1]


def test_guards_stay_near_home_and_campers_near_the_enemy():
    def from_home(world):
        return np.linalg.norm(world.positions[:, :5], axis=-1)

    guard, raider, camper = (
        watched(gatherers_v0, {"red": red, "blue": "gatherer"}, from_home)
        for red in ("guard", "raider", "camper")
    )
    assert guard < 150 < raider < 270 < camper


def test_a_guard_knows_how_far_it_is_from_home_between_walls():
    env = gatherers_v0.batch_env(24, bots={"blue": "gatherer"})
    guard, (seen, _) = Guard(env.settings, seed=0), env.reset(seed=0)
    for _ in range(600):
        truth = np.linalg.norm(env.world.positions[:, :5], axis=-1)
        seen = env.step(guard(seen))[0]
    errors = abs(guard._called_memory["distance"] - truth)
    assert np.median(errors[truth > 100]) < 10


def test_a_gang_keeps_closer_together_than_raiders():
    gang, raiders = (
        watched(gatherers_v0, {"red": red, "blue": "idle"}, lambda w: gaps(w.positions[:, :5]))
        for red in ("gang", "raider")
    )
    assert gang < 0.8 * raiders


def test_the_polite_collide_less_and_the_shy_are_harder_to_follow():
    def of(script, others, name):
        bots = {"agent_0": script, "agent": others}
        result = bots_env.evaluate("friendly", bots, episodes=30, max_cycles=300)
        return result.averages[name][:, 0 if script != others else slice(None)].mean()

    assert of("polite", "polite", "collided") < of("friendly", "friendly", "collided") / 2
    assert of("friendly", "shy", "closeness") < of("friendly", "polite", "closeness")


def test_dodgers_keep_off_the_walls_and_sidesteppers_stand_still():
    def from_walls(world):
        return 150 - abs(world.positions - 150).max(axis=-1)

    def speed(world):
        return np.linalg.norm(world.velocities, axis=-1)

    dodger, sidestepper, tagger = ({"agent": name} for name in ("dodger", "sidestepper", "tagger"))
    assert watched(tag_v0, dodger, from_walls) > 1.3 * watched(tag_v0, tagger, from_walls)
    assert watched(tag_v0, sidestepper, speed) < watched(tag_v0, tagger, speed) / 3


@pytest.mark.parametrize(
    ("game", "names"),
    [
        (gatherers_v0, ["guard", "camper", "gang"]),
        (friendly_v0, ["shy", "polite"]),
        (tag_v0, ["dodger", "sidestepper"]),
    ],
)
def test_they_play_with_any_settings(game, names):
    for name in names:
        bots = dict.fromkeys(game.parallel_env().settings.teams, name)
        odd = {"slots": 1, "max_acceleration": 0, "sight": 5, "max_cycles": 20}
        result = bots_env.evaluate(game, bots, episodes=2, continuous_actions=False, **odd)
        assert result.lengths == approx([20, 20])
        json.dumps(result.to_dict(), allow_nan=False)


def test_no_command_that_trains_names_one():
    commands = (ROOT / "docs/training.md").read_text("utf-8").split("```")[1::2]
    assert not HELD_OUT & set(" ".join(commands).replace(",", " ").replace("+", " ").split())
