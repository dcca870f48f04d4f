"""From the one seed of a run to the seeds of its worlds."""

from typing import Literal, TypeAlias, get_args

from bots_env.errors import whole_number
from bots_env.physics.streams import MAX_SEED

__all__ = ["Purpose", "first_world_seed"]

Purpose: TypeAlias = Literal["evaluation", "training", "validation"]

_PER_RUN = 10**10
_PER_PURPOSE = 3 * 10**9  # so that no run meets a suite's seeds, which start at 10**9
_PRIME = 2**63 - 25  # the largest seeds wrap round it, and so do not land on the small ones


def first_world_seed(seed: int, purpose: Purpose = "evaluation") -> int:
    """The seed of a run's first world or episode. The others follow it, one by one.

    Runs with different seeds or purposes share no episode. Seeds from 900 million on wrap round,
    so they may share one, though that is very unlikely.

    Args:
        seed: That of the run.
        purpose: "evaluation", for which seed 0 gives 0; "training"; or "validation", for the
            episodes on which a trainer tests itself.

    Raises:
        UsageError: The seed is not a whole number from 0 to 2**64 - 1.
    """
    first = whole_number("seed", seed, 0, MAX_SEED) * _PER_RUN
    return (first + get_args(Purpose).index(purpose) * _PER_PURPOSE) % _PRIME
