"""A plain reading of the rules of sight from the true world, with no compiled code."""

import numpy as np


def visible_to(env, i):
    """The discs that agent i sees, nearest first."""
    rules, world = env.settings, env.world
    offsets = world.facing[i] * (world.positions - world.positions[i])
    squared = (offsets**2).sum(axis=1)
    seen = squared <= (rules.sight + 2 * rules.radius) ** 2
    seen[i] = False
    if hasattr(world, "carrier"):
        seen[rules.n_seats :] &= world.carrier < 0
    return sorted(np.flatnonzero(seen), key=lambda j: (squared[j], *offsets[j]))


def groups_of(env, i):
    rules, world, seen = env.settings, env.world, visible_to(env, i)
    if hasattr(world, "friend"):
        friend = world.friend
        return {
            "friend": [j for j in seen if j == friend[i]],
            "candidates": [j for j in seen if friend[j] != i],
            "followers": [j for j in seen if friend[j] == i],
        }
    at_home = (np.abs(world.positions - home_of(env, i)) < rules.base_size).all(axis=1)
    carriers = set(world.carrier)
    agents = [j for j in seen if j < rules.n_seats]
    foes = [j for j in agents if (j < rules.n_red) != (i < rules.n_red)]
    return {
        "food": [j for j in seen if j >= rules.n_seats and not at_home[j]],
        "home_food": [j for j in seen if j >= rules.n_seats and at_home[j]],
        "carriers": [j for j in foes if j in carriers],
        "opponents": [j for j in foes if j not in carriers],
        "mates": [j for j in agents if j not in foes],
    }


def home_of(env, i):
    rules = env.settings
    return np.array([0, 0] if i < rules.n_red else [rules.width, rules.height])
