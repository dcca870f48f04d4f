"""One world as an environment of EPyMARL. It imports neither EPyMARL nor torch."""

from typing import Any, Literal

import numpy as np

from bots_env.adapters.entries import Entries
from bots_env.adapters.on_batch import OnBatch
from bots_env.adapters.rows import available_actions, pop_presence
from bots_env.arrays import Array
from bots_env.errors import UsageError, checked_truth, unknown
from bots_env.policies.actions import as_numbers
from bots_env.policies.seating import Bots
from bots_env.registry import find_game
from bots_env.scenarios.variation import Vary
from bots_env.seeds import first_world_seed

__all__ = ["BotsEnv"]


class BotsEnv(OnBatch):
    """A value for EPyMARL's `envs.REGISTRY`. An episode waits at its end for `reset`.

    An agent that `vary` leaves out observes zeros, earns nothing, and has only action 0 available.

    Args:
        map_name: A game, as `evaluate` takes it.
        seed: That of this worker. Different seeds share no episode, with each other or `evaluate`.
        common_reward: Whether the agents share one reward.
        reward_scalarisation: Whether that is the sum, or the mean over the agents that play.
        hold: The cycles for which each action lasts.
        bots: As in a batch. By default the game's script plays every team but the first.
        vary: As in a batch.
        render_mode: As in a batch.
        **settings: The game's. Actions are discrete.

    Raises:
        UsageError: An argument is bad, an episode has no limit, or the agents are to share a
            reward though they are opposed.
    """

    def __init__(
        self,
        map_name: object,
        seed: int | None = None,
        common_reward: bool = True,
        reward_scalarisation: Literal["sum", "mean"] = "sum",
        hold: int = 1,
        *,
        bots: Bots | None = None,
        vary: Vary = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        game, settings = find_game(map_name), {"continuous_actions": False, **settings}
        chosen = game(**settings).settings
        if chosen.continuous_actions:
            raise UsageError("EPyMARL takes only discrete actions, not continuous_actions=True.")
        if reward_scalarisation not in ("sum", "mean"):
            raise UsageError(unknown("reward_scalarisation", reward_scalarisation, ("sum", "mean")))
        if bots is None:
            seated = [team for team, size in chosen.teams.items() if size]
            bots = dict.fromkeys(seated[1:], game.baseline)
        options: dict[str, Any] = {"bots": bots, "vary": vary, "render_mode": render_mode}
        self._take(
            Entries(game).batch_env(1, autoreset="disabled", hold=hold, **options, **settings)
        )
        self._shares = checked_truth("common_reward", common_reward)
        self._takes_mean = reward_scalarisation == "mean"
        if common_reward:
            self.batch.check_common_reward()
        self.get_env_info()  # which refuses episodes without a limit
        self.seed(seed)

    @property
    def n_agents(self) -> int:
        """A: the seats that no bot has."""
        return len(self.batch.possible_agents)

    @property
    def episode_limit(self) -> int:
        """The most steps in an episode, each of `hold` cycles."""
        if self.batch.max_cycles is None:
            raise UsageError("EPyMARL stores whole episodes, so it needs a max_cycles.")
        return -(-self.batch.max_cycles // self.batch.hold)

    def seed(self, seed: int | None = None) -> None:
        """The next `reset` starts this seed's episodes. With None, they go on as they would."""
        self._next_seed = None if seed is None else first_world_seed(seed, "training")

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, float]]:
        """Start the next episode, or the first of `seed`. Returns observations (A, D) and info."""
        first = self._next_seed if seed is None else first_world_seed(seed, "training")
        info = self._follow(*self.batch.reset(first, options))
        self._next_seed = None
        return self.get_obs(), info

    def step(self, actions: Any) -> tuple[Array, float | Array, bool, bool, dict[str, float]]:
        """Play the actions, an array or a tensor of shape (A,).

        Returns:
            Observations (A, D); one reward, or (A,); terminated; truncated; and an info. That has
            the agents' mean of each measure, and `episode_limit`, which is true if truncated.

        Raises:
            UsageError: An action is bad, or the episode is over. Nothing has changed.
        """
        if self.batch.n_finished:
            raise UsageError("The episode is over. Call reset().")
        given = actions.cpu() if hasattr(actions, "cpu") else actions
        chosen = as_numbers(given, (self.n_agents,), "The actions")
        observations, rewards, terminated, truncated, told = self.batch.step(chosen[None])
        ended, is_cut = bool(terminated[0]), bool(truncated[0])
        info = self._follow(observations, told) | {"episode_limit": is_cut}
        divisor = max(self._present.sum(), 1) if self._takes_mean else 1
        reward = float(rewards.sum() / divisor) if self._shares else rewards[0]
        return self.get_obs(), reward, ended, is_cut, info

    def _follow(self, observations: Array, info: dict[str, Array]) -> dict[str, float]:
        present = pop_presence(info)
        self._seen = observations[0]
        self._present = np.ones(self.n_agents, bool) if present is None else present[0]
        weights = self._present / max(self._present.sum(), 1)
        return {name: float(each[0] @ weights) for name, each in info.items() if each.ndim == 2}

    def get_obs(self) -> Array:
        """(A, D). After an episode's end these are its last observations."""
        self._check_started()
        return np.array(self._seen)

    def get_obs_agent(self, agent_id: int) -> Array:
        """(D,)"""
        return np.asarray(self.get_obs()[agent_id])

    def get_state(self) -> Array:
        """(S,), which goes with the observations."""
        return np.asarray(self.batch.state()[0])

    def get_avail_actions(self) -> Array:
        """(A, actions): 1 for each that the agent may take."""
        self._check_started()
        return available_actions(self.batch, self._present).astype(np.int32)

    def get_avail_agent_actions(self, agent_id: int) -> Array:
        """(actions,)"""
        return np.asarray(self.get_avail_actions()[agent_id])

    def _check_started(self) -> None:
        if not self.batch.started:
            raise UsageError("Call reset() first.")

    def get_obs_size(self) -> int:
        """D."""
        return self.batch.layout.size

    def get_state_size(self) -> int:
        """S."""
        return self.batch.state_space.shape[0]

    def get_total_actions(self) -> int:
        """How many actions there are."""
        return int(self.batch.settings.action_layout.n_discrete)

    def get_env_info(self) -> dict[str, int]:
        """The sizes from which EPyMARL makes its buffer and networks."""
        return {
            "state_shape": self.get_state_size(),
            "obs_shape": self.get_obs_size(),
            "n_actions": self.get_total_actions(),
            "n_agents": self.n_agents,
            "episode_limit": self.episode_limit,
        }

    def get_stats(self) -> dict[str, float]:
        """Nothing: EPyMARL logs each episode's last info."""
        return {}

    def render(self) -> Array | None:
        """As the batch's."""
        return self.batch.render()

    def save_replay(self) -> None:
        """Refused, because an episode can be recorded only while it is played."""
        raise UsageError("To record a checkpoint's episodes, use bots-env evaluate --replays.")

    def close(self) -> None:
        """Close any window."""
        self.batch.close()
