import numpy as np
import pygame
import pytest

from bots_env import GatherersGame, Replay
from bots_env.render.window import start_video
from bots_env.replays.folders import Folder
from bots_env.replays.replay import playback_to_draw
from bots_env.viewer import replay
from bots_env.viewer.controls import PANEL_WIDTH
from bots_env.viewer.inspection import describe_agent
from bots_env.viewer.live_world import LiveWorld
from bots_env.viewer.replay import ReplayViewer
from tests.replays.episodes import edited, loaded, recorded


@pytest.fixture
def path(tmp_path):
    return recorded(tmp_path, max_cycles=600)


@pytest.fixture
def open_viewer():
    def make(path):
        assert start_video()
        return ReplayViewer(playback_to_draw(Replay.load(path)))

    yield make
    pygame.quit()


def post(viewer, kind, **attributes):
    pygame.event.post(pygame.Event(kind, **attributes))
    viewer.frame()
    return viewer.replayed.cycle


def press(viewer, key, **more):
    pygame.event.post(pygame.Event(pygame.KEYDOWN, key=key, **more))
    return post(viewer, pygame.KEYUP, key=key)


def point_of(viewer, cycle):
    width, top = viewer.camera.size
    return PANEL_WIDTH + int(viewer.timeline.x_of(cycle, width)), top + 15


def test_it_plays_to_the_end_and_keys_go_back_and_forth(open_viewer, path):
    viewer = open_viewer(path)
    viewer.frame()
    assert (viewer.replayed.cycle, viewer.paused) == (1, False)
    assert press(viewer, pygame.K_RIGHT, mod=pygame.KMOD_LSHIFT) == 26
    assert [press(viewer, key) for key in (pygame.K_LEFT, pygame.K_LEFT, pygame.K_n)] == [
        25,
        24,
        25,
    ]
    assert [press(viewer, key) for key in (pygame.K_HOME, pygame.K_LEFT)] == [0, 0]
    assert [press(viewer, key) for key in (pygame.K_END, pygame.K_RIGHT)] == [600, 600]
    assert (press(viewer, pygame.K_SPACE), viewer.paused) == (1, False)
    post(viewer, pygame.KEYDOWN, key=pygame.K_RIGHT)
    for _ in range(15):
        viewer.frame()
    assert 4 < viewer.replayed.cycle < 12  # a held key repeats, after a moment


def test_the_time_line_follows_a_drag_even_out_of_its_strip(open_viewer, path):
    viewer = open_viewer(path)
    viewer.selected = "red_1"
    assert abs(post(viewer, pygame.MOUSEBUTTONDOWN, pos=point_of(viewer, 400), button=1) - 400) < 2
    assert abs(post(viewer, pygame.MOUSEMOTION, pos=(point_of(viewer, 90)[0], 9)) - 90) < 2
    assert post(viewer, pygame.MOUSEBUTTONUP, pos=(0, 0), button=1) == 0
    assert post(viewer, pygame.MOUSEMOTION, pos=point_of(viewer, 300)) == 0
    assert viewer.selected == "red_1"


def test_brackets_and_marks_are_of_the_selected_agents_events(open_viewer, path):
    viewer, events = open_viewer(path), Replay.load(path).events
    assert press(viewer, pygame.K_RIGHTBRACKET) == events[0].cycle
    viewer.selected = "blue_2"
    own = sorted({event.cycle for event in events if event.agent == "blue_2"})
    press(viewer, pygame.K_END)
    assert [press(viewer, pygame.K_8, unicode="[") for _ in range(2)] == own[:-3:-1]
    press(viewer, pygame.K_HOME)
    screen = pygame.surfarray.array3d(viewer.window.handle.get_surface())
    lanes = screen[PANEL_WIDTH:, viewer.camera.size[1] :]
    marked = np.flatnonzero((lanes == (86, 180, 233)).all(axis=2).any(axis=1)) + PANEL_WIDTH
    assert {point_of(viewer, cycle)[0] for cycle in own} <= set(marked.tolist())
    assert len(marked) <= 2 * len(own)


def test_the_selected_agent_has_the_observation_of_that_cycle(open_viewer, path):
    viewer, data = open_viewer(path), Replay.load(path).dataset()
    for cycle in (590, 3, 300, 256, 255, 600):
        viewer.stop_at(cycle)
        viewer.replayed.catch_up(60)
        seen, reward = viewer.replayed.senses_of(7)
        assert (seen == data["observations"][cycle, 7]).all()
        assert reward == data["rewards"][cycle - 1, 7]


def test_a_long_replay_is_played_through_once_and_lends_no_other_cycles_senses(
    open_viewer, path, monkeypatch
):
    monkeypatch.setattr(replay, "_LONG", 600)
    replayed = open_viewer(path).replayed
    replayed.seek(512)
    replayed.run_ahead(60)
    assert replayed.senses_of(0) is None
    replayed.catch_up(0)  # a bookmark is there now
    replayed.run_ahead(60)
    assert (replayed.senses_of(0)[0] == Replay.load(path).dataset()["observations"][512, 0]).all()


def test_past_a_departure_it_says_so_and_still_shows_the_episode(open_viewer, path):
    viewer = open_viewer(edited(path, settings=lambda old: old | {"max_acceleration": 0.9}))
    viewer.stop_at(200)
    viewer.replayed.catch_up(60)
    press(viewer, pygame.K_TAB)
    assert "departs" in viewer.refusal
    assert ("observes", "...") in describe_agent(viewer.replayed, 0)
    assert (viewer.replayed.world.positions == Replay.load(path).positions[200]).all()


def test_a_live_world_writes_its_episodes_but_not_those_that_a_slider_cuts_short(tmp_path):
    live = LiveWorld(GatherersGame(), None, seed=4, player="red_0", replays=Folder(tmp_path))
    for then in (lambda: live.change({"n_blue": 2}), live.restart, live.close):
        live.step()
        then()
    replays = loaded(tmp_path)
    assert sorted(replays) == ["seed-4-unfinished", "seed-5-unfinished"]
    assert {(r.settings.n_blue, r.line_up["red_0"]) for r in replays.values()} == {(2, "keyboard")}
