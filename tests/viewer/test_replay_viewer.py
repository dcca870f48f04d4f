import numpy as np
import pygame
import pytest

from bots_env import GatherersGame, Replay
from bots_env.render.drawing.legend import EVENT_COLOUR
from bots_env.render.window import start_video
from bots_env.replays.folders import Folder
from bots_env.replays.replay import playback_to_draw
from bots_env.scenarios.scene import Story
from bots_env.viewer import replay
from bots_env.viewer.controls import PANEL_WIDTH
from bots_env.viewer.inspection import describe_agent
from bots_env.viewer.live_world import LiveWorld
from bots_env.viewer.replay import ReplayViewer
from bots_env.viewer.sidebar import SIDEBAR_WIDTH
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
    lanes = screen[PANEL_WIDTH:-SIDEBAR_WIDTH, viewer.camera.size[1] :]
    marked = np.flatnonzero((lanes == (86, 180, 233)).all(axis=2).any(axis=1)) + PANEL_WIDTH
    assert {point_of(viewer, cycle)[0] for cycle in own} <= set(marked.tolist())
    assert len(marked) <= 2 * len(own)


def test_a_kind_of_event_is_chosen_and_each_stop_tells_and_marks_it(open_viewer, path, written):
    viewer = open_viewer(path)
    steals = [e for e in Replay.load(path).events if (e.name, e.agent[:4]) == ("steals", "blue")]
    viewer.stop_at(0)
    viewer.selected = "blue"
    press(viewer, pygame.K_e), press(viewer, pygame.K_e)
    assert steals
    for number, steal in enumerate(steals, 1):
        written.clear()
        assert press(viewer, pygame.K_RIGHTBRACKET) == steal.cycle
        story = f"{steal.agent} steals food from red's base ({number} of {len(steals)} for steals)."
        assert (written[0], written[-1]) == (steal.agent, story)
        screen = pygame.surfarray.array3d(viewer.window.handle.get_surface())
        ring = np.argwhere((screen[PANEL_WIDTH:-SIDEBAR_WIDTH] == EVENT_COLOUR).all(axis=2))
        seat = viewer.replayed.settings.seats.index(steal.agent)
        centre = viewer.camera.to_pixels(viewer.replayed.world.positions[seat])
        assert 0 < np.hypot(*(ring - centre).T).max() < 16
    assert press(viewer, pygame.K_RIGHTBRACKET) == steals[-1].cycle


class Terse(GatherersGame):
    def describe_event(self, world, name, seat):
        return Story("Got one")


def test_events_with_the_same_words_are_told_once_and_all_marked(open_viewer, tmp_path, written):
    path = recorded(tmp_path, Terse, n_food=150, max_cycles=60)
    viewer, events = open_viewer(path), Replay.load(path).events
    busiest = int(np.bincount([event.cycle for event in events]).argmax())
    viewer.stop_at(busiest)
    viewer.frame()
    agents = {event.agent for event in events if event.cycle == busiest}
    assert len(agents) > 1
    assert set(written[: written.index("Legend")]) >= agents
    assert written[-1].startswith("Got one (")


def test_only_a_game_with_events_lists_their_keys(open_viewer, game, tmp_path, written):
    viewer = open_viewer(recorded(tmp_path, game, max_cycles=15))
    assert press(viewer, pygame.K_e) == 1
    assert {"0", "15"} < set(written[-12:])  # under the time line
    assert ("[ ]" in dict(viewer._keys())) == bool(game.entries.game.event_names)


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
