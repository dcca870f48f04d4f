"""What a central critic is told of a world. It suits any game, and any number of discs."""

import itertools

import numpy as np

from bots_env import BatchEnv
from bots_env.authoring import Array, helper, kernel, team_of

KNOTS = 5
"""Along each side of the arena. A disc counts towards the four knots around it."""


class Summary:
    """For each learner: maps of its world, its measures, whom it plays, and a mark of its team.

    The maps count its own team, the other agents and the objects, in its own frame. A network
    learns from these sooner than from `state()`, in which the order of the discs means nothing.
    The last number is 1 for the first learner of a team, and else 0.

    Args:
        batch: The worlds that it describes.
        line_up: Their place among the `n_line_ups` of the training.
        n_baselines: The first members of any pool, which are told apart. The rest count as one.
    """

    def __init__(
        self,
        batch: BatchEnv,
        measures: tuple[str, ...],
        line_up: int,
        n_line_ups: int,
        n_baselines: int,
    ) -> None:
        settings = batch.settings
        self._measures, self._n_baselines = measures, n_baselines
        self._opponents = np.eye(n_line_ups + n_baselines, dtype=np.float32)
        self._line_up = line_up
        self.size = 3 * KNOTS**2 + len(measures) + len(self._opponents) + 1

        owners = np.array([team_of(seat) for seat in settings.seats] + [""] * settings.n_objects)
        self._teams, first = [], 0
        for team, members in itertools.groupby(batch.possible_agents, team_of):
            kinds = np.where(owners == team, 0, np.where(owners != "", 1, 2))
            rows = slice(first, first := first + len(list(members)))
            self._teams.append((rows, kinds.argmin(), kinds, np.bincount(kinds)[kinds] ** -0.5))

    def after(self, observations: Array, batch: BatchEnv, info: dict[str, Array]) -> Array:
        """(W, A, D + size): each observation, and then the summary."""
        n_worlds, n_learners, start = observations.shape
        whole = np.empty((n_worlds, n_learners, start + self.size), np.float32)
        whole[..., :start], whole[..., -1] = observations, 0
        end, world = start + 3 * KNOTS**2, batch.world

        places, facing, present = world.positions, world.facing, world.present
        sides = np.column_stack([world.drawn["width"], world.drawn["height"]])
        for rows, seat, kinds, weights in self._teams:
            maps = np.zeros((n_worlds, 3, KNOTS, KNOTS), np.float32)
            _draw_maps(places, sides, facing[:, seat].copy(), kinds, weights * present, maps)
            whole[:, rows, start:end] = maps.reshape(n_worlds, 1, -1)
            whole[:, rows.start, -1] = 1

        for k, name in enumerate(self._measures):
            whole[..., end + k] = np.arcsinh(info[name]) / 2  # whatever its scale, about 1
        opponents = self._opponents[self._line_up]
        for key in batch.pools:
            drawn = info[f"pool_{key}"][:, None, None]
            opponents = opponents + (drawn == np.arange(len(self._opponents))[::-1]) * (
                drawn < self._n_baselines
            )
        whole[..., end + len(self._measures) : -1] = opponents
        return whole


@kernel
def _draw_maps(
    places: Array, sides: Array, facing: Array, kinds: Array, weights: Array, maps: Array
) -> None:
    for w in range(len(maps)):
        for disc in range(len(kinds)):
            i, across = _between_knots(places[w, disc, 0] / sides[w, 0], facing[w])
            j, down = _between_knots(places[w, disc, 1] / sides[w, 1], facing[w])
            counts, weight = maps[w, kinds[disc]], weights[w, disc]
            counts[i, j] += weight * (1 - across) * (1 - down)
            counts[i, j + 1] += weight * (1 - across) * down
            counts[i + 1, j] += weight * across * (1 - down)
            counts[i + 1, j + 1] += weight * across * down


@helper
def _between_knots(share: float, facing: float) -> tuple[int, float]:
    """For a share of a side: the knot before it, and how far it is towards the next."""
    place = (KNOTS - 1) * min(max(0.5 + facing * (share - 0.5), 0.0), 1.0)
    knot = min(int(place), KNOTS - 2)
    return knot, place - knot
