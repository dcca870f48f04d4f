import pickle

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3.common.env_checker import check_env

from bots_env import UsageError, friendly_v0, gatherers_v0
from bots_env.adapters.sb3 import SB3VecEnv
from tests.released import golden


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["Friendly", "Gatherers"])
@pytest.mark.parametrize("continuous", [True, False])
def test_sb3s_checker_passes(name, continuous):
    check_env(gymnasium.make(f"bots_env:bots/{name}-v0", continuous_actions=continuous))


def test_rows_are_the_seats_of_each_batch_and_a_time_limit_can_be_bootstrapped():
    def batches():
        return [gatherers_v0.batch_env(2, max_cycles=4, bots=b) for b in ({"blue": "raider"}, None)]

    env, (first, second) = SB3VecEnv(*batches(), hold=2), batches()
    env.seed(3)
    rows = np.concatenate([*first.reset(3)[0], *second.reset(5)[0]])
    assert np.array_equal(env.reset(), rows)
    assert not env.step(np.ones((30, 3)))[2].any()
    observations, rewards, dones, infos = env.step(np.ones((30, 3)))
    steps = [second.step(np.ones((2, 10, 3))) for _ in range(4)]
    assert dones.all()
    assert np.array_equal(rewards[10:], (steps[2][1] + steps[3][1]).ravel())
    assert np.array_equal(observations[-1], steps[3][0][-1, -1])
    assert np.array_equal(infos[-1]["terminal_observation"], steps[3][4]["final_obs"][-1, -1])
    assert infos[-1]["TimeLimit.truncated"]


def test_a_win_in_the_middle_of_a_held_action_is_terminal():
    env = SB3VecEnv(gatherers_v0.batch_env(1, n_red=1, n_blue=0, n_food=1), hold=3)
    env.set_options({"positions": [(99, 99), (20, 20)]})
    env.reset()
    _, _, (done,), (info,) = env.step(np.zeros((1, 3)))
    assert (done, info["TimeLimit.truncated"], info["margin"]) == (True, False, 1)


def test_a_bad_action_moves_no_batch():
    env = SB3VecEnv(friendly_v0.batch_env(1), friendly_v0.batch_env(1))
    env.reset()
    actions = np.zeros((60, 3))
    actions[-1] = np.nan
    with pytest.raises(UsageError, match="agent_29"):
        env.step(actions)
    assert env.batches[0].world.cycle == 0


def test_the_layout_unpacks_tensors():
    layout = gatherers_v0.parallel_env().layout
    assert layout.unpack(torch.zeros(7, layout.size)).food.position.shape == (7, 3, 2)


def test_a_version_1_pickle_goes_on_as_it_would_have():
    pickled, expected = pickle.loads((golden.SAMPLES / "sb3-v1.pickle").read_bytes())
    env = pickle.loads(pickled)
    assert [golden.digest(env.step(golden.actions(k, 20))) for k in range(10)] == expected
