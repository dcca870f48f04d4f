"""The batch as a vector of the reference MAPPO and of HARL. It imports neither, nor torch."""

import copy
from typing import Any

import numpy as np
from gymnasium import spaces

from bots_env.adapters.on_batch import OnBatch
from bots_env.adapters.rows import available_actions, pop_presence
from bots_env.arrays import Array
from bots_env.batch.env import BatchEnv
from bots_env.errors import checked_truth
from bots_env.policies.actions import as_numbers
from bots_env.seeds import Purpose, first_world_seed

__all__ = ["ShareVecEnv"]

Infos = list[list[dict[str, Any]]]


class ShareVecEnv(OnBatch):
    """W worlds of A agents, for on-policy's SMAC runner and for HARL's runners.

    A finished world restarts in the same step, whatever the batch's `autoreset`. An agent that
    `vary` leaves out is as a dead one in SMAC: it is done, and has only action 0 available.

    Args:
        batch: A game's `batch_env`. With `state="team"`, each agent's state is its team's.
        seed: That of the run. Different seeds share no episode, with each other or `evaluate`.
        purpose: "validation" gives other episodes, for the trainer's evaluation.
        common_reward: Whether each agent gets the mean reward of those that play. HARL's default
            critic, of `state_type` "EP", needs that, because it reads only agent 0's reward.
        observations_in_state: Whether each agent's state ends with its observation. One critic
            needs that to tell apart agents that have rewards of their own.

    Raises:
        UsageError: An argument is bad, a world may have no agent, or the agents are to share a
            reward though they are opposed.
    """

    num_envs: int
    """W."""

    n_agents: int
    """A."""

    observation_space: list[Any]
    """Each agent's, as are `share_observation_space` and `action_space`."""

    def __init__(
        self,
        batch: BatchEnv,
        seed: int | None = None,
        *,
        purpose: Purpose = "training",
        common_reward: bool = False,
        observations_in_state: bool = False,
    ) -> None:
        self._take(batch)
        self._next_seed = None if seed is None else first_world_seed(seed, purpose)
        self._shares = checked_truth("common_reward", common_reward)
        self._appends = checked_truth("observations_in_state", observations_in_state)
        if common_reward:
            batch.check_common_reward()
        self._refuse_empty_worlds()
        vars(self).update(num_envs=batch.num_worlds, n_agents=len(batch.possible_agents))

        seen, state = batch.single_observation_space, batch.state_space
        if observations_in_state:
            state = spaces.Box(np.r_[state.low, seen.low], np.r_[state.high, seen.high])
        self.observation_space, self.share_observation_space, self.action_space = (
            [copy.deepcopy(space) for _ in range(self.n_agents)]
            for space in (seen, state, batch.single_action_space)
        )
        self._is_discrete = not batch.settings.continuous_actions
        self._all_available = np.full(self.num_envs, None)
        if self._is_discrete:
            everyone = np.ones((self.num_envs, self.n_agents), bool)
            self._all_available = available_actions(batch, everyone)

    def _refuse_empty_worlds(self) -> None:
        count = len(self.batch.possible_agents)
        reason = "so may every learner, and the trainer would take that for an episode's end."
        self.batch.object_to_absence(self, lambda absent: reason if len(absent) == count else "")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._refuse_empty_worlds()

    def reset(self) -> tuple[Array, Array, Array]:
        """Start the next episode in every world.

        Returns:
            Observations (W, A, D), states (W, A, S), and the available actions: (W, A, actions) if
            they are discrete, and otherwise W times None.
        """
        observations, info = self.batch.reset(self._next_seed)
        self._next_seed = None
        return self._sight(observations, info, pop_presence(info))

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Infos, Array]:
        """Play the actions: (W, A, width), or (W, A, 1) if discrete.

        Returns:
            Observations, states, rewards (W, A, 1), dones (W, A), `infos[w][a]` and the available
            actions. Each info has `won` and `bad_transition`, which is true at a time limit. At an
            episode's end it also has the batch's info, and the world's last `original_obs`,
            `original_state` and `original_avail_actions`.

        Raises:
            UsageError: An action is bad. Nothing has changed.
        """
        batch, shape = self.batch, (self.num_envs, self.n_agents)
        if self._is_discrete:
            actions = as_numbers(actions, (*shape, 1), "The actions")[..., 0]
        with batch.stepping("disabled"):
            observations, rewards, terminated, truncated, info = batch.step(actions)
        present = pop_presence(info)
        sight = self._sight(observations, info, present)
        dones = np.zeros(shape, bool) if present is None else ~present
        if self._shares:
            mean = rewards.sum(1, keepdims=True) / (~dones).sum(1, keepdims=True, dtype=np.float32)
            rewards = mean.repeat(self.n_agents, axis=1)

        # A dict for each agent of each world would take longer than the step.
        infos = [[{"bad_transition": False, "won": False}] * self.n_agents] * self.num_envs
        if batch.n_finished:
            is_over = terminated | truncated
            dones[is_over] = True
            ends = {"bad_transition": truncated, "won": batch.winners()}
            for w in np.flatnonzero(is_over).tolist():
                infos[w] = self._last_infos(w, info | ends, sight)
            observations, info = batch.reset(options={"reset_mask": is_over})
            sight = self._sight(observations, info, pop_presence(info))
        return sight[0], sight[1], rewards[..., None], dones, infos, sight[2]

    def _sight(
        self, observations: Array, info: dict[str, Array], present: Array | None
    ) -> tuple[Array, Array, Array]:
        observations = np.require(observations, requirements="O")  # HARL keeps them over a step
        states = info.pop("state") if "state" in info else self.batch.state()
        if states.ndim == 2:
            states = np.broadcast_to(states[:, None], (*observations.shape[:2], states.shape[1]))
        if self._appends:
            states = np.concatenate([states, observations], axis=-1)
        if present is not None and self._is_discrete:
            return observations, states, available_actions(self.batch, present)
        return observations, states, self._all_available.copy()

    def _last_infos(
        self, w: int, info: dict[str, Array], sight: tuple[Array, ...]
    ) -> list[dict[str, Any]]:
        names = ("original_obs", "original_state", "original_avail_actions")
        of_world = {name: copy.copy(array[w]) for name, array in zip(names, sight, strict=True)}
        of_world |= {name: each[w].item() for name, each in info.items() if each.ndim == 1}
        columns = {name: each[w].tolist() for name, each in info.items() if each.ndim == 2}
        return [
            of_world | {name: column[a] for name, column in columns.items()}
            for a in range(self.n_agents)
        ]

    def render(self, world: int = 0) -> Array | None:
        """As the batch's."""
        return self.batch.render(world)

    def close(self) -> None:
        """End the batch's threads, and close any window."""
        self.batch.close()
