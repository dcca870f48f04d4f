"""The floor of any comparison, for any game."""

from bots_env.authoring import COAST, Action, Array, CompiledPolicy, Record, helper, uniform


@helper
def _draw(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    return 2 * uniform(stream) - 1, 2 * uniform(stream) - 1, 2 * uniform(stream) - 1


@helper
def _coast(seen: Array, at: Record, settings: Record, stream: Record) -> Action:
    return COAST


class Random(CompiledPolicy):
    """Draws `ax`, `ay` and `interact` uniformly."""

    decide = _draw


class Idle(CompiledPolicy):
    """Does nothing."""

    decide = _coast
