"""The raw results of an evaluation, and the figures that follow from them."""

import dataclasses
from typing import Any

import numpy as np

from bots_env.compilation import Array
from bots_env.errors import UsageError, unknown
from bots_env.evaluation.estimates import Estimate

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Episode k was played from seed `seed + k`. Arrays are (episodes,) or (episodes, seats)."""

    environment_id: str
    settings: Any
    seed: int
    line_up: dict[str, str]  # each seat's policy
    lengths: Array
    terminated: Array
    averages: dict[str, Array]  # of the reward and each measure, over an episode's cycles
    finals: dict[str, Array]  # each measure at the end

    @property
    def episodes(self) -> int:
        return len(self.lengths)

    @property
    def length(self) -> Estimate:
        return Estimate.of_mean(self.lengths)

    @property
    def policies(self) -> dict[str, dict[str, Estimate]]:
        """For each policy in the line-up, the reward and each measure for an agent and a cycle."""
        return {
            policy: {name: Estimate.of_mean(self.of_policy(policy, name)) for name in self.averages}
            for policy in dict.fromkeys(self.line_up.values())
        }

    def of_policy(self, policy: str, name: str = "reward") -> Array:
        """(episodes,): the average of the reward or a measure over a policy's seats."""
        seats = [label == policy for label in self.line_up.values()]
        if not any(seats):
            raise UsageError(unknown("policy", policy, dict.fromkeys(self.line_up.values())))
        if name not in self.averages:
            raise UsageError(unknown("measure", name, self.averages))
        return np.asarray(self.averages[name][:, seats].mean(axis=1))

    @property
    def payoffs(self) -> Array:
        """(episodes,): how well the first seat did, as its reward a cycle."""
        return self.averages["reward"][:, 0]

    def compare(self, other: "Evaluation") -> Estimate:
        """How much higher `payoffs` is here than in `other`, pair by pair from the same starts."""
        for name in ("settings", "seed", "episodes"):
            if getattr(self, name) != getattr(other, name):
                raise UsageError(f"Evaluations can be paired only if they have the same {name}.")
        return Estimate.of_mean(self.payoffs - other.payoffs)

    def to_dict(self) -> dict[str, Any]:
        """What `bots-env evaluate --json` prints."""
        return {
            "format_version": FORMAT_VERSION,
            "environment_id": self.environment_id,
            "settings": dataclasses.asdict(self.settings),
            "seed": self.seed,
            "line_up": self.line_up,
            "episodes": self.episodes,
            "length": self.length.to_dict(),
            **self._figures(),
            "results": [
                {"seed": self.seed + k, "length": int(self.lengths[k]), **row}
                for k, row in enumerate(self._rows())
            ],
        }

    def _figures(self) -> dict[str, Any]:
        policies = self.policies.items()
        return {"policies": {p: {n: e.to_dict() for n, e in own.items()} for p, own in policies}}

    def _rows(self) -> list[dict[str, Any]]:
        columns = {
            policy: {name: self.of_policy(policy, name).tolist() for name in self.averages}
            for policy in dict.fromkeys(self.line_up.values())
        }
        return [
            {"policies": {p: {n: own[n][k] for n in own} for p, own in columns.items()}}
            for k in range(self.episodes)
        ]

    def __repr__(self) -> str:
        score = Estimate.of_mean(self.payoffs)
        return f"<{self.episodes} episodes of {self.environment_id}: score {score}>"


class GatherersEvaluation(Evaluation):
    """A win is taking all the food. Any other episode is a draw, though a team may be ahead."""

    @property
    def payoffs(self) -> Array:
        """(episodes,): the margin at the end, red's food less blue's."""
        first_seat_is_red = self.settings.n_red > 0
        return self.finals["margin"][:, 0].astype(np.int64) * (1 if first_seat_is_red else -1)

    @property
    def margin(self) -> Estimate:
        return Estimate.of_mean(self.payoffs)

    @property
    def outcomes(self) -> dict[str, Array]:
        """(episodes,) masks, by name."""
        return {
            "red_wins": self.terminated & (self.payoffs > 0),
            "blue_wins": self.terminated & (self.payoffs < 0),
            "draws": ~self.terminated,
            "red_ahead": self.payoffs > 0,
            "blue_ahead": self.payoffs < 0,
        }

    @property
    def shares(self) -> dict[str, Estimate]:
        """The share of episodes with each of the `outcomes`."""
        return {name: Estimate.of_share(mask) for name, mask in self.outcomes.items()}

    @property
    def red_wins(self) -> int:
        return int(self.outcomes["red_wins"].sum())

    @property
    def blue_wins(self) -> int:
        return int(self.outcomes["blue_wins"].sum())

    @property
    def draws(self) -> int:
        return int(self.outcomes["draws"].sum())

    def _figures(self) -> dict[str, Any]:
        return {
            "red_wins": self.red_wins,
            "blue_wins": self.blue_wins,
            "draws": self.draws,
            "margin": self.margin.to_dict(),
            "shares": {name: share.to_dict() for name, share in self.shares.items()},
        }

    def _rows(self) -> list[dict[str, Any]]:
        own, margins = self.finals["score"][:, 0].astype(np.int64), self.payoffs
        reds = own if self.settings.n_red > 0 else own + margins
        return [
            {
                "red_score": red,
                "blue_score": red - margin,
                "margin": margin,
                "winner": ("red" if margin > 0 else "blue") if won else None,
            }
            for red, margin, won in zip(
                reds.tolist(), margins.tolist(), self.terminated, strict=True
            )
        ]
