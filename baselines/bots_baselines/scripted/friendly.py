"""The Friendly algorithm of Applet Bots."""

from bots_baselines.scripted.moves import towards, wander
from bots_env.batch.policy import Action, CompiledPolicy, Turn, submit
from bots_env.compilation import Array, Record, helper, kernel
from bots_env.physics.streams import below
from bots_env.scenarios.friendly import FriendlySettings
from bots_env.scenarios.layout import SLOT_SIZE
from bots_env.scenarios.senses import position, sees


@helper
def decide(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    if sees(seen, at.friend):
        return towards(position(seen, at.friend))
    n_candidates = int(seen[at.n_candidates])
    if n_candidates <= 0:
        return wander(stream)
    choice = below(stream, n_candidates)
    request = (choice + 0.5) / n_candidates
    if 0 <= choice < settings.slots:
        return towards(position(seen, at.candidates + choice * SLOT_SIZE), request)
    return wander(stream, request)  # it learns where this friend is one cycle later


@kernel
def _play(turn: Turn, offsets: Array, records: Array) -> None:
    for w in turn.worlds:
        for seat in turn.seats:
            seen, stream = turn.observations[w, seat], turn.streams[w, seat]
            submit(turn, w, seat, decide(seen, offsets[0], records[0], stream))


class Friendly(CompiledPolicy):
    """Picks a friend at random, and chases it for as long as it stays in sight."""

    settings_type = FriendlySettings

    def play(self, turn: Turn) -> None:
        _play(turn, self.offsets, self.record)
