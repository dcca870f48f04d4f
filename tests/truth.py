"""A plain reading of the rules of sight from the true world, with no compiled code."""

import numpy as np


def visible_to(env, i):
    """The discs that agent i sees, nearest first."""
    rules, world = env.settings, env.world
    offsets = world.facing[i] * (world.positions - world.positions[i])
    squared = (offsets**2).sum(axis=1)
    share = getattr(rules, f"{rules.seats[i].partition('_')[0]}_sight", 1)
    seen = squared <= (share * rules.sight + 2 * rules.radius) ** 2
    seen[i] = False
    if hasattr(world, "carrier"):
        seen[rules.n_seats :][: rules.n_food] &= world.carrier < 0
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
    if hasattr(world, "is_it"):
        is_it = world.is_it
        return {"its": [j for j in seen if is_it[j]], "others": [j for j in seen if not is_it[j]]}
    food = [j for j in seen if 0 <= j - rules.n_seats < rules.n_food]
    obstacles = [j for j in seen if j >= rules.n_seats + rules.n_food]
    at_home = (np.abs(world.positions - home_of(env, i)) < rules.base_size).all(axis=1)
    carriers = set(world.carrier)
    agents = [j for j in seen if j < rules.n_seats]
    foes = [j for j in agents if (j < rules.n_red) != (i < rules.n_red)]
    return {
        "food": [j for j in food if not at_home[j]],
        "home_food": [j for j in food if at_home[j]],
        "carriers": [j for j in foes if j in carriers],
        "opponents": [j for j in foes if j not in carriers],
        "mates": [j for j in agents if j not in foes],
        **({"obstacles": obstacles} if rules.n_obstacles else {}),
    }


def home_of(env, i):
    rules = env.settings
    return np.array([0, 0] if i < rules.n_red else [rules.width, rules.height])
