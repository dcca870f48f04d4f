import html.parser
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from PIL import Image

from bots_env import PolicySpec, Replay, UsageError, evaluate, tournament, watch
from tests.replays.episodes import recorded

NAME = "<b>$a_$</b>&"


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    bots = {"red": PolicySpec("raider", label=NAME)}
    return Replay.load(recorded(tmp_path_factory.mktemp("replays"), bots=bots))


class Parsed(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.words = {}, ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] = dict(attributes)

    def handle_data(self, data):
        self.words += data


@pytest.mark.parametrize("figure", ["paths", "time"])
def test_each_game_has_figures_on_a_light_ground(game, figure, tmp_path):
    Replay.load(recorded(tmp_path, game, max_cycles=8)).export(tmp_path / "a.PNG", figure=figure)
    with Image.open(tmp_path / "a.PNG") as image:
        grey = np.asarray(image.convert("L"))
    assert np.median(grey) == 255
    assert (grey < 200).mean() > 0.01


def test_the_time_figure_is_dark_where_a_team_has_been(tmp_path):
    def pushing(observations):
        return np.broadcast_to([1, -1, 0], (*observations.shape[:-1], 3))

    path = recorded(tmp_path, "tag", {"agent": pushing}, max_cycles=900, max_speed=1)
    Replay.load(path).export(tmp_path / "a.png", figure="time", start=600)
    with Image.open(tmp_path / "a.png") as image:
        dark = 255 - np.asarray(image.convert("L"))[80:-80, 60:700]
    assert dark[:150, -200:].mean() > 5 * dark[-300:, :300].mean()


def test_a_name_stays_text_in_an_svg(replay, tmp_path):
    replay.export(tmp_path / "a.svg", figure="time")
    texts = ET.parse(tmp_path / "a.svg").iter("{http://www.w3.org/2000/svg}text")
    assert f"red: 5 x {NAME}" in [text.text for text in texts]


def test_a_pdf_has_no_type_3_font_and_a_still_has_the_size_asked_for(replay, tmp_path):
    replay.export(tmp_path / "a.pdf", start=90)
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()
    replay.export(tmp_path / "a.png", start=40, stop=40, size=1200)
    with Image.open(tmp_path / "a.png") as image:
        assert image.width == 1200


def test_a_video_has_the_frames_that_watching_gives(replay, tmp_path):
    replay.export(tmp_path / "a.gif", start=10, size=200, every=40)
    keywords = {"record": tmp_path / "b.gif", "record_size": 200, "record_every": 10}
    watch("gatherers", {"red": "raider"}, seed=0, max_cycles=90, **keywords)
    with Image.open(tmp_path / "a.gif") as ours, Image.open(tmp_path / "b.gif") as live:
        assert ours.n_frames == 3
        ours.seek(2), live.seek(9)
        one, other = (np.asarray(image.convert("RGB"), int) for image in (ours, live))
    assert (np.abs(one - other) > 40).mean() < 0.002  # an eye may look another way


@pytest.mark.parametrize(
    ("name", "keywords", "reason"),
    [
        ("a.txt", {}, "must end in .html, .gif"),
        ("a.html", {"figure": "time"}, "figure is for .png"),
        ("a.png", {"every": 2}, "every is for .gif"),
        ("a.png", {"figure": "path"}, "Did you mean 'paths'"),
        ("a.html", {"start": 90}, "start must be from 0 to 89"),
        ("a.svg", {"start": 5, "stop": 4}, "stop must be from 5 to 90"),
        ("no/a.html", {}, "Cannot write"),
    ],
)
def test_what_would_have_no_effect_is_refused(replay, tmp_path, name, keywords, reason):
    with pytest.raises(UsageError, match=reason):
        replay.export(tmp_path / name, **keywords)
    assert not any(tmp_path.iterdir())


def test_a_notebook_gets_the_player_in_a_frame_unless_it_is_too_large(
    replay, tmp_path, monkeypatch
):
    replay.export(tmp_path / "a.html")
    frame = Parsed(replay._repr_html_()).tags
    assert list(frame) == ["iframe"]
    assert frame["iframe"]["srcdoc"] == (tmp_path / "a.html").read_text("utf-8")
    monkeypatch.setattr("bots_env.replays.html._NOTEBOOK_POINTS", 1000)
    assert re.search(r'too large.*1,820.*export\("replay.html"\)', replay._repr_html_())
    monkeypatch.setattr("bots_env.replays.html.MAX_POINTS", 1000)
    assert 'export("replay.html", stop=49)' in replay._repr_html_()
    replay.export(tmp_path / "replay.html", stop=49)
    with pytest.raises(UsageError, match="50 cycles of this replay"):
        replay.export(tmp_path / "b.html")


def test_results_are_tables_in_a_notebook_and_names_stay_text():
    short = {"episodes": 2, "max_cycles": 30}
    named = {"red_0": PolicySpec("raider", label=NAME)}
    for result, figure in (
        (evaluate("gatherers", named, **short), "Deliveries"),
        (tournament("tag", {NAME: "tagger", "idle": "idle"}, **short), "one \\ the others"),
    ):
        parsed = Parsed(result._repr_html_())
        assert ("table" in parsed.tags, "b" in parsed.tags) == (True, False)
        assert NAME in parsed.words
        assert figure in parsed.words
