"""What version 2 of the pickle added to `stored`. The version 2 sample was made from both."""

import gymnasium

from bots_baselines import Learned
from bots_env import PolicySpec, Pool, evaluate, gatherers_v0
from tests.policies import minds
from tests.released import golden, stored
from tests.released.golden import GYM, QUICK_WINS

SHORT = QUICK_WINS | {"max_cycles": 25}


def _pool():
    members = {"script": "raider", "network": PolicySpec(Learned, seed=1), "own": minds.Own}
    return Pool(members | {"compiled": minds.Compiled, "recurrent": minds.recurrent(None)})


def _batch(**more):
    env = gatherers_v0.batch_env(12, bots={"blue": _pool()}, hold=2, stats=True, **SHORT | more)
    stored._played(env, golden.play_batch, 20)
    env.pools["blue"].add("late", "gatherer", weight=5)
    return env


def _parallel():
    env = gatherers_v0.parallel_env(
        bots={"blue": _pool(), "red_0": minds.Compiled}, hold=3, **SHORT
    )
    return stored._played(env, golden.play_parallel, 5)


def _vector():
    env = gymnasium.make_vec(GYM, 3, autoreset_mode="same_step", hold=2, max_cycles=2000)
    return stored._played(env, golden.play_gym_vector, 12)


def _called():
    policy = minds.Compiled(gatherers_v0.parallel_env().settings)
    stored._ask(policy)
    return policy


def _draws(pool):
    return gatherers_v0.batch_env(30, bots={"red": pool}).reset(seed=0)[1]["pool_red"].tolist()


CASES = stored.CASES | {
    "a batch with a pool, totals and the state": (lambda: _batch(state=True), golden.play_batch),
    "a batch with teams' states": (
        lambda: _batch(state="team", autoreset="next_step"),
        golden.play_batch,
    ),
    "parallel with a pool and a hold": (_parallel, golden.play_parallel),
    "gymnasium vector with a hold": (_vector, golden.play_gym_vector),
    "a policy that remembers its calls": (_called, stored._ask),
    "a pool": (lambda: Pool(["idle", "raider", "random"], [1, 0, 3]), _draws),
    "an evaluation with a pool": (
        lambda: evaluate("gatherers", {"blue": _pool()}, episodes=9, **SHORT),
        stored._report,
    ),
}
