"""Scoring one line-up over many seeded episodes."""

import os
from concurrent.futures import Executor
from typing import Any

from bots_env.evaluation.playing import Match, Progress
from bots_env.evaluation.results import Evaluation
from bots_env.evaluation.spreading import play_all
from bots_env.policies.seating import Bots
from bots_env.registry import make_scenario
from bots_env.scenarios.variation import Vary


def evaluate(
    game: Any,
    bots: Bots | None = None,
    *,
    episodes: int = 200,
    seed: int = 0,
    batch_size: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    vary: Vary = None,
    replays: str | os.PathLike[str] | None = None,
    keep: int | None = None,
    overwrite: bool = False,
    executor: Executor | None = None,
    **settings: Any,
) -> Evaluation:
    """Play `episodes` episodes, each to its end, so that short ones are not favoured.

    Args:
        game: A registered game's name or id, such as "gatherers"; its class; or "module:Class".
        bots: Who plays. The game's baseline has each seat that it leaves out.
        episodes: How many.
        seed: Each seed has episodes of its own. The result's `seeds` has that of each episode.
        batch_size: Worlds played at once; by default about 20,000 agents' worth.
        threads: How many share the worlds; None for as many as pay.
        progress: Called now and then with the share of the work that is done.
        vary: From a setting to a `Between` or a list, from which each episode draws it.
        replays: A folder for the replay of each episode, such as `seed-14.replay.npz`.
        keep: Write only this many of the highest payoff, and as many of the lowest.
        overwrite: Replace the replays that the folder has of these seeds.
        executor: One of `concurrent.futures`, to play the batches, with the same results.
        **settings: The game's settings.

    Returns:
        A `TeamEvaluation` if the game has a `team_outcome`, and else an `Evaluation`.

    Raises:
        UsageError: An argument is bad, a seat has no policy, a policy has failed, or the folder
            has a replay of one of these seeds and `overwrite` is false.
    """
    scenario, vary, replays, keep, executor = make_scenario(
        game, settings, vary=vary, replays=replays, keep=keep, executor=executor
    )
    options = {"threads": threads, "vary": vary, "replays": replays, "keep": keep}
    match = Match.checked(
        scenario, bots, episodes, seed, batch_size, overwrite=overwrite, **options
    )
    return play_all([match], executor, progress)[0]
