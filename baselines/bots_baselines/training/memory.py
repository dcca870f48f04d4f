"""sb3-contrib's RecurrentPPO, with a policy and minibatches that a central critic can use.

Its own minibatches cut rows into pieces and pad them, which parts each agent from its team.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.buffers import RecurrentRolloutBuffer
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RecurrentRolloutBufferSamples, RNNStates
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.policies import ActorCriticPolicy
from torch import Tensor

from bots_baselines.training.critic import CentralNetworks, shuffled
from bots_env.authoring import Array

State = tuple[Tensor, Tensor]
"""An LSTM's output and cells, each (1, rows, memory)."""


class MemoryPPO(RecurrentPPO):  # type: ignore[misc]
    """RecurrentPPO takes no `rollout_buffer_class`, so this gives it a `WorldBuffer`."""

    def _setup_model(self) -> None:
        super()._setup_model()
        self.rollout_buffer = WorldBuffer(
            self.n_steps,
            self.observation_space,
            self.action_space,
            hidden_state_shape=(0,),
            device=self.device,
            gae_lambda=self.gae_lambda,
            gamma=self.gamma,
            n_envs=self.n_envs,
        )
        self.rollout_buffer.starts = self.env.first_rows()


class MemoryPolicy(RecurrentActorCriticPolicy):  # type: ignore[misc]
    """The policy without memory, on rows in which an LSTM's output follows the observation.

    The LSTM sees only the observation. If the rows also have a summary, the critic is central.
    """

    features_dim: int
    lstm_output_dim: int

    def __init__(self, *args: object, n_observed: int, **kwargs: object) -> None:
        self.n_observed = n_observed
        super().__init__(*args, shared_lstm=True, enable_critic_lstm=False, **kwargs)

    def _build_mlp_extractor(self) -> None:
        n_summary = self.features_dim - self.n_observed - 1
        self.features_dim = self.n_observed  # which the LSTM is then made for
        self.lstm_output_dim += self.n_observed
        if n_summary > 0:
            self.mlp_extractor = CentralNetworks(self.lstm_output_dim, n_summary, self.net_arch)
        else:
            super()._build_mlp_extractor()

    def forward(
        self, rows: Tensor, states: RNNStates, starts: Tensor, deterministic: bool = False
    ) -> tuple[Tensor, Tensor, Tensor, RNNStates]:
        rows, state = self._with_memory(rows, states.pi, starts)
        return *ActorCriticPolicy.forward(self, rows, deterministic), RNNStates(state, state)

    def predict_values(self, rows: Tensor, state: State, starts: Tensor) -> Tensor:
        return ActorCriticPolicy.predict_values(self, self._with_memory(rows, state, starts)[0])

    def evaluate_actions(
        self, rows: Tensor, actions: Tensor, states: RNNStates, starts: Tensor
    ) -> tuple[Tensor, ...]:
        rows = self._with_memory(rows, states.pi, starts)[0]
        return tuple(ActorCriticPolicy.evaluate_actions(self, rows, actions))

    def _with_memory(self, rows: Tensor, state: State, starts: Tensor) -> tuple[Tensor, State]:
        """The rows go step by step. Where `starts` is 1 an episode begins, with no memory."""
        seen, summary = rows[:, : self.n_observed], rows[:, self.n_observed :]
        steps, kept = (each.unflatten(0, (-1, state[0].shape[1])) for each in (seen, 1 - starts))
        restarts = (kept == 0).any(1).nonzero()[:, 0].tolist()
        outputs = []
        for first, end in itertools.pairwise(sorted({0, *restarts, len(steps)})):
            state = (state[0] * kept[first, :, None], state[1] * kept[first, :, None])
            output, state = self.lstm_actor(steps[first:end], state)
            outputs.append(output.flatten(0, 1))
        return torch.cat([seen, torch.cat(outputs), summary], 1), state


class WorldBuffer(RecurrentRolloutBuffer):  # type: ignore[misc]
    """A minibatch is the whole rollout of some worlds. So only the first memories are kept."""

    starts: Array
    """The first row of each world."""

    def add(self, *step: object, lstm_states: RNNStates) -> None:
        if self.pos == 0:
            self._first_state = lstm_states.pi
        RolloutBuffer.add(self, *step)

    def get(self, batch_size: int) -> Iterator[RecurrentRolloutBufferSamples]:
        n_minibatches = math.ceil(self.buffer_size * self.n_envs / batch_size)
        return map(self._minibatch, shuffled(self.starts, self.n_envs, n_minibatches))

    def _minibatch(self, rows: Array) -> RecurrentRolloutBufferSamples:
        def of_rows(array: Array) -> Tensor:
            return torch.from_numpy(np.take(array, rows, axis=1)).flatten(0, 1)

        state = tuple(part[:, rows] for part in self._first_state)
        return RecurrentRolloutBufferSamples(
            observations=of_rows(self.observations),
            actions=of_rows(self.actions),
            old_values=of_rows(self.values),
            old_log_prob=of_rows(self.log_probs),
            advantages=of_rows(self.advantages),
            returns=of_rows(self.returns),
            lstm_states=RNNStates(state, state),
            episode_starts=of_rows(self.episode_starts),
            mask=torch.ones(len(rows) * self.buffer_size),
        )
