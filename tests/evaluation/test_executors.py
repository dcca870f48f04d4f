import multiprocessing
import shutil
import tracemalloc
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import bots_env
from bots_env import Between, PolicySpec, Pool, Replay, UsageError
from bots_env.replays import tape
from tests.released.golden import SAMPLES

QUICK = {"n_food": 2, "width": 150, "height": 150, "max_cycles": 120}


def by_batch(observations):
    """It depends on the size of its batch, as torch's rounding does."""
    actions = np.ones((*observations.shape[:-1], 3))
    actions[..., :2] = np.cos(len(observations) + 9 * observations[..., :2])
    return actions


class Counting:
    def reset(self, restarted):
        self.cycles = 0

    def __call__(self, observations):
        self.cycles += 1
        return np.cos(self.cycles / 9 + observations[..., :3])


NOISE = np.random.default_rng(0)


def failing(observations):
    raise ZeroDivisionError("of mine")


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


class Lazy(Executor):
    """It runs a job when its result is asked for, after `before`."""

    def __init__(self, before=lambda: None):
        self.futures, self.before = [], before

    def submit(self, work, *arguments):
        future = Future()

        def result():
            future.set_running_or_notify_cancel()
            self.before()
            return work(*arguments)

        future.result = result
        self.futures.append(future)
        return future


@pytest.mark.parametrize(
    ("game", "bots", "options"),
    [
        ("gatherers", {"red": "learned"}, {"episodes": 250, **QUICK}),
        ("gatherers", {"red": by_batch}, {"episodes": 250, **QUICK}),
        ("gatherers", {"red": by_batch}, {"episodes": 11, "batch_size": 4, **QUICK}),
        (
            "gatherers",
            {"blue": Pool(["raider", "guard"]), "red_0": SAMPLES / "policy-v1.npz"},
            {"episodes": 9, "batch_size": 2, "vary": {"n_blue": Between(1, 5)}, **QUICK},
        ),
        ("tag", {"agent_0": "dodger"}, {"episodes": 100, "seed": 7, "max_cycles": 30}),
    ],
)
def test_processes_give_the_evaluation_that_one_does(game, bots, options, processes):
    shares = []
    spread = bots_env.evaluate(game, bots, executor=processes, progress=shares.append, **options)
    assert spread.to_dict() == bots_env.evaluate(game, bots, **options).to_dict()
    assert (shares, shares[-1]) == (sorted(shares), 1)


def test_a_tournament_and_a_suite_are_the_same_on_processes_and_on_threads(processes):
    def results(executor):
        options = {"episodes": 3, "executor": executor}
        table = bots_env.tournament("gatherers", ["raider", by_batch], **options, **QUICK)
        return table.to_dict(), bots_env.suite("tag", ["tagger", by_batch], **options).to_dict()

    with ThreadPoolExecutor(2) as threads:
        assert results(processes) == results(threads) == results(None)


def test_threads_do_not_share_a_policys_own_memory():
    bots, options = {"red": Counting()}, {"episodes": 12, "batch_size": 2, **QUICK}
    with ThreadPoolExecutor(3) as threads:
        spread = bots_env.evaluate("gatherers", bots, executor=threads, **options)
    assert spread.to_dict() == bots_env.evaluate("gatherers", bots, **options).to_dict()


def test_no_process_holds_a_jobs_replays_in_memory(tmp_path, monkeypatch):
    def play(name, episodes):
        options = {"episodes": episodes, "max_cycles": 300, "replays": tmp_path / name}
        with ThreadPoolExecutor(1) as thread:
            tracemalloc.start()
            result = bots_env.evaluate("gatherers", executor=thread, **options)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return sum(path.stat().st_size for path in result.replays.values()), peak

    monkeypatch.setattr(tape, "BUFFER_BYTES", 400_000)
    play("first", 1)
    (few, little), (many, much) = play("few", 10), play("many", 30)
    assert much - little < (many - few) / 3


def first_actions(policy, executor, folder):
    options = {"episodes": 4, "batch_size": 1, "max_cycles": 1, "replays": folder}
    result = bots_env.evaluate("tag", {"agent": policy}, executor=executor, **options)
    return [Replay.load(path).actions[0, 0, 0] for path in result.replays.values()]


def test_a_worker_with_another_disk_returns_its_replays(tmp_path):
    class Elsewhere(Lazy):
        def submit(self, work, *arguments):
            return super().submit(work, *arguments[:-1], tmp_path / "no" / "such")

    found = first_actions("random", Elsewhere(), tmp_path / "there")
    assert found == first_actions("random", None, tmp_path / "here")


@pytest.mark.parametrize("keep", [None, 2])
def test_processes_give_the_same_replays(keep, processes, tmp_path):
    def files(name, executor):
        options = {"episodes": 17, "batch_size": 6, "keep": keep, "executor": executor}
        result = bots_env.evaluate("gatherers", replays=tmp_path / name, **options, **QUICK)
        assert {*result.replays.values()} == {*(tmp_path / name).iterdir()}
        return {path.name: path.read_bytes() for path in result.replays.values()}

    assert files("spread", processes) == files("here", None) != {}
    with pytest.raises(UsageError, match="exists already"):
        files("spread", processes)


@pytest.mark.parametrize(
    "entry",
    [str, lambda file: PolicySpec(file, label="mine"), lambda file: Pool([file, "idle"], [3, 1])],
    ids=["plain", "labelled", "in a pool"],
)
def test_compiled_policies_are_spread_without_a_batch_size_and_files_are_read_here(entry, tmp_path):
    file = entry(shutil.copy(SAMPLES / "policy-v1.npz", tmp_path))
    options = {"episodes": 400, "max_cycles": 2}
    expected = bots_env.evaluate("gatherers", {"red": file}, **options).to_dict()
    elsewhere = Lazy(lambda: (tmp_path / "policy-v1.npz").unlink(missing_ok=True))
    result = bots_env.evaluate("gatherers", {"red": file}, executor=elsewhere, **options)
    assert (result.to_dict(), len(elsewhere.futures)) == (expected, 4)


def test_a_failure_names_the_policy_and_cancels_the_other_jobs(processes):
    options, lazy = {"episodes": 3, "batch_size": 1, **QUICK}, Lazy()
    for executor in (processes, lazy):
        with pytest.raises(UsageError, match=r"'failing' failed.*ZeroDivisionError: of mine"):
            bots_env.evaluate("gatherers", {"red": failing}, executor=executor, **options)
    assert [future.cancelled() for future in lazy.futures] == [False, True, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"sigth": [40]}}, "Did you mean 'sight'"),
        ({"bots": {"red_0": None}}, "Every seat needs a policy"),
        ({"threads": 0}, "threads must"),
    ],
)
def test_bad_input_is_refused_before_any_job_or_folder_is_made(options, message, tmp_path):
    lazy = Lazy()
    with pytest.raises(UsageError, match=message):
        bots_env.evaluate("gatherers", executor=lazy, replays=tmp_path / "replays", **options)
    assert (lazy.futures, [*tmp_path.iterdir()]) == ([], [])


@pytest.mark.parametrize("executor", [4, ProcessPoolExecutor])
def test_what_is_no_executor_is_refused(executor):
    with pytest.raises(UsageError, match=r"executor must be a concurrent\.futures\.Executor"):
        bots_env.evaluate("gatherers", executor=executor)
