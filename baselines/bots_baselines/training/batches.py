"""The worlds of a training: their rewards, and what the critic is told of them."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from bots_baselines.training.summary import Summary
from bots_env import BatchEnv, Bots
from bots_env.authoring import Array, Scenario, team_of

TYPICAL_REWARD = 0.01
"""The mean size of a decision's reward, above which a central critic has them scaled down."""


class Episode(NamedTuple):
    """One that has been played to its end. Its figures are means over the learners."""

    mean_return: float  # of the blended rewards
    payoff: float  # the last value of the measure that is the game's payoff, or else the return
    members: list[int]  # whom each pool had drawn


class TrainingBatch(BatchEnv):
    """A batch whose rewards are blended, and which keeps a list of its episodes.

    A shaped reward can be farmed: a team that is paid for carrying has more to carry if it lets
    itself be robbed. So `team_share` of each reward becomes the team's mean, and then, where the
    game's payoff is a measure, `sparse_share` becomes its change. Both are noisy, so they must
    start small, or they drown the first lessons.
    """

    def __init__(self, scenario: Scenario[Any], worlds: int, bots: Bots, hold: int, vary: Any):
        options: dict[str, Any] = {"autoreset": "disabled", "hold": hold, "vary": vary}
        super().__init__(scenario, worlds, threads=1, copy=False, bots=bots, **options)
        self.sparse_share = self.team_share = 0.0
        self.episodes: list[Episode] = []
        """Those that have ended since the caller last emptied this."""

        teams = np.array([team_of(agent) for agent in self.possible_agents])
        together = teams[:, None] == teams
        self._team_means = (together / together.sum(axis=0)).astype(np.float32)
        self._payoff = scenario.payoff_name
        self._summary: Summary | None = None
        self._mean_size, self._n_steps = 0.0, 0

    def summarise(self, summary: Summary) -> None:
        """From now on, each observation is followed by the summary of its world."""
        self._summary = summary
        shape = (self.settings.layout.size + summary.size,)
        vars(self)["single_observation_space"] = gymnasium.spaces.Box(-np.inf, np.inf, shape)

    def reset(self, seed: Any = None, options: Any = None) -> tuple[Array, dict[str, Array]]:
        observations, info = super().reset(seed, options)
        self._returns = np.zeros(observations.shape[:2])
        self._last = np.zeros(observations.shape[:2], np.float32)  # an episode starts from 0
        return self._with_summary(observations, info), {}

    def step(self, actions: Any = None) -> tuple[Array, Array, Array, Array, dict[str, Array]]:
        with self.stepping("disabled"):
            observations, rewards, terminated, truncated, info = super().step(actions)
        rewards += self.team_share * (rewards @ self._team_means - rewards)
        payoffs = info.get(self._payoff)
        if payoffs is not None:
            rewards += self.sparse_share * (payoffs - self._last - rewards)
            self._last = payoffs.copy()
        self._returns += rewards
        for w in np.flatnonzero(terminated | truncated):
            members = [int(info[f"pool_{key}"][w]) for key in self.pools]
            mean_return = float(self._returns[w].mean())
            payoff = mean_return if payoffs is None else float(payoffs[w].mean())
            self.episodes.append(Episode(mean_return, payoff, members))

        if self._summary is not None and payoffs is None:
            rewards *= self._scale(rewards)

        final = observations = self._with_summary(observations, info)
        if (over := terminated | truncated).any():
            self._returns[over] = self._last[over] = 0
            observations = self._with_summary(*super().reset(options={"reset_mask": over}))
        return observations, rewards, terminated, truncated, {"final_obs": final}

    def current_info(self) -> dict[str, Array]:
        """None, for SB3 would spend time on a dict of it for each row."""
        return {}

    def _scale(self, rewards: Array) -> float:
        """Returns in the hundreds would wreck the actor, whose layers the critic shares."""
        self._n_steps += 1
        self._mean_size += (float(np.abs(rewards).mean()) - self._mean_size) / self._n_steps
        return TYPICAL_REWARD / max(self._mean_size, TYPICAL_REWARD)

    def _with_summary(self, observations: Array, info: dict[str, Array]) -> Array:
        if self._summary is None:
            return observations.copy()
        return self._summary.after(observations, self, info)
