import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from bots_env import (
    Between,
    Pool,
    RecordReplays,
    Replay,
    UsageError,
    evaluate,
    gatherers_v0,
    tournament,
)
from bots_env.replays import file, folders, tape
from tests.games import Race, eager
from tests.replays.episodes import assert_plays_again, loaded, recorded


class Unrepeatable:
    """No second run could give these actions, as with a network at another batch size."""

    def __call__(self, observations):
        return np.random.default_rng().uniform(-1, 1, (*observations.shape[:-1], 3))


def test_each_replay_is_the_episode_that_was_scored(game, tmp_path):
    first = game.parallel_env().possible_agents[0]
    result = evaluate(
        game, {first: Unrepeatable()}, episodes=5, batch_size=2, max_cycles=70, replays=tmp_path
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        f"seed-{seed}.replay.npz" for seed in range(5)
    ]
    for seed, path in result.replays.items():
        replay = Replay.load(path)
        assert (replay.seed, replay.length) == (seed, result.lengths[seed])
        assert (replay.settings, replay.line_up) == (result.settings, result.line_up)
        assert replay.payoff == result.payoffs[seed]
        for name, counts in result.events.items():
            agents = [e.agent for e in replay.events for _ in range(e.times) if e.name == name]
            assert [agents.count(seat) for seat in replay.line_up] == counts[seed].tolist()
    assert_plays_again(replay)


def test_recording_changes_no_result_and_threads_change_no_file(tmp_path):
    keywords = {"episodes": 6, "n_blue": 0, "n_food": 2, "max_cycles": 400}
    plain = evaluate("gatherers", **keywords)
    assert len(set(plain.lengths)) > 1
    for threads in (1, 2):
        result = evaluate("gatherers", threads=threads, replays=tmp_path / str(threads), **keywords)
        assert result.lengths.tolist() == plain.lengths.tolist()
    for seed, path in result.replays.items():
        assert path.read_bytes() == (tmp_path / "1" / path.name).read_bytes()
        assert Replay.load(path).scores == tuple(plain.scores[seed])


@pytest.mark.parametrize("batch_size", [3, 12])
def test_keep_writes_the_best_and_the_worst_and_nothing_else(tmp_path, batch_size):
    result = evaluate(
        "friendly", episodes=12, batch_size=batch_size, max_cycles=30, replays=tmp_path, keep=2
    )
    order = result.payoffs.argsort().tolist()
    assert list(result.replays) == sorted(order[:2] + order[-2:])
    assert sorted(tmp_path.iterdir()) == sorted(result.replays.values())
    assert all(Replay.load(p).payoff == result.payoffs[k] for k, p in result.replays.items())


def test_a_pools_member_and_the_drawn_settings_are_those_of_the_episode(tmp_path):
    vary = {"n_blue": [1, 2, 3], "sight": Between(30, 90), "width": Between(200, 900)}
    bots = {"blue": Pool(["raider", "idle"])}
    result = evaluate("gatherers", bots, episodes=4, max_cycles=60, vary=vary, replays=tmp_path)
    for seed, path in result.replays.items():
        replay = Replay.load(path)
        assert replay.line_up["blue_0"] == result.drawn["blue"][seed]
        assert replay.drawn == {name: values[seed] for name, values in result.varied.items()}
        assert (~np.isnan(replay.positions[-1, :10, 0]) == result.present[seed]).all()
        assert_plays_again(replay)


def test_a_users_game_has_its_own_outcome_and_events(tmp_path):
    replay = Replay.load(recorded(tmp_path, Race, {"hares": eager, "tortoises": "idle"}))
    assert (replay.length, replay.ending, replay.scores) == (3, "terminated", (6, 0))
    assert replay.events[:3] == [
        (c, f"hares_{k}", "scored", 1) for c, k in ((1, 0), (1, 1), (2, 0))
    ]
    assert_plays_again(replay)


def test_a_default_replay_and_its_player_are_small(tmp_path):
    path = recorded(tmp_path, bots={"red": "learned", "blue": "learned"}, max_cycles=1000)
    Replay.load(path).export(tmp_path / "player.html")
    assert path.stat().st_size < 300_000
    assert (tmp_path / "player.html").stat().st_size < 1_000_000


def test_what_does_not_fit_the_buffer_waits_on_disk_and_comes_back_the_same(tmp_path, monkeypatch):
    def play(name, episodes):
        tracemalloc.start()
        result = evaluate("gatherers", episodes=episodes, max_cycles=300, replays=tmp_path / name)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return [path.read_bytes() for path in result.replays.values()], peak

    whole, _ = play("whole", 20)
    monkeypatch.setattr(tape, "BUFFER_BYTES", 400_000)
    (few, little), (many, much) = play("few", 20), play("many", 60)
    assert few == whole == many[:20]
    assert much - little < sum(map(len, many[20:])) / 3  # the worlds themselves take some


def test_a_used_folder_is_refused_before_any_play(tmp_path):
    before = recorded(tmp_path, seed=3).read_bytes()
    failing, options = {"red": lambda _: 1 / 0}, {"episodes": 4, "seed": 3, "replays": tmp_path}
    with pytest.raises(UsageError, match=r"seed-30000000000\.replay\.npz exists already"):
        evaluate("gatherers", failing, keep=1, **options)
    recorded(tmp_path, seed=4)
    assert (tmp_path / "seed-30000000000.replay.npz").read_bytes() == before


def test_keep_does_not_rank_by_a_seat_that_is_left_to_the_script(tmp_path):
    with pytest.raises(UsageError, match="Put the policy in question in agent_0"):
        evaluate("tag", {"agent_3": "random"}, replays=tmp_path, keep=1)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"replays": None, "keep": 2}, "needs a folder"),
        ({"keep": 0}, "keep must be from 1"),
        ({"replays": True}, "path of a folder"),
        ({"replays": "best.replay.npz"}, "names a file"),
        ({"replays": __file__}, "it is a file"),
        ({"max_cycles": 10**8}, "Lower max_cycles"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, keywords, reason):
    with pytest.raises(UsageError, match=reason):
        evaluate("gatherers", episodes=1, **{"replays": tmp_path / "new"} | keywords)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("keep", [None, 1])
def test_a_policy_that_fails_leaves_only_whole_episodes(tmp_path, keep):
    calls = iter(range(25))

    def tiring(observations):
        return np.zeros((*observations.shape[:-1], 3)) * next(calls)

    with pytest.raises(UsageError, match="StopIteration"):
        evaluate("tag", {"agent": tiring}, batch_size=1, max_cycles=10, replays=tmp_path, keep=keep)
    assert sorted(loaded(tmp_path)) == ([] if keep else ["seed-0", "seed-1"])


def test_a_tournament_has_a_folder_for_each_pair_whatever_the_labels(tmp_path):
    policies = {"../a": "raider", "A": "idle"}
    result = tournament(
        "gatherers", policies, episodes=3, seed=2, max_cycles=9, replays=tmp_path, keep=1
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        f"{a}-vs-{b}" for a in ("1_a", "2_A") for b in ("1_a", "2_A")
    ]
    paths = result.matches["A", "../a"].replays.values()
    assert [Replay.load(path).line_up["blue_0"] for path in paths] == ["../a", "../a"]
    for path in result.matches["../a", "../a"].replays.values():
        path.unlink()
    with pytest.raises(UsageError, match="exists already"):
        tournament("gatherers", policies, episodes=3, seed=2, max_cycles=9, replays=tmp_path)
    assert not any((tmp_path / "1_a-vs-1_a").iterdir())


def test_an_episode_too_long_for_a_file_is_refused_or_in_a_loop_cut(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(tape, "BUFFER_BYTES", 10_000)
    monkeypatch.setattr(file, "MAX_BYTES", 125_000)
    with pytest.raises(UsageError, match="has reached the limit"):
        evaluate("gatherers", episodes=1, max_cycles=600, replays=tmp_path)
    batch = gatherers_v0.batch_env(1, bots={"red": "raider", "blue": "raider"})
    RecordReplays(batch, tmp_path).reset(seed=0)
    for _ in range(600):
        batch.step()
    assert "ends there" in caplog.text
    assert list(loaded(tmp_path)) == ["seed-0-unfinished"]
    assert_plays_again(loaded(tmp_path)["seed-0-unfinished"])


def test_of_equal_payoffs_keep_has_those_that_argmin_and_argmax_name(tmp_path):
    result = evaluate("gatherers", episodes=30, max_cycles=40, replays=tmp_path, keep=1)
    payoffs = result.payoffs
    assert (payoffs == payoffs.max()).sum() + (payoffs == payoffs.min()).sum() > 2
    assert set(result.replays) == {payoffs.argmin(), payoffs.argmax()}


def test_no_two_pairs_have_one_folder(tmp_path):
    policies = dict.fromkeys(("a", "a-vs", "vs-a"), "idle")
    tournament("tag", policies, episodes=1, max_cycles=1, replays=tmp_path)
    assert len(list(tmp_path.iterdir())) == 9


@pytest.mark.parametrize(("undrawn", "reason"), [("points", "a tuple"), (["point"], "Did you")])
def test_undrawn_must_name_fields_of_the_state(tmp_path, undrawn, reason):
    with pytest.raises(UsageError, match=reason):
        recorded(tmp_path, type("Hidden", (Race,), {"undrawn": undrawn}))


def test_a_file_too_large_to_zip_in_memory_is_the_same(tmp_path, monkeypatch):
    staged = recorded(tmp_path / "staged").read_bytes()
    monkeypatch.setattr(file, "_SMALL", 0)
    assert recorded(tmp_path / "direct").read_bytes() == staged


@pytest.mark.parametrize("keep", [1, 4, 9])
def test_keep_writes_no_episode_that_its_own_batch_outranks(tmp_path, monkeypatch, keep):
    options = {"episodes": 30, "max_cycles": 40, "keep": keep}
    singly = evaluate("gatherers", batch_size=1, replays=tmp_path / "singly", **options)
    written, write = [], folders.write_replay
    monkeypatch.setattr(folders, "write_replay", lambda *a: written.append(a[1].seed) or write(*a))
    at_once = evaluate("gatherers", replays=tmp_path / "at_once", **options)
    assert written == list(at_once.replays) == list(singly.replays)
    for seed in written:
        assert at_once.replays[seed].read_bytes() == singly.replays[seed].read_bytes()


def test_the_padding_of_a_frame_leaves_no_trace_in_a_file(tmp_path, monkeypatch):
    clean = recorded(tmp_path / "clean", "couriers", n_parcels=11).read_bytes()
    used_memory = SimpleNamespace(
        **vars(np) | {"empty": lambda shape, kind: np.full(shape, 999, kind)}
    )
    monkeypatch.setattr(tape, "np", used_memory)
    assert recorded(tmp_path / "used", "couriers", n_parcels=11).read_bytes() == clean
