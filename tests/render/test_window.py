import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pygame
import pytest

from bots_env import UsageError, friendly_v0, watch
from bots_env.render import window
from bots_env.render.drawing.text import render_text


class FakeTime:
    now = 0.0

    def __init__(self):
        self.sleeps = []

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds + 1e-9


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    fake = FakeTime()
    monkeypatch.setattr(window, "time", fake)
    yield fake
    pygame.quit()


def started(mode="human"):
    env = friendly_v0.parallel_env(render_mode=mode, bots={"agent": "friendly"})
    env.reset(seed=0)
    return env


def window_of(env):
    return env.simulation.display._window


def press_close(env):
    pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=window_of(env).handle))


def run_without_display(code):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-W", "error", "-c", code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


def test_training_imports_no_pygame_and_drawing_needs_no_display():
    done = run_without_display(
        """
import sys
from concurrent.futures import ThreadPoolExecutor
from bots_env import gatherers_v0

def play(mode):
    env = gatherers_v0.parallel_env(render_mode=mode, bots={"red": "gatherer", "blue": "random"})
    env.reset(seed=0)
    for _ in range(5):
        env.step({})
    return env

play(None).close()
env = play("rgb_array")
assert "pygame" not in sys.modules
assert env.render().shape == (700, 700, 3)
import pygame
assert not pygame.display.get_init()
if sys.platform == "linux":
    assert play("human").render() is None
"""
    )
    assert done.stdout == ""
    assert done.stderr.count("no display") == (sys.platform == "linux")


def test_rendering_starts_no_audio(clock):
    started().render()
    started("rgb_array").render()
    assert pygame.mixer.get_init() is None


def test_rgb_array_is_not_paced(clock):
    env = started("rgb_array")
    for _ in range(5):
        env.step({})
        env.render()
    assert clock.sleeps == []


def test_the_window_shows_the_same_picture_as_rgb_array(clock):
    shown, drawn = started(), started("rgb_array")
    for _ in range(3):
        shown.step({})
        drawn.step({})
    surface = window_of(shown).handle.get_surface()
    assert np.array_equal(pygame.surfarray.array3d(surface).swapaxes(0, 1), drawn.render())


@pytest.mark.parametrize("fps", [30, 5])
def test_the_window_keeps_to_render_fps_whether_or_not_render_is_called(clock, fps):
    env = started()
    env.metadata["render_fps"] = fps
    start = clock.now
    for _ in range(10):
        clock.now += 0.01  # the caller's own work
        env.step({})
        assert env.render() is None
    assert clock.now - start == pytest.approx(10 / fps)


def test_a_slow_window_stays_responsive(clock, monkeypatch):
    env = started()
    env.metadata["render_fps"] = 0.1
    sleep, start = clock.sleep, clock.now
    monkeypatch.setattr(clock, "sleep", lambda seconds: (sleep(seconds), press_close(env)))
    env.step({})
    assert not window_of(env).is_open
    assert clock.now - start < 0.1


def test_the_close_button_closes_one_window_for_good_and_its_world_goes_on_unpaced(clock):
    closed, other = started(), started()
    press_close(closed)
    other.step({})
    clock.sleeps.clear()
    closed.reset()
    closed.step({})
    closed.render()
    assert (closed.world.cycle, clock.sleeps) == (1, [])
    assert (window_of(closed).is_open, window_of(other).is_open) == (False, True)


def test_close_leaves_other_windows_and_the_environment_can_be_used_again(clock):
    env, other = started(), started()
    first = window_of(env)
    env.close()
    env.close()
    other.step({})
    assert (first.is_open, window_of(other).is_open) == (False, True)
    env.reset()
    assert window_of(env).is_open


def test_a_copy_opens_a_window_of_its_own(clock):
    env = started()
    twin = copy.deepcopy(env)
    assert window_of(twin) is None
    twin.step({})
    assert window_of(twin).handle.id != window_of(env).handle.id


def test_key_presses_are_left_for_the_callers_program(clock):
    env = started()
    pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_a))
    env.step({})
    assert [event.key for event in pygame.event.get(pygame.KEYDOWN)] == [pygame.K_a]


def test_another_librarys_pygame_quit_does_no_harm(clock):
    shown, drawn = started(), started("rgb_array")
    before = drawn.render()
    pygame.quit()
    shown.step({})
    shown.close()
    render_text.cache_clear()
    assert np.array_equal(drawn.render(), before)


def test_misuse_is_explained():
    with pytest.raises(UsageError, match="Did you mean 'human'"):
        friendly_v0.parallel_env(render_mode="Human")
    with pytest.raises(UsageError, match=r"before reset\(\)"):
        friendly_v0.parallel_env(render_mode="rgb_array").render()
    with pytest.warns(UserWarning, match="without a render mode"):
        assert started(None).render() is None


@pytest.mark.parametrize("restarted", [False, True])
def test_after_someones_display_quit_the_window_stays_shut_and_the_world_goes_on(clock, restarted):
    env = started()
    pygame.display.quit()
    if restarted:
        pygame.display.init()
        theirs = pygame.display.set_mode((40, 30))
    env.step({})
    env.render()
    env.close()
    assert env.world.cycle == 1
    assert not restarted or pygame.display.get_window_size() == theirs.size
    env.reset()
    assert env.simulation.display._window.is_open


def test_on_macos_a_window_is_refused_off_the_main_thread_before_the_cycle(clock, monkeypatch):
    env = started()
    monkeypatch.setattr(window.sys, "platform", "darwin")
    with ThreadPoolExecutor(1) as pool, pytest.raises(UsageError, match="only the main thread"):
        pool.submit(env.step, {}).result()
    assert env.world.cycle == 0


def test_a_bad_frame_rate_is_refused_before_the_cycle(clock):
    env = started()
    env.metadata = {**env.metadata, "render_fps": 0}
    with pytest.raises(UsageError, match="render_fps"):
        env.step({})
    assert env.world.cycle == 0


@pytest.mark.parametrize(
    "draw", [lambda: started("rgb_array").render(), started, lambda: watch("friendly")]
)
def test_plain_pygame_over_pygame_ce_is_answered_with_the_commands_that_mend_it(draw, monkeypatch):
    monkeypatch.delattr(pygame, "IS_CE")
    with pytest.raises(UsageError, match="uninstall -y pygame pygame-ce && pip install pygame-ce"):
        draw()
