import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from bots_env import UsageError

GATHERERS = "bots_env:bots/Gatherers-v0"
both = pytest.mark.parametrize("name", [GATHERERS, "bots_env:bots/Friendly-v0"])


@both
@pytest.mark.parametrize("continuous", [True, False])
def test_gymnasiums_checker_passes(name, continuous):
    check_env(gymnasium.make(name, continuous_actions=continuous).unwrapped)


@both
@pytest.mark.parametrize("continuous", [True, False])
def test_make_vec_plays_what_gymnasiums_own_vector_of_single_environments_would(name, continuous):
    settings = {"max_cycles": 6, "continuous_actions": continuous}
    ours = gymnasium.make_vec(name, 3, **settings)
    theirs = gymnasium.make_vec(name, 3, vectorization_mode="sync", **settings)
    assert ours.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    np.testing.assert_equal(ours.reset(seed=5), theirs.reset(seed=5))
    ours.action_space.seed(0)
    for _ in range(20):
        actions = ours.action_space.sample()
        np.testing.assert_equal(ours.step(actions), theirs.step(actions))


def test_vector_wrappers_count_episodes_rightly():
    envs = RecordEpisodeStatistics(gymnasium.make_vec(GATHERERS, 2, max_cycles=4))
    envs.reset(seed=0)
    for _ in range(9):
        envs.step(np.zeros((2, 3)))
    assert list(envs.length_queue) == [4] * 4


def test_the_learner_can_take_any_one_seat():
    assert gymnasium.make(GATHERERS, bots={"red": "raider"}).unwrapped.agent == "red_0"
    assert gymnasium.make(GATHERERS, bots={"blue_2": None}).unwrapped.agent == "blue_2"
    with pytest.raises(UsageError, match="one learner, but bots leaves 5"):
        gymnasium.make(GATHERERS, bots={"red": None})


def test_the_vector_refuses_what_it_cannot_do():
    envs = gymnasium.make_vec(GATHERERS, 2)
    envs.reset(seed=0)
    with pytest.raises(UsageError, match="reset_mask"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(UsageError, match=r"shape \(2, 3\)"):
        envs.step([[0, 0, 0], [0]])
