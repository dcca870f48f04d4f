"""`evaluate`, and the running of matches: in this thread, or as the jobs of an executor."""

import collections
import contextlib
import copy
import dataclasses
import functools
import itertools
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bots_env.errors import UsageError, UsageTypeError
from bots_env.evaluation.matches import Fields, Match, Progress, ReplayOptions, joined, play
from bots_env.evaluation.results import Evaluation
from bots_env.policies.names import label_of, read_now
from bots_env.policies.pools import Pool, identity
from bots_env.policies.seating import Bots, Choice
from bots_env.policies.specs import PolicySpec
from bots_env.registry import find_game
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.variation import Vary

if TYPE_CHECKING:  # `import bots_env` leaves replays out, so functions import what they need
    from bots_env.replays.file import Header, Tracks
    from bots_env.replays.folders import Folder

_AGENTS_PER_JOB = 1000  # of compiled policies, whose results do not depend on a batch's size


def evaluate(
    game: object,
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
    **settings: object,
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
    match = Match.checked(
        find_game(game)(**settings),
        bots,
        episodes=episodes,
        seed=seed,
        batch_size=batch_size,
        threads=threads,
        vary=vary,
        replays=ReplayOptions(replays, keep, overwrite),
    )
    return play_all([match], executor, progress)[0]


def play_all(
    matches: Sequence[Match], executor: Executor | None, progress: Progress | None
) -> list[Evaluation]:
    """The result of each. If one fails, the jobs that have not begun are cancelled."""
    if progress is not None and not callable(progress):
        raise UsageTypeError(f"progress must be a function of the share done, not {progress!r}.")
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise UsageTypeError(
            f"executor must be a concurrent.futures.Executor, as from ProcessPoolExecutor(4), "
            f"not {executor!r:.80}."
        )

    def report(k: int, share: float) -> None:
        if progress is not None:
            progress((k + share) / len(matches))

    reports = [functools.partial(report, k) for k in range(len(matches))]
    if executor is None:
        return list(map(play, matches, reports))
    with contextlib.ExitStack() as stack:
        jobs = [_jobs_of(match, executor) for match in matches]
        folders = [stack.enter_context(_folder_of(match)) for match in matches]
        inbox = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        pending: collections.deque[Future[_JobResult]] = collections.deque()
        stack.callback(lambda: [future.cancel() for future in pending])
        for k, job in enumerate(itertools.chain.from_iterable(jobs)):
            pending.append(executor.submit(_run_job, job, inbox / str(k)))
        return [
            _gather(pending, len(own), folder, report)
            for own, folder, report in zip(jobs, folders, reports, strict=True)
        ]


def _jobs_of(match: Match, executor: Executor) -> list[Match]:
    """Cut a match into jobs of one batch each.

    The size of a batch can change how torch rounds. So unless every policy is compiled, the batches
    are those that the match would have without an executor.
    """
    settings = match.scenario.settings
    read = {identity(choice): _with_files_read(choice, settings) for choice in match.bots.values()}
    bots = {key: read[identity(choice)] for key, choice in match.bots.items()}
    match = dataclasses.replace(match, bots=bots)
    with contextlib.closing(match.simulation(1)) as trial:  # so bad input makes no job or folder
        is_compiled = all(bot.is_compiled for bot in trial.seating.bots)
    if not is_compiled and "torch" in sys.modules and _forks(executor):
        raise UsageError(
            "This executor forks its workers, and torch, which is loaded, can hang for ever in a "
            "forked process. Make the pool with mp_context=multiprocessing.get_context('spawn'), "
            "under `if __name__ == '__main__':`, or use a ThreadPoolExecutor."
        )
    batches = match.batches(_AGENTS_PER_JOB) if is_compiled else match.batches()
    threads = 1 if match.threads is None else match.threads
    return [
        dataclasses.replace(match, seeds=seeds, batch_size=len(batches[0]), threads=threads)
        for seeds in batches
    ]


def _forks(executor: Executor) -> bool:
    context = getattr(executor, "_mp_context", None)  # ProcessPoolExecutor has no public way to ask
    return context is not None and context.get_start_method() == "fork"


def _with_files_read(choice: Choice, settings: Settings) -> Choice:
    """A job carries its policy files with it, because a worker may have another disk."""
    if choice is None:
        return None
    if isinstance(choice, Pool):
        members = {label: read_now(each, settings) for label, each in choice.members.items()}
        return Pool(members, choice.weights)
    made = read_now(choice, settings)
    return choice if made is choice else PolicySpec(made, label=label_of(choice))


def _folder_of(match: Match) -> contextlib.AbstractContextManager["Folder | None"]:
    folder, keep, overwrite = match.replays
    if folder is None:
        return contextlib.nullcontext()
    from bots_env.replays.recording import folder_for

    return folder_for(match.scenario.settings, folder, keep, match.seeds, overwrite)


class _JobResult(NamedTuple):
    evaluation: Evaluation
    replays: list["Path | tuple[Header, Tracks]"]  # each a file in the inbox, or else its contents


def _run_job(job: Match, inbox: Path) -> _JobResult:
    """Play a job with its own copies of the policies, so that threads share no policy's memory.

    If `inbox` is on this disk, the replays are moved there, and nobody holds them in memory.
    """
    if multiprocessing.parent_process() is not None and "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)  # the other cores are the other workers'
    job = dataclasses.replace(job, bots=copy.deepcopy(job.bots))
    if job.replays.folder is None:
        return _JobResult(play(job, lambda _: None), [])
    from bots_env.replays.file import read_replay

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "replays")
        job = dataclasses.replace(job, replays=ReplayOptions(folder, job.replays.keep))
        result = play(job, lambda _: None)
        try:
            folder.rename(inbox)
        except OSError:
            return _JobResult(result, [read_replay(path) for path in result.replays.values()])
        return _JobResult(result, [inbox / path.name for path in result.replays.values()])


def _gather(
    pending: collections.deque[Future[_JobResult]],
    n_jobs: int,
    folder: "Folder | None",
    report: Progress,
) -> Evaluation:
    """Join the results of the next `n_jobs`. Each job and its replays are let go once read."""
    parts: list[Fields] = []
    for k in range(n_jobs):
        part, replays = pending[0].result()
        pending.popleft()
        parts.append(vars(part) | {"replays": {}})
        while folder is not None and replays:
            _add_replay(replays.pop(0), folder)
        report((k + 1) / n_jobs)
    fields = joined(parts)
    if folder is not None:
        folder.finish()
        fields["replays"] = dict(sorted(folder.written))
    return type(part)(**fields)


def _add_replay(replay: "Path | tuple[Header, Tracks]", folder: "Folder") -> None:
    from bots_env.replays.file import read_replay

    header, tracks = read_replay(replay) if isinstance(replay, Path) else replay
    folder.add(header, lambda: tracks)
    if isinstance(replay, Path):
        replay.unlink()
