"""`watch`: a match of any scenario in the viewer, in a file, or unseen."""

import contextlib
import logging
import os
import secrets
from collections.abc import Iterator
from typing import Any

from bots_env.batch.policy import MAX_SEED
from bots_env.errors import UsageError, UsageTypeError, whole_number
from bots_env.render.camera import FRAME_SIDE, Camera, frame_size
from bots_env.render.display import RENDER_FPS
from bots_env.render.match import LineUp, Match
from bots_env.render.recording import recording
from bots_env.render.window import has_display
from bots_env.scenarios.scenario import Scenario

_FRESH_SEEDS = 100_000  # short enough to type again


def watch(
    scenario: Scenario[Any],
    bots: LineUp = None,
    *,
    seed: int | None = None,
    play: str | None = None,
    record: str | os.PathLike[str] | None = None,
    record_size: int = FRAME_SIDE,
    record_every: int = 1,
) -> str:
    """Show a match until its window closes, and return a sentence on the last episode.

    The scenario's baseline takes the seats that `bots` leaves, and the keyboard the seat `play`.
    With `record` and nobody playing, or with no display, one episode is played without a window.
    """
    if not isinstance(scenario, Scenario):
        raise UsageTypeError(f"watch() takes an instance of a Scenario, not {scenario!r:.80}.")
    seed = secrets.randbelow(_FRESH_SEEDS) if seed is None else seed
    side = whole_number("record_size", record_size, 100, 4096)
    every = whole_number("record_every", record_every, 1, 100)
    match = Match(scenario, bots, whole_number("seed", seed, 0, MAX_SEED), play)

    wants_window = record is None or play is not None
    has_window = wants_window and has_display()
    if play is not None and not has_window:
        raise UsageError(f"Playing {play} needs a window, but there is no display.")
    if not has_window and scenario.settings.max_cycles is None:
        why = "There is no display" if wants_window else "A recording has no window"
        raise UsageError(f"{why}, so nothing could stop an endless match: set max_cycles.")

    with contextlib.nullcontext() if record is None else _filming(match, record, side, every):
        if has_window:
            from bots_env.render.viewer import Viewer

            Viewer(match).run()
        else:
            if wants_window:
                logging.getLogger("bots_env").warning(
                    "bots-env: there is no display, so the match is played without a window."
                )
            while not match.is_over:
                match.step()
    return match.result()


@contextlib.contextmanager
def _filming(match: Match, path: str | os.PathLike[str], side: int, every: int) -> Iterator[None]:
    camera = Camera.fitting(match.settings, frame_size(match.settings, side))
    with recording(path, camera.size, RENDER_FPS / every) as add:

        def film() -> None:
            if match.cycle % every == 0 or match.is_over:
                add(match.picture(camera))

        match.after_cycle = film
        film()
        yield
