"""Every kind of environment behind one small interface, for tests that run over all of them."""

import gymnasium
import numpy as np

from tests.released.golden import actions

KINDS = ["parallel", "aec", "batch", "batch without copies", "gymnasium", "gymnasium vector"]


def make(kind, game, **arguments):
    name = f"bots/{game.entries.game.name.capitalize().replace('_', '-')}"
    match kind:
        case "parallel":
            return game.parallel_env(**arguments)
        case "aec":
            return game.env(**arguments)
        case "batch" | "batch without copies":
            return game.batch_env(3, 2, copy=kind == "batch", **arguments)
        case "gymnasium":
            return gymnasium.make(name, **arguments).unwrapped
    return gymnasium.make_vec(name, 3, **arguments)


def advance(kind, env, seats, k):
    """Play a cycle with the k-th actions, or reset if the episode is over. Returns the result."""
    is_over = np.any(env.world.cycle >= env.max_cycles) or np.any(env.world.terminated)
    chosen = actions(k, len(seats))
    match kind:
        case "parallel":
            return env.reset() if is_over else env.step(dict(zip(seats, chosen, strict=True)))
        case "aec":
            if is_over:
                return env.reset()
            return [(env.last(), env.step(action))[0] for action in chosen]
        case "gymnasium":
            return env.reset() if is_over else env.step(chosen[0])
        case "gymnasium vector":
            return env.step(actions(k, 3))
    return env.step(actions(k, (3, len(seats))))
