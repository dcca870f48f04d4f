import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from bots_env import UsageError, gatherers_v0
from tests.reference import SETTINGS
from tests.released.golden import actions, digest

GATHERERS = "bots_env:bots/Gatherers-v0"
both = pytest.mark.parametrize("name", [GATHERERS, "bots_env:bots/Friendly-v0"])


@both
@pytest.mark.parametrize("continuous", [True, False])
def test_gymnasiums_checker_passes(name, continuous):
    check_env(gymnasium.make(name, continuous_actions=continuous).unwrapped)


def calls_of_a_vector(envs):
    """Every call of Gymnasium's vector API, and what it gave."""

    def steps(count):
        return [envs.step(envs.action_space.sample()) for _ in range(count)]

    def mask(*which):
        return {"reset_mask": np.array(which, bool)}

    envs.action_space.seed(0)
    yield envs.num_envs, envs.metadata["autoreset_mode"], envs.metadata["render_fps"]
    yield str((envs.observation_space, envs.action_space, envs.single_action_space))
    yield envs.reset(seed=5), steps(15), envs.render()
    yield envs.reset(), steps(2), envs.get_attr("np_random_seed")
    yield envs.reset(seed=[9, None, 2]), steps(3), envs.get_attr("np_random_seed")
    yield envs.reset(options=mask(0, 1, 0)), steps(3), envs.render()
    yield envs.reset(seed=20, options=mask(1, 0, 0)), steps(8)
    positions = [(20 + 13 * k % 260, 100 + 13 * (k // 20)) for k in range(30)]
    staged = {"positions": positions[: envs.get_attr("settings")[0].n_discs]}
    yield envs.reset(seed=(1, 1, 1), options=staged | mask(0, 1, 1)), steps(2)
    yield envs.call("state"), envs.get_attr("agent"), envs.get_attr("render_mode")
    yield [world.cycle for world in envs.get_attr("world")], str(envs.get_attr("action_space"))
    envs.set_attr("max_cycles", 9)
    yield envs.get_attr("max_cycles"), steps(12)
    with pytest.raises(UsageError, match="make a new one with sight=200"):
        envs.set_attr("sight", 200)
    yield envs.reset(seed=envs.np_random_seed), envs.close(), envs.closed


@both
@pytest.mark.parametrize("continuous", [True, False])
def test_make_vec_answers_as_gymnasiums_own_vector_of_single_environments_does(name, continuous):
    settings = {"max_cycles": 6, "continuous_actions": continuous, "render_mode": "rgb_array"}
    ours = gymnasium.make_vec(name, 3, **settings)
    theirs = gymnasium.make_vec(name, 3, vectorization_mode="sync", **settings)
    assert ours.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    for own, expected in zip(calls_of_a_vector(ours), calls_of_a_vector(theirs), strict=True):
        np.testing.assert_equal(own, expected)


@pytest.mark.parametrize("make", [gymnasium.make, lambda name: gymnasium.make_vec(name, 3)])
def test_np_random_seed_repeats_an_unseeded_episode_and_an_assigned_generator_decides_it(make):
    env = make(GATHERERS).unwrapped
    first, draw = env.reset(), env.np_random.random()
    np.testing.assert_equal(env.reset(seed=env.np_random_seed), first)
    assert env.np_random.random() == draw
    starts = []
    for seed in (1, 1, 2):
        env.np_random = np.random.default_rng(seed)
        starts.append(env.reset()[0].tobytes())
    assert starts[0] == starts[1] != starts[2]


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
    with pytest.raises(UsageError, match="share max_cycles"):
        envs.set_attr("max_cycles", [5, 6])
    with pytest.raises(UsageError, match="every world at once"):
        envs.call("reset")
    with pytest.raises(UsageError, match=r"shape \(2, 3\)"):
        envs.step([[0, 0, 0], [0]])


@pytest.mark.parametrize("hold", [1, 4])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_autoreset_mode_and_a_hold_are_as_in_gymnasiums_own_vector(mode, hold):
    bots = {"red": "raider", "blue": "raider", "red_0": None}
    settings = SETTINGS | {"bots": bots, "hold": hold}
    ours = gymnasium.make_vec(GATHERERS, 8, autoreset_mode=mode, **settings)
    theirs = gymnasium.make_vec(GATHERERS, 8, "sync", {"autoreset_mode": mode}, **settings)
    alone, ends = gatherers_v0.parallel_env(**settings), np.zeros(2)
    assert ours.metadata["autoreset_mode"] is mode
    np.testing.assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
    alone.reset(seed=0)
    for k in range(190 // hold):
        chosen = actions(k * hold, 8)
        result, expected = ours.step(chosen), theirs.step(chosen)
        for info in (result[-1], expected[-1]):
            info["final_obs"] = list(info.get("final_obs", ()))
        np.testing.assert_equal((result, ours.call("state")), (expected, theirs.call("state")))
        if alone.agents:
            own = [part["red_0"] for part in alone.step({"red_0": chosen[0]})[:4]]
            seen = result[0] if alone.agents else result[-1]["final_obs"] or result[0]
            np.testing.assert_equal([part[0] for part in (seen, *result[1:4])], own)
        ends += np.sum(result[2:4], axis=1)
        if mode is AutoresetMode.DISABLED and (done := result[2] | result[3]).any():
            np.testing.assert_equal(
                *(e.reset(options={"reset_mask": done}) for e in (ours, theirs))
            )
    assert ends.all()


@pytest.mark.parametrize(("hold", "limit"), [(1, 5), (4, 5), (4, 30), (4, -1)])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_max_episode_steps_is_as_in_gymnasiums_own_vector(mode, hold, limit):
    settings = {"hold": hold, "max_episode_steps": limit, "max_cycles": 26}
    ours = gymnasium.make_vec(GATHERERS, 2, autoreset_mode=mode, **settings)
    theirs = gymnasium.make_vec(GATHERERS, 2, "sync", {"autoreset_mode": mode}, **settings)
    np.testing.assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
    ends = []
    for k in range(16):
        if k == 2:
            ours = pickle.loads(pickle.dumps(ours))
        results = [envs.step(actions(k, 2)) for envs in (ours, theirs)]
        for *_, info in results:
            info["final_obs"] = list(info.get("final_obs", ()))
        np.testing.assert_equal(*results)
        done = results[0][3]
        ends += [k + 1] * int(done[0])
        which = np.array([False, True]) if k == 2 else done & (mode is AutoresetMode.DISABLED)
        if which.any():
            np.testing.assert_equal(
                *(e.reset(options={"reset_mask": which}) for e in (ours, theirs))
            )
    assert ends[0] == (5 if limit == 5 else 7)


def test_a_win_in_the_last_step_allowed_sets_both_flags_as_in_gymnasiums_own_vector():
    def last_step(*mode, **limit):
        bots = {"red": "raider", "blue": "raider", "red_0": None}
        settings = SETTINGS | {"bots": bots, "hold": 4, "max_cycles": 5000}
        envs = gymnasium.make_vec(GATHERERS, 8, *mode, **settings, **limit)
        envs.reset(seed=0)
        steps, terminated, truncated = 0, np.zeros(8), np.zeros(8)
        while not (terminated.any() or truncated.any()):
            _, _, terminated, truncated, _ = envs.step(np.zeros((8, 3)))
            steps += 1
        return steps, terminated.tolist(), truncated.tolist()

    steps, won, _ = last_step()
    assert last_step(max_episode_steps=steps) == (steps, won, [True] * 8)
    assert last_step("sync", max_episode_steps=steps) == (steps, won, [True] * 8)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_lists_of_frames_are_as_in_gymnasiums_own_vector(mode):
    def frames(envs):
        envs.reset(seed=0)
        for count in (1, 0, 3):
            for _ in range(count):
                envs.step(np.ones((2, 3)))
            yield [[digest(frame) for frame in world] for world in envs.render()]
        envs.reset(options={"reset_mask": np.array([True, False])})
        yield (
            [len(world) for world in envs.render()],
            envs.render_mode,
            envs.get_attr("render_mode"),
        )

    settings = {"render_mode": "rgb_array_list", "hold": 2, "max_episode_steps": 3}
    settings["disable_env_checker"] = True
    ours = gymnasium.make_vec(GATHERERS, 2, autoreset_mode=mode, **settings)
    theirs = gymnasium.make_vec(GATHERERS, 2, "sync", {"autoreset_mode": mode}, **settings)
    assert list(frames(ours)) == list(frames(theirs))


@pytest.mark.parametrize("limit", [0, -2, 2.5, "5"])
def test_a_bad_max_episode_steps_is_refused(limit):
    with pytest.raises(UsageError, match="max_episode_steps"):
        gymnasium.make_vec(GATHERERS, 2, max_episode_steps=limit)
