import re
import sys
from pathlib import Path

import pygame
import pytest
from PIL import Image

from bots_baselines.cli import main
from bots_env.render import window
from bots_env.viewer import live as viewer


@pytest.fixture
def watch(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    yield lambda flags: (main(["watch", *flags.split()]), *capsys.readouterr())
    pygame.quit()


def test_with_no_display_it_says_so_and_prints_the_result(watch, caplog):
    status, out, _ = watch("gatherers --n-red 8 --n-blue 2 --seed 11")
    assert status == 0
    assert re.fullmatch(r"Red wins after \d+ cycles: red has 10 and blue 0 .* \(seed 11\)\n", out)
    assert "no display" in caplog.text


def test_the_printed_seed_repeats_the_match(watch):
    _, first, _ = watch("friendly --max-cycles 50")
    seed = re.search(r"seed (\d+)", first)[1]
    assert watch(f"friendly --max-cycles 50 --seed {seed}")[1] == first


def test_an_untouched_window_ends_by_itself_with_the_same_result(watch, monkeypatch):
    flags = "friendly --max-cycles 4 --seed 0"
    _, unseen, _ = watch(flags)
    monkeypatch.setattr(window, "has_display", pygame.display.get_init)
    monkeypatch.setattr(viewer, "LINGER_FRAMES", 1)
    assert watch(flags)[:2] == (0, unseen)


def test_a_line_up_may_mix_names_and_modules(watch):
    Path("watched_policy.py").write_text(
        "import numpy as np\n"
        "shapes = []\n"
        "def act(seen):\n"
        "    shapes.append(seen.shape[:2])\n"
        "    return np.zeros((*seen.shape[:2], 3))\n"
    )
    assert watch("gatherers --red idle,watched_policy:act --blue raider --max-cycles 3")[0] == 0
    assert sys.modules.pop("watched_policy").shapes == [(1, 4)] * 3


def test_a_recording_can_be_smaller_and_skip_cycles_but_keeps_the_last(watch):
    status, out, _ = watch(
        "friendly --max-cycles 7 --record a.gif --record-size 200 --record-every 3"
    )
    assert (status, out.splitlines()[-1]) == (0, "Wrote a.gif")
    with Image.open("a.gif") as gif:
        assert (gif.size, gif.n_frames) == ((200, 200), 4)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("gatherers --play red0", "Did you mean 'red_0'? Valid: red_0, red_1"),
        ("gatherers --play red_0", "needs a window"),
        ("gatherers --red gathrer", "Did you mean 'gatherer'"),
        ("friendly --max-cycles None", "set max_cycles"),
        ("friendly --max-cycles None --record a.gif", "set max_cycles"),
        ("friendly --seed -1", "seed must be"),
        ("friendly --record a.gif --record-size 5", "record_size must be"),
        ("friendly --record a.gif --record-every 0", "record_every must be"),
    ],
)
def test_a_mistake_is_named(watch, flags, cause):
    status, out, err = watch(flags)
    assert (status, out, list(Path().iterdir())) == (2, "", [])
    assert cause in err
