"""Whether an agent is walled in by food, found exactly from a graph of gaps.

Two loose pieces are joined if an agent cannot pass between them, and so are a piece and a wall. The
walls together are one node. An agent is enclosed if some loop of this graph runs between it and the
open arena. Such a loop crosses a line from the one to the other an odd number of times.
"""

from typing import NamedTuple

import numpy as np

from bots_env import GatherersView
from bots_env.authoring import Array, helper, kernel

# Nine spots round the middle of the arena, in shares of its sides.
_SPOTS = 0.5 + np.mgrid[-1:2, -1:2].reshape(2, -1).T * 0.21

_GAP = np.dtype(
    [("a", int), ("b", int), ("ax", float), ("ay", float), ("bx", float), ("by", float)]
)
_NODE = np.dtype([("parent", int), ("is_odd", bool)], align=True)

Point = tuple[float, float]


class _Games(NamedTuple):
    agents: Array  # (games, agents, 2)
    food: Array  # (games, pieces, 2)
    is_loose: Array  # (games, pieces)
    open_spots: Array  # (games, 2)
    sides: Array  # (2,)
    radius: float


def enclosed(world: GatherersView) -> Array:
    """(games, agents): whether each agent is enclosed, from the view of a batch."""
    rules = world.settings
    sides = np.array([rules.width, rules.height])
    agents = world.positions[:, : rules.n_seats].copy()
    food = world.positions[:, rules.n_seats : rules.n_seats + rules.n_food].copy()
    # The open arena is at the spot that is farthest from any food.
    spots = _SPOTS * sides
    room = np.linalg.norm(food[:, None] - spots[:, None], axis=-1).min(axis=-1)
    games = _Games(agents, food, world.carrier < 0, spots[room.argmax(axis=1)], sides, rules.radius)
    gaps = np.empty(rules.n_food * (rules.n_food + 4), _GAP)
    found = np.zeros(agents.shape[:2], bool)
    _find_enclosed(games, gaps, np.empty(rules.n_food + 1, _NODE), found)
    return found


@kernel
def _find_enclosed(games: _Games, gaps: Array, nodes: Array, found: Array) -> None:
    for w in range(len(found)):
        count = _list_narrow_gaps(games, w, gaps)
        spot = games.open_spots[w, 0], games.open_spots[w, 1]
        for i in range(found.shape[1]):
            agent = games.agents[w, i, 0], games.agents[w, i, 1]
            found[w, i] = _has_odd_loop(gaps[:count], agent, spot, nodes)


@helper
def _list_narrow_gaps(games: _Games, w: int, gaps: Array) -> int:
    """Write the gaps of game `w` that no agent can pass, and return how many there are."""
    food, is_loose = games.food[w], games.is_loose[w]
    count, walls = 0, len(food)
    for a in range(len(food)):
        if not is_loose[a]:
            continue
        x, y = food[a, 0], food[a, 1]
        for b in range(a + 1, len(food)):
            if is_loose[b]:
                other = food[b, 0], food[b, 1]
                count = _add_gap(gaps, count, (a, b), (x, y), other, 4 * games.radius)
        for at_wall in ((0.0, y), (games.sides[0], y), (x, 0.0), (x, games.sides[1])):
            count = _add_gap(gaps, count, (a, walls), (x, y), at_wall, 3 * games.radius)
    return count


@helper
def _add_gap(
    gaps: Array, count: int, nodes: tuple[int, int], a: Point, b: Point, limit: float
) -> int:
    """List the gap from `a` to `b` if they are nearer than `limit`. Returns the new count."""
    if (b[0] - a[0]) ** 2 + (b[1] - a[1]) ** 2 >= limit**2:
        return count
    gap = gaps[count]
    gap.a, gap.b = nodes
    gap.ax, gap.ay = a
    gap.bx, gap.by = b
    return count + 1


@helper
def _has_odd_loop(gaps: Array, start: Point, end: Point, nodes: Array) -> bool:
    """A union-find, in which each node has the parity of the crossings on the way to its parent."""
    for k in range(len(nodes)):
        nodes[k].parent, nodes[k].is_odd = k, False
    for gap in gaps:
        a, is_a_odd = _root(nodes, gap.a)
        b, is_b_odd = _root(nodes, gap.b)
        is_odd = is_a_odd ^ is_b_odd ^ _cross((gap.ax, gap.ay), (gap.bx, gap.by), start, end)
        if a != b:
            nodes[a].parent, nodes[a].is_odd = b, is_odd
        elif is_odd:
            return True
    return False


@helper
def _root(nodes: Array, k: int) -> tuple[int, bool]:
    is_odd = False
    while nodes[k].parent != k:
        is_odd ^= nodes[k].is_odd
        k = nodes[k].parent
    return k, is_odd


@helper
def _cross(a: Point, b: Point, c: Point, d: Point) -> bool:
    """Whether the line from a to b crosses that from c to d."""
    return _turns(a, b, c) != _turns(a, b, d) and _turns(c, d, a) != _turns(c, d, b)


@helper
def _turns(a: Point, b: Point, c: Point) -> bool:
    return (b[0] - a[0]) * (c[1] - a[1]) > (b[1] - a[1]) * (c[0] - a[0])
