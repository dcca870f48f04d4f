"""`watch`: a match of any scenario in the viewer, in a file, or unseen; and `watch_replay`.

pygame and Pillow are imported when it is called, so that training never loads them.
"""

import contextlib
import logging
import os
import secrets
from collections.abc import Iterator
from typing import TYPE_CHECKING

from bots_env.errors import UsageError, UsageTypeError, whole_number
from bots_env.physics.streams import MAX_SEED
from bots_env.policies.seating import LineUp
from bots_env.registry import find_game
from bots_env.render import check_pygame
from bots_env.render.display import RENDER_FPS, checked_every
from bots_env.render.drawing.camera import FRAME_SIDE, Camera, checked_side, frame_size
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.variation import Vary

if TYPE_CHECKING:
    from bots_env.replays import Replay
    from bots_env.viewer.live_world import LiveWorld

_FRESH_SEEDS = 100_000  # short enough to type again


def watch(
    scenario: object,
    bots: LineUp = None,
    *,
    seed: int | None = None,
    play: str | None = None,
    record: str | os.PathLike[str] | None = None,
    record_size: int = FRAME_SIDE,
    record_every: int = 1,
    overwrite: bool = False,
    vary: Vary = None,
    replays: str | os.PathLike[str] | None = None,
    **settings: object,
) -> str:
    """Show a match until its window closes.

    With `record` and nobody playing, or with no display, one episode is played without a window.

    Args:
        scenario: A game as `evaluate` takes it, or an instance of one, which has its settings.
        bots: Who plays; the game's baseline has the seats that it leaves out. It may be a function
            of the settings, for policies that must be made again when a slider moves.
        seed: The episode's; by default a fresh one.
        play: A seat to steer from the keyboard.
        record: A .gif or .mp4 file to write.
        record_size: Pixels on the longer side of the video.
        record_every: Record one cycle in this many.
        overwrite: Replace the file of `record` if it exists. Otherwise that is refused.
        vary: From a setting to a `Between` or a list, from which each episode draws it.
        replays: A folder for a replay of each episode, besides those that a slider cuts short.
        **settings: The game's settings.

    Returns:
        A sentence on the last episode, with its seed; and a line for each replay.

    Raises:
        UsageError: An argument is bad, or the match needs a window and there is no display.
    """
    check_pygame()
    from bots_env.render.window import has_display
    from bots_env.viewer.live_world import LiveWorld

    if not isinstance(scenario, Scenario):
        scenario = find_game(scenario)(**settings)
    elif settings:
        raise UsageTypeError(
            f"This game has its settings already; pass {[*settings]} to its class."
        )
    if seed is None:
        seed = secrets.randbelow(_FRESH_SEEDS)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    side = checked_side("record_size", record_size)
    every = checked_every("record_every", record_every)
    if record is None and (side, every, overwrite) != (FRAME_SIDE, 1, False):
        _warn("no video is written, so record_size, record_every and overwrite have no effect.")
    folder = None
    if replays is not None:
        from bots_env.replays.folders import Folder, checked_folder, make_folder

        folder = Folder(checked_folder(replays))
    live = LiveWorld(scenario, bots, seed=seed, player=play, vary=vary, replays=folder)

    wants_window = record is None or play is not None
    has_window = wants_window and has_display()
    if play is not None and not has_window:
        raise UsageError(f"Playing {play} needs a window, but there is no display.")
    if not has_window and live.drawn.max_cycles is None:
        why = "There is no display" if wants_window else "A video is made without a window"
        raise UsageError(f"{why}, so nothing could stop an endless match: set max_cycles.")

    with contextlib.ExitStack() as stack:
        if record is not None:
            stack.enter_context(_filming(live, record, side=side, every=every, overwrite=overwrite))
        if folder is not None:
            make_folder(folder.path)
        stack.callback(live.close)
        if has_window:
            from bots_env.viewer.live import LiveViewer

            LiveViewer(live).run()
        else:
            if wants_window:
                _warn("there is no display, so the match is played without a window.")
            while not live.is_over:
                live.step()
    written = () if folder is None else folder.written
    return "\n".join([live.result(), *(f"Wrote {path}" for _, path in written)])


def watch_replay(replay: "Replay | str | os.PathLike[str]", *, start: int = 0) -> None:
    """Show a replay, with a time line, until its window closes. With no display, say so.

    Args:
        replay: One that is loaded, or its file.
        start: The cycle at which it opens. Unless that is 0, it opens paused.

    Raises:
        UsageError: An argument is bad, or the replay cannot be drawn.
    """
    check_pygame()
    from bots_env.render.window import has_display
    from bots_env.replays.replay import Replay, playback_to_draw

    replay = replay if isinstance(replay, Replay) else Replay.load(replay)
    start = whole_number("start", start, 0, replay.length)
    if not has_display():
        _warn(
            "there is no display. To watch this replay in any browser, export it, as "
            "with --out replay.html."
        )
        return
    from bots_env.viewer.replay import ReplayViewer

    viewer = ReplayViewer(playback_to_draw(replay))
    if start:
        viewer.stop_at(start)
    viewer.run()


@contextlib.contextmanager
def _filming(
    live: "LiveWorld", path: str | os.PathLike[str], *, side: int, every: int, overwrite: bool
) -> Iterator[None]:
    """Write a video of the cycles that are played inside the block."""
    from bots_env.render.video import writing_video

    size = frame_size(live.drawn, side)
    with writing_video(path, size, RENDER_FPS / every, overwrite) as add:

        def add_frame() -> None:
            if live.cycle % every == 0 or live.is_over:
                add(live.picture(Camera.fitting(live.drawn, size)))

        live.after_cycle = add_frame
        add_frame()
        yield


def _warn(message: str) -> None:
    logging.getLogger("bots_env").warning("bots-env: %s", message)
