"""The central critic: an SB3 policy whose values depend on whole teams, and its minibatches."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import RolloutBufferSamples

from bots_env.authoring import Array

HEAD = (128, 64)
"""The widths of the central critic's head, which sees a whole team."""


class CentralPolicy(ActorCriticPolicy):  # type: ignore[misc]
    """Takes rows that `Summary.after` has made. Those of one team must follow each other.

    The actor sees only the first `n_observed` numbers of its own row.
    """

    def __init__(self, *args: object, n_observed: int, **kwargs: object) -> None:
        self.n_observed = n_observed
        super().__init__(*args, **kwargs)

    def _build_mlp_extractor(self) -> None:
        n_summary = self.features_dim - self.n_observed - 1
        self.mlp_extractor = CentralNetworks(self.n_observed, n_summary, self.net_arch)


def zero_values(policy: ActorCriticPolicy) -> None:
    """Start every value of a central critic at 0, with the team's part at full weight."""
    with torch.no_grad():
        policy.mlp_extractor.team_net[-1].weight.zero_()
        policy.value_net.weight.zero_()[0, -1] = 1


class CentralNetworks(torch.nn.Module):  # type: ignore[misc]
    """An agent's value has a part that is linear in the actor's last layer, and its team's part.

    The team's head runs once for each team, so the critic costs little beside the actor.
    """

    def __init__(self, n_observed: int, n_summary: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.n_observed, widths = n_observed, [n_observed, *hidden]
        self.latent_dim_pi, self.latent_dim_vf = widths[-1], widths[-1] + 1
        self.policy_net = _relu_layers(widths)
        self.team_net = _relu_layers([widths[-1] + n_summary, *HEAD])
        self.team_net.append(torch.nn.Linear(HEAD[-1], 1))

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features, numbers = self.forward_actor(rows), rows.detach().numpy()
        firsts = np.flatnonzero(numbers[:, -1])  # of each team
        sizes = np.append(firsts[1:], len(numbers)) - firsts
        team = torch.from_numpy(np.arange(len(firsts)).repeat(sizes))
        if (sizes == sizes[0]).all():  # as is usual; a training is then 7% faster
            means = features.unflatten(0, (len(firsts), -1)).sum(1) / sizes[0]
        else:
            sums = features.new_zeros(len(firsts), features.shape[1]).index_add(0, team, features)
            means = sums / torch.from_numpy(sizes)[:, None]
        summaries = torch.from_numpy(numbers[firsts, self.n_observed : -1])
        values = self.team_net(torch.cat([means, summaries], 1))
        return features, torch.cat([features, values.index_select(0, team)], 1)

    def forward_actor(self, rows: torch.Tensor) -> torch.Tensor:
        return self.policy_net(rows[:, : self.n_observed])

    def forward_critic(self, rows: torch.Tensor) -> torch.Tensor:
        return self.forward(rows)[1]


def _relu_layers(widths: Sequence[int]) -> torch.nn.Sequential:
    pairs = ((torch.nn.Linear(*two), torch.nn.ReLU(True)) for two in itertools.pairwise(widths))
    return torch.nn.Sequential(*itertools.chain.from_iterable(pairs))


class TeamBuffer(RolloutBuffer):  # type: ignore[misc]
    """Shuffles whole teams into minibatches, where SB3's own shuffles rows."""

    def reset(self) -> None:
        """Keep the largest array, because a new one would be paged in for each rollout."""
        kept = vars(self).get("observations")
        super().reset()
        if kept is not None:
            self.observations = kept

    def get(self, batch_size: int) -> Iterator[RolloutBufferSamples]:
        figures = (self.values, self.log_probs, self.advantages, self.returns)
        arrays = [a.reshape(-1, *a.shape[2:]) for a in (self.observations, self.actions, *figures)]
        starts, n_rows = np.flatnonzero(arrays[0][:, -1]), len(arrays[0])
        for rows in shuffled(starts, n_rows, math.ceil(n_rows / batch_size)):
            yield RolloutBufferSamples(*(torch.from_numpy(a.take(rows, axis=0)) for a in arrays))


def shuffled(starts: Array, n_rows: int, n_minibatches: int) -> Iterator[Array]:
    """The rows of each minibatch. The groups of rows that begin at `starts` stay whole."""
    sizes = np.diff(starts, append=n_rows)
    order = np.random.permutation(len(starts))  # noqa: NPY002 (SB3 seeds this generator)
    for groups in np.array_split(order, min(n_minibatches, len(order))):
        places = np.cumsum(sizes[groups]) - sizes[groups]  # of their first rows, in the minibatch
        shifts = np.repeat(starts[groups] - places, sizes[groups])
        yield shifts + np.arange(len(shifts))
