"""The entries of a game's versioned module, such as `gatherers_v0`."""

from typing import Any

import gymnasium
import pettingzoo

from bots_env.adapters.aec import AECEnv
from bots_env.adapters.parallel import ParallelEnv
from bots_env.batch.env import Autoreset, BatchEnv
from bots_env.batch.reports import StateChoice
from bots_env.policies.seating import Bots
from bots_env.registry import add_game, class_name
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.variation import Vary


class Entries:
    """Makes each kind of environment for one game.

    Each maker takes the game's settings as further keyword arguments, and raises `UsageError` for
    one that is unknown or out of range.
    """

    def __init__(self, game: type[Scenario[Settings]]) -> None:
        self.game = game

    def parallel_env(
        self,
        *,
        render_mode: str | None = None,
        bots: Bots | None = None,
        hold: int = 1,
        vary: Vary = None,
        **settings: Any,
    ) -> ParallelEnv:
        """A PettingZoo parallel environment; see `ParallelEnv` for the arguments."""
        return ParallelEnv(self.game(**settings), render_mode, bots, hold=hold, vary=vary)

    def env(
        self, *, render_mode: str | None = None, bots: Bots | None = None, **settings: Any
    ) -> AECEnv:
        """A PettingZoo AEC environment, with the arguments of `parallel_env`."""
        return AECEnv(self.parallel_env(render_mode=render_mode, bots=bots, **settings))

    raw_env = env

    def batch_env(
        self,
        num_worlds: int,
        threads: int | None = None,
        copy: bool = True,
        *,
        bots: Bots | None = None,
        autoreset: Autoreset = "same_step",
        hold: int = 1,
        state: StateChoice = False,
        stats: bool = False,
        render_mode: str | None = None,
        vary: Vary = None,
        **settings: Any,
    ) -> BatchEnv:
        """Many worlds as arrays; see `BatchEnv` for the arguments."""
        return BatchEnv(
            self.game(**settings),
            num_worlds,
            threads,
            copy,
            bots,
            autoreset=autoreset,
            hold=hold,
            state=state,
            stats=stats,
            render_mode=render_mode,
            vary=vary,
        )

    def register(self, namespace: str) -> None:
        """Make the game known by its name to `evaluate`, `tournament` and `watch`.

        It also gets ids like "bots/gatherers_v0" in PettingZoo and "bots/Gatherers-v0" in
        Gymnasium, with `namespace` for "bots".
        """
        full_id = add_game(self.game, namespace)
        if hasattr(pettingzoo, "make"):  # from version 1.27
            pettingzoo.register("parallel", full_id, self.parallel_env)
            pettingzoo.register("aec", full_id, self.env)
        title, _, version = self.game.name.rpartition("_")
        gymnasium.register(
            f"{namespace}/{title.capitalize()}-{version}",
            entry_point="bots_env.adapters.gym:GymEnv",
            vector_entry_point="bots_env.adapters.gym:GymVectorEnv",
            kwargs={"game": class_name(self.game)},
            # The environment checks its own calls, and a wrapper would hide its attributes.
            order_enforce=False,
            disable_env_checker=True,
        )
