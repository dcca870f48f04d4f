"""Times one case of bots-env. Each runs in a process of its own."""

import itertools
import resource
import sys

from timing import Figures, clock, report, time_parallel_api, timed

WORLDS = 1024
TAG = {"n_agents": 12, "n_it": 3}
SCRIPTED = {"red": "gatherer", "blue": "gatherer"}


def start() -> Figures:
    began = clock()
    env = games().gatherers_v0.parallel_env()
    env.reset(seed=0)
    env.step(dict.fromkeys(env.agents, (0, 0, 0)))
    return {"seconds": clock() - began}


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


def batch_varied() -> Figures:
    bots_env = games()
    vary = {"sight": bots_env.Between(40, 90), "n_blue": [2, 3, 4, 5]}
    return time_batch(bots_env.gatherers_v0.batch_env(WORLDS, threads=1, copy=False, vary=vary))


def batch_varied_in_name() -> Figures:
    """All the machinery of `vary`, and the very episodes of `batch`."""
    vary = {"sight": [60], "n_blue": [5]}
    return time_batch(games().gatherers_v0.batch_env(WORLDS, threads=1, copy=False, vary=vary))


def tag_parallel() -> Figures:
    return time_parallel_api(games().tag_v0.parallel_env(**TAG))


def tag_batch() -> Figures:
    return time_batch(games().tag_v0.batch_env(WORLDS, threads=1, copy=False, **TAG))


def batch_scripted() -> Figures:
    return time_batch(games().gatherers_v0.batch_env(WORLDS, threads=1, copy=False, bots=SCRIPTED))


def threads_agree() -> Figures:
    traces = []
    for threads in (1, 2):
        env = games().gatherers_v0.batch_env(WORLDS, threads, max_cycles=60)
        step = stepper(env)
        traces.append([hash(b"".join(part.tobytes() for part in step()[:4])) for _ in range(100)])
    return {"same": traces[0] == traces[1]}


def crowd(agents: str) -> Figures:
    env = games().friendly_v0.batch_env(1, copy=False, **at_default_density(int(agents)))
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
    shape = (drawn, env.num_worlds, len(env.possible_agents), 3)
    actions = itertools.cycle(2 * np.random.default_rng(0).random(shape, np.float32) - 1)
    return lambda: env.step(next(actions))


def time_batch(env) -> Figures:
    return {"rate": timed(stepper(env)) * env.num_worlds * env.settings.n_seats}


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    report(globals()[sys.argv[1]](*sys.argv[2:]))
