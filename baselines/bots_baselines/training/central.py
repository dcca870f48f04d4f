"""A central critic for SB3's PPO: a head that sees a whole team, and the summary of its world."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.policies import ActorCriticPolicy

HEAD = (128, 64)
"""The widths of the team's head."""


class CentralPolicy(ActorCriticPolicy):  # type: ignore[misc]
    """Takes rows that `Summary.after` has made. Those of one team must follow each other.

    The actor sees only the first `n_observed` numbers of its own row.
    """

    def __init__(self, *args: Any, n_observed: int, **kwargs: Any) -> None:
        self.n_observed = n_observed
        super().__init__(*args, **kwargs)
        with torch.no_grad():  # every value starts at 0, with the team's part at full weight
            self.mlp_extractor.team_net[-1].weight.zero_()
            self.value_net.weight.zero_()[0, -1] = 1

    def _build_mlp_extractor(self) -> None:
        n_summary = self.features_dim - self.n_observed - 1
        self.mlp_extractor = _Networks(self.n_observed, n_summary, self.net_arch)


class _Networks(torch.nn.Module):  # type: ignore[misc]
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
        features, marks = self.forward_actor(rows), rows[:, -1].long()
        firsts, team = marks.nonzero()[:, 0], marks.cumsum(0) - 1
        sums = features.new_zeros(len(firsts), features.shape[1]).index_add(0, team, features)
        summaries = rows[:, self.n_observed : -1].index_select(0, firsts)
        values = self.team_net(torch.cat([sums / torch.bincount(team)[:, None], summaries], 1))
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

    generator_ready: bool

    def get(self, batch_size: int) -> Iterator[Any]:
        if not self.generator_ready:
            for name in ("observations", "actions", "values", "log_probs", "advantages", "returns"):
                array = getattr(self, name)
                setattr(self, name, array.reshape(-1, *array.shape[2:]))
            self.generator_ready = True
        n_rows = len(self.observations)
        starts = np.flatnonzero(self.observations[:, -1])
        sizes = np.diff(starts, append=n_rows)
        order = np.random.permutation(len(starts))  # noqa: NPY002 (SB3 seeds this generator)
        for teams in np.array_split(order, min(-(-n_rows // batch_size), len(order))):
            places = np.cumsum(sizes[teams]) - sizes[teams]
            shifts = np.repeat(starts[teams] - places, sizes[teams])
            yield self._get_samples(shifts + np.arange(len(shifts)))
