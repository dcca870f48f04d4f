"""What the player tells someone who has never seen the game."""

import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from bots_env import PolicySpec, Replay, evaluate
from bots_env.render.drawing.legend import EVENT_COLOUR
from bots_env.scenarios.scene import WHITE, Scene
from docs.kicker import Kicker, KickerGame
from tests.browser.pages import PHONE, SIDEWAYS, WIDE, after, place_of, rows_of, standings_of
from tests.replays.episodes import recorded

SAMPLES = Path(__file__).parents[1] / "samples"
LONG = "runs/2027-01-01/" + "a_very_long_name_of_a_run_" * 6 + "policy.npz"
LAPTOP = {"viewport": {"width": 1024, "height": 600}}
CYCLES = 300


class Unexplained(KickerGame):
    def draw(self, world):
        return Scene([(200, 0, 0)] * 4 + [(0, 200, 0)] * 6)


GAMES = {
    "friendly": ("friendly", {"agent_0": "random"}, {}),
    "gatherers": ("gatherers", {"red": "raider", "red_0": "gatherer"}, {"n_obstacles": 2}),
    "tag": ("tag", {"agent_0": "dodger"}, {"width": 200, "height": 200}),
    "couriers": ("couriers", {"agent_0": "random"}, {"told": "partner"}),
    "kicker": (KickerGame, {"kicker": Kicker, "kicker_0": "random"}, {}),
    "unexplained": (Unexplained, {"kicker": Kicker, "kicker_0": "random"}, {}),
}


@pytest.fixture(scope="module", params=GAMES)
def played(request, tmp_path_factory):
    """An evaluation of one episode, in which the first seat has a long label, and its replay."""
    game, bots, rules = GAMES[request.param]
    first = next(seat for seat in bots if seat.endswith("_0"))
    bots = bots | {first: PolicySpec(bots[first], label=LONG)}
    folder = tmp_path_factory.mktemp(request.param)
    result = evaluate(game, bots, episodes=1, max_cycles=CYCLES, replays=folder, **rules)
    return result, Replay.load(result.replays[0])


def ringed(page, replay, cycle, colour, gap):
    """The agents that have most of a ring of a colour, `gap` pixels outside them."""
    read = """async (canvas, [places, gap]) => {
        const far = (await player).arena.radius + gap, pen = canvas.getContext("2d");
        return places.map(({ x, y }) => [...Array(24).keys()].map((k) =>
            pen.getImageData(x + far * Math.cos(k), y + far * Math.sin(k), 1, 1)
        ).map(({ data }) => [...data.slice(0, 3)]));
    }"""
    places = [place_of(page, replay, cycle, seat) for seat in range(len(replay.line_up))]
    pixels = np.array(page.locator("#arena").evaluate(read, [places, gap]))
    shares = (np.abs(pixels - colour) < 25).all(axis=2).mean(axis=1)
    return {name for name, share in zip(replay.line_up, shares, strict=True) if share > 0.3}


def test_the_legend_has_a_goal_and_each_colour_that_is_drawn(show, played):
    _, replay = played
    legend = show(replay).get_by_role("region", name="Legend")
    expect(legend.locator("#goal")).to_have_text(re.compile(r"^[A-Z][^.]{20,}\.$"))
    shown = legend.locator("line").evaluate_all("(all) => all.map((l) => l.getAttribute('stroke'))")
    for cycle in range(0, CYCLES, 10):
        replay.playback.seek(cycle)
        scene = replay.playback.scene()
        colours = [
            *np.asarray(scene.colours),
            *(part.colour for part in (*scene.zones, *scene.scores)),
        ]
        assert {"rgb({},{},{})".format(*colour) for colour in colours} <= set(shown)


def test_the_standings_follow_the_cycle_and_end_as_the_evaluation_does(show, played):
    result, replay = played
    page = show(replay)
    at_first = standings_of(page)
    after(page, "End")
    rows = standings_of(page)
    assert rows != at_first
    for seat, name in enumerate(replay.line_up):
        for event, counts in result.events.items():
            assert rows[name][event.replace("_", " ")] == str(counts[0, seat])
    if result.payoff == "reward":
        for policy, figures in result.policies.items():
            name = f"{list(result.line_up.values()).count(policy)} x {policy}"
            assert rows[name]["reward"] == f"{figures['reward'].mean:z.3f}"
            expect(page.locator("#facts")).to_contain_text(f"{rows[name]['reward']} for {name}")
    elif result.payoff == "margin":
        assert [int(rows[team]["score"]) for team in ("red", "blue")] == result.scores[0].tolist()
    else:
        assert int(rows["all agents"]["score"]) == result.payoffs[0]


def test_choosing_a_row_selects_its_agents(show, played):
    result, replay = played
    page, policy = show(replay), list(result.line_up.values())[1]
    own = {seat for seat, label in result.line_up.items() if label == policy}
    row = page.get_by_role("row", name=f"{len(own)} x {policy}")
    row.get_by_role("cell").last.click()
    expect(row.get_by_role("button")).to_have_attribute("aria-pressed", "true")
    assert ringed(page, replay, 0, WHITE, 4) == own
    assert set(page.locator("tr.chosen button").all_text_contents()[1:]) == own
    row.click()
    assert ringed(page, replay, 0, WHITE, 4) == set()


def test_each_stop_of_a_kind_says_who_did_what_and_marks_them(show, played):
    result, replay = played
    page = show(replay)
    keys = page.get_by_role("region", name="Keys").text_content()
    assert ("event" in keys) == bool(result.events) == bool(page.locator("#next").count())
    for kind in result.events:
        page.select_option("#kind", label=kind.replace("_", " "))
        page.fill("#scrubber", "0")
        events = [event for event in replay.events if event.name == kind]
        cycles = sorted({event.cycle for event in events})
        assert cycles
        for number, cycle in enumerate(cycles[:4], 1):
            assert after(page, "]") == cycle
            story = page.text_content("#story")
            assert story.endswith(f"({number} of {len(cycles)}).")
            named = set(re.findall(r"[a-z]+_\d+", story))
            assert named >= {event.agent for event in events if event.cycle == cycle}
            assert ringed(page, replay, cycle, EVENT_COLOUR, 8) == named


def test_a_part_says_so_and_the_time_line_has_numbers(show, played):
    _, replay = played
    assert "part" not in show(replay).text_content("h1")
    page = show(replay, start=100, stop=200)
    assert page.title().endswith("a part, cycles 100 to 200 of 300")
    assert page.text_content("h1") == page.title()
    numbers = page.locator("#numbers span").all_text_contents()
    assert (numbers[:2], numbers[-1]) == (["cycle", "100"], "200")
    box = page.locator("#numbers").get_by_text(numbers[3]).bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] - 5)
    assert page.input_value("#scrubber") == numbers[3]


@pytest.mark.parametrize(
    "device", [WIDE, LAPTOP, PHONE, SIDEWAYS], ids=["wide", "laptop", "phone", "sideways"]
)
def test_all_of_the_panel_can_be_read(show, played, device):
    page = show(played[1], device)
    if "is_mobile" not in device:
        expect(page.get_by_role("columnheader", name="Policy")).to_be_in_viewport()
    page.select_option("#agent", "0")
    assert rows_of(page, "details")["policy"] == LONG
    too_wide = (
        "(all) => all.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.outerHTML)"
    )
    assert (
        page.locator("html, aside, aside :not(select, option, svg *)").evaluate_all(too_wide) == []
    )
    assert page.locator("#side").bounding_box()["height"] >= 300
    for last in ("#marks li", "#table tr", "#facts dd", "#details dd"):
        part = page.locator(last).last
        part.evaluate("(part) => part.scrollIntoView({ block: 'center' })")
        part.hover(timeout=3000)  # which fails if anything covers it
        expect(part).to_be_in_viewport(ratio=0.95)
        if device is not PHONE:
            expect(page.locator("#arena")).to_be_in_viewport(ratio=0.95)


def test_a_row_can_be_chosen_while_the_order_changes(show, tmp_path):
    page = show(Replay.load(recorded(tmp_path, "friendly", {"agent_5": "random"})))
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    page.click("#play")
    row, order = page.get_by_role("button", name="agent_5", exact=True), list(standings_of(page))
    expect(page.get_by_role("rowheader", name="agent_5 random")).to_be_visible()
    row.hover()
    page.clock.run_for(1000)
    assert list(standings_of(page)) == order
    row.focus()
    page.mouse.move(0, 0)
    page.clock.run_for(1000)
    assert list(standings_of(page)).index("agent_5") != order.index("agent_5")
    page.keyboard.press("Enter")
    assert page.input_value("#agent") == "5"


def test_on_a_phone_a_chosen_row_brings_the_picture_back(show, replay):
    page = show(replay, PHONE)
    page.get_by_role("button", name="blue_2").tap()
    expect(page.locator("#arena")).to_be_in_viewport(ratio=1)


def test_agents_go_by_their_names(show, tmp_path):
    replay = Replay.load(recorded(tmp_path / "a", "friendly"))
    page, friends = show(replay, start=80), replay.env_at(80).world.friend
    page.select_option("#agent", str(friends.argmax()))
    assert rows_of(page, "details")["friend"] == f"agent_{friends.max()}"
    replay = Replay.load(recorded(tmp_path / "b", "tag"))
    it = replay.env_at(0).world.is_it.argmax()
    expect(show(replay).locator("#status")).to_contain_text(f"it: agent_{it}")


@pytest.mark.parametrize(
    ("name", "row", "column", "figure"),
    [("gatherers", "blue", "score", "1"), ("tag", "4 x tagger", "reward", "-0.100")],
)
def test_a_replay_of_version_1_gets_it_all(show, name, row, column, figure):
    page = show(Replay.load(SAMPLES / f"{name}-v1.replay.npz"))
    expect(page.get_by_role("region", name="Legend")).to_contain_text("An agent")
    after(page, "]")
    expect(page.locator("#story")).to_contain_text(re.compile(r"_\d (picks up food|tags agent_\d)"))
    after(page, "End")
    assert standings_of(page)[row][column] == figure
