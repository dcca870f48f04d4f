"""The batches of a training, as SB3 steps them."""

from collections import defaultdict

import numpy as np

from bots_baselines.training.batches import TrainingBatch
from bots_env.adapters.sb3 import SB3VecEnv
from bots_env.authoring import Array


class TrainingEnv(SB3VecEnv):
    """It makes no info for each row: making and reading those would take a tenth of a training.

    So SB3 sees no time limits. `cut_short` has them, for the coach to value all at once.
    """

    batches: tuple[TrainingBatch, ...]

    def __init__(self, *batches: TrainingBatch) -> None:
        super().__init__(*batches, grouped=True)
        self._seats = [len(batch.possible_agents) for batch in batches]

    def step(self, actions: Array) -> tuple[Array, Array, Array, dict[int, dict[str, object]]]:
        parts, self._finals = [], []
        for batch, seats, rows in zip(
            self.batches, self._seats, np.split(actions, self._ends[:-1]), strict=True
        ):
            seen, rewards, terminated, truncated, info = batch.step(
                rows.reshape(-1, seats, *rows.shape[1:])
            )
            dones = (terminated | truncated).repeat(seats)
            parts.append((seen.reshape(len(rows), -1), rewards.ravel(), dones))
            self._finals.append((truncated, info["cut_short"]))
        seen, rewards, dones = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        return seen, rewards, dones, defaultdict(dict)  # SB3 finds none to go through

    def first_rows(self) -> Array:
        """The first row of each world."""
        sizes = np.repeat(self._seats, [batch.num_worlds for batch in self.batches])
        return np.asarray(np.cumsum(sizes) - sizes)

    def cut_short(self) -> tuple[Array, Array]:
        """The rows that reached a time limit in the last step, and their last observations."""
        masks = [cut.repeat(seen.shape[1]) for cut, seen in self._finals]
        last = [seen.reshape(-1, seen.shape[-1]) for _, seen in self._finals]
        return np.flatnonzero(np.concatenate(masks)), np.concatenate(last)
