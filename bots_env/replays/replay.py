"""A recorded episode."""

import logging
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from bots_env.adapters.parallel import ParallelEnv
from bots_env.arrays import Array
from bots_env.errors import UsageError, whole_number
from bots_env.files import reading_arrays
from bots_env.policies.seating import Bots
from bots_env.registry import Game, class_name, find_game, registered_game
from bots_env.replays import file, rerun
from bots_env.replays.commentary import Commentary
from bots_env.replays.playback import Event, Playback
from bots_env.scenarios.layout import Unpacked
from bots_env.scenarios.scenario import Scenario


class Replay:
    """An episode of T cycles. `Replay.load` makes one. In a notebook it shows as the player."""

    def __init__(self, playback: Playback) -> None:
        self.playback, self._header = playback, playback.header
        playback.tracks.actions.flags.writeable = False

    @classmethod
    def load(cls, path: str | os.PathLike[str], game: object = None) -> "Replay":
        """Read a file. It needs none of the policies that played, and imports nothing.

        Args:
            path: A `.replay.npz` file.
            game: Its game, as `evaluate` takes one, if that is neither registered nor imported.
                Without its game, a replay is drawn as plain discs, and cannot be played again.

        Raises:
            UsageError: The file is missing, damaged, too large or newer, or is of another game.
        """
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"Replay.load takes the path of a file, not {path!r:.80}.")
        given = None if game is None else find_game(game)
        with reading_arrays(path, "replay", file.MAX_BYTES) as arrays:
            header, tracks = file.contents_of(arrays)
            try:
                return cls._of(header, tracks, str(path), given)
            except UsageError as error:
                raise UsageError(f"does not fit its game: {str(error).rstrip('.')}") from error

    @classmethod
    def _of(
        cls, header: file.Header, tracks: file.Tracks, source: str, game: Game | None
    ) -> "Replay":
        game = game or _game_at_hand(header)
        if game is not None and game.name != header.environment_id.rpartition("/")[2]:
            raise UsageError(f"it is of {header.environment_id!r:.80}, not {game.name}")
        return cls(Playback(header, tracks, source, game))

    def __reduce__(self) -> tuple[object, ...]:
        """A playback's arrays are views of each other, which a pickle would part."""
        playback = self.playback
        return self._of, (playback.header, playback.tracks, playback.source, playback.game)

    @property
    def environment_id(self) -> str:
        """The game's id, or its name if it was not registered."""
        return self._header.environment_id

    @property
    def seed(self) -> int:
        """That of the world."""
        return self._header.seed

    @property
    def episode(self) -> int:
        """How many episodes the world had begun since it was given the seed; 0 for the first."""
        return self._header.episode

    @property
    def settings(self) -> Any:
        """The plain settings. Without the game, only those that every game has."""
        return self.playback.settings

    @property
    def drawn(self) -> dict[str, Any]:
        """The settings that this episode drew from `vary`, where they are not the plain ones."""
        return dict(self._header.drawn)

    @property
    def line_up(self) -> dict[str, str]:
        """Each seat's policy, which is a bot's label, a pool's member, or "learner"."""
        return dict(self._header.line_up)

    @property
    def length(self) -> int:
        """T."""
        return self._header.length

    @property
    def ending(self) -> str:
        """One of "terminated", "truncated", or "unfinished" if a reset or a close cut it short."""
        return self._header.ending

    @property
    def payoff(self) -> float:
        """The first team's margin, or else the first seat's payoff, as in an evaluation's."""
        return self._header.payoff

    @property
    def scores(self) -> tuple[float, ...]:
        """The two teams' last scores; none if the game has no `team_outcome`."""
        return tuple(self._header.scores)

    @property
    def actions(self) -> Array:
        """What each seat chose, in its own frame and clipped; read-only, (T, seats, width)."""
        return self.playback.tracks.actions

    @property
    def positions(self) -> Array:
        """(T + 1, discs, 2), read-only, to 1/16,000 of a radius. An absent disc's are NaN."""
        return self.playback.positions

    @cached_property
    def events(self) -> list[Event]:
        """All that happened of the game's `event_names`, in order."""
        return self.playback.events()

    def env_at(
        self,
        cycle: int,
        bots: Bots | None = None,
        *,
        render_mode: str | None = None,
        continuous_actions: bool | None = None,
    ) -> ParallelEnv:
        """A live parallel environment after `cycle` cycles.

        Its `current_observations()` are what the agents then saw, and `actions[cycle]` what they
        did next.

        Args:
            cycle: From 0 to T.
            bots: Who plays from there; by default the caller has every seat. They have watched
                the episode so far, so the compiled policies that played it go on as they did.
            render_mode: None, "rgb_array" or "human".
            continuous_actions: In place of the replay's setting. True lets the environment of a
                discrete replay take `actions`.

        Raises:
            UsageError: An argument is bad, the game is not at hand, or the simulation departs from
                the file, as it may on another platform.
        """
        cycle = whole_number("cycle", cycle, 0, self.length)
        again = rerun.Rerun(self.playback, bots, continuous_actions)
        again.env.render_mode = render_mode
        again.play_to(cycle)
        again.simulation.listener = None
        return again.env

    def dataset(self) -> Unpacked:
        """Arrays for every seat, bots included. Each is also an attribute of the dict.

        Returns:
            `observations` (T + 1, seats, D) and `states` (T + 1, S), of which row k came before
            row k of `actions` (T, seats, width), `rewards`, `terminations` and `truncations`
            (T, seats); `present` (seats,); and for a discrete game `discrete_actions` (T, seats),
            which for a compiled bot are the nearest to its continuous ones.

        Raises:
            UsageError: The game is not at hand, or the simulation departs from the file.
        """
        return rerun.dataset(self.playback)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        start: int = 0,
        stop: int | None = None,
        figure: str | None = None,
        size: int | None = None,
        every: int | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the player (.html), a video (.gif, .mp4) or a figure (.png, .svg, .pdf).

        Args:
            path: Its suffix says which. A figure needs the `plot` extra, and an MP4 `video`.
            start: The first cycle.
            stop: The last; by default T.
            figure: For a figure: "paths", the default, or "time", for where each team spends it.
            size: For a video or a figure: pixels on the arena's longer side, about 700 by default.
            every: For a video: one cycle in this many is a frame.
            overwrite: Replace the file if it exists.

        Raises:
            UsageError: An argument is bad or is not for this kind of file, or the file exists.
        """
        from bots_env.replays.export import Options, export

        options = Options(start, stop, figure, size, every, overwrite)
        export(playback_to_draw(self), path, options)

    def _repr_html_(self) -> str:
        from bots_env.replays.html import notebook_frame

        return notebook_frame(playback_to_draw(self))

    def __str__(self) -> str:
        facts = Commentary(self.playback).facts()
        return "\n".join([self.playback.title, *(f"{label}: {words}" for label, words in facts)])

    def __repr__(self) -> str:
        return f"<Replay of {self.playback.title}: {self.length:,} cycles>"


def playback_to_draw(replay: Replay) -> Playback:
    """A replay's playback, with a warning if its pictures will lack the game."""
    playback = replay.playback
    if playback.game is None:
        logging.getLogger("bots_env").warning(
            "bots-env: the game of %s is not at hand, so it is drawn as plain discs. %s",
            playback.source,
            playback.advice(),
        )
    return playback


def _game_at_hand(header: file.Header) -> Game | None:
    """The game that is registered with a replay's id, or else its class, if that is imported."""
    imported = {class_name(game): game for game in _subclasses(Scenario)}
    return registered_game(header.environment_id) or imported.get(header.game_class)


def _subclasses(kind: type[Any]) -> Iterator[Game]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
