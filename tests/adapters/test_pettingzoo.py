import warnings

import numpy as np
import pettingzoo
import pytest
from pettingzoo.utils.conversions import aec_to_parallel

from bots_env import UsageError, gatherers_v0
from tests.scenes import half_bots, play, random_actions, silent, step

with warnings.catch_warnings():  # the suite imports PettingZoo's own deprecated modules
    warnings.simplefilter("ignore", DeprecationWarning)
    from pettingzoo import test as suite


@pytest.mark.parametrize("variant", ["default", "discrete", "bots"])
def test_pettingzoos_own_suite_passes_without_a_warning(game, variant):
    options = {"discrete": {"continuous_actions": False}, "bots": {"bots": half_bots(game)}}
    settings = {"max_cycles": 60, **options.get(variant, {})}
    suite.parallel_api_test(game.parallel_env(**settings), num_cycles=60)
    suite.api_test(game.env(**settings), num_cycles=70)
    suite.parallel_seed_test(lambda: game.parallel_env(**settings))
    suite.seed_test(lambda: game.env(**settings))
    suite.state_test(game.env(**settings), game.parallel_env(**settings))


def test_pettingzoos_max_cycles_and_render_tests_pass(game):
    suite.max_cycles_test(game)
    suite.render_test(game.env)


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="it has no registry before 1.27")
@pytest.mark.parametrize("kind", ["parallel", "aec"])
@pytest.mark.parametrize("name", ["friendly_v0", "gatherers_v0", "tag_v0", "couriers_v0"])
def test_the_games_are_registered(kind, name):
    env = pettingzoo.make(kind, f"bots/{name}", sight=90, max_cycles=7)
    assert (env.metadata["name"], env.settings.sight, env.max_cycles) == (name, 90, 7)


def test_the_aec_environment_plays_the_same_episode(game):
    traces = []
    for env in (game.parallel_env(max_cycles=20), aec_to_parallel(game.env(max_cycles=20))):
        env.reset(seed=4)
        rng = np.random.default_rng(0)
        while env.agents:
            actions = random_actions(env.unwrapped, rng)
            observations, rewards, *_ = env.step(actions)
        traces.append({agent: (*observations[agent], rewards[agent]) for agent in observations})
    assert traces[0] == traces[1]


def test_the_aec_environment_refuses_a_bad_action_on_its_agents_turn():
    env = gatherers_v0.env(max_cycles=1)
    with pytest.raises(UsageError, match="before reset"):
        env.step([0, 0, 0])
    with pytest.raises(UsageError, match="call reset"):
        env.last()
    env.reset(seed=0)
    with pytest.raises(UsageError, match="Unknown agent"):
        env.observe("green_0")
    with pytest.raises(UsageError, match=r"red_0.*NaN"):
        env.step([np.nan, 0, 0])
    assert env.agent_selection == "red_0"
    for _ in range(10):
        env.step([0, 0, 0])
    with pytest.raises(UsageError, match="must be None"):
        env.step([0, 0, 0])
    for _ in env.agent_iter():
        env.step(None)
    with pytest.raises(UsageError, match="after the episode's end"):
        env.step(None)


def test_an_assigned_max_cycles_truncates_everyone_on_exactly_that_step(game):
    env = game.parallel_env()
    env.reset(seed=0)
    env.max_cycles = 5
    assert not any(step(env, 4)[3].values())
    _, _, terminations, truncations, _ = step(env)
    assert truncations == dict.fromkeys(env.possible_agents, True)
    assert not any(terminations.values())
    assert env.agents == []
    with pytest.raises(UsageError, match="max_cycles"):
        env.max_cycles = -1
    env.max_cycles = None
    env.reset()
    assert not any(step(env, 1100)[3].values())


@pytest.mark.parametrize("with_bots", [False, True])
def test_what_was_returned_is_never_written_again(game, with_bots):
    env = game.parallel_env(bots=half_bots(game) if with_bots else None)
    rng = np.random.default_rng(0)
    returned = [env.reset(seed=0), env.step(random_actions(env, rng)), env.agents]
    returned += [env.state(), env.world.positions]
    written = repr(returned)
    play(env, 5)
    env.reset()
    assert repr(returned) == written


def test_returned_things_can_be_written_without_harm(game):
    traces = []
    for vandal in (False, True):
        env = game.parallel_env(bots=half_bots(game))
        env.reset(seed=0)
        observations, *dicts = step(env)
        if vandal:
            for observation in observations.values():
                observation[:] = 9
            for returned in (observations, *dicts):
                returned["__all__"] = True  # as RLlib does
        traces.append(play(env, 5))
        assert all(set(part) == set(env.agents) for part in step(env))
    assert traces[0] == traces[1]
    with pytest.raises(ValueError, match="read-only"):
        env.world.positions[0] = 0


def test_spaces_are_identical_and_infos_keep_their_flat_numeric_keys(game):
    env = game.parallel_env(max_cycles=2)
    infos = [env.reset(seed=0)[1], step(env)[4], step(env)[4]]
    first = env.possible_agents[0]
    for agent in env.possible_agents:
        assert env.observation_space(agent) == env.observation_space(first)
        assert env.action_space(agent) == env.action_space(first)
        assert all(info[agent].keys() == infos[0][first].keys() for info in infos)
        assert all(type(value) is float for info in infos for value in info[agent].values())
    assert "episode" not in infos[0][first]


def test_the_aec_environment_enforces_the_order_of_calls_as_pettingzoos_own_do(game):
    env = game.raw_env(max_cycles=1)
    with pytest.raises(AssertionError, match="before reset"):
        env.agent_iter()
    env.reset(seed=0)
    with pytest.raises(AssertionError, match="needs to call step"):
        list(env.agent_iter())
    turns = env.agent_iter(2)
    for expected in (env.possible_agents[:2], env.possible_agents[2:4]):
        assert [(agent, env.step(silent(env)))[0] for agent in turns] == expected
    with pytest.raises(UsageError, match="Bots have every seat"):
        game.env(bots=dict.fromkeys(env.settings.teams, "idle"))


def test_np_random_repeats_from_the_seed(game):
    env, draws = game.parallel_env(), []
    for seed in (3, 3, 4):
        env.reset(seed=seed)
        env.reset()
        draws.append(env.np_random.random())
    assert draws[0] == draws[1] != draws[2]


def test_an_aec_episode_logs_nothing(game, caplog):
    env = game.env(max_cycles=1)
    env.reset(seed=0)
    for agent in env.agent_iter():
        env.step(None if env.truncations[agent] else silent(env))
    assert "attribute" not in caplog.text
