import copy
import pickle
import pickletools

import numpy as np
import pytest

from bots_env import BatchEnv, UsageError, friendly_v0, gatherers_v0
from bots_env.batch.simulation import Simulation
from bots_env.render.drawing.palette import FLOOR
from bots_env.render.drawing.raster import dots, stroke
from bots_env.scenarios.friendly import FriendlyGame
from bots_env.scenarios.scene import BLUE, GREY, ORANGE, RED, YELLOW, Scene, Score, Zone

SCALE = 700 / 300


def staged(game, positions, velocities=None, **settings):
    env = game.parallel_env(render_mode="rgb_array", **settings)
    options = {"positions": positions, "velocities": velocities or np.zeros_like(positions)}
    env.reset(seed=0, options=options)
    return env


def step(env, action=(0, 0, 0), cycles=1):
    for _ in range(cycles):
        env.step(dict.fromkeys(env.agents, action))


def colour_at(frame, x, y):
    return tuple(frame[int(y * SCALE), int(x * SCALE)])


def frame_of(scene, **settings):
    class Mine(FriendlyGame):
        def draw(self, world):
            return scene

    batch = BatchEnv(Mine(**settings), 1, render_mode="rgb_array")
    batch.reset(0)
    return batch.render()


def test_each_frame_is_a_fresh_array(game):
    env = game.parallel_env(render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render()
    kept = first.copy()
    first[:] = 0
    assert (kept.shape, kept.dtype) == ((700, 700, 3), np.uint8)
    assert np.array_equal(env.render(), kept)


def test_discs_and_bases_have_their_colours_and_y_runs_down():
    env = staged(gatherers_v0, [(100, 200), (200, 100), (250, 140)], n_red=1, n_blue=1, n_food=1)
    frame = env.render()
    assert [colour_at(frame, x + 3, y) for x, y in env.world.positions] == [RED, BLUE, YELLOW]
    top_left, bottom_right = colour_at(frame, 10, 10), colour_at(frame, 290, 290)
    assert top_left[0] > top_left[2]
    assert bottom_right[2] > bottom_right[0]


def test_carried_food_shows_on_its_carrier_and_a_resting_agent_is_hollow():
    env = staged(gatherers_v0, [(140, 140), (151, 140)], n_red=1, n_blue=0, n_food=1)
    step(env, (0, 0, 1))
    assert [colour_at(env.render(), x, 140) for x in (140, 144)] == [YELLOW, RED]
    step(env, cycles=20)
    assert colour_at(env.render(), 142.5, 140)[0] < RED[0] / 2
    assert colour_at(env.render(), 144.5, 140) == RED


def test_the_winner_is_announced():
    env = staged(gatherers_v0, [(140, 140), (20, 20)], n_red=1, n_blue=0, n_food=1)
    step(env)
    assert (env.render()[330:370, 270:430] > 220).all(axis=2).sum() > 500


def test_an_arrow_joins_an_agent_to_its_friend():
    env = staged(friendly_v0, [(100, 140), (160, 140)], n_agents=2)
    assert colour_at(env.render(), 130, 140) == FLOOR
    env.step({"agent_0": (0, 0, 1), "agent_1": (0, 0, 0)})
    assert colour_at(env.render(), 130, 140)[2] > 120


def test_rings_chasers_and_the_friendless_are_told_apart():
    simulation = Simulation(FriendlyGame(n_agents=11))
    simulation.reset(0)
    simulation.state.friends[0] = [1, 2, 0, 0, 3, -1, 5, 8, 9, 10, 7]
    scene = simulation.scenario.draw(simulation.world[0])
    expected = [ORANGE] * 3 + [BLUE, BLUE, GREY, BLUE] + [ORANGE] * 4
    assert np.array_equal(scene.colours, expected)
    assert scene.status == "2 rings"


def test_a_trail_follows_a_moving_disc_until_the_next_reset():
    env = staged(friendly_v0, [(100, 140)], [(4, 0)], n_agents=1)
    step(env, cycles=10)
    assert colour_at(env.render(), 128, 140) != FLOOR
    env.reset(options={"positions": [(140, 140)]})
    assert colour_at(env.render(), 128, 140) == FLOOR


def test_a_copy_keeps_the_trails_as_plain_data():
    env = staged(friendly_v0, [(100, 140)], [(4, 0)], n_agents=1)
    step(env, cycles=10)
    frame = env.render()
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert np.array_equal(twin.render(), frame)
    names = {text for _, text, _ in pickletools.genops(pickle.dumps(env)) if isinstance(text, str)}
    assert {name for name in names if "render." in name or "pygame" in name} == {
        "bots_env.render.display"
    }


def test_each_world_of_a_batch_is_drawn_as_a_parallel_env_would_be_across_restarts():
    settings = {"bots": {"agent": "friendly"}, "max_cycles": 15, "render_mode": "rgb_array"}
    batch, env = friendly_v0.batch_env(3, **settings), friendly_v0.parallel_env(**settings)
    batch.reset(seed=4)
    env.reset(seed=6)
    for cycle in range(1, 20):
        batch.step()
        env.step({})
        if cycle == 15:
            env.reset()
        assert np.array_equal(batch.render(world=2), env.render())
    assert not np.array_equal(batch.render(), env.render())
    with pytest.raises(UsageError, match="world must be from 0 to 2"):
        batch.render(3)


@pytest.mark.parametrize(
    "settings",
    [
        {"width": 1e6, "height": 11, "n_agents": 3},
        {"width": 11, "height": 1e6, "n_agents": 3},
        {"width": 333, "height": 217},
        {"radius": 0.001},
        {"radius": 149, "n_agents": 1},
        {"width": 17320, "height": 17320, "n_agents": 100_000},
    ],
    ids=str,
)
def test_extreme_worlds_have_even_frames_with_visible_discs(settings):
    frame = frame_of(Scene(colours=(0, 255, 0)), **settings)
    height, width, _ = frame.shape
    assert (max(width, height), width % 2, height % 2) == (700, 0, 0)
    assert 0 < np.mean((frame[..., 1] > 200) & (frame[..., 0] < 50)) < 0.8


def test_a_scene_needs_nothing_but_may_give_a_colour_a_disc():
    assert (frame_of(Scene()) == GREY).all(axis=2).any()
    frame = frame_of(Scene(colours=[RED, BLUE]), n_agents=2)
    assert all((frame == colour).all(axis=2).any() for colour in (RED, BLUE))


def test_boxes_and_colours_may_be_lists_or_arrays():
    def frame(kind):
        zone, score = Zone(kind([0, 0, 90, 90]), kind(RED)), Score("mine", 1, kind(BLUE))
        return frame_of(Scene(zones=[zone], scores=[score]))

    assert np.array_equal(frame(np.array), frame(list))


@pytest.mark.parametrize(
    ("scene", "cause"),
    [
        (None, "must return a Scene"),
        (Scene(colours=[RED, BLUE]), r"Scene.colours .* \(30, 3\)"),
        (Scene(colours="red"), "Scene.colours"),
        (Scene(sizes=np.nan), "Scene.sizes"),
        (Scene(arrows=[(0, 30)]), "Scene.arrows .* 0 to 29"),
    ],
)
def test_a_faulty_scene_is_explained(scene, cause):
    with pytest.raises(UsageError, match=cause):
        frame_of(scene)


def test_a_disc_is_smooth_and_can_lie_between_pixels():
    pixels = np.zeros((40, 40, 3), np.uint8)
    dots(pixels, np.array([(20.3, 20.0)]), 8, (255, 255, 255))
    cover = pixels[..., 0] / 255
    assert cover.sum() == pytest.approx(np.pi * 64, rel=0.01)
    assert np.average(np.arange(40) + 0.5, weights=cover.sum(axis=0)) == pytest.approx(20.3, 1e-3)


@pytest.mark.parametrize("far", [-1e300, -50, 50, 1e300, np.inf, np.nan])
def test_strokes_stay_inside_the_picture(far):
    memory = np.zeros((60, 20, 3), np.uint8)
    ends = np.array([(far, 10), (10, far), (far, far), (10, 10)])
    stroke(memory[20:40], np.full((4, 2), 10), ends, 3, (255, 255, 255))
    assert memory[20:40].any()
    assert not memory[:20].any()
    assert not memory[40:].any()


def test_a_varied_world_is_drawn_as_a_plain_one_with_its_settings():
    drawn = {"width": 200, "height": 200, "radius": 8, "base_size": 40, "max_speed": 9}
    vary = {name: [value] for name, value in drawn.items()}
    frames = []
    for arguments in (drawn, {"vary": vary}):
        env = gatherers_v0.parallel_env(render_mode="rgb_array", **arguments)
        env.reset(seed=0)
        step(env, (1, 0.5, 1), 15)
        frames.append(env.render())
    assert np.array_equal(*frames)


def test_the_absent_are_not_drawn(game):
    counts = [
        name
        for name in ("n_agents", "n_red", "n_food")
        if hasattr(game.entries.game().settings, name)
    ]
    env = game.parallel_env(render_mode="rgb_array", vary={name: [2] for name in counts})
    env.reset(seed=0)
    assert (env.world.positions[~env.world.present] == 150).all()
    assert np.hypot(*(env.world.positions[env.world.present] - 150).T).min() > 10
    assert colour_at(env.render(), 152, 152) == FLOOR
