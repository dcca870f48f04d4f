"""What happens around PPO's updates: the fading rewards, the league, and the learning curve."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from bots_baselines.training.batches import Episode
from bots_baselines.training.checkpoint import Run
from bots_baselines.training.model import export


class Coach(BaseCallback):  # type: ignore[misc]
    """Adds a point to the curve whenever as many episodes have ended as there are worlds."""

    def __init__(self, run: Run, after_update: Callable[[], None]) -> None:
        super().__init__()
        self._scenario, self._recipe, self._after_update = run.scenario, run.recipe, after_update
        self._curve, self._league = run.curve, run.league
        self._began = time.monotonic() - (self._curve[-1]["seconds"] if self._curve else 0)
        self._ended: list[Episode] = []

    def _on_rollout_start(self) -> None:
        recipe, decisions = self._recipe, self.model.num_timesteps
        faded = min(decisions / recipe.fade, 1) if recipe.fade else 1
        for batch in self.training_env.batches:
            batch.sparse_share = recipe.sparse_share * faded
            batch.team_share = recipe.team_share * faded
        if self._league is not None:
            since = decisions - recipe.rollout * self.training_env.num_envs
            is_due = decisions // recipe.snapshot_every > max(since, 0) // recipe.snapshot_every
            label = f"snapshot {decisions:,}"
            if is_due and label not in self._league.snapshots:  # a resumed run may have it
                self._league.add(label, export(self.model, self._scenario))
            self._league.reweigh()
        self._after_update()

    def _on_step(self) -> bool:
        self._bootstrap(self.locals["rewards"], self.locals["dones"], self.locals["infos"])
        batches = self.training_env.batches
        for batch in batches:
            if self._league is not None:
                for episode in batch.episodes:
                    self._league.record(episode.members, episode.payoff)
            self._ended += batch.episodes
            batch.episodes.clear()
        if len(self._ended) >= sum(batch.num_worlds for batch in batches):
            self._add_point()
        return True

    def _bootstrap(self, rewards: Any, dones: Any, infos: list[dict[str, Any]]) -> None:
        """SB3 would value each row alone at a time limit, but a central critic needs its team."""
        rows = [k for k in np.flatnonzero(dones) if infos[k].pop("TimeLimit.truncated")]
        if rows:
            last = torch.from_numpy(np.stack([infos[k]["terminal_observation"] for k in rows]))
            with torch.no_grad():
                values = self.model.policy.predict_values(last).numpy()
            rewards[rows] += self._recipe.gamma * values[:, 0]

    def _add_point(self) -> None:
        point = {"decisions": self.num_timesteps, "seconds": time.monotonic() - self._began}
        point["return"] = float(np.mean([episode.mean_return for episode in self._ended]))
        if self._scenario.payoff_name in self._scenario.measures:
            payoffs = [episode.payoff for episode in self._ended]
            point[self._scenario.payoff_name] = float(np.mean(payoffs))
        self._curve.append(point)
        self._ended = []
