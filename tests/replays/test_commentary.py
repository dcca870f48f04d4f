"""The standings, the facts and the stories of a replay."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots_env import (
    GatherersGame,
    PolicySpec,
    Replay,
    TagGame,
    UsageError,
    check_scenario,
    evaluate,
    tag_v0,
)
from bots_env.authoring import Mark, Outcome, Scene, Story, Zone
from bots_env.render.drawing.legend import goal_of, legend_of
from bots_env.replays.commentary import Commentary
from bots_env.scenarios.scenario import story_of
from docs.kicker import Kicker, KickerGame
from tests.replays.episodes import contents, edited, recorded, write

SAMPLES = Path(__file__).parents[1] / "samples"


def table_at(replay, cycle):
    """From the name of each row to its figures, by column."""
    replay.playback.seek(cycle)
    table = Commentary(replay.playback).table()
    return {group.name: dict(zip(table.columns, cells, strict=True)) for group, cells in table.rows}


def stories_of(replay):
    commentary = Commentary(replay.playback)
    for event in replay.events:
        replay.playback.seek(event.cycle)
        yield event, commentary.story(event.name, replay.settings.seats.index(event.agent))


@settings(max_examples=12)
@given(st.sampled_from(["tag", "friendly"]), st.integers(1, 120), st.integers(0, 99))
def test_the_standings_at_a_cycle_are_an_evaluation_that_ends_there(
    tmp_path_factory, game, cycle, seed
):
    bots = {"agent_1": (random := PolicySpec("random")), "agent_4": random}
    rules = {"seed": seed, "width": 150, "height": 150, "vary": {"n_agents": [5, 9]}}
    replay = Replay.load(
        recorded(tmp_path_factory.mktemp(game), game, bots, max_cycles=120, **rules)
    )
    result = evaluate(game, bots, episodes=1, max_cycles=cycle, **rules)
    rows = table_at(replay, cycle)
    assert rows["2 x random"]["reward"] == f"{result.of_policy('random')[0]:z.3f}"
    agents = [name for name in rows if name.startswith("agent_")]
    seats = [replay.settings.seats.index(name) for name in agents]
    rewards = result.averages["reward"][0, seats]
    assert sorted(seats) == np.flatnonzero(result.present[0]).tolist()
    assert [rows[name]["reward"] for name in agents] == [f"{each:z.3f}" for each in rewards]
    assert (np.diff(rewards) <= 1e-9).all()
    for name, counts in result.events.items():
        assert rows["all agents"][name.replace("_", " ")] == str(counts.sum())


def test_a_figure_says_whose_it_is(tmp_path):
    text = str(Replay.load(recorded(tmp_path / "a", "tag", max_cycles=300)))
    assert text.endswith("final reward per agent per cycle: 0.000 for 12 x tagger")
    replay = Replay.load(recorded(tmp_path / "b", "gatherers", max_cycles=300))
    red, blue = replay.scores
    assert str(replay).endswith(f"red {red}, blue {blue}\nmargin, red - blue: {red - blue:+}")


def test_a_teams_score_is_in_no_agents_row_and_deliveries_rank_those(tmp_path):
    replay = Replay.load(recorded(tmp_path, "couriers", {"agent_0": "idle"}, max_cycles=400))
    rows = table_at(replay, 400)
    assert rows["all agents"]["score"] == rows["all agents"]["deliveries"] == f"{replay.payoff:.0f}"
    assert list(rows)[:3] == ["all agents", "3 x courier", "1 x idle"]
    assert {figures["score"] for figures in list(rows.values())[1:]} == {""}
    deliveries = [int(figures["deliveries"]) for figures in list(rows.values())[3:]]
    assert deliveries == sorted(deliveries, reverse=True) != deliveries[::-1]


def test_the_team_that_leads_now_is_first(tmp_path):
    replay = Replay.load(recorded(tmp_path, bots={"red": "idle"}, max_cycles=400))
    for cycle in (200, 400):
        rows, (red, blue) = table_at(replay, cycle), replay.env_at(cycle).world.scores
        scores = [(name, figures["score"]) for name, figures in rows.items()]
        assert scores[:2] == [("blue", str(blue)), ("red", str(red))]
        assert scores[2] == ("blue: 5 x gatherer", str(blue))


class Counted(KickerGame):
    payoff_name = "kicks"


def test_a_measure_of_each_agent_is_ranked_and_averaged(tmp_path):
    replay = Replay.load(recorded(tmp_path, Counted, {"kicker": Kicker}, max_cycles=200))
    kicks, rows = replay.env_at(150).world.measures[:, 0], table_at(replay, 150)
    assert float(rows["all agents"]["kicks"]) == pytest.approx(kicks.mean(), abs=0.005)
    assert [int(row["kicks"]) for row in list(rows.values())[2:]] == sorted(kicks, reverse=True)


@pytest.mark.parametrize("version", [1, 2])
def test_each_stored_version_has_the_standings_of_any_cycle(version):
    replay = Replay.load(SAMPLES / f"tag-v{version}.replay.npz")
    expected = json.loads((SAMPLES / f"tag-v{version}-contents.json").read_bytes())
    rows = table_at(replay, 100)
    returns = [100 * float(rows[seat]["reward"]) for seat in replay.line_up]
    assert returns == pytest.approx(expected["returns_at_100"], abs=0.05)
    assert table_at(replay, 150)["4 x tagger"]["reward"] == f"{expected['policies']['tagger']:.3f}"


@pytest.mark.parametrize(("version", "column"), [(1, "final reward"), (2, "reward")])
def test_what_cannot_be_played_again_has_its_rewards_or_says_that_they_are_final(
    version, column, tmp_path
):
    header, arrays = contents(SAMPLES / f"tag-v{version}.replay.npz")
    header["settings"]["max_acceleration"] = 0.9
    rows = table_at(Replay.load(write(tmp_path / "a.npz", header, arrays)), 100)
    assert rows["agent_2"][column] == (
        "-0.412" if version == 2 else f"{header['returns'][2] / 150:.3f}"
    )


class Hidden(GatherersGame):
    undrawn = ("agents.potential",)

    def team_outcome(self, world):
        worth = world.read(world._state.agents["potential"]).reshape(-1, 2, 5).sum(axis=2)
        return Outcome(worth, np.zeros(worth.shape))


def test_a_score_that_the_file_lacks_is_given_as_the_final_one(tmp_path):
    path = recorded(tmp_path, Hidden)
    for replay in map(Replay.load, (path, edited(path, game_class="gone:Hidden"))):
        assert table_at(replay, 5)["red"]["final score"] == f"{replay.scores[0]:.2f}"


class Rated(GatherersGame):
    def team_outcome(self, world):
        rates = [[score / int(world.cycle[0]) for score in row] for row in world.scores.tolist()]
        return Outcome(np.array(rates) * 1000, np.zeros((len(rates), 2)))


def test_a_game_need_have_no_score_before_it_has_begun(tmp_path):
    replay = Replay.load(recorded(tmp_path, Rated, max_cycles=200))
    scores = [table_at(replay, cycle)["red"]["score"] for cycle in (0, 200)]
    assert scores == ["", f"{replay.scores[0]:.0f}"]


class ByScore(GatherersGame):
    payoff_name = "score"


def test_the_result_has_every_team_though_one_is_mixed(tmp_path):
    bots = {"red": "raider", "red_0": "gatherer"}
    replay = Replay.load(recorded(tmp_path, ByScore, bots, max_cycles=400))
    label, figures = Commentary(replay.playback).facts()[-1]
    assert label == "payoff, final score"
    assert set(figures.split("; ")) == set(map("{} for {}".format, replay.scores, ("red", "blue")))


def test_a_crowd_has_a_row_for_each_of_its_leaders(tmp_path):
    replay = Replay.load(recorded(tmp_path, "friendly", n_agents=120, max_cycles=5))
    assert len(table_at(replay, 5)) == 102
    assert "leading 100 of 120" in Commentary(replay.playback).table().note


def test_each_tag_in_a_crowd_is_told_alike_by_both_of_its_agents(tmp_path):
    rules = {"n_agents": 60, "n_it": 30, "width": 110, "height": 110, "wait_cycles": 0}
    replay = Replay.load(recorded(tmp_path, "tag", {"agent": "random"}, **rules))
    pairs, names = {"tags": set(), "times_tagged": set()}, replay.settings.seats
    for event, (text, (seat, other)) in stories_of(replay):
        order = 1 if event.name == "tags" else -1
        assert text == " tags ".join([event.agent, names[other]][::order])
        pairs[event.name].add((event.cycle, seat, other))
    assert len(pairs["tags"]) > 500
    assert pairs["tags"] == {(cycle, other, seat) for cycle, seat, other in pairs["times_tagged"]}


def test_a_courier_is_said_to_deliver_where_its_parcel_was_addressed_or_elsewhere(tmp_path):
    bots = {"agent_0": "random"}
    replay = Replay.load(recorded(tmp_path, "couriers", bots, told="partner", max_cycles=600))
    addresses, kinds = {}, set()
    for event, story in stories_of(replay):
        depot = story.text.partition("depot ")[2][0]
        if event.name == "pick_ups":
            addresses[event.agent] = depot
        assert (depot != addresses[event.agent]) == (event.name == "misdeliveries")
        kinds.add(event.name)
    assert len(kinds) == 3


class Whistling(TagGame):
    event_names = (*TagGame.event_names, "blown_whistles")

    def draw(self, world):
        return Scene(colours=np.where(world.is_it[:, None], (250, 0, 0), (0, 0, 250)))


def test_a_subclass_inherits_neither_a_legend_for_its_own_picture_nor_words_for_its_own_events():
    game, env = Whistling(), tag_v0.parallel_env()
    env.reset(seed=0)
    scene = game.draw(env.world)
    assert story_of(game, env.world, "blown_whistles", 2).text == "agent_2: blown whistles"
    assert goal_of(game, scene) == "Each agent tries for the most reward."
    marks = [(meaning, sample[0].colour) for meaning, sample in legend_of(scene, env.world)]
    assert marks[:2] == [("An agent", (0, 0, 250)), ("An agent", (250, 0, 0))]


def test_what_a_legend_leaves_out_gets_a_few_plain_lines():
    env = tag_v0.parallel_env()
    env.reset(seed=0)
    scene = TagGame().draw(env.world)

    def added(**changes):
        before, after = (
            legend_of(s, env.world) for s in (scene, dataclasses.replace(scene, **changes))
        )
        return [entry.meaning for entry in after if entry not in before]

    assert added(colours=(1, 2, 3), arrows=[(0, 1)]) == ["An agent", "From one disc to another"]
    assert added(colours=np.arange(36).reshape(12, 3)) == ["An agent, in one of many colours"]
    zones = [Zone((k, 0, k + 1, 1), (k, 0, 0), f"cell {k}") for k in range(64)]
    assert (added(zones=zones[:1]), added(zones=zones)) == (
        ["cell 0"],
        ["A zone, in one of many colours"],
    )


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"ranking_event": "tag"}, "ranking_event.*Did you mean 'tags'"),
        ({"describe_event": lambda *_: "a tag"}, "must return a Story"),
        ({"describe_event": lambda *_: Story("a tag", [12])}, "discs from 0 to 11"),
        ({"draw": lambda *_: Scene(legend={"It": (1, 2, 3)})}, "list of Marks"),
        ({"draw": lambda *_: Scene(legend=[Mark("It", shape="disc")])}, "Unknown shape 'disc'"),
        ({"draw": lambda *_: Scene(legend=[Mark("It", "red")])}, "Mark.*colour"),
    ],
)
def test_a_wrong_declaration_is_refused(members, reason, monkeypatch):
    monkeypatch.setitem(globals(), "Wrong", None)

    def check():
        globals()["Wrong"] = type("Wrong", (TagGame,), {"__module__": __name__, **members})
        check_scenario(globals()["Wrong"], cycles=60, width=80, height=80)

    with pytest.raises(UsageError, match=reason):
        check()


def test_a_recoloured_scene_loses_what_its_legend_said_of_the_discs():
    env = tag_v0.parallel_env()
    env.reset(seed=0)
    scene = TagGame().draw(env.world)
    assert dataclasses.replace(scene, banner="Go").legend == scene.legend
    swapped = dataclasses.replace(scene, colours=scene.colours[::-1])
    meanings = [entry.meaning for entry in legend_of(swapped, env.world)]
    assert meanings[:3] == ["In the plot: the tags of all agents so far", "An agent", "An agent"]
    own = [Mark("Mine", (1, 2, 3))]
    assert dataclasses.replace(scene, colours=(1, 2, 3), legend=own).legend == own
    assert dataclasses.replace(Scene(legend=own), colours=(1, 2, 3)).legend == own


def test_an_absent_seat_earns_nothing_in_the_file(tmp_path):
    playback = Replay.load(recorded(tmp_path, "tag", vary={"n_agents": [5]})).playback
    rewards = playback.track_of("rewards")
    assert (rewards[1:, :5].all(), rewards[:, 5:].any()) == (True, False)
