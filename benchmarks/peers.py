"""Times one peer. It runs in the peers' own environment, which has no bots-env."""

import functools
import sys

from timing import Figures, report, time_parallel_api, timed

WORLDS = 1024
# Adversaries, good agents and obstacles: as many discs as each of our games has.
SIZES = {"gatherers": (5, 5, 10), "tag": (3, 9, 0)}


def mpe2(like="gatherers") -> Figures:
    return time_parallel_api(simple_tag(like=like))


def simple_tag(render_mode=None, like="gatherers"):
    from mpe2 import simple_tag_v4

    sizes = dict(zip(("num_adversaries", "num_good", "num_obstacles"), SIZES[like], strict=True))
    return simple_tag_v4.parallel_env(
        **sizes, continuous_actions=True, max_cycles=1000, render_mode=render_mode
    )


def mpe2_frames() -> Figures:
    env = simple_tag("rgb_array")
    env.reset(seed=0)
    return {"rate": timed(env.render), "pixels": len(env.render())}


def magent2() -> Figures:
    from magent2.environments import battle_v4

    return time_parallel_api(battle_v4.parallel_env(map_size=16, max_cycles=1000))


def jaxmarl(like="gatherers") -> Figures:
    """The step is jitted and vmapped, and its observations and rewards are waited for."""
    import jax
    from jaxmarl import make

    env = make(
        "MPE_simple_tag_v3",
        **dict(zip(("num_adversaries", "num_good_agents", "num_obs"), SIZES[like], strict=True)),
        action_type="Continuous",
        max_steps=1000,
    )
    keys = jax.random.split(jax.random.PRNGKey(0), WORLDS)
    _, state = jax.vmap(env.reset)(keys)
    actions = {
        agent: jax.vmap(env.action_space(agent).sample)(
            jax.vmap(functools.partial(jax.random.fold_in, data=k))(keys)
        )
        for k, agent in enumerate(env.agents)
    }
    step = jax.jit(jax.vmap(env.step))

    def advance():
        nonlocal state
        _, state, *_ = jax.block_until_ready(step(keys, state, actions))

    return {"rate": timed(advance) * WORLDS * len(env.agents)}


def vmas() -> Figures:
    import torch
    from vmas import make_env

    torch.set_num_threads(1)
    worlds = 8192
    env = make_env(
        "football",
        num_envs=worlds,
        device="cpu",
        seed=0,
        n_blue_agents=5,
        n_red_agents=5,
        ai_red_agents=False,
        ai_blue_agents=False,
    )
    actions = [env.get_random_action(agent) for agent in env.agents]
    return {"rate": timed(lambda: env.step(actions)) * worlds * len(env.agents)}


if __name__ == "__main__":
    report(globals()[sys.argv[1]](*sys.argv[2:]))
