"""Whenever Ctrl-C comes, a step is whole or has not happened."""

import random
import signal
import time

import numpy as np
import pytest

from bots_baselines import Raider
from bots_env import RecordReplays, gatherers_v0
from bots_env.batch import guards
from tests.adapters.kinds import KINDS, advance, make
from tests.scenes import all_state

every_kind = pytest.mark.parametrize("kind", KINDS)


def started(kind, **arguments):
    env = make(kind, gatherers_v0, **arguments)
    env.reset(seed=0)
    return env, list(getattr(env, "possible_agents", ["red_0"]))


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.fixture
def ctrl_c_in(ctrl_c):
    """The timer's handler runs just where that of Ctrl-C would, and passes the signal to it."""
    before = signal.signal(signal.SIGALRM, lambda _, f: signal.getsignal(signal.SIGINT)(2, f))
    yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


CASES = {
    "parallel": lambda **more: gatherers_v0.parallel_env(**more),
    "batch": lambda **more: gatherers_v0.batch_env(3, 1, **more),
    "threads": lambda **more: gatherers_v0.batch_env(3, 2, **more),
}
EXTRAS = {
    "plain": {},
    "scripts": {"bots": {"blue": "raider", "red_0": "random"}},
    "hold": {"hold": 2, "bots": {"blue": lambda seen: seen[..., :3]}},
    "varied": {"vary": {"n_food": [2, 9]}},
}


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that signals")
@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize("case", CASES)
def test_ctrl_c_at_any_moment_leaves_a_step_whole_or_undone(case, extra, ctrl_c_in):
    def step(env):
        if case != "parallel":
            return env.step(np.ones((3, len(env.possible_agents), 3), np.float32))
        return env.step(dict.fromkeys(env.agents, (1, 1, 1))) if env.agents else env.reset()

    env, twin = (CASES[case](max_cycles=3, **EXTRAS[extra]) for _ in range(2))
    for each in (env, twin):
        each.reset(seed=0)
        start = time.perf_counter()
        step(each)
    moments, duration, n_whole = random.Random(0), 1.5 * (time.perf_counter() - start), 0
    for _ in range(120):
        try:
            ctrl_c_in(1e-6 + moments.random() * duration)
            step(env)
            time.sleep(2)
            pytest.fail("The Ctrl-C was lost")
        except KeyboardInterrupt:
            pass
        if all_state(env) != all_state(twin):
            step(twin)
            n_whole += 1
        assert all_state(env) == all_state(twin)
        assert getattr(env, "agents", None) == getattr(twin, "agents", None)
    assert n_whole > 0


@pytest.mark.parametrize("case", ["parallel", "batch"])
def test_an_ordinary_step_leaves_the_signal_handler_alone(case, monkeypatch):
    env = CASES[case](bots={"red": "raider", "blue": "gatherer"})
    env.reset(seed=0)
    monkeypatch.setattr(guards, "signal", lambda *_: pytest.fail("The handler was swapped"))
    env.step({} if case == "parallel" else None)
    assert np.all(env.world.cycle == 1)


@pytest.mark.parametrize("records", [False, True])
def test_a_handler_of_ctrl_c_may_close_the_environment(records, ctrl_c, tmp_path):
    class Interrupts(Raider):
        def arguments(self):
            if env.started:
                ctrl_c()
            return ()

    def close(*_):
        env.close()
        raise SystemExit

    env = gatherers_v0.parallel_env(bots={"red": Interrupts, "blue": "idle"})
    (RecordReplays(env, tmp_path) if records else env).reset(seed=0)
    signal.signal(signal.SIGINT, close)
    try:
        with pytest.raises(SystemExit):
            env.step({})
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    assert len([*tmp_path.iterdir()]) == env.world.cycle == records


@every_kind
def test_ctrl_c_stops_a_users_policy_at_once_and_the_step_has_not_happened(kind, ctrl_c):
    env, seats = started(kind, bots={"blue": lambda seen: (ctrl_c(), pytest.fail("It went on"))})
    before = all_state(env)
    with pytest.raises(KeyboardInterrupt):
        advance(kind, env, seats, 0)
    assert all_state(env) == before
