"""The HTML player in a real Chromium, on local files: its controls and its picture."""

import numpy as np
import pytest
from playwright.sync_api import expect

from bots_env import PolicySpec, Replay
from bots_env.scenarios.gatherers import GatherersGame
from bots_env.scenarios.scene import RED, Mark, Scene, Score, Story, Zone
from tests.browser.pages import (
    MARKUP,
    PHONE,
    SIDEWAYS,
    WIDE,
    after,
    colour_at,
    cycle_of,
    place_of,
    rows_of,
    standings_of,
)
from tests.replays.episodes import edited, recorded


def test_it_plays_at_the_chosen_speed_and_pauses(show, replay):
    page = show(replay)
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    page.click("#play")
    page.clock.run_for(1000)
    assert 28 <= cycle_of(page) <= 30
    page.select_option("#speed", "4")
    page.clock.run_for(1000)
    reached = after(page, "Space")
    page.clock.run_for(1000)
    assert 146 <= reached == cycle_of(page) <= 151
    for key in ("+", "+", "Space"):
        page.keyboard.press(key)
    page.clock.run_for(1000)
    assert (cycle_of(page), page.text_content("#play")) == (400, "Play")
    red, blue = replay.scores
    assert page.text_content("#status") == f"red {red}blue {blue}cycle 400"


def test_keys_buttons_the_scrubber_and_the_time_line_go_to_a_cycle(show, replay):
    page, cycles = show(replay), sorted({event.cycle for event in replay.events})
    keys = ("ArrowLeft", "ArrowRight", "Shift+ArrowRight", "End", "[", "Home", "]", "]")
    assert [after(page, key) for key in keys] == [0, 1, 26, 400, cycles[-1], 0, *cycles[:2]]
    page.fill("#scrubber", "200")
    assert after(page, "ArrowRight") == 201
    page.click("#back")
    expect(page.locator("#status")).to_contain_text("cycle 200")
    box = page.locator("#timeline").bounding_box()
    page.mouse.move(box["x"] + 0.87 * box["width"], box["y"] + 20)
    page.mouse.down()
    assert 320 < cycle_of(page) < 370
    page.mouse.move(0, 0)
    assert cycle_of(page) == 0


def test_the_picture_the_marks_and_the_counts_are_the_episodes(show, replay):
    page = show(replay)
    page.fill("#scrubber", "250")
    world = replay.env_at(250).world
    for piece in np.flatnonzero(world.carrier < 0):
        place = place_of(page, replay, 250, 10 + piece)
        assert colour_at(page, "#arena", **place) == (245, 235, 110)
    red, blue = world.events[:5, 0].sum(), world.events[5:, 0].sum()
    assert [standings_of(page)[team]["pick ups"] for team in ("red", "blue")] == [
        f"{red}",
        f"{blue}",
    ]
    steal = next(event for event in replay.events if event.name == "steals")
    x = page.evaluate("async (cycle) => (await player).timeline.xOf(cycle)", steal.cycle)
    mark = colour_at(page, "#timeline", int(x), 58 + 15 + 6)
    assert (max(mark) > 150, mark[0] > mark[2]) == (True, steal.agent.startswith("red"))


@pytest.mark.parametrize("device", [WIDE, PHONE, SIDEWAYS], ids=["wide", "phone", "sideways"])
def test_each_game_fits_and_a_clicked_agent_shows_its_sight(show, game, device, tmp_path):
    replay = Replay.load(recorded(tmp_path, game, max_cycles=20, width=400))
    page = show(replay, device, start=10)
    assert page.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"]
    for part in ("#arena", "#timeline", "#play", "#speed"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    before, arena = page.locator("#arena").screenshot(), page.locator("#arena")
    (arena.click if device is WIDE else arena.tap)(position=place_of(page, replay, 10, 3))
    assert page.input_value("#agent") == "3"
    gaps = np.hypot(*(replay.positions[10] - replay.positions[10, 3]).T)
    is_solid = replay.env_at(10).simulation.worlds.discs["solid"][0]
    assert rows_of(page, "details")["in sight"] == str(((gaps <= 70) & is_solid).sum() - 1)
    assert arena.screenshot() != before
    page.keyboard.press("Escape")
    assert arena.screenshot() == before


def test_an_address_and_a_message_are_drawn_and_listed(show, tmp_path):
    replay = Replay.load(recorded(tmp_path, "couriers", told="partner", max_cycles=60))
    world = replay.env_at(50).world
    speaker = int(world.said.any(axis=1).argmax())
    page = show(replay, start=50)
    written = page.evaluate("""async () => {
        const words = [], { prototype } = CanvasRenderingContext2D;
        prototype.fillText = (text) => words.push(text);
        (await player).arena.draw(50, [], []);
        return words;
    }""")
    addresses = [f"to {'ABCD'[depot]}" for depot in world.addresses if depot >= 0]
    assert written == [f"depot {letter}" for letter in "ABCD"] + addresses
    page.select_option("#agent", str(speaker))
    signs = " ".join("+" if bit > 0 else "-" for bit in world.said[speaker])
    assert addresses
    assert rows_of(page, "details")["says"] == signs


def test_a_tap_on_the_bare_floor_does_not_flash_the_arena(show, replay):
    page = show(replay, PHONE)
    box = page.locator("#arena").bounding_box()
    before = page.screenshot(clip=box)
    page.tap("#arena", position={"x": box["width"] / 2, "y": box["height"] - 2})
    # The page's screenshot is taken at once; an element's waits, and a flash may be over by then.
    is_unchanged = page.screenshot(clip=box) == before
    assert (page.input_value("#agent"), is_unchanged) == ("", True)


def test_a_finger_seeks_by_a_tap_or_sideways_but_not_as_it_scrolls(show, replay):
    page = show(replay, PHONE)
    box, session = page.locator("#timeline").bounding_box(), page.context.new_cdp_session(page)

    def swipe(dx, dy):
        for kind, k in (("touchStart", 0), *(("touchMove", k) for k in range(1, 6))):
            point = {"x": box["x"] + 150 + k * dx, "y": box["y"] + 30 + k * dy}
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return cycle_of(page)

    tapped, dragged = swipe(0, 0), swipe(12, 0)
    assert 100 < tapped < dragged - 100
    assert swipe(1, -15) == dragged


class Shouting(GatherersGame):
    def draw(self, world):
        words = {"status": MARKUP, "banner": MARKUP, "notes": {MARKUP: [MARKUP] * 10}}
        zones = [Zone((0, 0, 300, 300), RED, MARKUP)]
        words |= {"goal": MARKUP, "legend": [Mark(MARKUP)]}
        return Scene(zones=zones, scores=[Score(MARKUP, float("nan"))], **words)

    def describe_event(self, world, name, seat):
        return Story(MARKUP)


def test_names_stay_text(show, tmp_path):
    path = recorded(tmp_path, Shouting, {"red": PolicySpec("idle", label=MARKUP)})
    page = show(Replay.load(path), PHONE)
    page.keyboard.press("a")
    assert rows_of(page, "details").items() >= {("policy", MARKUP), (MARKUP, MARKUP)}
    assert page.text_content("#status") == f"{MARKUP} nan{MARKUP}cycle 0"
    page.keyboard.press("Escape")
    page.click("#next")
    for part in ("#goal", "#marks", "#story", "#table", "#facts"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert (page.locator("img").count(), page.evaluate("document.body.scrollWidth")) == (0, 320)
    page = show(Replay.load(edited(path, environment_id=MARKUP, game_class="")))
    assert page.title() == page.text_content("h1") == f"{MARKUP}, seed 0"


def test_a_focused_control_gets_its_keys(show, replay):
    page = show(replay)
    page.focus("#step")
    assert [after(page, key) for key in ("Space", "End", "a", "ArrowRight")] == [1, 1, 1, 2]
    page.focus("#speed")
    assert (after(page, "End"), page.input_value("#speed")) == (2, "32")
    page.select_option("#kind", label="steals")
    page.focus("#kind")
    assert (after(page, "a"), page.input_value("#kind")) == (2, "")  # "all events"
    assert after(page, "]") == min(event.cycle for event in replay.events if event.cycle > 2)
    page.focus("#scrubber")
    assert [after(page, key) for key in ("End", "Space", "a")] == [400] * 3
    assert (page.input_value("#agent"), page.text_content("#play")) == ("", "Play")
    page.get_by_role("button", name="blue_2").focus()
    page.keyboard.press("Space")
    assert (page.input_value("#agent"), page.text_content("#play")) == ("7", "Play")
    assert [after(page, key) for key in ("Home", "Escape", "Home")] == [400, 400, 0]
    page.focus("#scrubber")
    assert after(page, "Shift+ArrowRight") == 25
