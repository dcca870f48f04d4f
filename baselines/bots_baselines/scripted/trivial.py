"""The floor of any comparison, for any game."""

from bots_baselines.scripted.moves import COAST
from bots_env.batch.policy import CompiledPolicy, Turn, submit
from bots_env.compilation import kernel
from bots_env.physics.streams import uniform


@kernel
def _play_random(turn: Turn) -> None:
    for w in turn.worlds:
        for seat in turn.seats:
            stream = turn.streams[w, seat]
            action = (2 * uniform(stream) - 1, 2 * uniform(stream) - 1, 2 * uniform(stream) - 1)
            submit(turn, w, seat, action)


@kernel
def _play_idle(turn: Turn) -> None:
    for w in turn.worlds:
        for seat in turn.seats:
            submit(turn, w, seat, COAST)


class Random(CompiledPolicy):
    """Draws each part of its action uniformly."""

    def play(self, turn: Turn) -> None:
        _play_random(turn)


class Idle(CompiledPolicy):
    """Does nothing."""

    def play(self, turn: Turn) -> None:
        _play_idle(turn)
