"""Each environment under `vary`: it leaves absent agents out, or says why it cannot."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_equal

from bots_env import Between, UsageError, gatherers_v0
from tests.adapters.kinds import KINDS, make
from tests.adapters.test_pettingzoo import suite
from tests.batch.test_vary import COUNTS
from tests.released.golden import actions
from tests.scenes import COAST

VARY = {"sight": Between(40, 90), "n_red": [1, 3], "n_blue": [0, 2, 5]}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_draws_alike_and_takes_an_assignment(kind):
    env, batch = make(kind, gatherers_v0, vary=VARY), gatherers_v0.batch_env(1, vary=VARY)
    env.reset(seed=5)
    batch.reset(5)
    assert np.ravel(env.world.drawn["sight"])[0] == batch.world.drawn["sight"][0] != 60
    env.vary = {"sight": [33]}
    env.reset()
    assert np.all(env.world.drawn["sight"] == 33)


@pytest.mark.parametrize("continuous", [True, False])
def test_the_parallel_environment_has_just_the_batchs_present_agents(continuous):
    settings = {"vary": VARY, "max_cycles": 4, "continuous_actions": continuous}
    env, batch = gatherers_v0.parallel_env(**settings), gatherers_v0.batch_env(1, **settings)
    env.reset(seed=0)
    present, line_ups = batch.reset(0)[1]["present"][0], set()
    for k in range(60):
        assert env.agents == np.array(env.possible_agents)[present].tolist()
        line_ups.add(tuple(env.agents))
        agents, chosen = env.agents, actions(k, (1, 10), continuous)
        given = dict(zip(env.possible_agents, chosen[0], strict=True))
        result = env.step(given if k % 2 else {agent: given[agent] for agent in agents})
        _, rewards, _, _, info = batch.step(chosen)
        assert all(list(part) == agents for part in result)
        assert_equal([*result[0].values()], info["final_obs"][0, present])
        assert_equal([*result[1].values()], rewards[0, present])
        present, env = info["present"][0], copy.deepcopy(env)
        if not env.agents:
            env.reset()
    assert len(line_ups) > 3


@pytest.mark.filterwarnings("ignore:No agents present but not all possible_agents")
def test_pettingzoos_tests_pass(game):
    settings = {"max_cycles": 20, "vary": COUNTS[game]}
    suite.parallel_api_test(game.parallel_env(**settings), num_cycles=30)
    suite.api_test(game.env(**settings), num_cycles=30)
    suite.parallel_seed_test(lambda: game.parallel_env(**settings))
    suite.seed_test(lambda: game.env(**settings))


def test_an_absent_agent_has_no_turn_and_no_observation():
    env = gatherers_v0.env(vary={"n_red": [1], "n_blue": [1]}, max_cycles=2)
    env.reset(seed=0)
    assert [(agent, env.step(COAST))[0] for agent in env.agent_iter(4)] == ["red_0", "blue_0"] * 2
    with pytest.raises(UsageError, match="red_1 is absent"):
        env.observe("red_1")


@pytest.mark.parametrize("kind", ["parallel", "aec", "gymnasium", "gymnasium vector"])
def test_an_episode_with_no_agent_is_refused(kind):
    bots = {"red": "gatherer", "blue": "gatherer", "red_2": None}
    with pytest.raises(UsageError, match="red_2 may be absent"):
        make(kind, gatherers_v0, bots=bots, vary=VARY)
    env = copy.deepcopy(make(kind, gatherers_v0, bots=bots))
    with pytest.raises(UsageError, match="red_2 may be absent"):
        env.vary = VARY


def test_a_gymnasium_vector_keeps_its_info():
    env = make(
        "gymnasium vector", gatherers_v0, vary=VARY, max_cycles=1, autoreset_mode="same_step"
    )
    assert env.reset(seed=0)[1].keys() == {"score", "_score", "margin", "_margin"}
    assert env.step(actions(0, 3))[4]["final_info"].keys() == env.reset()[1].keys()
