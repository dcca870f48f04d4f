from dataclasses import dataclass

import numpy as np
import pygame
import pytest

from bots_env import PolicySpec, Pool, evaluate
from bots_env.render.window import start_video
from bots_env.scenarios.couriers import CouriersGame
from bots_env.scenarios.friendly import FriendlyGame, FriendlySettings
from bots_env.scenarios.gatherers import GatherersGame
from bots_env.scenarios.scene import ORANGE, WHITE, Scene, Score
from bots_env.scenarios.settings import setting
from bots_env.scenarios.tag import TagGame
from bots_env.viewer import live as viewer_module
from bots_env.viewer.controls import PANEL_WIDTH, widgets_for
from bots_env.viewer.inspection import describe_agent, observed_discs
from bots_env.viewer.live import LiveViewer
from bots_env.viewer.live_world import LiveWorld
from bots_env.viewer.panel import Plot
from bots_env.viewer.sidebar import SIDEBAR_WIDTH

IDLE = {"red": "idle", "blue": "idle"}


class User:
    """Posts the events that a mouse and a keyboard would."""

    def __init__(self, viewer):
        self.viewer, self.live, self.controls = viewer, viewer.live, viewer.controls
        self.pointer = (0, 0)

    def wait(self, frames=1):
        for _ in range(frames):
            self.viewer.frame()

    def post(self, kind, **attributes):
        pygame.event.post(pygame.Event(kind, **attributes))
        self.wait()

    def press(self, key):
        pygame.event.post(pygame.Event(pygame.KEYDOWN, key=key))
        self.post(pygame.KEYUP, key=key)

    def drag(self, start, end):
        self.pointer = start
        self.post(pygame.MOUSEBUTTONDOWN, pos=start, button=1)
        self.pointer = end
        self.wait()
        self.post(pygame.MOUSEBUTTONUP, pos=end, button=1)
        self.wait()

    def click(self, point):
        self.drag(point, point)

    def slide(self, slider, pixels):
        x, y = slider.sliding_button.rect.center
        self.drag((x, y), (x + pixels, y))

    def stage(self, positions):
        self.live.simulation.reset(0, {"positions": positions})

    def screen(self):
        return pygame.surfarray.array3d(self.viewer.window.handle.get_surface())

    @property
    def world(self):
        return self.live.world


@pytest.fixture
def open_viewer(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def make(game=GatherersGame, bots=None, play=None, vary=None, **settings):
        assert start_video()
        user = User(LiveViewer(LiveWorld(game(**settings), bots, seed=0, player=play, vary=vary)))
        monkeypatch.setattr(pygame.mouse, "get_pos", lambda: user.pointer)
        return user

    yield make
    pygame.quit()


def test_dragging_the_sight_slider_starts_a_new_episode(open_viewer):
    user = open_viewer()
    user.wait(10)
    user.slide(user.controls.sliders["sight"], 60)
    assert 140 < user.live.settings.sight < 180
    assert user.live.cycle < 5
    assert pygame.mixer.get_init() is None


def test_unticking_the_box_sets_the_food_adrift(open_viewer):
    user = open_viewer()
    user.click(user.controls.boxes["stationary_food"].rect.center)
    assert not user.live.settings.stationary_food
    user.press(pygame.K_SPACE)
    assert user.viewer.paused
    assert not user.live.settings.stationary_food


def test_an_impossible_setting_shows_its_reason_until_it_is_mended(open_viewer):
    user = open_viewer(n_blue=0)
    user.slide(user.controls.sliders["n_red"], -60)
    assert "needs an agent" in user.viewer.refusal
    assert (user.screen()[:PANEL_WIDTH] == ORANGE).all(axis=2).any()
    assert user.live.settings.n_red == 5
    user.slide(user.controls.sliders["n_blue"], 200)
    assert (user.viewer.refusal, user.live.settings.teams) == ("", {"red": 0, "blue": 20})


@pytest.mark.parametrize("by", ["button", "key"])
def test_pause_step_and_restart(open_viewer, by):
    user = open_viewer()

    def order(name):
        if by == "button":
            user.click(user.controls.buttons[name].rect.center)
        else:
            user.press({"Pause": pygame.K_p, "Step": pygame.K_n, "Restart": pygame.K_r}[name])

    order("Pause")
    cycle = user.live.cycle
    order("Step")
    user.wait(2)
    assert user.live.cycle == cycle + 1
    order("Restart")
    assert (user.live.cycle, user.live.seed, len(user.viewer.plot.samples)) == (0, 1, 1)
    order("Pause")
    assert user.live.cycle > 0


def test_playback_sets_the_cycles_a_frame(open_viewer, monkeypatch):
    monkeypatch.setattr(viewer_module.time, "perf_counter", lambda: 0.0)
    user = open_viewer()
    user.press(pygame.K_MINUS)
    user.wait(3)
    assert user.live.cycle == 2
    user.slide(user.controls.playback_slider, 200)
    cycle = user.live.cycle
    user.wait()
    assert user.live.cycle == cycle + 32


def test_a_click_selects_an_agent_and_shows_what_it_observes(open_viewer):
    user = open_viewer(bots=IDLE, n_red=1, n_blue=1, n_food=2)
    user.stage([(130, 150), (150, 150), (150, 190), (280, 20)])
    x, y = user.viewer.camera.to_pixels((150, 150)).astype(int).tolist()
    user.click((PANEL_WIDTH + x, y))
    assert user.viewer.selected == "blue_0"
    seen = observed_discs(user.live, 1)
    assert seen["food"] == pytest.approx(np.array([(150, 190)]))
    assert seen["opponents"] == pytest.approx(np.array([(130, 150)]))
    assert (user.screen()[PANEL_WIDTH:] == WHITE).all(axis=2).any()
    assert {"last action", "carry timer", "rest timer"} < set(dict(describe_agent(user.live, 1)))
    user.press(pygame.K_TAB)
    assert user.viewer.selected == "red_0"
    user.click((PANEL_WIDTH + 20, 600))
    assert user.viewer.selected is None


@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize("seat", [0, 1])
def test_arrows_mean_screen_directions_for_either_team_and_space_picks_up(
    open_viewer, seat, continuous
):
    settings = {"n_red": 1, "n_blue": 1, "n_food": 1, "continuous_actions": continuous}
    user = open_viewer(bots=IDLE, play=("red_0", "blue_0")[seat], **settings)
    user.stage([(100, 100), (100, 200), (125, 100 + 100 * seat)])
    user.post(pygame.KEYDOWN, key=pygame.K_RIGHT)
    user.post(pygame.KEYDOWN, key=pygame.K_SPACE)
    user.wait(5)
    assert user.world.carrier.tolist() == [seat]
    user.post(pygame.KEYUP, key=pygame.K_RIGHT)
    user.press(pygame.K_UP)
    assert user.world.velocities[seat, 1] < 0


@pytest.mark.parametrize("continuous", [True, False])
def test_a_person_delivers_a_parcel_and_speaks_with_the_digits(open_viewer, continuous):
    settings = {"n_agents": 2, "n_parcels": 1, "continuous_actions": continuous}
    user = open_viewer(CouriersGame, {"agent": "idle"}, "agent_0", **settings)
    user.stage([(100, 25), (150, 150), (80, 25)])
    user.post(pygame.KEYDOWN, key=pygame.K_LEFT)
    user.wait(35)
    assert user.world.events[0].sum() == 2
    assert not user.world.said.any()
    for keys, said in (("0", [-1, -1]), ("2", [-1, 1]), ("12", [1, 1]), ("3", [0, 0])):
        for kind in (pygame.KEYDOWN, pygame.KEYUP):
            for key in keys:
                user.post(kind, key=ord(key))
            assert user.world.said[0].tolist() == (said if kind == pygame.KEYDOWN else [0, 0])
    user.post(pygame.KEYDOWN, key=pygame.K_1)
    assert dict(describe_agent(user.live, 1))["hears"].split() == ["+", "-"]


def test_the_slider_of_an_even_count_stops_only_at_even_ones(open_viewer):
    user, counts = open_viewer(CouriersGame), set()
    for _ in range(6):
        user.slide(user.controls.sliders["n_agents"], 7)
        assert not user.viewer.refusal
        counts.add(user.live.settings.n_agents)
    assert len(counts) > 1


def test_space_asks_for_the_nearest_friend(open_viewer):
    user = open_viewer(FriendlyGame, {"agent": "idle"}, "agent_0", n_agents=3)
    user.stage([(100, 100), (150, 100), (100, 120)])
    user.press(pygame.K_SPACE)
    assert user.world.friend[0] == 2


def test_each_games_panel_stays_up_without_a_warning(open_viewer, game):
    user = open_viewer(game.entries.game)
    user.wait(20)
    assert user.live.cycle == 20


def test_the_arena_follows_the_size_of_the_window(open_viewer):
    user = open_viewer()
    user.viewer.window.handle.size = (PANEL_WIDTH + 300 + SIDEBAR_WIDTH, 520)
    user.wait()
    assert user.screen().shape == (PANEL_WIDTH + 300 + SIDEBAR_WIDTH, 520, 3)
    assert user.viewer.camera.scale == 1


def test_the_close_button_and_q_close_the_window(open_viewer):
    user = open_viewer()
    user.post(pygame.WINDOWCLOSE, window=user.viewer.window.handle)
    assert not user.viewer.window.is_open
    user = open_viewer()
    user.press(pygame.K_q)
    assert not user.viewer.window.is_open


@pytest.mark.parametrize("touched", [False, True])
def test_the_window_outlasts_the_episode_only_if_touched(open_viewer, monkeypatch, touched):
    monkeypatch.setattr(viewer_module, "LINGER_FRAMES", 3)
    user = open_viewer(max_cycles=2)
    if touched:
        user.press(pygame.K_TAB)
    user.wait(4)
    assert user.viewer.window.is_open
    user.wait(4)
    assert (user.viewer.window.is_open, user.live.cycle) == (touched, 2)


def test_a_game_with_an_empty_scene_can_be_watched(open_viewer):
    class Plain(FriendlyGame):
        def draw(self, world):
            return Scene()

    user = open_viewer(Plain, max_cycles=1)
    user.press(pygame.K_TAB)
    assert user.live.result() == "The episode reached cycle 1. (seed 0)"


def test_the_widgets_follow_from_the_settings():
    @dataclass(frozen=True, kw_only=True)
    class Mine(FriendlySettings):
        n_wolves: int = setting(2, "Wolves", 1, 6)
        night: bool = setting(False, "Whether it is dark")
        wind: float = setting(0.25, "How hard it blows", -1, 1)

    widgets = widgets_for(Mine())
    assert list(widgets)[:5] == ["n_agents", "n_wolves", "sight", "max_speed", "night"]
    assert (widgets["n_wolves"].low, widgets["n_wolves"].high) == (1, 6)
    assert (widgets["wind"].low, widgets["wind"].high) == (-1, 1)
    assert widgets["night"] is None


def test_a_float_setting_of_a_users_game_has_a_slider_that_takes_effect(open_viewer):
    @dataclass(frozen=True, kw_only=True)
    class Windy(FriendlySettings):
        wind: float = setting(0.25, "How hard it blows", -1, 1)

    class WindyGame(FriendlyGame):
        settings_type = Windy

    user = open_viewer(WindyGame)
    user.slide(user.controls.sliders["wind"], 500)
    assert user.live.settings.wind == 1


def test_the_plot_of_a_long_episode_spans_it_in_bounded_memory():
    plot = Plot()
    for cycle in range(20_000):
        plot.add(cycle, [Score("height", cycle)])
    cycles = [cycle for cycle, _ in plot.samples]
    assert (cycles[0], cycles[-1]) == (0, 19_999)
    assert len(cycles) <= 1024
    assert np.diff(cycles).max() <= 32


def test_what_varies_has_no_widget_and_the_absent_cannot_be_selected(open_viewer):
    vary = {"n_red": [2], "n_blue": [1], "width": [600], "stationary_food": [True]}
    user = open_viewer(bots=IDLE, vary=vary)
    assert not vary.keys() & user.controls.wanted.keys()
    selected = [(user.press(pygame.K_TAB), user.viewer.selected)[1] for _ in range(4)]
    assert selected == ["red_0", "red_1", "blue_0", "red_0"]
    x, y = user.viewer.camera.to_pixels(user.world.positions[2])
    user.click((round(x) + PANEL_WIDTH, round(y)))
    assert user.viewer.selected is None
    assert user.viewer.camera.scale == (user.screen().shape[0] - PANEL_WIDTH - SIDEBAR_WIDTH) / 600


def test_the_live_standings_end_as_the_evaluation_does(open_viewer):
    bots = {"agent": "tagger", "agent_0": Pool(["dodger"])}
    user = open_viewer(TagGame, bots, max_cycles=150)
    while not user.live.is_over:
        user.live.step()
    result, figures = evaluate("tag", bots, episodes=1, max_cycles=150), user.live.table().rows
    shown = {group.name: cells[0] for group, cells in figures}
    assert shown["11 x tagger"] == f"{result.of_policy('tagger')[0]:z.3f}"
    assert shown["1 x dodger"] == f"{result.averages['reward'][0, 0]:z.3f}"
    user.live.restart()
    assert {cells[0] for _, cells in user.live.table().rows} == {"0.000"}


def test_a_row_of_the_standings_selects_its_agents_and_the_wheel_reaches_the_last(open_viewer):
    user = open_viewer(bots={"red": PolicySpec("idle", label="a_long_name" * 20), "blue": "idle"})
    user.wait()
    sidebar, arena = user.viewer.sidebar, slice(PANEL_WIDTH, -SIDEBAR_WIDTH)
    user.click(next(place.center for place, group in sidebar.rows if group.name == "blue"))
    assert user.viewer.selected == "blue"
    white = np.argwhere((user.screen()[arena] == WHITE).all(axis=2))
    for centre in user.viewer.camera.to_pixels(user.world.positions[5:10]):
        assert np.hypot(*(white - centre).T).min() < 12
    assert "blue_4" not in [group.name for _, group in sidebar.rows]
    user.post(pygame.MOUSEWHEEL, x=0, y=-50)
    place, last = sidebar.rows[-1]
    assert (last.name, place.bottom < user.screen().shape[1]) == ("blue_4", True)
    for selected in ("blue_4", None):
        user.click(place.center)
        assert user.viewer.selected == selected


def test_the_legend_has_each_colour_of_the_discs(open_viewer, game):
    user = open_viewer(game.entries.game)
    user.wait(15)
    samples = user.screen()[-SIDEBAR_WIDTH : 50 - SIDEBAR_WIDTH]
    for colour in np.unique(user.live.scene.colours, axis=0):
        assert (np.abs(samples - colour) < 12).all(axis=2).any()


def test_the_sidebar_writes_the_goal_the_marks_and_each_teams_own_score(open_viewer, written):
    user = open_viewer(bots={"red": "idle"})
    for _ in range(400):
        user.live.step()
    user.press(pygame.K_p)
    scene, (red, blue) = user.live.scene, user.world.scores
    assert {scene.goal, scene.legend[0].meaning} < set(written)
    first, second = written.index("blue"), written.index("red")
    assert first < second
    assert [written[first + 2], written[second + 2]] == [str(blue), str(red)]  # after the hints


def test_the_rows_keep_their_order_under_the_pointer_until_a_pause(open_viewer):
    user = open_viewer(FriendlyGame)
    user.wait(2)
    sidebar = user.viewer.sidebar
    user.pointer, before = sidebar.rows[4][0].center, [group for _, group in sidebar.rows]
    user.wait(20)
    assert [group for _, group in sidebar.rows] == before
    user.press(pygame.K_p)
    assert [group for _, group in sidebar.rows] != before
