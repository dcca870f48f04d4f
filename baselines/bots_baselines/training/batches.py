"""The worlds of a training: their rewards, and what the critic is told of them."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from bots_env import BatchEnv, Bots
from bots_env.authoring import Array, Scenario, Settings, helper, kernel, team_of

KNOTS = 5
"""Along each side of a summary's maps. A disc counts towards the four knots around it."""

TYPICAL_REWARD = 0.01
"""The mean size of a decision's reward, above which a central critic has them scaled down."""

_ALL = slice(None)


class Episode(NamedTuple):
    """One that has been played to its end. Its figures are means over the learners."""

    mean_return: float  # of the blended rewards
    payoff: float  # the last value of the measure that is the game's payoff, or else the return
    members: list[int]  # whom each pool had drawn
    events: dict[str, float]  # those that the game's success rates count


class TrainingBatch(BatchEnv):
    """A batch whose rewards are blended, and which keeps a list of its episodes.

    A shaped reward can be farmed: a team that is paid for carrying has more to carry if it lets
    itself be robbed. So `team_share` of each reward becomes the team's mean, and then, where the
    game's payoff is a measure, `sparse_share` becomes its change. Both are noisy, so they must
    start small, or they drown the first lessons.
    """

    def __init__(
        self,
        scenario: Scenario[Settings],
        worlds: int,
        *,
        bots: Bots,
        hold: int,
        vary: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(
            scenario,
            worlds,
            threads=1,
            copy=False,
            bots=bots,
            autoreset="disabled",
            hold=hold,
            stats=bool(scenario.success_rates),
            vary=vary,
        )
        self.sparse_share = self.team_share = 0.0
        self.episodes: list[Episode] = []
        """Those that have ended since the caller last emptied this."""

        teams = np.array([team_of(agent) for agent in self.possible_agents])
        together = teams[:, None] == teams
        self._team_means = (together / together.sum(axis=0)).astype(np.float32)
        self._payoff = scenario.payoff_name
        self._events = [event for _, *pair in scenario.success_rates for event in pair]
        self._summary: Summary | None = None
        self._mean_size, self._n_steps = 0.0, 0

    def summarise(self, summary: "Summary") -> None:
        """From now on, each observation is followed by the summary of its world."""
        self._summary = summary
        shape = (self.settings.layout.size + summary.size,)
        vars(self)["single_observation_space"] = gymnasium.spaces.Box(-np.inf, np.inf, shape)

    def reset(self, seed: Any = None, options: Any = None) -> tuple[Array, dict[str, Array]]:
        observations, info = super().reset(seed, options)
        self._returns = np.zeros(observations.shape[:2])
        self._last_payoffs = np.zeros(observations.shape[:2], np.float32)
        return self._with_summary(observations, info), {}

    def step(
        self, actions: Array | None = None
    ) -> tuple[Array, Array, Array, Array, dict[str, Array]]:
        """Its info has only "cut_short", the last observations of the truncated worlds."""
        observations, rewards, terminated, truncated, info = super().step(actions)
        rewards += self.team_share * (rewards @ self._team_means - rewards)
        payoffs = info.get(self._payoff)
        if payoffs is not None:
            rewards += self.sparse_share * (payoffs - self._last_payoffs - rewards)
            self._last_payoffs = payoffs.copy()
        self._returns += rewards
        for w in np.flatnonzero(terminated | truncated):
            members = [int(info[f"pool_{key}"][w]) for key in self.pools]
            mean_return = float(self._returns[w].mean())
            payoff = mean_return if payoffs is None else float(payoffs[w].mean())
            events = {name: float(info[name][w].mean()) for name in self._events}
            self.episodes.append(Episode(mean_return, payoff, members, events))

        if self._summary is not None and payoffs is None:
            rewards *= self._scale(rewards)

        last = self._with_summary(observations, info, np.flatnonzero(truncated))
        if (over := terminated | truncated).any():
            self._returns[over] = self._last_payoffs[over] = 0
            observations, info = super().reset(options={"reset_mask": over})
        seen = self._with_summary(observations, info)
        return seen, rewards, terminated, truncated, {"cut_short": last}

    def _scale(self, rewards: Array) -> float:
        """A factor that keeps returns small: large ones would wreck the layers of the actor."""
        self._n_steps += 1
        self._mean_size += (float(np.abs(rewards).mean()) - self._mean_size) / self._n_steps
        return TYPICAL_REWARD / max(self._mean_size, TYPICAL_REWARD)

    def _with_summary(
        self, observations: Array, info: dict[str, Array], worlds: Array | slice = _ALL
    ) -> Array:
        if self._summary is None:
            return observations[worlds].copy()
        return self._summary.after(observations, self, info, worlds)


class Summary:
    """For each learner: maps of its world, its measures, whom it plays, and a mark of its team.

    The maps count its own team, the other agents and the objects, in its own frame. A network
    learns from these sooner than from `state()`, in which the order of the discs means nothing.
    The last number is 1 for the first learner of a team, and else 0.

    Args:
        batch: The worlds that it describes.
        measures: The game's.
        line_up: Their place among the `n_line_ups` of the training.
        n_baselines: The first members of any pool, which are told apart. The rest count as one.
    """

    def __init__(
        self,
        batch: BatchEnv,
        measures: tuple[str, ...],
        *,
        line_up: int,
        n_line_ups: int,
        n_baselines: int,
    ) -> None:
        settings = batch.settings
        self._measures, self._line_up, self._n_baselines = measures, line_up, n_baselines
        self.size = 3 * KNOTS**2 + len(measures) + n_line_ups + n_baselines + 1

        owners = np.array([team_of(seat) for seat in settings.seats] + [""] * settings.n_objects)
        self._teams, first = [], 0
        for team, members in itertools.groupby(batch.possible_agents, team_of):
            rows = slice(first, first + len(list(members)))
            kinds = np.select([owners == team, owners != ""], [0, 1], 2)
            self._teams.append(
                _Team(rows, int(kinds.argmin()), kinds, np.bincount(kinds)[kinds] ** -0.5)
            )
            first = rows.stop

    def after(
        self,
        observations: Array,
        batch: BatchEnv,
        info: dict[str, Array],
        which: Array | slice = _ALL,
    ) -> Array:
        """(worlds, A, D + size): in those worlds each observation, and then the summary."""
        observations = observations[which]
        n_worlds, n_learners, maps_at = observations.shape
        measures_at = maps_at + 3 * KNOTS**2
        opponents_at = measures_at + len(self._measures)
        whole = np.empty((n_worlds, n_learners, maps_at + self.size), np.float32)
        if not n_worlds:
            return whole
        whole[..., :maps_at], whole[..., opponents_at:] = observations, 0

        world = batch.world
        places, facing, present = world.positions[which], world.facing[which], world.present[which]
        sides = np.column_stack([world.drawn["width"], world.drawn["height"]])[which]
        for team in self._teams:
            maps = np.zeros((n_worlds, 3, KNOTS, KNOTS), np.float32)
            weights = np.where(present, team.weights, 0.0)
            _fill_maps(places, sides, facing[:, team.seat].copy(), team.kinds, weights, maps)
            whole[:, team.rows, maps_at:measures_at] = maps.reshape(n_worlds, 1, -1)
            whole[:, team.rows.start, -1] = 1

        for k, name in enumerate(self._measures):
            whole[..., measures_at + k] = np.arcsinh(info[name][which]) / 2  # always about 1
        whole[..., opponents_at + self._line_up] = 1
        for key in batch.pools:  # the baselines are counted backwards, from before the team's mark
            members = info[f"pool_{key}"][which]
            worlds = np.flatnonzero(members < self._n_baselines)
            whole[worlds, :, -2 - members[worlds]] += 1
        return whole


class _Team(NamedTuple):
    rows: slice  # its learners, among all the learners of a world
    seat: int  # one of its seats, which has its frame
    kinds: Array  # each disc's map: 0 for this team, 1 for other agents, 2 for objects
    weights: Array  # what each disc counts for there


@kernel
def _fill_maps(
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
