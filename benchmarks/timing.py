"""The stopwatch that times bots-env and its peers alike."""

import itertools
import json
import os
import statistics
import time
from collections.abc import Callable

Figures = dict[str, float]

WARM_UP, SECONDS, TURN = 0.3, 2.0, 0.1

# A process that shares its core with another is timed by the part that it gets.
clock = time.process_time if os.environ.get("SHARED_CORE") else time.perf_counter


def timed(call: Callable[[], object]) -> float:
    """Calls a second, after a first call that may compile and a short warm-up."""
    call()
    rate_of(call, WARM_UP)
    return rate_of(call, SECONDS)


def cost_ratio(call: Callable[[], object], other: Callable[[], object]) -> float:
    """One call's time over the other's. They take short turns, to meet the same noise."""
    call(), other()
    ratios, start = [], time.perf_counter()
    while time.perf_counter() - start < 2 * SECONDS:
        ratios.append(rate_of(other, TURN) / rate_of(call, TURN))
    return statistics.median(ratios)


def rate_of(call: Callable[[], object], seconds: float) -> float:
    calls, start, began = 0, time.perf_counter(), clock()
    while time.perf_counter() - start < seconds:
        call()
        calls += 1
    return calls / (clock() - began)


def time_parallel_api(env) -> Figures:
    """Agent-steps a second, with resets. Random actions are drawn beforehand."""
    env.reset(seed=0)
    everyone = env.possible_agents
    for k, agent in enumerate(everyone):
        env.action_space(agent).seed(k)
    drawn = [{agent: env.action_space(agent).sample() for agent in everyone} for _ in range(997)]
    actions = itertools.cycle(drawn)

    def step():
        if len(env.agents) < len(everyone):
            env.reset()
        env.step(next(actions))

    return {"rate": timed(step) * len(everyone)}


def report(figures: Figures) -> None:
    """The last line of output, which run.py reads."""
    print(json.dumps(figures))
