import gc
import importlib.util
import re
import subprocess
import tracemalloc
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from bots_env import UsageError, gatherers_v0, watch
from bots_env.render.video import writing_video
from bots_env.scenarios.gatherers import GatherersGame


def true_frames(cycles):
    bots = {"red": "gatherer", "blue": "gatherer"}
    env = gatherers_v0.parallel_env(render_mode="rgb_array", bots=bots)
    env.reset(seed=3)
    yield env.render()
    for _ in range(cycles):
        env.step({})
        yield env.render()


def read_gif(path):
    with Image.open(path) as gif:
        frames = ImageSequence.Iterator(gif)
        return [(np.array(frame.convert("RGB")), frame.info["duration"]) for frame in frames]


def read_mp4(path, side):
    """Its frames and its seconds. imageio's reader leaves its pipes open if ffmpeg ends first."""
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24"]
    done = subprocess.run([*command, "-"], capture_output=True, check=True)
    assert f" {side}x{side}".encode() in done.stderr
    seconds = float(re.search(rb"Duration: 00:00:([\d.]+)", done.stderr)[1])
    return np.frombuffer(done.stdout, np.uint8).reshape(-1, side, side, 3), seconds


def test_a_gif_shows_the_match_at_its_true_speed(tmp_path):
    watch(GatherersGame(max_cycles=15), seed=3, record=tmp_path / "match.gif")
    frames, durations = zip(*read_gif(tmp_path / "match.gif"), strict=True)
    for frame, truth in zip(frames, true_frames(15), strict=True):
        assert np.abs(frame - truth.astype(np.int16)).mean() < 0.2
    assert sum(durations[:-1]) == 500


def test_a_gif_may_stand_still(tmp_path):
    still = np.full((10, 12, 3), 77, np.uint8)
    with writing_video(tmp_path / "still.gif", (12, 10), 30) as add:
        for _ in range(3):
            add(still)
    assert np.array_equal([frame for frame, _ in read_gif(tmp_path / "still.gif")], [still] * 3)


def test_an_mp4_shows_the_match(tmp_path):
    watch(GatherersGame(max_cycles=5), seed=3, record=tmp_path / "match.mp4")
    frames, _ = read_mp4(tmp_path / "match.mp4", 700)
    for frame, truth in zip(frames, true_frames(5), strict=True):
        assert np.abs(frame - truth.astype(np.int16)).mean() < 3


@pytest.mark.parametrize("name", ["long.gif", "long.mp4"])
def test_memory_does_not_grow_with_the_length(tmp_path, name):
    noise = np.random.default_rng(0).integers(0, 2, (2, 100, 100, 3), np.uint8) * 255
    with writing_video(tmp_path / name, (100, 100), 30) as add:
        add(noise[0])
        add(noise[1])
        tracemalloc.start()
        for k in range(100):
            add(noise[k % 2].copy())
        kept, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert kept < 10 * noise[0].nbytes


@pytest.mark.parametrize("name", ["old.gif", "old.mp4"])
def test_ctrl_c_leaves_no_partial_file_and_spares_the_old_one(tmp_path, name):
    def interrupt(observations):
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        watch(GatherersGame(), {"red": interrupt}, record=tmp_path / name, overwrite=True)
    assert [(path.name, path.read_text("utf-8")) for path in tmp_path.iterdir()] == [(name, "old")]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent/a.gif", "Cannot write"), ("a.avi", ".gif or .mp4"), ("a.mp4", "`video` extra")],
)
def test_what_cannot_be_recorded_is_refused_before_the_match(tmp_path, monkeypatch, name, cause):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if "ffmpeg" in name else find_spec(name)
    )
    calls = []
    with pytest.raises(UsageError, match=cause):
        watch(GatherersGame(), {"red": calls.append}, record=tmp_path / name)
    assert (calls, list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize("frames", [1, 5000], ids=["at the end", "midway"])
def test_a_failure_of_ffmpeg_is_reported(tmp_path, frames):
    def write():
        with writing_video(tmp_path / "odd.mp4", (11, 11), 30) as add:
            for _ in range(frames):
                add(np.zeros((11, 11, 3), np.uint8))

    with pytest.raises(UsageError, match="ffmpeg failed"):
        write()
    gc.collect()  # a pipe that was left open would warn
    assert list(tmp_path.iterdir()) == []


def test_an_mp4_that_skips_cycles_keeps_the_duration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("-odd name").mkdir()
    watch("tag", max_cycles=56, record="-odd name/a.mp4", record_size=110, record_every=7)
    frames, seconds = read_mp4(tmp_path / "-odd name/a.mp4", 110)
    assert (len(frames), seconds) == (9, pytest.approx(9 * 7 / 30, abs=0.01))
