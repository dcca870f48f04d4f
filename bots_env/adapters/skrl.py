"""A native skrl multi-agent environment over the batch. Importing this imports torch."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from skrl import config
from skrl.envs.wrappers.torch import MultiAgentEnvWrapper

from bots_env.adapters.on_batch import OnBatch
from bots_env.adapters.rows import by_agent, pop_presence
from bots_env.adapters.tensors import as_array, as_tensor
from bots_env.arrays import Array
from bots_env.batch.env import BatchEnv
from bots_env.errors import UsageError, UsageTypeError, unknown
from bots_env.policies.actions import as_numbers
from bots_env.seeds import first_world_seed

__all__ = ["SkrlEnv"]

Tensors = dict[str, torch.Tensor]


class SkrlEnv(OnBatch, MultiAgentEnvWrapper):  # type: ignore[misc]
    """W worlds for skrl's trainers, with a tensor (W, ...) for each agent. It needs no `wrap_env`.

    At an episode's end, `step` and `state` give the true last observations and state, from which
    skrl bootstraps. The world restarts when the agent of `attach` is next to act, whatever the
    batch's `autoreset`. Without that, the step after an episode's end is refused.

    Args:
        batch: A game's `batch_env`. With `state="team"`, each agent's state is its team's.
        seed: That of the run; by default skrl's own. Runs with different seeds share no episode.
        device: Where the tensors go; by default skrl's choice. The worlds stay on the CPU.

    Raises:
        UsageError: An argument is bad, bots have every seat, or an agent may be absent.
    """

    def __init__(self, batch: BatchEnv, seed: int | None = None, device: Any = None) -> None:
        self._take(batch)
        super().__init__(batch)
        self.refuse_absence("skrl")
        self._device = config.torch.parse_device(device)
        self._seed = first_world_seed(config.torch.key if seed is None else seed, "training")
        self._is_seeded = False
        self._observations: Tensors = {}
        self._states: Tensors = {}
        self._spaces = [
            {agent: copy.deepcopy(space) for agent in batch.possible_agents}
            for space in (batch.single_observation_space, batch.single_action_space)
        ]

    def __getattr__(self, key: str) -> Any:
        """skrl's would recurse for ever in a copy that is not yet filled."""
        if "batch" not in vars(self) or key.startswith("_"):
            raise AttributeError(key)
        return super().__getattr__(key)

    @property
    def num_envs(self) -> int:
        """W."""
        return self.batch.num_worlds

    @property
    def agents(self) -> list[str]:
        """All of them; but none once a lone world is over, which is when skrl resets that."""
        is_over = self.num_envs == 1 and self.batch.n_finished
        return [] if is_over else self.batch.possible_agents

    @property
    def observation_spaces(self) -> dict[str, spaces.Space[Any]]:
        """Each agent's."""
        return dict(self._spaces[0])

    @property
    def action_spaces(self) -> dict[str, spaces.Space[Any]]:
        """Each agent's."""
        return dict(self._spaces[1])

    def attach(self, agent: Any) -> None:
        """Serve this skrl agent. Call it once, before training.

        Finished worlds then restart in its `pre_interaction`, which updates the last dicts of
        observations and states, because skrl acts on the very ones that it bootstrapped from.
        Its `time_limit_bootstrap` is turned on, without which its returns run on into the next
        episode.
        """
        if hasattr(agent.cfg, "time_limit_bootstrap"):
            agent.cfg.time_limit_bootstrap = dict.fromkeys(self.batch.possible_agents, True)
        before = agent.pre_interaction

        def pre_interaction(**when: int) -> None:
            if self.batch.n_finished:
                held = self._observations, self._states
                self._start(None, {"reset_mask": np.any(self.batch.flags(), axis=0)})
                for old, new in zip(held, (self._observations, self._states), strict=True):
                    old.update(new)
            before(**when)

        agent.pre_interaction = pre_interaction

    def reset(self) -> tuple[Tensors, dict[str, Tensors]]:
        """Start an episode in every world. Returns each agent's observations (W, D) and info."""
        return self._start(None if self._is_seeded else self._seed, None)

    def _start(self, seed: int | None, options: Any) -> tuple[Tensors, dict[str, Tensors]]:
        infos = self._follow(*self.batch.reset(seed, options))
        self._is_seeded = True
        return self._observations, infos

    def step(self, actions: Tensors) -> tuple[Tensors, Tensors, Tensors, Tensors, dict[str, Any]]:
        """Play each agent's actions, (W, width), or (W, 1) if discrete.

        Returns:
            For each agent: observations (W, D); rewards, terminated and truncated, (W, 1); info.

        Raises:
            UsageError: An action is bad or missing, or a world is over. Nothing has changed.
        """
        chosen = self._stacked(actions)
        if self.batch.n_finished:
            raise UsageError(
                "A world is over, so skrl would store a false transition. Call env.attach(agent) "
                "before training, and in a loop of your own agent.pre_interaction before each act."
            )
        with self.batch.stepping("disabled"):
            observations, rewards, *flags, info = self.batch.step(chosen)
        infos = self._follow(observations, info)
        terminated, truncated = (by_agent("", flag, rewards.shape[1]) for flag in flags)
        paid, ended, cut = (self._split(a[..., None]) for a in (rewards, terminated, truncated))
        return self._observations, paid, ended, cut, infos

    def _stacked(self, actions: Any) -> Array:
        agents, is_continuous = self.batch.possible_agents, self.batch.settings.continuous_actions
        if not isinstance(actions, Mapping):
            raise UsageTypeError(f"step() takes a dict from agent to actions, not {actions!r:.80}.")
        for agent in actions.keys() ^ agents:
            missing = f"The actions of {agent} are missing; every agent must act."
            raise UsageError(missing if agent in agents else unknown("agent", agent, agents))
        shape = (self.num_envs, *(self.batch.settings.action_shape or (1,)))
        parts = [as_numbers(as_array(actions[a]), shape, f"The actions of {a}") for a in agents]
        return np.stack(parts, axis=1) if is_continuous else np.hstack(parts)

    def _follow(self, observations: Array, info: dict[str, Array]) -> dict[str, Tensors]:
        pop_presence(info)
        agents, state = self.batch.possible_agents, info.pop("state", None)
        state = self.batch.state() if state is None else state
        self._observations = self._split(observations)
        if state.ndim == 3:
            self._states = self._split(state)
        else:
            self._states = dict.fromkeys(agents, as_tensor(state, self.device))
        told = {n: self._split(by_agent(n, v, len(agents))[..., None]) for n, v in info.items()}
        return {agent: {name: own[agent] for name, own in told.items()} for agent in agents}

    def _split(self, array: Array) -> Tensors:
        parts = as_tensor(array, self.device).unbind(1)
        return dict(zip(self.batch.possible_agents, parts, strict=True))

    def state(self) -> Tensors:
        """Each agent's state (W, S), which goes with the last observations."""
        if not self._states:
            self.batch.state()  # which says that there has been no reset
        return self._states

    def render(self, world: int = 0) -> Array | None:
        """As the batch's."""
        return self.batch.render(world)

    def close(self) -> None:
        """End the batch's threads, and close any window."""
        self.batch.close()
