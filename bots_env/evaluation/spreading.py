"""Playing matches in turn, or as an executor's jobs. Its workers need share no files with us."""

import collections
import contextlib
import copy
import dataclasses
import functools
import multiprocessing
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import numpy as np

from bots_env.errors import UsageError, UsageTypeError
from bots_env.evaluation.playing import Match, Progress, play
from bots_env.evaluation.results import Evaluation
from bots_env.policies.names import label_of, read_now
from bots_env.policies.pools import Pool, identity
from bots_env.policies.specs import PolicySpec
from bots_env.scenarios.settings import Settings

_AGENTS_PER_JOB = 1000  # where the size of a batch cannot change a result

Part = tuple[Evaluation, list[Path | tuple[Any, Any]]]
"""What a job returns: its episodes, and for each replay a path, or else the header and tracks."""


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
        jobs = [list(_jobs_of(match, executor)) for match in matches]
        folders = [stack.enter_context(_folder_of(match)) for match in matches]
        inbox = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        pending: collections.deque[Future[Part]] = collections.deque()
        stack.callback(lambda: [future.cancel() for future in pending])
        for job in (job for own in jobs for job in own):
            pending.append(executor.submit(_work, job, inbox / str(len(pending))))
        return [
            _gather(pending, len(own), folder, report)
            for own, folder, report in zip(jobs, folders, reports, strict=True)
        ]


def _jobs_of(match: Match, executor: Executor) -> Iterator[Match]:
    """A batch each, of the size that it would have here, for that can change how torch rounds."""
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
    size = match.worlds(_AGENTS_PER_JOB) if is_compiled else match.worlds()
    threads = 1 if match.threads is None else match.threads
    for first in range(0, len(match.seeds), size):
        seeds = match.seeds[first : first + size]
        yield dataclasses.replace(match, seeds=seeds, batch_size=size, threads=threads)


def _forks(executor: Executor) -> bool:
    context = getattr(executor, "_mp_context", None)  # which has no public name
    return context is not None and context.get_start_method() == "fork"


def _with_files_read(choice: Any, settings: Settings) -> Any:
    if isinstance(choice, Pool):
        members = {label: read_now(each, settings) for label, each in choice.members.items()}
        return Pool(members, choice.weights)
    made = choice if choice is None else read_now(choice, settings)
    return choice if made is choice else PolicySpec(made, label=label_of(choice))


def _folder_of(match: Match) -> contextlib.AbstractContextManager[Any]:
    if match.replays is None:
        return contextlib.nullcontext()
    from bots_env.replays.recording import folder_for

    return folder_for(
        match.scenario.settings, match.replays, match.keep, match.seeds, match.overwrite
    )


def _work(job: Match, inbox: Path) -> Part:
    """With its own copies of the policies, so that jobs on threads share no policy's memory.

    Its replays are moved to `inbox` if that is on this disk, so that nobody holds them in memory.
    """
    if multiprocessing.parent_process() is not None and "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)  # the other cores are the other workers'
    job = dataclasses.replace(job, bots=copy.deepcopy(job.bots))
    if job.replays is None:
        return play(job, lambda _: None), []
    from bots_env.replays.file import read_replay

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "replays")
        result = play(dataclasses.replace(job, replays=folder), lambda _: None)
        try:
            folder.rename(inbox)
        except OSError:
            return result, [read_replay(path) for path in result.replays.values()]
        return result, [inbox / path.name for path in result.replays.values()]


def _gather(
    pending: collections.deque[Future[Part]], count: int, folder: Any, report: Progress
) -> Evaluation:
    """Of the next `count` jobs. Each is let go once it is read, and its replays with it."""
    parts = []
    for k in range(count):
        part, replays = pending[0].result()
        pending.popleft()
        parts.append(part)
        while replays:
            _add(replays.pop(0), folder)
        report((k + 1) / count)
    if folder is not None:
        folder.finish()
    written = {} if folder is None else dict(sorted(folder.written))
    fields = _joined([vars(part) | {"replays": {}} for part in parts])
    return type(parts[0])(**fields | {"replays": written})


def _add(replay: Path | tuple[Any, Any], folder: Any) -> None:
    from bots_env.replays.file import read_replay

    header, tracks = read_replay(replay) if isinstance(replay, Path) else replay
    folder.add(header, lambda: tracks)
    if isinstance(replay, Path):
        replay.unlink()


def _joined(values: list[Any]) -> Any:
    """Arrays, and dicts of them, end to end. Anything else is the same in every part."""
    if isinstance(values[0], dict):
        return {name: _joined([value[name] for value in values]) for name in values[0]}
    return np.concatenate(values) if isinstance(values[0], np.ndarray) else values[0]
