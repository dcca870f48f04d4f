"""The same bits wherever a training job puts the package."""

import hashlib
import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bots_env import UsageError, gatherers_v0
from bots_env.files import replacing

BOTS = {"red": "learned", "blue": "gatherer"}


def python(code, cwd=None, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result


def fingerprint(env):
    env.reset(seed=9)
    for _ in range(100):
        env.step()
    return hashlib.sha256(env.state().tobytes()).hexdigest()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_worker_process_plays_the_same_episodes(method):
    env = gatherers_v0.batch_env(4, threads=2, bots=BOTS)
    expected = fingerprint(env)  # which starts its threads, and a fork leaves those behind
    context = multiprocessing.get_context(method)
    results = context.Queue()
    worker = context.Process(target=report, args=(env, results), daemon=True)
    worker.start()
    assert results.get(timeout=120) == expected
    worker.join()


def report(env, results):
    results.put(fingerprint(env))


def test_environments_in_concurrent_threads_play_the_same_episodes():
    envs = [gatherers_v0.batch_env(16, threads=2, bots=BOTS) for _ in range(5)]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fingerprint, envs[1:])) == {fingerprint(envs[0])}


def test_training_imports_no_pygame_and_nothing_else_heavy():
    result = python("""
        import sys
        from bots_env import gatherers_v0
        env = gatherers_v0.parallel_env(bots={"red": "learned", "blue": "gatherer"})
        env.reset()
        env.step({})
        print(*{"pygame", "torch", "matplotlib", "scipy.stats", "PIL"} & set(sys.modules))
    """)
    assert result.stdout.strip() == ""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_memory_is_flat_over_10_million_agent_steps_and_20000_resets():
    result = python("""
        import copy, numpy as np
        from bots_env import gatherers_v0
        batch = gatherers_v0.batch_env(100, threads=2, bots={"blue": "gatherer"}, max_cycles=50)
        env, actions = gatherers_v0.parallel_env(), np.ones((100, 5, 3))
        batch.reset()
        for rounds in (1, 10):
            for _ in range(rounds * 1000):
                batch.step(actions)
            for _ in range(rounds * 2000):
                env.reset()
                env.step(dict.fromkeys(env.agents, (1, 1, 1)))
            for _ in range(rounds * 50):
                copy.deepcopy(env).reset()
            print(int(open("/proc/self/statm").read().split()[1]) * 4096)
    """)
    warm, late = map(int, result.stdout.split())
    assert late - warm < 3e6


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_half():
        with replacing(tmp_path / "kept.txt") as scratch:
            scratch.write_text("ha")
            raise KeyboardInterrupt

    (tmp_path / "kept.txt").write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == ["whole"]


def test_sigterm_leaves_no_partial_file_of_a_recording_from_python(tmp_path):
    code = """
        import signal, bots_env
        try: bots_env.watch("gatherers", {"red": lambda _: signal.raise_signal(15)}, record="a.gif")
        except SystemExit as stop: print(stop.code, signal.getsignal(15) == signal.SIG_DFL)
    """
    assert (python(code, tmp_path).stdout, [*tmp_path.iterdir()]) == ("143 True\n", [])


def test_a_finished_file_is_kept_if_its_target_cannot_be_replaced(tmp_path, monkeypatch):
    def held_open(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", held_open)  # as on Windows
    with (
        pytest.raises(UsageError, match="It is in") as error,
        replacing(tmp_path / "a.gif") as path,
    ):
        path.write_bytes(b"whole")
    (kept,) = tmp_path.iterdir()
    assert (kept.read_bytes(), kept.suffix, str(kept) in str(error.value)) == (
        b"whole",
        ".gif",
        True,
    )


@pytest.mark.parametrize(
    "command",
    [
        "evaluate gatherers --red slow:act --threads 2",
        "tournament gatherers --policies slow:act --heat-map map.png",
        "watch gatherers --red slow:act --record match.gif",
        "watch gatherers --red slow:act --record match.mp4",
    ],
)
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_ends_a_command_cleanly_and_leaves_no_file(tmp_path, command, name):
    number = getattr(signal, name)
    (tmp_path / "slow.py").write_text(
        "import sys, time\n"
        "def act(seen):\n"
        "    print('playing', file=sys.stderr, flush=True)\n"
        "    time.sleep(0.05)\n"
        "    return seen[..., :3]\n"
    )
    with subprocess.Popen(
        [Path(sys.executable).with_name("bots-env"), *command.split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        playing = (line for line in process.stderr if line == "playing\n")
        assert all(next(playing) for _ in range(3))
        process.send_signal(number)
        rest = process.stderr.read()
    assert process.returncode == 128 + number
    assert "Traceback" not in rest
    assert {path.name for path in tmp_path.iterdir()} <= {"slow.py", "__pycache__"}
