"""Times one case of bots-env. Each runs in a process of its own."""

import contextlib
import functools
import io
import itertools
import math
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading

from timing import TURN, Figures, clock, cost_ratio, rate_of, report, time_parallel_api, timed

WORLDS = 1024
TAG = {"n_agents": 12, "n_it": 3}
SCRIPTED = {"red": "gatherer", "blue": "gatherer"}


def start() -> Figures:
    began = clock()
    env = games().gatherers_v0.parallel_env()
    env.reset(seed=0)
    env.step(dict.fromkeys(env.agents, (0, 0, 0)))
    return {"seconds": clock() - began}


def compile_all() -> Figures:
    """Fills the cache, so that two processes that share a core are timed at the same time."""
    gatherers, friendly = games().gatherers_v0, games().friendly_v0
    stepper(gatherers.batch_env(1, bots={"red": "learned", "blue": "gatherer"}))()
    stepper(friendly.batch_env(1, bots={"agent": "friendly"}))()
    stepper(gatherers.batch_env(2, threads=2))()
    parallel()
    return {}


def train() -> Figures:
    """Decisions a second of the default `train gatherers`, from its second update on."""
    from stable_baselines3 import PPO

    from bots_baselines.cli import main

    def update(model) -> None:
        learn(model)
        marks.append((model.num_timesteps, clock()))

    marks, learn, PPO.train = [], PPO.train, update
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        main(["train", "gatherers", "--decisions", "2000000", "--out", f"{folder}/policy.npz"])
    (first, began), (last, ended) = marks[0], marks[-1]
    return {"rate": (last - first) / (ended - began)}


def games():
    """Imported late, so that `start` can time the import."""
    import bots_env

    return bots_env


def parallel() -> Figures:
    return time_parallel_api(games().gatherers_v0.parallel_env())


def batch() -> Figures:
    return time_batch(games().gatherers_v0.batch_env(WORLDS, threads=1, copy=False))


def batch_two_threads() -> Figures:
    return time_batch(games().gatherers_v0.batch_env(WORLDS, threads=2, copy=False))


def batch_friendly() -> Figures:
    return time_batch(games().friendly_v0.batch_env(WORLDS, threads=1, copy=False))


def couriers() -> Figures:
    """Its agent-steps a second over those of Gatherers."""
    modules = games().gatherers_v0, games().couriers_v0
    first, second = (module.batch_env(WORLDS, threads=1, copy=False) for module in modules)
    seats = second.settings.n_seats / first.settings.n_seats
    return {"ratio": seats * cost_ratio(stepper(first), stepper(second))}


def varied() -> Figures:
    bots_env = games()
    vary = {"sight": bots_env.Between(40, 90), "n_blue": [2, 3, 4, 5]}
    make = functools.partial(bots_env.gatherers_v0.batch_env, WORLDS, threads=1, copy=False)
    return {"ratio": cost_ratio(stepper(make(vary=vary)), stepper(make()))}


def tag_parallel() -> Figures:
    return time_parallel_api(games().tag_v0.parallel_env(**TAG))


def tag_batch() -> Figures:
    return time_batch(games().tag_v0.batch_env(WORLDS, threads=1, copy=False, **TAG))


def batch_scripted() -> Figures:
    return time_batch(games().gatherers_v0.batch_env(WORLDS, threads=1, copy=False, bots=SCRIPTED))


def batch_friendly_scripted() -> Figures:
    bots = {"agent": "friendly"}
    return time_batch(games().friendly_v0.batch_env(WORLDS, threads=1, copy=False, bots=bots))


def batch_learned() -> Figures:
    bots = {"red": "learned", "blue": "learned"}
    return time_batch(games().gatherers_v0.batch_env(WORLDS, threads=1, copy=False, bots=bots))


def hold() -> Figures:
    """A decision of four cycles against `gatherer`, over four plain steps."""
    settings = {"threads": 1, "copy": False, "bots": {"blue": "gatherer"}}
    held = games().gatherers_v0.batch_env(WORLDS, hold=4, **settings)
    plain = games().gatherers_v0.batch_env(WORLDS, **settings)
    return {"ratio": cost_ratio(stepper(held), stepper(plain)) / 4}


def two_threads() -> Figures:
    one, two = (games().gatherers_v0.batch_env(WORLDS, threads, copy=False) for threads in (1, 2))
    return {"ratio": cost_ratio(stepper(one), stepper(two))}


def two_threads_in_a_loop() -> Figures:
    """The same with other work between the steps, which is not timed, so the thread has slept."""

    def seconds(step) -> float:
        until = clock() + 0.002
        while clock() < until:
            pass
        began = clock()
        step()
        return clock() - began

    steps = [stepper(games().gatherers_v0.batch_env(WORLDS, n, copy=False)) for n in (1, 2)]
    rounds = [[sum(seconds(step) for _ in range(20)) for step in steps] for _ in range(40)]
    return {"ratio": statistics.median(one / two for one, two in rounds)}


def two_processes() -> Figures:
    """The speed of two that each step half of the worlds, and never wait, over one with all."""
    whole, half = (
        stepper(games().gatherers_v0.batch_env(n, 1, copy=False)) for n in (WORLDS, WORLDS // 2)
    )
    ours, theirs = multiprocessing.Pipe()

    def take_turns() -> None:
        while theirs.recv():
            theirs.send(rate_of(half, TURN))

    other, ratios = multiprocessing.get_context("fork").Process(target=take_turns), []
    other.start()
    for _ in range(20):
        alone = rate_of(whole, TURN)
        ours.send(True)
        ratios.append((rate_of(half, TURN) + ours.recv()) / 2 / alone)
    ours.send(False)
    other.join()
    return {"ratio": statistics.median(ratios)}


def on_a_busy_host() -> Figures:
    """The default threads over one, while other work leaves the second thread a tenth of a core."""
    make = functools.partial(games().gatherers_v0.batch_env, WORLDS, copy=False)
    one, chosen = stepper(make(threads=1)), stepper(make())
    first, second = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {first})
    for thread in threading.enumerate()[1:]:
        os.sched_setaffinity(thread.native_id, {second})
        os.setpriority(os.PRIO_PROCESS, thread.native_id, 10)
    other = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        os.sched_setaffinity(other.pid, {second})
        return {"ratio": timed(chosen) / timed(one)}
    finally:
        other.kill()
        other.wait()


def two_threads_in_a_crowd() -> Figures:
    make = functools.partial(games().friendly_v0.batch_env, **at_default_density(100_000))
    one, two = (stepper(make(1, threads, copy=False), drawn=7) for threads in (1, 2))
    return {"ratio": cost_ratio(one, two)}


def at_rest() -> Figures:
    """Any agent could reach any other in a cycle, and none moves."""

    def world(agents: int):
        return resting(None, max_speed=1e4, **at_default_density(agents))

    return {"ratio": cost_ratio(world(20_000), world(2_000))}


def in_a_corner() -> Figures:
    """A square crowd, at about the default density, in a corner of a huge arena."""

    def world(agents: int):
        side = math.ceil(agents**0.5)
        positions = [(55 * (1 + k % side), 55 * (1 + k // side)) for k in range(agents)]
        return resting({"positions": positions}, n_agents=agents, width=1e6, height=1e6)

    return {"ratio": cost_ratio(world(20_000), world(2_000))}


def resting(options: dict | None, **settings: float):
    import numpy as np

    env = games().friendly_v0.batch_env(1, copy=False, max_cycles=None, **settings)
    env.reset(seed=0, options=options)
    actions = np.zeros((1, settings["n_agents"], 3), np.float32)
    return lambda: env.step(actions)


def threads_agree() -> Figures:
    traces = []
    for threads in (1, 2):
        env = games().gatherers_v0.batch_env(WORLDS, threads, max_cycles=60)
        step = stepper(env)
        traces.append([hash(b"".join(part.tobytes() for part in step()[:4])) for _ in range(100)])
    return {"same": traces[0] == traces[1]}


def crowd(agents: str, threads: str = "1") -> Figures:
    env = games().friendly_v0.batch_env(
        1, int(threads), copy=False, **at_default_density(int(agents))
    )
    return time_batch(env) | {"megabytes": peak_megabytes()}


def memory(worlds: str) -> Figures:
    """The default, copying batch, through a restart of every world, with the last result held."""
    step = stepper(games().gatherers_v0.batch_env(int(worlds), max_cycles=5), drawn=1)
    for _ in range(12):
        observations = step()[0]
    return {"megabytes": peak_megabytes(), "worlds": len(observations)}


def frames(agents: str = "") -> Figures:
    """Steps and pictures of scripted play: default Gatherers, or Friendly with so many agents."""
    if agents:
        settings = {"bots": {"agent": "friendly"}, **at_default_density(int(agents))}
        env = games().friendly_v0.parallel_env(render_mode="rgb_array", max_cycles=None, **settings)
    else:
        env = games().gatherers_v0.parallel_env(
            render_mode="rgb_array", max_cycles=None, bots=SCRIPTED
        )
    env.reset(seed=0)
    return {"rate": timed(lambda: (env.step({}), env.render())), "pixels": len(env.render())}


def at_default_density(agents: int) -> dict[str, float]:
    side = 300 * (agents / 30) ** 0.5
    return {"n_agents": agents, "width": side, "height": side}


def stepper(env, drawn: int = 61):
    import numpy as np

    env.reset(seed=0)
    shape = (drawn, env.num_worlds, len(env.possible_agents), *env.single_action_space.shape)
    actions = itertools.cycle(2 * np.random.default_rng(0).random(shape, np.float32) - 1)
    return lambda: env.step(next(actions))


def time_batch(env) -> Figures:
    return {"rate": timed(stepper(env)) * env.num_worlds * env.settings.n_seats}


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    report(globals()[sys.argv[1]](*sys.argv[2:]))
