"""The entries of a game's versioned module, such as `gatherers_v0`."""

from typing import Any

import gymnasium
import pettingzoo

from bots_env.adapters.aec import AECEnv
from bots_env.adapters.parallel import ParallelEnv
from bots_env.batch.env import BatchEnv
from bots_env.batch.seats import Bots
from bots_env.errors import UsageError
from bots_env.scenarios.scenario import Scenario


class Entries:
    """Makes each kind of environment for one game. Further keyword arguments are its settings."""

    def __init__(self, game: type[Scenario[Any]]) -> None:
        self.game = game

    def parallel_env(
        self, *, render_mode: str | None = None, bots: Bots | None = None, **settings: Any
    ) -> ParallelEnv:
        """A PettingZoo parallel environment."""
        return ParallelEnv(self.game(**settings), render_mode, bots)

    def env(
        self, *, render_mode: str | None = None, bots: Bots | None = None, **settings: Any
    ) -> AECEnv:
        """A PettingZoo AEC environment."""
        return AECEnv(self.parallel_env(render_mode=render_mode, bots=bots, **settings))

    def batch_env(
        self,
        num_worlds: int,
        threads: int | None = None,
        copy: bool = True,
        *,
        bots: Bots | None = None,
        render_mode: None = None,
        **settings: Any,
    ) -> BatchEnv:
        """Many worlds as arrays. `threads=None` uses as many as pay."""
        if render_mode is not None:
            raise UsageError("The batch does not render; parallel_env plays the same episodes.")
        return BatchEnv(self.game(**settings), num_worlds, threads, copy, bots)

    def register(self, namespace: str) -> None:
        """Give it ids like "bots/gatherers_v0" in PettingZoo, "bots/Gatherers-v0" in Gymnasium."""
        pettingzoo.register("parallel", f"{namespace}/{self.game.name}", self.parallel_env)
        pettingzoo.register("aec", f"{namespace}/{self.game.name}", self.env)
        title, _, version = self.game.name.rpartition("_")
        gymnasium.register(
            f"{namespace}/{title.capitalize()}-{version}",
            entry_point="bots_env.adapters.gym:GymEnv",
            vector_entry_point="bots_env.adapters.gym:GymVectorEnv",
            kwargs={"game": f"{self.game.__module__}:{self.game.__qualname__}"},
        )
