import gc
import signal
import threading
import time

import pytest

from bots_env import gatherers_v0
from bots_env.batch.threads import WorkerPool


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
