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

from bots_env import gatherers_v0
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


def test_with_nowhere_to_write_a_cache_the_episodes_are_the_same():
    # Root can write anywhere, so the refusal is staged where numba probes each folder.
    result = python("""
        import tempfile
        def refuse(*args, **kwargs): raise PermissionError
        tempfile.TemporaryFile = refuse
        from tests.test_robustness import BOTS, fingerprint, gatherers_v0
        print(fingerprint(gatherers_v0.batch_env(2, bots=BOTS)))
    """, Path(__file__).parents[1])  # fmt: skip
    assert result.stdout.strip() == fingerprint(gatherers_v0.batch_env(2, bots=BOTS))
    assert result.stderr.count("compiling") == 1


def test_the_cache_is_used_but_never_stale_and_survives_damage(tmp_path):
    def answer():
        result = python("import outer; print(outer.ask())", tmp_path, PYTHONDONTWRITEBYTECODE="1")
        return int(result.stdout), "compiling" in result.stderr

    inner = "from bots_env.authoring import helper\n@helper\ndef number(): return {}\n"
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/inner.py").write_text(inner.format(1))
    (tmp_path / "outer.py").write_text(
        "from bots_env.authoring import kernel\nfrom lib.inner import number\n"
        "@kernel\ndef ask(): return number()\n"
    )
    assert [answer(), answer()] == [(1, True), (1, False)]
    (tmp_path / "lib/inner.py").write_text(inner.format(2))
    assert answer() == (2, True)
    (compiled,) = tmp_path.rglob("*.nbc")
    compiled.write_bytes(b"junk")
    assert [answer(), answer()] == [(2, True), (2, False)]


def test_a_kernel_that_is_edited_and_reloaded_runs_its_new_code(tmp_path):
    code = """
        import importlib, pathlib
        source = "from bots_env.authoring import kernel\\n@kernel\\ndef ask(): return {}"
        for number in (1, 200):
            pathlib.Path("edited.py").write_text(source.format(number))
            importlib.invalidate_caches()
            print(importlib.reload(importlib.import_module("edited")).ask())
    """
    assert python(code, tmp_path).stdout.split() == ["1", "200"]


def test_ctrl_c_during_a_compilation_arrives_after_it():
    result = python("""
        import signal
        from numba.core import event
        from bots_env.authoring import kernel

        class Interrupter(event.Listener):
            def on_start(self, _): signal.raise_signal(signal.SIGINT)
            def on_end(self, _): pass

        signal.signal(signal.SIGINT, signal.default_int_handler)
        ask = kernel(lambda: 1)
        try:
            with event.install_listener("numba:compile", Interrupter()):
                ask()
        except KeyboardInterrupt:
            print("interrupted with", len(ask._dispatcher.signatures), "compiled")
    """)
    assert result.stdout == "interrupted with 1 compiled\n"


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
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


@pytest.mark.parametrize(
    "command",
    [
        "evaluate gatherers --red slow:act --threads 2",
        "tournament gatherers --policies slow:act --heat-map map.png",
        "watch gatherers --red slow:act --record match.gif",
        "watch gatherers --red slow:act --record match.mp4",
    ],
)
def test_ctrl_c_ends_a_command_cleanly_and_leaves_no_file(tmp_path, command):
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
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        playing = (line for line in process.stderr if line == "playing\n")
        assert all(next(playing) for _ in range(3))
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130
    assert "Traceback" not in rest
    assert {path.name for path in tmp_path.iterdir()} <= {"slow.py", "__pycache__"}
