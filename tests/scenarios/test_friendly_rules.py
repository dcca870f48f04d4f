import numpy as np
import pytest

from tests.scenes import INTERACT, friendly, step

ROW = [(100, 100), (145, 100), (115, 100), (100, 130), (100, 40), (170, 100)]  # 2, 3, 1, 4, 5


@pytest.mark.parametrize(
    ("u", "friend"), [(1e-6, 2), (0.2, 2), (0.21, 3), (0.6, 1), (0.8, 4), (1, 5), (0, -1), (-1, -1)]
)
def test_interact_counts_candidates_nearest_first_also_beyond_the_slots(u, friend):
    env, _ = friendly(ROW, slots=2)
    step(env, agent_0=(0, 0, u))
    assert env.world.friend[0] == friend


def test_a_friend_is_kept_until_a_new_one_replaces_it():
    env, _ = friendly(ROW)
    step(env, agent_0=(0, 0, 0.1))
    step(env, 5)
    assert env.world.friend[0] == 2
    step(env, agent_0=(0, 0, 0.3))
    assert env.world.friend[0] == 3


def test_an_agent_cannot_ask_for_its_follower():
    env, _ = friendly([(100, 100), (120, 100)])
    observations, *_ = step(env, agent_0=INTERACT)
    seen = env.layout.unpack(observations["agent_1"])
    assert (seen.n_candidates, seen.candidates.present[0], seen.followers.present[0]) == (0, 0, 1)
    step(env, agent_1=INTERACT)
    assert env.world.friend.tolist() == [1, -1]


def test_a_request_means_the_candidates_as_they_were_observed():
    for seed in range(20):
        env, _ = friendly([(100, 100), (115, 100), (100, 130), (60, 100)], seed=seed)
        step(env, agent_0=(0, 0, 0.6), agent_1=(0, 0, 0.1))
        assert env.world.friend[:2].tolist() == [2, 0]


def test_of_two_crossing_requests_either_is_as_likely_to_be_the_one_granted():
    outcomes = []
    for seed in range(400):
        env, _ = friendly([(100, 100), (120, 100)], seed=seed)
        step(env, agent_0=INTERACT, agent_1=INTERACT)
        outcomes.append(env.world.friend.tolist())
    assert outcomes.count([1, -1]) + outcomes.count([-1, 0]) == 400
    assert 160 <= outcomes.count([1, -1]) <= 240


def test_a_friendship_ends_as_soon_as_the_gap_exceeds_sight():
    env, _ = friendly([(100, 100), (168, 100)], [(0, 0), (1, 0)])
    step(env, agent_0=INTERACT)
    step(env)
    assert env.world.friend[0] == 1
    step(env)
    assert env.world.friend[0] == -1


def test_the_reward_is_closeness_to_the_friend():
    env, _ = friendly([(100, 100), (125, 100)])
    _, rewards, _, _, infos = step(env, agent_0=INTERACT)
    assert rewards == {"agent_0": 0.75, "agent_1": 0}
    assert infos["agent_0"] == {"closeness": 0.75, "has_friend": 1, "collided": 0}


def test_a_collision_costs_both_agents_the_penalty_once():
    env, _ = friendly([(100, 100), (111, 100)], [(2, 0), (0, 0)], collision_penalty=0.25)
    assert step(env)[1] == {"agent_0": -0.25, "agent_1": -0.25}
    assert step(env)[1] == {"agent_0": 0, "agent_1": 0}


def test_the_discrete_interact_draws_a_candidate_uniformly():
    env, _ = friendly(ROW, continuous_actions=False)
    chosen = []
    for _ in range(1000):
        env.step(dict.fromkeys(env.agents, 0) | {"agent_0": 9})
        chosen.append(env.world.friend[0])
    assert (abs(np.bincount(chosen)[1:] - 200) < 50).all()
