"""A real Jupyter kernel shows two replays, and the browser gets what it put out."""

import re

import nbformat
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from tests.browser.pages import cycle_of

CELLS = (
    "from bots_env import Replay, evaluate\n"
    "def replay(game, **rules):\n"
    "    return Replay.load(evaluate(game, episodes=1, replays=game, **rules).replays[0])",
    "replay('tag')",
    "replay('gatherers')",
    "replay('friendly', max_cycles=20_000)",
)


def test_two_replays_of_a_notebook_play_independently(show, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, CELLS)])
    NotebookClient(notebook, kernel_name="python3").execute(cwd=str(tmp_path))
    body, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
    page = show(f'<!doctype html><meta charset="utf-8">{body}')
    expect(page.get_by_text("This replay is too large to embed")).to_contain_text("replay.export")

    tag, gatherers = (frame.content_frame() for frame in page.query_selector_all("iframe"))
    assert (tag.title(), gatherers.title()) == ("bots/tag_v0, seed 0", "bots/gatherers_v0, seed 0")
    for playing, waiting in ((tag, gatherers), (gatherers, tag)):
        still = cycle_of(waiting)
        playing.click("#play")
        expect(playing.locator("#when")).to_have_text(re.compile(r"cycle \d\d"))
        page.keyboard.press("Space")
        expect(playing.locator("#play")).to_have_text("Play")
        assert (cycle_of(waiting), waiting.text_content("#play")) == (still, "Play")
