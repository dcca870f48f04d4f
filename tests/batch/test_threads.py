import gc
import signal
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bots_env
from bots_env import friendly_v0, gatherers_v0
from bots_env.authoring import Entries, kernel
from bots_env.batch import threads
from bots_env.batch.shares import Shares, count_shares
from bots_env.batch.threads import WorkerPool
from bots_env.physics.grid import make_grid
from bots_env.scenarios.friendly import FriendlyGame


def test_an_error_in_any_thread_is_raised_once_all_have_finished():
    pool, together, done = WorkerPool(3), threading.Barrier(3, timeout=60), []

    def job(share, failing):
        together.wait()  # so each thread has one share
        done.append(share)
        if (threading.current_thread() is threading.main_thread()) == failing:
            raise KeyError(share)

    for rounds, failing in enumerate([True, False], 1):
        with pytest.raises(KeyError):
            pool.run(job, range(3), failing)
        assert len(done) == 3 * rounds
    pool.run(job, range(3), None)
    assert sorted(done[6:]) == [0, 1, 2]


@pytest.mark.parametrize("closes", [True, False])
def test_the_threads_end_with_their_batch(closes):
    before = set(threading.enumerate())
    env = gatherers_v0.batch_env(8, threads=4)
    env.reset(0)
    started = set(threading.enumerate()) - before
    assert len(started) == 3
    if closes:
        env.close()
    else:
        del env
        gc.collect()
        for thread in started:
            thread.join(60)
    assert not any(thread.is_alive() for thread in started)


@pytest.mark.skipif(not hasattr(signal, "SIGALRM"), reason="needs an alarm")
def test_a_wait_that_a_signal_cut_short_does_not_end_the_next_one_early():
    pool, together, done = WorkerPool(2), threading.Barrier(2, timeout=60), []

    def job(share, rings):
        together.wait()
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.1)
            if rings:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGALRM)
                time.sleep(0.1)
            done.append(rings)

    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            pool.run(job, range(2), True)
    finally:
        signal.signal(signal.SIGALRM, before)
    pool.run(job, range(2), False)
    assert done == [True, False]


def test_a_thread_that_is_late_is_not_waited_for(monkeypatch):
    may_start, serve, done = threading.Event(), threads._serve, []
    monkeypatch.setattr(threads, "_serve", lambda *own: may_start.wait(60) and serve(*own))
    pool = WorkerPool(2)
    for _ in range(3):
        pool.run(done.append, range(4))
    assert done == [0, 1, 2, 3] * 3
    may_start.set()
    pool.close()
    assert len(done) == 12


@pytest.mark.parametrize(("may_rest", "delay"), [(True, 0), (True, 10), (False, 10)])
def test_only_threads_that_were_not_asked_for_rest_and_only_while_they_lose(
    monkeypatch, may_rest, delay
):
    """On a made-up clock, a share takes 1 ms, and waiting for the other thread `delay` ms."""
    now, helped = [0.0], []

    def job(share):
        now[0] += 1e-3

    def carry_out(task):
        helped.append(now[0])
        now[0] += 1e-3 * (1 + delay)
        return task.shares[:1], 1e-3, bool(delay)

    others = SimpleNamespace(carry_out=carry_out, pid=threads.os.getpid())
    monkeypatch.setattr(threads, "_Threads", lambda _: others)
    monkeypatch.setattr(threads, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    pool = WorkerPool(2, may_rest)
    for _ in range(5000):
        pool.run(job, [SimpleNamespace(active=[0])] * 2)
    if may_rest and delay:
        assert now[0] < 1.03 * 5000 * 2e-3
        assert helped[-1] > 0.9 * now[0]  # they are still tried
    else:
        assert len(helped) == 5000
    assert pool.lead == (min(2 * len(helped), 100) if delay else -50)


LARGE_WORLDS = [
    ("friendly", {"n_agents": 333}),
    ("friendly", {"n_agents": 333, "vary": {"n_agents": [150, 333]}}),
    ("tag", {"n_agents": 333, "n_it": 40}),
    ("couriers", {"n_agents": 334, "n_parcels": 200, "message_bits": 2, "message_noise": 0.2}),
    ("gatherers", {"n_red": 120, "n_blue": 213, "n_food": 200, "message_bits": 1}),
    ("gatherers", {"n_red": 120, "n_blue": 213, "bots": {"blue": "gatherer"}, "hold": 3}),
]


def play(env):
    rng, shape = np.random.default_rng(0), (len(env.possible_agents), *env.settings.action_shape)
    before = set(threading.enumerate())
    trace = [env.reset(seed=1)[0].tobytes()]
    for _ in range(30):
        *arrays, info = env.step(rng.uniform(-1, 1, (1, *shape)))
        trace += [array.tobytes() for array in (*arrays, *info.values(), env.state())]
    n_threads = 1 + len(set(threading.enumerate()) - before)
    env.close()
    return trace, n_threads


@pytest.mark.parametrize(("game", "settings"), LARGE_WORLDS)
def test_threads_that_share_one_large_world_play_the_same_episodes(game, settings):
    make = getattr(bots_env, f"{game}_v0").batch_env
    arena = {"width": 900, "height": 900, "max_cycles": 20}
    (alone, one), (shared, three) = (play(make(1, n, **arena, **settings)) for n in (1, 3))
    assert (one, three) == (1, 3)
    assert alone == shared


@kernel
def refuse_wishes(worlds, state, settings):
    worlds.actions[0, :, 2] = 0
    FriendlyGame.interact(worlds, state, settings)


def test_a_subclass_keeps_its_own_rule_when_threads_share_its_world():
    game = Entries(type("Shy", (FriendlyGame,), {"interact": refuse_wishes}))
    for make, has_friends in ((game.batch_env, False), (friendly_v0.batch_env, True)):
        env = make(1, threads=2, n_agents=300, width=900, height=900)
        env.reset(seed=0)
        assert env.step(np.ones((1, 300, 3)))[4]["has_friend"].any() == has_friends
        env.close()


@given(st.lists(st.booleans(), min_size=1, max_size=40), st.integers(1, 9), st.integers(-50, 100))
def test_the_shares_have_each_world_of_the_mask_once_and_each_its_own_grid(mask, n_threads, lead):
    worlds = gatherers_v0.batch_env(len(mask), 1).simulation.worlds
    grids = [make_grid(9, 9, 1) for _ in range(count_shares(n_threads))]
    shares = Shares(worlds, np.array(mask), n_threads, grids)[lead]
    assert [w for share in shares for w in share.active] == np.flatnonzero(mask).tolist()
    assert len({id(share.grid) for share in shares}) == len(shares)
