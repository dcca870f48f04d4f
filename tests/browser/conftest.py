import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from bots_env import Replay
from tests.browser.pages import WIDE
from tests.replays.episodes import recorded

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "Install chromium, or name such a browser in CHROMIUM."
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    return Replay.load(recorded(tmp_path_factory.mktemp("replays"), max_cycles=400))


@pytest.fixture
def show(browser, tmp_path):
    """Opens a player. At the end, no page may have asked for anything or complained."""
    path, requests, complaints, pages = tmp_path / "player.html", set(), [], []

    def open_page(replay, device=WIDE, **span):
        if isinstance(replay, str):
            path.write_text(replay, "utf-8")
        else:
            replay.export(path, overwrite=True, **span)
        pages.append(page := browser.new_page(**device))
        page.on("request", lambda request: requests.add(request.url))
        page.on("console", lambda said: complaints.extend([said] * (said.type == "error")))
        for kind in ("pageerror", "dialog"):
            page.on(kind, complaints.append)
        page.goto(path.as_uri())
        expect(page.frames[-1].locator("#status")).to_contain_text("cycle")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert (requests, complaints) == ({path.as_uri()}, [])
