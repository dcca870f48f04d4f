"""Whether an agent is walled in by food, found exactly from a graph of gaps.

Two loose pieces are joined if an agent cannot pass between them, and so are a piece and a wall. The
walls together are one node. An agent is enclosed if some loop of this graph runs between it and the
open arena. Such a loop crosses a line from the one to the other an odd number of times.
"""

from typing import Any

import numpy as np

from bots_env.authoring import Array, helper, kernel

_SPOTS = 0.5 + np.mgrid[-1:2, -1:2].reshape(2, -1).T * 0.21  # shares of the sides, round the middle


def enclosed(world: Any) -> Array:
    """(games, agents), from the view of a batch of Gatherers."""
    rules, places = world.settings, world.positions
    sides = np.array([rules.width, rules.height])
    agents, food = np.split(places[:, : rules.n_seats + rules.n_food], [rules.n_seats], axis=1)
    # The open arena is where the most spacious of these spots lies.
    room = np.linalg.norm(food[:, None] - (_SPOTS * sides)[:, None], axis=-1).min(axis=-1)
    open_spots = _SPOTS[room.argmax(axis=1)] * sides
    found = np.zeros(agents.shape[:2], bool)
    gaps, parents = (
        np.empty((rules.n_food * (rules.n_food + 4), 6)),
        np.empty((rules.n_food + 1, 2), int),
    )
    loose = world.carrier < 0
    _find(agents.copy(), food.copy(), loose, open_spots, sides, rules.radius, gaps, parents, found)
    return found


@kernel
def _find(
    agents: Array,
    food: Array,
    loose: Array,
    open_spots: Array,
    sides: Array,
    radius: float,
    gaps: Array,
    parents: Array,
    found: Array,
) -> None:
    for w in range(len(found)):
        count = _narrow_gaps(food[w], loose[w], sides, radius, gaps)
        for i in range(found.shape[1]):
            found[w, i] = _has_odd_loop(gaps[:count], agents[w, i], open_spots[w], parents)


@helper
def _narrow_gaps(food: Array, loose: Array, sides: Array, radius: float, gaps: Array) -> int:
    """Write each as its two nodes and its two ends. Returns how many there are."""
    count, walls = 0, len(food)
    for a in range(len(food)):
        x, y = food[a, 0], food[a, 1]
        for b in range(a + 1, len(food) + 4 if loose[a] else 0):
            if b < walls:
                u, v, width = food[b, 0], food[b, 1], 4 * radius if loose[b] else 0.0
            elif b < walls + 2:
                u, v, width = (b - walls) * sides[0], y, 3 * radius
            else:
                u, v, width = x, (b - walls - 2) * sides[1], 3 * radius
            if (u - x) ** 2 + (v - y) ** 2 < width**2:
                gap, count = gaps[count], count + 1
                gap[0], gap[1], gap[2], gap[3], gap[4], gap[5] = a, min(b, walls), x, y, u, v
    return count


@helper
def _has_odd_loop(gaps: Array, start: Array, end: Array, parents: Array) -> bool:
    """By union-find. Each node has a parent, and the crossings on the way to that, modulo 2."""
    for node in range(len(parents)):
        parents[node, 0], parents[node, 1] = node, 0
    for k in range(len(gaps)):
        (a, to_a), (b, to_b) = _root(parents, int(gaps[k, 0])), _root(parents, int(gaps[k, 1]))
        crossings = to_a ^ to_b ^ _cross(gaps[k, 2:4], gaps[k, 4:6], start, end)
        if a != b:
            parents[a, 0], parents[a, 1] = b, crossings
        elif crossings:
            return True
    return False


@helper
def _root(parents: Array, node: int) -> tuple[int, int]:
    crossings = 0
    while parents[node, 0] != node:
        node, crossings = parents[node, 0], crossings ^ parents[node, 1]
    return node, crossings


@helper
def _cross(a: Array, b: Array, c: Array, d: Array) -> int:
    """1 if the line from a to b crosses that from c to d, and else 0."""
    return int(_turns(a, b, c) != _turns(a, b, d) and _turns(c, d, a) != _turns(c, d, b))


@helper
def _turns(a: Array, b: Array, c: Array) -> bool:
    return bool((b[0] - a[0]) * (c[1] - a[1]) > (b[1] - a[1]) * (c[0] - a[0]))
