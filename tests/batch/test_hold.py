"""A hold leaves out observations that nobody reads, and that changes nothing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal

from bots_env import friendly_v0, gatherers_v0, tag_v0

WORLDS = 6


def chase(observations):
    return np.clip(observations[..., 2:5] * 3 - 1, -1, 1)


SET_UPS = [
    (gatherers_v0, {}),
    (gatherers_v0, {"bots": {"blue": "gatherer"}}),
    (gatherers_v0, {"bots": {"red_3": "raider", "blue_1": chase}}),
    (gatherers_v0, {"bots": {"red": "learned"}, "vary": {"n_blue": [1, 3, 5]}}),
    (gatherers_v0, {"vary": {"n_red": [2, 5]}}),
    (friendly_v0, {"bots": {"agent_4": "friendly", "agent_5": "friendly"}}),
    (tag_v0, {"bots": {"agent_1": "tagger", "agent_3": chase}}),
]


@pytest.mark.parametrize(("module", "arguments"), SET_UPS)
@given(hold=st.sampled_from([2, 4, 7]), threads=st.integers(1, 2), seed=st.integers(0, 2))
def test_a_hold_gives_what_as_many_plain_steps_do(module, arguments, hold, threads, seed):
    ends = arguments.get("vary", {}) | {"max_cycles": [5, 8, 13, 30]}
    arguments = arguments | {"vary": ends, "autoreset": "disabled"}
    held = module.batch_env(WORLDS, threads, hold=hold, **arguments)
    plain = module.batch_env(WORLDS, **arguments)
    assert_equal(held.reset(seed), plain.reset(seed))
    rng = np.random.default_rng(seed)
    for _ in range(16 // hold):
        actions = rng.uniform(-1, 1, (WORLDS, len(held.possible_agents), 3))
        steps = [plain.step(actions) for _ in range(hold)]
        observations, rewards, *rest = held.step(actions)
        assert_equal((observations, *rest), (steps[-1][0], *steps[-1][2:]))
        assert_equal(rewards, sum(step[1] for step in steps))
