"""What EPyMARL's runners, at commit cbc38c0, rely on."""

import copy
import subprocess
import sys

import numpy as np
import pytest

from bots_env import UsageError, gatherers_v0
from bots_env.adapters.entries import Entries
from bots_env.adapters.epymarl import BotsEnv
from bots_env.registry import find_game
from bots_env.seeds import first_world_seed
from tests.games import Race

WON_AT_ONCE = {"n_red": 1, "n_blue": 1, "n_food": 1, "reach": 50, "carry_cycles": 1}


def drawn(env, rng):
    return rng.integers(env.get_total_actions(), size=env.n_agents)


def play_out(env, seed=0):
    rng, steps = np.random.default_rng(seed), []
    while not steps or not any(steps[-1][2:4]):
        steps.append(env.step(drawn(env, rng)))
    return steps


@pytest.mark.parametrize("name", ["friendly", "gatherers", "tag", "couriers", Race])
def test_every_game_plays_as_its_batch_does_in_the_shapes_that_it_declares(name):
    options = {"hold": 4, "max_cycles": 10} | ({"goal": 100} if name is Race else {})
    env = BotsEnv(map_name=name, seed=3, common_reward=False, **options)
    bots = dict.fromkeys([*env.batch.settings.teams][1:], find_game(name).baseline)
    options |= {"continuous_actions": False, "autoreset": "disabled"}
    batch = Entries(find_game(name)).batch_env(1, bots=bots, **options)
    sizes, rng = env.get_env_info(), np.random.default_rng(0)
    assert np.array_equal(env.reset()[0], batch.reset(first_world_seed(3, "training"))[0][0])
    for _ in range(sizes["episode_limit"]):
        actions = drawn(env, rng)
        seen, rewards, terminated, truncated, info = env.step(actions)
        expected = batch.step(actions[None])
        assert np.array_equal(rewards, expected[1][0])
        assert np.array_equal(seen, expected[0][0])
        assert np.array_equal(env.get_obs(), seen)
        assert np.array_equal(env.get_state(), batch.state()[0])
        assert seen.shape == (sizes["n_agents"], sizes["obs_shape"])
        assert env.get_state().shape == (sizes["state_shape"],)
        assert env.get_avail_actions().tolist() == [[1] * sizes["n_actions"]] * sizes["n_agents"]
        assert {type(value) for value in info.values()} <= {float, bool}
    assert (sizes["episode_limit"], terminated, truncated) == (3, False, True)


def test_only_a_time_limit_is_an_episode_limit():
    cut = BotsEnv("couriers", 0, max_cycles=5)
    cut.reset()
    assert [step[4]["episode_limit"] for step in play_out(cut)] == [False] * 4 + [True]

    def won(max_cycles):
        env = BotsEnv("gatherers", 0, max_cycles=max_cycles, **WON_AT_ONCE)
        env.reset()
        return play_out(env)

    length = len(won(100_000))
    for limit in (100_000, length):  # a win on the last step is a true end too
        *_, terminated, truncated, info = won(limit)[-1]
        assert (terminated, truncated, info["episode_limit"]) == (True, False, False)


def test_an_episode_waits_at_its_end_and_the_next_is_another():
    env = BotsEnv("couriers", 0, max_cycles=3)
    first = env.reset()[0]
    last = play_out(env)[-1][0]
    with pytest.raises(UsageError, match="Call reset"):
        env.step([0] * 4)
    assert np.array_equal(env.get_obs(), last)
    assert not np.array_equal(env.reset()[0], first)
    assert np.array_equal(env.reset(seed=0)[0], first)


def test_workers_share_no_episode_with_each_other_or_with_an_evaluation():
    starts = []
    for seed in range(3):
        env = BotsEnv("gatherers", seed)
        for _ in range(3):
            env.reset()
            starts.append(env.batch.world.positions.tobytes())
        batch = gatherers_v0.batch_env(3)
        batch.reset(first_world_seed(seed))
        starts += [world.tobytes() for world in batch.world.positions]
    assert len(set(starts)) == 18


@pytest.mark.parametrize(("how", "join"), [("sum", np.sum), ("mean", np.mean)])
def test_a_common_reward_is_over_the_agents_that_play(how, join):
    options = {"vary": {"n_agents": [2]}, "max_cycles": 400}
    shared, apart = (BotsEnv("couriers", 1, common, how, **options) for common in (True, False))
    shared.reset(), apart.reset()
    own = np.array([step[1] for step in play_out(apart)])
    assert own.any()
    assert [step[1] for step in play_out(shared)] == pytest.approx(join(own[:, :2], axis=1))


def test_an_absent_agent_sees_nothing_and_can_only_coast():
    env = BotsEnv("gatherers", 0, vary={"n_red": [3]})
    env.reset()
    assert not env.get_obs()[3:].any()
    assert env.get_avail_actions().sum(axis=1).tolist() == [18, 18, 18, 1, 1]
    assert env.get_avail_agent_actions(4)[0] == 1


def test_gatherers_is_five_learners_against_the_script():
    assert BotsEnv("gatherers").batch.possible_agents == [f"red_{k}" for k in range(5)]
    assert BotsEnv("gatherers", common_reward=False, bots={}).n_agents == 10
    assert BotsEnv("tag", bots={"agent": "tagger", "agent_0": None}).n_agents == 1


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("gatherers", {"bots": {}}, "red and blue are opposed"),
        ("tag", {}, "add up to 0"),
        ("tag", {"bots": {"agent_11": "tagger"}, "vary": {"n_agents": [4, 12]}}, "add up to 0"),
        ("couriers", {"continuous_actions": True}, "only discrete"),
        ("couriers", {"max_cycles": None}, "needs a max_cycles"),
        ("couriers", {"reward_scalarisation": "max"}, "sum, mean"),
        ("couriers", {"common_reward": "False"}, "True or False"),
        ("couriers", {"time_limit": 50}, "Unknown setting 'time_limit'"),
        ("couriers", {"bots": {"agent": "courier"}}, "needs an agent"),
    ],
)
def test_what_epymarl_cannot_do_rightly_is_refused(name, arguments, reason):
    with pytest.raises(UsageError, match=reason):
        BotsEnv(name, **arguments)


@pytest.mark.parametrize("actions", [[0] * 3, [[0] * 4], [0, 0, 0, 72], [0, 0, 0, 0.5]])
def test_a_bad_action_changes_nothing(actions):
    env = BotsEnv("couriers", 0)
    env.reset()
    twin = copy.deepcopy(env)
    with pytest.raises(UsageError):
        env.step(actions)
    assert np.array_equal(env.step([1] * 4)[0], twin.step([1] * 4)[0])


def test_the_adapters_import_no_trainer_and_no_torch():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'envs', 'onpolicy', 'harl']));"
        "import bots_env.adapters.epymarl, bots_env.adapters.mappo, bots_env.adapters.runs"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
