"""Every kind of thing that a user can pickle, at the awkward moments, and how each goes on.

Like `golden`, this runs on release 0.1, which made the version 1 sample from it.
"""

import gymnasium

import bots_env
from bots_baselines import Learned, Raider
from bots_env import friendly_v0, gatherers_v0
from docs.kicker import kicker_v0
from tests.released import golden
from tests.released.golden import GYM, QUICK_WINS, SAMPLES

BOTS = {"blue": "gatherer", "blue_0": "raider", "red_1": "idle", "red_2": "random"}


def _played(env, play, steps):
    env.reset(seed=7)
    play(env, steps)
    return env


def _parallel(steps, **settings):
    env = gatherers_v0.parallel_env(bots=BOTS, **(QUICK_WINS | settings))
    env.action_space("red_0").seed(1)
    return _played(env, golden.play_parallel, steps)


def _policy(kind, **arguments):
    policy = kind(gatherers_v0.parallel_env().settings, seed=3, **arguments)
    _ask(policy)
    return policy


def _ask(policy):
    return [golden.digest(policy(gatherers_v0.batch_env(2).reset(seed=1)[0]))]


def _batch():
    settings = gatherers_v0.parallel_env().settings
    network = Learned(settings, file=SAMPLES / "policy-v1.npz")
    network._name = "policy-v1.npz"  # not this machine's path
    env = gatherers_v0.batch_env(5, 2, False, bots=BOTS | {"red_4": network}, **QUICK_WINS)
    env.max_cycles = 90
    return _played(env, golden.play_batch, 45)


def _sample_and_play(env):
    return [env.action_space("red_0").np_random.random(), *golden.play_parallel(env)]


def _aec(turns):
    return _played(gatherers_v0.env(bots=BOTS, max_cycles=10), golden.play_aec, turns)


def _vector(steps):
    return _played(gymnasium.make_vec(GYM, 3, max_cycles=20), golden.play_gym_vector, steps)


def _evaluation(game, **settings):
    return bots_env.evaluate(game, episodes=9, **settings)


def _report(result):
    return [result.payoffs.tolist(), result.to_dict()["results"]]


def _unstarted(play):
    return lambda env: golden.started(env, play)


# (how it is made, how it goes on)
CASES = {
    "parallel in mid-episode": (lambda: _parallel(45), _sample_and_play),
    "parallel at the end": (lambda: _parallel(20, max_cycles=20), golden.play_parallel),
    "parallel before a reset": (friendly_v0.parallel_env, _unstarted(golden.play_parallel)),
    "aec in mid-turn": (lambda: _aec(14), golden.play_aec),
    "aec in its last turns": (lambda: _aec(31), golden.play_aec),
    "aec before a reset": (gatherers_v0.env, _unstarted(golden.play_aec)),
    "batch": (_batch, golden.play_batch),
    "gymnasium": (
        lambda: _played(gymnasium.make(GYM, **QUICK_WINS).unwrapped, golden.play_gym, 45),
        golden.play_gym,
    ),
    "gymnasium vector": (lambda: _vector(12), golden.play_gym_vector),
    "gymnasium vector about to restart": (lambda: _vector(20), golden.play_gym_vector),
    "a user's game": (
        lambda: _played(kicker_v0.batch_env(2, bots={"kicker_0": "random"}), golden.play_batch, 45),
        golden.play_batch,
    ),
    "an evaluation of teams": (lambda: _evaluation("gatherers", **QUICK_WINS), _report),
    "an evaluation of one team": (lambda: _evaluation("friendly", max_cycles=20), _report),
    "a script that has been called": (lambda: _policy(Raider), _ask),
    "a network that has been called": (lambda: _policy(Learned), _ask),
}


def go_on(stored):
    """How the AEC environment and the batch of `friendly-v1.pickle`, or its twin, go on."""
    return [*golden.play_aec(stored["aec"], 300), *golden.play_batch(stored["batch"])]
