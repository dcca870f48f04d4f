"""What on-policy's SMAC runner, at commit de66d7a, and HARL's runners, at d539bad, rely on."""

import copy

import numpy as np
import pytest

from bots_env import UsageError, couriers_v0, gatherers_v0, tag_v0
from bots_env.adapters.mappo import ShareVecEnv
from bots_env.seeds import first_world_seed


def drawn(env, rng):
    space, shape = env.action_space[0], (env.num_envs, env.n_agents)
    if space.shape:
        return rng.uniform(-1, 1, (*shape, *space.shape))
    return rng.integers(space.n, size=(*shape, 1))


@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize("autoreset", ["same_step", "next_step"])
def test_every_game_plays_as_its_batch_does_and_restarts_in_the_same_step(
    game, continuous, autoreset
):
    options = {"max_cycles": 5, "hold": 2, "continuous_actions": continuous}
    env = ShareVecEnv(game.batch_env(3, autoreset=autoreset, **options), seed=2)
    batch, rng = game.batch_env(3, state=True, **options), np.random.default_rng(0)
    assert np.array_equal(env.reset()[0], batch.reset(first_world_seed(2, "training"))[0])
    for k in range(1, 8):
        actions = drawn(env, rng)
        seen, states, rewards, dones, infos, available = env.step(actions)
        expected, paid, _, cut, told = batch.step(actions if continuous else actions[..., 0])
        assert np.array_equal(seen, expected)
        assert np.array_equal(rewards, paid[..., None])
        assert np.array_equal(states, told["state"][:, None].repeat(env.n_agents, 1))
        assert seen[0, -1] in env.observation_space[-1]
        assert states[0, -1] in env.share_observation_space[-1]
        assert dones.tolist() == [[k % 3 == 0] * env.n_agents] * 3
        assert [[info["bad_transition"] for info in world] for world in infos] == dones.tolist()
        if continuous:
            assert available.copy().tolist() == [None] * 3
        else:
            assert np.array_equal(available, np.ones((3, env.n_agents, env.action_space[0].n)))
        for w in np.flatnonzero(cut):
            assert np.array_equal(infos[w][0]["original_obs"], told["final_obs"][w])
            assert np.array_equal(infos[w][0]["original_state"][-1], told["final_state"][w])
            assert np.array_equal(infos[w][0]["original_avail_actions"], available[w])
            assert not infos[w][0]["won"]


def test_a_win_is_a_true_end_of_its_own_world_for_the_winners():
    settings = {"n_red": 1, "n_blue": 1, "n_food": 1, "reach": 50, "max_cycles": None}
    env, rng = ShareVecEnv(gatherers_v0.batch_env(8, **settings), 0), np.random.default_rng(0)
    env.reset()
    while not (step := env.step(drawn(env, rng)))[3].any():
        assert not any(info["won"] or info["bad_transition"] for w in step[4] for info in w)
    (w,) = np.flatnonzero(step[3].all(axis=1))
    assert [info["won"] for info in step[4][w]] == [info["margin"] > 0 for info in step[4][w]]
    assert sum(info["won"] for world in step[4] for info in world) == 1
    assert not any(info["bad_transition"] for world in step[4] for info in world)
    assert np.flatnonzero(env.batch.world.cycle == 0).tolist() == [w]


def test_no_episode_is_in_two_runs_or_in_a_run_and_its_evaluation():
    starts = []
    for seed in range(3):
        for purpose in ("training", "validation", "evaluation"):
            env = ShareVecEnv(couriers_v0.batch_env(4), seed, purpose=purpose)
            starts += [world.tobytes() for _ in range(2) for world in env.reset()[1]]
    assert len(set(starts)) == 72


def test_what_it_has_returned_stays_as_it_was():
    env, rng = (
        ShareVecEnv(tag_v0.batch_env(2, copy=False, max_cycles=2), 0),
        np.random.default_rng(),
    )
    env.reset()
    steps = []
    for _ in range(4):
        step = env.step(drawn(env, rng))
        steps.append((step, copy.deepcopy(step)))
    for step, kept in steps:
        np.testing.assert_equal(step, kept)


def test_an_absent_agent_is_as_a_dead_one_and_has_no_part_in_the_mean():
    options = {"vary": {"n_agents": [2, 4]}, "continuous_actions": False, "max_cycles": 150}
    shared, apart = (
        ShareVecEnv(couriers_v0.batch_env(8, **options), 0, common_reward=common)
        for common in (True, False)
    )
    rng, earned = np.random.default_rng(0), 0
    present = shared.reset()[0].any(axis=-1)
    apart.reset()
    assert 16 < present.sum() < 32
    for k in range(1, 301):
        actions = drawn(shared, rng)
        seen, _, rewards, dones, _, available = shared.step(actions)
        own = apart.step(actions)[2][..., 0]
        assert pytest.approx(np.tile(own.sum(1) / present.sum(1), (4, 1))) == rewards[..., 0].T
        assert np.array_equal(dones, ~present | (k % 150 == 0))
        present, earned = seen.any(axis=-1), earned + abs(own[~present[:, -1]]).sum()
        assert np.array_equal(available.sum(axis=-1), np.where(present, 72, 1))
    assert earned > 0


def test_a_state_can_be_the_team_s_and_end_with_the_observation():
    batch = gatherers_v0.batch_env(2, state="team")
    env = ShareVecEnv(batch, 0, observations_in_state=True)
    seen, states, _ = env.reset()
    assert np.array_equal(states[:, 9], np.hstack([batch.world.team_state("blue"), seen[:, 9]]))
    assert states[1, 9] in env.share_observation_space[9]


@pytest.mark.parametrize(("game", "reason"), [(gatherers_v0, "opposed"), (tag_v0, "add up to 0")])
def test_opponents_cannot_share_a_reward(game, reason):
    with pytest.raises(UsageError, match=reason):
        ShareVecEnv(game.batch_env(1), common_reward=True)


def test_a_world_without_a_learner_is_refused_in_a_copy_too():
    options = {"bots": {"blue": "gatherer"}}
    with pytest.raises(UsageError, match="so may every learner"):
        ShareVecEnv(gatherers_v0.batch_env(1, vary={"n_red": [0, 5]}, **options))
    env = copy.deepcopy(ShareVecEnv(gatherers_v0.batch_env(1, vary={"n_red": [1, 5]}, **options)))
    with pytest.raises(UsageError, match="so may every learner"):
        env.vary = {"n_red": [0, 5]}
