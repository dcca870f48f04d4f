from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from bots_env.batch.simulation import MAX_WORLDS
from bots_env.evaluation.suites import Suite
from bots_env.seeds import first_world_seed

PURPOSES = ("evaluation", "training", "validation")
SEEDS = st.integers(0, 100) | st.integers(0, 10**8)


def test_an_evaluation_with_seed_0_starts_at_0():
    assert first_world_seed(0) == 0


@given(st.lists(SEEDS, min_size=2, max_size=5, unique=True))
def test_no_two_runs_share_a_world_and_none_meets_a_suite(seeds):
    firsts = [first_world_seed(seed, purpose) for seed in seeds for purpose in PURPOSES]
    firsts = sorted([*firsts, Suite.of("gatherers").seed])
    assert min(b - a for a, b in pairwise(firsts)) >= MAX_WORLDS


def test_huge_seeds_do_not_wrap_onto_small_ones():
    firsts = sorted(map(first_world_seed, [0, 1, 2, 2**31, 2**32, 2**54, 2**63, 2**64 - 1]))
    assert min(b - a for a, b in pairwise(firsts)) >= MAX_WORLDS
