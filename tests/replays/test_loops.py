import copy
import errno
import io
import multiprocessing
import os
import pickle
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots_env import ParallelEnv, RecordReplays, UsageError, gatherers_v0, tag_v0
from bots_env.replays import folders, tape
from tests.games import Race
from tests.replays.episodes import assert_plays_again, loaded

QUICK = {"n_red": 2, "n_blue": 2, "n_food": 1, "width": 130, "height": 130, "max_cycles": 25}


def play(env, steps=10**6, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(steps):
        if not env.agents:
            break
        env.step({agent: rng.uniform(-1, 1, 3) for agent in env.agents})


@settings(max_examples=12)
@given(
    autoreset=st.sampled_from(["same_step", "next_step", "disabled"]),
    hold=st.integers(1, 4),
    continuous=st.booleans(),
    vary=st.sampled_from([None, {"n_blue": [0, 1, 2], "max_cycles": [9, 25]}]),
    threads=st.integers(1, 2),
)
def test_a_batchs_replays_have_what_its_learners_saw_and_earned(
    tmp_path_factory, autoreset, hold, continuous, vary, threads
):
    folder, rng = tmp_path_factory.mktemp("replays"), np.random.default_rng(0)
    batch = gatherers_v0.batch_env(
        3, threads, bots={"blue": "raider"}, autoreset=autoreset, hold=hold, stats=True,
        vary=vary, continuous_actions=continuous, **QUICK,
    )  # fmt: skip
    assert RecordReplays(batch, folder) is batch
    batch.reset(seed=5)
    ended, counts = {}, [0, 0, 0]
    for _ in range(60 // hold):
        actions = rng.uniform(-2, 2, (3, 2, 3)) if continuous else rng.integers(18, size=(3, 2))
        seen, _, terminated, truncated, info = batch.step(actions)
        for w in np.flatnonzero(terminated | truncated):
            last = info.get("final_obs", seen)[w]
            ended[5 + w, counts[w]] = info["episode_length"][w], info["episode_return"][w], last
            counts[w] += 1
        if autoreset == "disabled" and batch.n_finished:
            batch.reset(options={"reset_mask": terminated | truncated})
    replays = {(replay.seed, replay.episode): replay for replay in loaded(folder).values()}
    assert replays.keys() == ended.keys()
    for key, (length, returns, last) in ended.items():
        data = replays[key].dataset()
        assert replays[key].length == length
        assert np.allclose(data["rewards"].sum(axis=0)[:2], returns, atol=1e-5)
        assert (data["observations"][-1, :2] == last).all()
    assert_plays_again(replays[key])


def test_every_counts_the_episodes_as_they_begin(tmp_path):
    batch = RecordReplays(tag_v0.batch_env(2, bots={"agent": "tagger"}, max_cycles=2), tmp_path, 3)
    batch.reset(seed=0)
    for _ in range(8):
        batch.step()
    assert sorted(loaded(tmp_path)) == ["seed-0", "seed-0-episode-3", "seed-1-episode-1"]


def test_a_reset_and_a_close_write_what_was_played_and_overwrite_nothing(tmp_path):
    env = RecordReplays(gatherers_v0.parallel_env(**QUICK), tmp_path)
    for steps in (0, 25, 25, 4, 7):
        env.reset(seed=1)
        play(env, steps)
    env.close()
    env.close()
    replays = loaded(tmp_path)
    assert {name: replay.length for name, replay in replays.items()} == {
        "seed-1": 25,
        "seed-1-take-2": 25,
        "seed-1-unfinished": 4,
        "seed-1-unfinished-take-2": 7,
    }
    assert_plays_again(replays["seed-1-unfinished"])


def test_the_thousandth_take_of_a_seed_is_named_after_a_few_looks(tmp_path, monkeypatch):
    for name in ("seed-1", *(f"seed-1-take-{k}" for k in range(2, 1000))):
        (tmp_path / f"{name}.replay.npz").touch()
    env, looks, exists = (
        RecordReplays(gatherers_v0.parallel_env(**QUICK), tmp_path),
        [],
        Path.exists,
    )
    monkeypatch.setattr(Path, "exists", lambda path: looks.append(path) or exists(path))
    env.reset(seed=1)
    play(env)
    assert len(looks) < 25
    assert (tmp_path / "seed-1-take-1000.replay.npz").stat().st_size > 0


def test_a_staged_start_and_a_limit_that_was_lowered_are_played_again(tmp_path):
    env = RecordReplays(tag_v0.parallel_env(n_agents=2), tmp_path)
    env.reset(0, {"positions": [[20.1, 30], [40, 30]], "velocities": [[3.3, 0], [0, 0]]})
    play(env, 12)
    env.max_cycles = 5
    play(env)
    replay = loaded(tmp_path)["seed-0"]
    assert (replay.length, replay.ending) == (13, "truncated")
    assert (assert_plays_again(replay).world.positions == env.world.positions).all()


@pytest.mark.parametrize("buffer", [2**20, 1])
def test_a_step_that_was_undone_is_not_in_the_replay(tmp_path, monkeypatch, buffer):
    monkeypatch.setattr(tape, "BUFFER_BYTES", buffer)
    calls = iter(range(1000))

    def flaky(observations):
        call = next(calls)
        return np.full((*observations.shape[:-1], 3), np.nan if call % 7 == 6 else np.cos(call))

    env = gatherers_v0.parallel_env(bots={"blue": flaky}, hold=4, max_cycles=40)
    RecordReplays(env, tmp_path).reset(seed=0)
    while env.agents:
        try:
            play(env, 1, next(calls))
        except UsageError:
            continue
    replay = loaded(tmp_path)["seed-0"]
    assert (replay.length, next(calls) > 60) == (40, True)
    assert (assert_plays_again(replay).world.positions == env.world.positions).all()
    assert replay.dataset()["rewards"].shape == (40, 10)


def test_it_records_through_the_other_apis_and_from_a_reset_already_made(tmp_path):
    env = RecordReplays(tag_v0.env(max_cycles=5), tmp_path / "aec")
    env.reset(seed=0)
    for _ in env.agent_iter():
        env.step(None if env.last()[3] else [1, 0, 0])
    assert loaded(tmp_path / "aec")["seed-0"].length == 5
    env = gymnasium.make("bots/Gatherers-v0", max_cycles=3)
    env.reset(seed=2)
    assert RecordReplays(env, tmp_path / "gym") is env
    for _ in range(3):
        env.step(env.action_space.sample())
    line_up = loaded(tmp_path / "gym")["seed-2"].line_up
    assert (line_up["red_0"], line_up["red_1"]) == ("learner", "gatherer")


@pytest.mark.parametrize("copy_of", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_records_from_its_next_episode(tmp_path, copy_of):
    env = RecordReplays(gatherers_v0.parallel_env(**QUICK), tmp_path / "replays")
    env.reset(seed=0)
    play(env, 3)
    shutil.rmtree(tmp_path / "replays")
    other = copy_of(env)
    play(other)
    assert not (tmp_path / "replays").exists()
    other.reset()
    play(other)
    assert_plays_again(loaded(tmp_path / "replays")["seed-0-episode-1"])


def test_a_folder_that_fails_later_is_a_warning_and_the_play_goes_on(tmp_path, caplog):
    batch = tag_v0.batch_env(1, bots={"agent": "tagger"}, max_cycles=2)
    RecordReplays(batch, tmp_path / "replays").reset(seed=0)
    (tmp_path / "replays").rmdir()
    (tmp_path / "replays").touch()
    assert [batch.step()[3].item() for _ in range(3)] == [False, True, False]
    assert "is lost" in caplog.text


def test_bad_arguments_are_refused(tmp_path):
    env = tag_v0.parallel_env()
    with pytest.raises(UsageError, match="takes a parallel environment or a batch"):
        RecordReplays("tag", tmp_path)
    with pytest.raises(UsageError, match="every must be from 1"):
        RecordReplays(env, tmp_path, every=0)
    with pytest.raises(UsageError, match="records replays already"):
        RecordReplays(RecordReplays(env, tmp_path), tmp_path / "other")
    assert not any(tmp_path.iterdir())


def test_an_ending_that_was_undone_is_not_written(tmp_path):
    answers = iter([0, 0, np.nan, 0, 0, 0, 0])

    def flaky(observations):
        return np.full((*observations.shape[:-1], 3), next(answers))

    keywords = {"bots": {"agent_0": flaky}, "hold": 4, "autoreset": "disabled", "n_agents": 2}
    batch = RecordReplays(tag_v0.batch_env(2, vary={"max_cycles": [2]}, **keywords), tmp_path)
    batch.reset(seed=0)
    batch.vary = {}
    batch.reset(options={"reset_mask": np.array([False, True])})
    with pytest.raises(UsageError, match="must be finite"):
        batch.step(np.ones((2, 1, 3)))
    batch.step(-np.ones((2, 1, 3)))
    assert (loaded(tmp_path)["seed-0"].actions[:, 1] == -1).all()


def test_a_name_that_another_process_is_writing_is_not_taken(tmp_path, monkeypatch):
    first, second = (RecordReplays(tag_v0.parallel_env(max_cycles=n), tmp_path) for n in (2, 3))
    write = folders.write_replay

    def write_while_the_other_ends(*arguments):
        monkeypatch.setattr(folders, "write_replay", write)
        play(second)
        write(*arguments)

    first.reset(seed=0), second.reset(seed=0)
    monkeypatch.setattr(folders, "write_replay", write_while_the_other_ends)
    play(first)
    lengths = {name: replay.length for name, replay in loaded(tmp_path).items()}
    assert lengths == {"seed-0": 2, "seed-0-take-2": 3}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_forked_child_leaves_the_parents_episode_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(tape, "BUFFER_BYTES", 1)
    env = RecordReplays(tag_v0.parallel_env(max_cycles=30), tmp_path)
    env.reset(seed=0)
    play(env, 10)
    context = multiprocessing.get_context("fork")
    its_turn = context.Event()
    child = context.Process(target=lambda: (its_turn.wait(), play(env, seed=1)))
    child.start()
    play(env, 19, seed=2)
    its_turn.set()
    child.join()
    play(env)
    assert (child.exitcode, list(loaded(tmp_path))) == (0, ["seed-0"])
    again = assert_plays_again(loaded(tmp_path)["seed-0"])
    assert (again.world.positions == env.world.positions).all()


def test_a_full_disk_or_a_game_that_cannot_be_scored_stops_no_loop(tmp_path, monkeypatch, caplog):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    unscored = ParallelEnv(type("Unscored", (Race,), {"payoff_name": "luck"})(max_cycles=2))
    RecordReplays(unscored, tmp_path).reset()
    play(unscored)
    assert "Unknown payoff 'luck'" in caplog.text
    monkeypatch.setattr(tape, "BUFFER_BYTES", 1)
    monkeypatch.setattr(tape.tempfile, "TemporaryFile", lambda **_: Full())
    env = RecordReplays(tag_v0.parallel_env(max_cycles=9), tmp_path)
    for _ in range(2):
        env.reset()
        play(env)
    assert (caplog.text.count("No space left"), loaded(tmp_path)) == (2, {})


def test_a_copy_goes_on_counting_for_every(tmp_path):
    env = RecordReplays(tag_v0.parallel_env(max_cycles=1), tmp_path, every=3)
    for seed in range(5):
        env = copy.deepcopy(env)
        env.reset(seed=seed)
        play(env)
    assert sorted(loaded(tmp_path)) == ["seed-0", "seed-3"]


def test_an_episode_that_is_under_way_is_not_recorded_and_that_is_said(tmp_path, caplog):
    env = tag_v0.parallel_env(max_cycles=3)
    env.reset(seed=0)
    play(env, 1)
    play(RecordReplays(env, tmp_path))
    assert ("under way" in caplog.text, loaded(tmp_path)) == (True, {})


def test_a_block_that_an_exception_kept_from_the_disk_is_not_overrun(tmp_path, monkeypatch):
    monkeypatch.setattr(tape, "BUFFER_BYTES", 1)
    env = RecordReplays(tag_v0.parallel_env(max_cycles=5), tmp_path)
    env.reset(seed=0)
    with monkeypatch.context() as patch:
        patch.setattr(tape.Tape, "spill", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            play(env)
    play(env)
    env.reset(seed=1)
    play(env)
    assert list(loaded(tmp_path)) == ["seed-1"]
    assert_plays_again(loaded(tmp_path)["seed-1"])
