import io
import json
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots_env import RecordReplays, Replay, UsageError, tag_v0
from bots_env.render.drawing.camera import Camera
from bots_env.replays import file
from bots_env.replays.replay import playback_to_draw
from tests.replays.episodes import contents, edited, recorded, write

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return [
        recorded(tmp_path_factory.mktemp(game), game, max_cycles=12, **more)
        for game, more in (
            ("gatherers", {"vary": {"n_blue": [2]}, "width": 150, "height": 150}),
            ("friendly", {"n_agents": 6, "width": 100, "height": 100}),
            ("tag", {"n_agents": 4}),
        )
    ]


def test_version_1_opens_whole(tmp_path):
    replay = Replay.load(SAMPLES / "gatherers-v1.replay.npz")
    expected = json.loads((SAMPLES / "replay-v1-contents.json").read_bytes())
    for name in ("environment_id", "seed", "episode", "line_up", "length", "payoff", "drawn"):
        assert getattr(replay, name) == expected[name]
    assert [list(event) for event in replay.events] == expected["events"]
    present = ~np.isnan(replay.positions[-1, :, 0])
    assert np.allclose(replay.positions[-1, present], expected["positions"], atol=1e-3)
    assert replay.env_at(replay.length).world.scores.tolist() == expected["scores"]
    assert replay.dataset()["rewards"].sum() == pytest.approx(expected["rewards"])
    playback = playback_to_draw(replay)
    playback.seek(replay.length)
    assert [score.value for score in playback.scene().scores] == expected["scores"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"format_version": 3}, "format version 3, and this bots-env reads up to 2: upgrade"),
        ({"payoff_name": "luck"}, "payoff_name cannot be 'luck'"),
        ({"scores": [10**400, 1]}, "scores cannot be"),
        ({"line_up": lambda old: {f"\0{seat}": "a" for seat in old}}, "line_up cannot be"),
        ({"seed": -1}, "seed cannot be -1"),
        ({"length": "12"}, "length is not a int"),
        ({"actions": lambda a: a * np.nan}, "an action is not from -1 to 1"),
        ({"actions": lambda a: a[1:]}, r"actions cannot be float32 of shape \(11, 10, 3\)"),
        ({"actions": lambda a: np.dstack([a, a])}, "its game: an action has 6 numbers, not 3"),
        ({"changes": lambda c: c + np.uint16(9000)}, "a change lies outside the frame"),
        ({"ends": lambda e: e[::-1]}, "frames are mixed up"),
        ({"settings": lambda s: s | {"n_red": 6}}, "do not give the seats and discs"),
        ({"settings": lambda s: s | {"fog": 1}}, "does not fit its game: Unknown setting 'fog'"),
        ({"drawn": {"n_blue": 3}}, "do not give the discs that are present"),
        ({"columns": lambda c: c | {"marks": ["<u4", [20], 0, [2**62]]}}, "'marks' is misplaced"),
        ({"columns": lambda c: c | {"game.scores": ["|O", [2], 0, [8]]}}, "is misplaced"),
        ({"columns": lambda c: c | {"game.scores": ["<i8", [1], 0, [8]]}}, "game.scores"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_with_the_reason(paths, changes, reason):
    with pytest.raises(UsageError, match=rf"edited\.npz .*{reason}"):
        Replay.load(edited(paths[0], **changes))


def test_a_file_that_is_cut_flipped_missing_or_something_else_is_refused(paths, tmp_path):
    whole, path = paths[0].read_bytes(), tmp_path / "a.npz"
    flipped = whole[:4000] + bytes([whole[4000] ^ 1]) + whole[4001:]
    policy = (SAMPLES / "policy-v1.npz").read_bytes()
    for data, reason in (
        (whole[:-30], "it is cut short"),
        (flipped, "Bad CRC"),
        (b"", "not a zip"),
        (policy, "it is a policy file"),
    ):
        path.write_bytes(data)
        with pytest.raises(UsageError, match=f"damaged, or is not a replay of bots-env.*{reason}"):
            Replay.load(path)
    with pytest.raises(UsageError, match="cannot be read: No such file"):
        Replay.load(tmp_path / "b.npz")
    with pytest.raises(UsageError, match="not tag_v0"):
        Replay.load(paths[0], game="tag")


def test_a_file_that_unpacks_past_the_limit_or_claims_to_is_refused(paths, tmp_path, monkeypatch):
    claim = io.BytesIO()
    description = {"descr": "<f4", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(claim, description)
    with zipfile.ZipFile(tmp_path / "claim.npz", "w") as archive:
        archive.writestr("actions.npy", claim.getvalue())
    with pytest.raises(UsageError, match="cut short"):
        Replay.load(tmp_path / "claim.npz")
    monkeypatch.setattr(file, "MAX_BYTES", 2**20)
    np.savez_compressed(tmp_path / "big.npz", actions=np.zeros(2**20))
    with pytest.raises(UsageError, match="larger than the limit of 1 MiB"):
        Replay.load(tmp_path / "big.npz")


def opened(path):
    """The replay, or None if it is refused in a message that names the file."""
    try:
        return Replay.load(path)
    except UsageError as error:
        message = str(error)
    assert path.name in message
    return None


def refusal_of(use):
    """The message, or "" if it works."""
    try:
        use()
    except UsageError as error:
        return str(error)
    return ""


def assert_is_usable(replay):
    """It has what the docs say, and only the game's `draw` and the rerun may still refuse it."""
    seats, length = tuple(replay.line_up), replay.length
    assert seats == replay.settings.seats
    assert all(isinstance(policy, str) for policy in replay.line_up.values())
    assert replay.ending in ("terminated", "truncated", "unfinished")
    assert all(type(count) is int and count >= 0 for count in (replay.seed, replay.episode))
    assert len(replay.scores) in (0, 2)
    assert replay.actions.shape == (length, len(seats), 3)
    assert replay.positions.shape == (length + 1, replay.settings.n_discs, 2)
    assert np.isfinite(replay.positions[:, replay.playback.present]).all()
    assert all(0 <= event.cycle <= length and event.agent in seats for event in replay.events)
    assert str(replay).encode()

    playback = replay.playback
    playback.seek(length)
    camera = Camera.fitting(playback.drawn, (100, 100))
    for show in (replay._repr_html_, lambda: playback.picture(camera)):
        assert re.match(r"$|Cycle \d+ of .* cannot be drawn", refusal_of(show))
    refusal = refusal_of(replay.dataset)
    assert re.search("^$|departs from|needs its game|positions", refusal)
    if not refusal:
        world = replay.env_at(length).world
        assert np.allclose(
            world.positions[world.present], replay.positions[-1, world.present], 0, 1
        )


@settings(max_examples=300)
@given(st.data())
def test_a_file_with_mangled_bytes_is_refused_or_has_all_of_its_contents(paths, data):
    path = data.draw(st.sampled_from(paths))
    whole = bytearray(path.read_bytes())
    # Half of the damage is to the headers of the zip's members and of their arrays.
    headers = [found.start() for found in re.finditer(b"PK|NUMPY", whole)]
    in_a_header = st.builds(int.__add__, st.sampled_from(headers), st.integers(0, 50))
    at = data.draw(in_a_header | st.integers(0, len(whole) - 1))
    whole[at : at + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    path.with_name("bytes.npz").write_bytes(whole)
    if (replay := opened(path.with_name("bytes.npz"))) is not None:
        original = Replay.load(path).playback
        assert replay.playback.header == original.header
        np.testing.assert_equal(replay.playback.tracks, original.tracks)


def test_an_array_that_claims_to_start_too_early_is_refused(tmp_path):
    """numpy would take its header's padding for numbers, and never reach the checksum."""
    whole = bytearray(recorded(tmp_path, max_cycles=1000).read_bytes())
    header_size = whole.index(b"NUMPY", whole.index(b"fine.npy")) + 7
    whole[header_size] -= 16
    (tmp_path / "a.npz").write_bytes(whole)
    with pytest.raises(UsageError, match="Bad CRC"):
        Replay.load(tmp_path / "a.npz")


ODD_VALUES = st.sampled_from(
    [None, True, -1, 0, 1, 3, 255, 2**31, 2**64, 10**400, 0.0, 1e-9, 0.5, 1e300, np.nan, np.inf]
) | st.sampled_from(["", "a\0\ud800", "os:system", "<f8", [], [[1, 2]], {}, {"positions": 3}])


@settings(max_examples=250)
@given(st.data())
def test_a_file_with_a_mangled_header_is_refused_or_usable(paths, data):
    path = data.draw(st.sampled_from(paths))
    header, arrays = contents(path)
    place = header
    key = data.draw(st.sampled_from([*header, *["settings", "columns"] * 5]))
    while isinstance(place[key], dict | list) and place[key] and data.draw(st.integers(0, 4)):
        place = place[key]
        key = data.draw(st.sampled_from([*place] if isinstance(place, dict) else range(len(place))))
    place[key] = data.draw(ODD_VALUES)
    if (replay := opened(write(path.with_name("header.npz"), header, arrays))) is not None:
        assert_is_usable(replay)


def columns_by_the_docs(header, arrays):
    """Each column in each cycle, decoded as docs/replays.md says and with nothing of ours."""
    frames = np.zeros((header["length"] + 1, header["lanes"]), np.int64)
    for frame, end in zip(frames, arrays["ends"], strict=True):
        np.add.at(frame, *arrays["changes"][:end].T)
    frames = frames.astype(np.uint16)
    return {
        name: np.array([np.ndarray(shape, dtype, frame, offset, strides) for frame in frames])
        for name, (dtype, shape, offset, strides) in header["columns"].items()
    }


@settings(max_examples=150)
@given(which=st.integers(0, 2), seed=st.integers(0, 10**6), share=st.sampled_from([0.01, 0.1, 0.5]))
def test_mangled_numbers_whose_checksums_hold_mean_what_the_docs_say(paths, which, seed, share):
    rng, (header, arrays) = np.random.default_rng(seed), contents(paths[which])
    later = arrays["changes"][arrays["ends"][rng.integers(2)] * rng.integers(2) :]
    for values, end in (
        (later[:, 0], header["lanes"]),
        (later[:, 1], 2**16),
        (arrays["fine"], 2**16),
    ):
        chosen = rng.random(values.shape) < share * rng.integers(2)
        values[chosen] = rng.integers(end, size=chosen.sum())
    replay = opened(write(paths[which].with_name("numbers.npz"), header, arrays))

    columns = columns_by_the_docs(header, arrays)
    present = columns["marks"][0] % 2 == 1
    is_sound = (present == Replay.load(paths[which]).playback.present).all()
    assert (replay is not None) == is_sound
    if not is_sound:
        return
    positions = (columns["coarse"] * 2.0**16 + arrays["fine"]) * header["unit"]
    np.testing.assert_equal(replay.positions[:, present], positions[:, present])
    seats, names = list(header["line_up"]), replay.playback.scenario.event_names
    counts = np.zeros((header["length"] + 1, len(seats), len(names)), np.int64)
    for cycle, agent, name, times in replay.events:
        counts[cycle:, seats.index(agent), names.index(name)] += times
    for cycle in rng.permutation(len(counts)).tolist():
        replay.playback.seek(cycle)
        np.testing.assert_equal(replay.playback.world.events, counts[cycle])
        for k, name in enumerate(names):
            np.testing.assert_equal(counts[cycle, :, k], columns[f"events.{name}"][cycle])
    assert_is_usable(replay)


def test_a_friend_far_outside_the_world_is_refused_before_scipy_sees_it(paths):
    header, arrays = contents(paths[1])
    lane = header["columns"]["game.friends"][2] // 2 + 1
    arrays["changes"] = np.vstack([arrays["changes"], np.array([[lane, 0x7000]], np.uint16)])
    arrays["ends"][-1] += 1
    playback = playback_to_draw(Replay.load(write(paths[1].with_name("f.npz"), header, arrays)))
    playback.seek(12)
    with pytest.raises(IndexError):
        _ = playback.world.ring
    with pytest.raises(UsageError, match=r"Cycle 12 .* cannot be drawn"):
        playback.scene()


@pytest.mark.parametrize("name", ["trap:Game", "./trap.py:Game"])
def test_opening_never_imports_what_the_file_names(paths, tmp_path, monkeypatch, caplog, name):
    (tmp_path / "trap.py").write_text("raise SystemExit('imported')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    replay = Replay.load(edited(paths[0], environment_id=name, game_class=name))
    replay.export("plain.html")
    assert "drawn as plain discs" in caplog.text
    assert replay.events == Replay.load(paths[0]).events
    np.testing.assert_equal(replay.positions, Replay.load(paths[0]).positions)
    with pytest.raises(UsageError, match="needs its game"):
        replay.env_at(1)
    assert "trap" not in sys.modules


def test_importing_the_package_does_not_load_replays():
    code = (
        "import sys, bots_env; print('bots_env.replays' in sys.modules, bots_env.Replay.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False Replay\n"


@pytest.mark.parametrize("changes", [{}, {"environment_id": "lost_v0", "game_class": ""}])
def test_a_pickled_replay_is_the_same(tmp_path, changes):
    replay = Replay.load(edited(recorded(tmp_path), **changes))
    assert pickle.loads(pickle.dumps(replay))._repr_html_() == replay._repr_html_()


def test_an_event_may_happen_any_number_of_times_in_a_cycle(tmp_path):
    env = RecordReplays(tag_v0.parallel_env(n_agents=3, max_cycles=4), tmp_path)
    env.reset(seed=0)
    rises = [(2, 40_000), (1, 65_536), (2, 30_000), (1, -(2**40))]
    for seat, times in rises:
        env.simulation.worlds.events[0, seat, 0] += times
        env.step(dict.fromkeys(env.agents, (0, 0, 0)))
    expected = [(k + 1, f"agent_{seat}", "tags", times) for k, (seat, times) in enumerate(rises)]
    assert Replay.load(tmp_path / "seed-0.replay.npz").events == expected
