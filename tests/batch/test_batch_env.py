import copy

import numpy as np
import pytest

from bots_env import UsageError, gatherers_v0
from tests.scenes import all_state, half_bots

QUICK_WINS = {"n_food": 1, "width": 130, "height": 130, "max_cycles": 60}


def run(env, cycles, seed=0):
    rng = np.random.default_rng(seed)
    shape = (env.num_worlds, len(env.possible_agents), *env.settings.action_shape)
    return [copy.deepcopy(env.step(rng.uniform(-1, 1, shape))) for _ in range(cycles)]


@pytest.mark.parametrize("with_bots", [False, True])
@pytest.mark.parametrize(("threads", "copies"), [(1, True), (3, False)])
def test_world_i_plays_the_episodes_of_a_parallel_env_with_seed_plus_i(
    game, with_bots, threads, copies
):
    settings = QUICK_WINS if game is gatherers_v0 else {"max_cycles": 60}
    settings = {**settings, "bots": half_bots(game) if with_bots else None}
    batch, env = game.batch_env(5, threads, copies, **settings), game.parallel_env(**settings)
    first = batch.reset(seed=10)[0].copy()
    steps = run(batch, 130)
    for w in (0, 4):
        rng = np.random.default_rng(0)
        assert np.array_equal([*env.reset(seed=10 + w)[0].values()], first[w])
        for observations, rewards, terminated, truncated, info in steps:
            actions = rng.uniform(-1, 1, (5, len(env.agents), *env.settings.action_shape))[w]
            result = env.step(dict(zip(env.agents, actions, strict=True)))
            seen, paid, won, timed_out, infos = ([*part.values()] for part in result)
            assert np.array_equal(seen, info["final_obs"][w])
            assert (paid, won[0], timed_out[0]) == (
                rewards[w].tolist(),
                terminated[w],
                truncated[w],
            )
            assert infos[0] == {name: info[name][w, 0] for name in infos[0]}
            if not env.agents:
                seen = [*env.reset()[0].values()]
            assert np.array_equal(seen, observations[w])
    assert game is not gatherers_v0 or any(terminated.any() for _, _, terminated, *_ in steps)


@pytest.mark.parametrize("bots", [None, {"blue": "learned", "red_0": "raider"}])
def test_threads_change_no_bit(bots):
    runs = []
    for threads in (1, 2, 7):
        env = gatherers_v0.batch_env(50, threads, bots=bots, **QUICK_WINS)
        env.reset(seed=0)
        runs.append(run(env, 80))
        env.close()
    np.testing.assert_equal(runs[1], runs[0])
    np.testing.assert_equal(runs[2], runs[0])


def test_by_default_nothing_returned_is_written_again(game):
    env = game.batch_env(3, max_cycles=2)
    actions = np.ones((3, len(env.possible_agents), *env.settings.action_shape))
    kept = [env.reset(seed=0)]
    copies = copy.deepcopy(kept)
    for _ in range(5):
        kept.append(env.step(actions))
        copies.append(copy.deepcopy(kept[-1]))
    np.testing.assert_equal(kept, copies)


def test_a_bad_action_names_its_world_and_agent_and_changes_nothing():
    env = gatherers_v0.batch_env(4)
    with pytest.raises(UsageError, match="before reset"):
        env.step(np.zeros((4, 10, 3)))
    env.reset(seed=0)
    before, actions = all_state(env), np.ones((4, 10, 3), np.float32)
    actions[3, 6, 2] = np.nan
    with pytest.raises(UsageError, match="blue_1 in world 3 must be finite"):
        env.step(actions)
    with pytest.raises(UsageError, match=r"shape \(4, 10, 3\), not \(10, 3\)"):
        env.step(actions[0])
    assert all_state(env) == before


def test_actions_may_have_any_memory_layout():
    actions = np.random.default_rng(0).uniform(-1, 1, (4, 10, 3)).astype(np.float32)
    frozen = np.broadcast_to(actions, actions.shape)
    states = []
    for form in (actions, np.asfortranarray(actions), frozen, actions.astype(">f4")):
        env = gatherers_v0.batch_env(4)
        env.reset(seed=0)
        env.step(form)
        states.append(env.state())
    assert (np.array(states) == states[0]).all()


def test_a_start_can_be_staged_for_all_worlds_or_for_each():
    env = gatherers_v0.batch_env(2, n_red=1, n_blue=0, n_food=1)
    spots = np.array([[(20, 20), (90, 90)], [(30, 30), (99, 99)]])
    env.reset(options={"positions": spots})
    assert (env.world.positions == spots).all()
    env.reset(options={"positions": spots[1]})
    assert (env.world.positions == spots[1]).all()


def test_a_copy_of_a_threaded_batch_continues_identically(game):
    env = game.batch_env(6, 2, bots=half_bots(game), max_cycles=20)
    env.reset(seed=0)
    run(env, 10)
    np.testing.assert_equal(run(copy.deepcopy(env), 20), run(env, 20))
