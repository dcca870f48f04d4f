import gymnasium
import numpy as np
import pettingzoo
import pytest
from PIL import Image

import bots_env
from bots_env import check_scenario, watch
from bots_env.authoring import WorldView, kernel
from docs import kicker
from docs.kicker import Kicker, KickerGame, kicker_v0
from tests.adapters.test_pettingzoo import suite


@pytest.mark.parametrize("continuous", [True, False])
def test_the_shipped_games_keep_the_contract(game, continuous):
    check_scenario(game.entries.game, continuous_actions=continuous, max_cycles=90)


def test_kicker_keeps_the_contract_and_passes_pettingzoos_tests():
    check_scenario(KickerGame, n_balls=40)
    suite.parallel_api_test(kicker_v0.parallel_env(), num_cycles=50)
    suite.api_test(kicker_v0.env(), num_cycles=50)
    suite.render_test(kicker_v0.env)


def test_a_kicker_heads_for_either_visible_ball_and_otherwise_coasts():
    env = kicker_v0.parallel_env(n_kickers=2, n_balls=2)
    spots = [(50, 50), (250, 250), (80, 50), (50, 100)]
    observations, _ = env.reset(options={"positions": spots})
    policy = Kicker(env.settings)
    chosen = np.unique(policy(np.tile(observations["kicker_0"], (50, 1))), axis=0)
    assert chosen.tolist() == [[0, 1, 0], [1, 0, 0]]
    assert policy(observations["kicker_1"]).tolist() == [0, 0, 0]


def test_kicker_runs_on_the_batch_and_can_be_evaluated_and_registered():
    assert kicker_v0.batch_env(8, threads=2).reset(seed=0)[0].shape == (8, 4, 36)
    result = bots_env.evaluate(KickerGame, {"kicker": Kicker, "kicker_0": "idle"}, episodes=20)
    assert result.policies["Kicker"]["reward"].low > result.policies["idle"]["reward"].high
    kicker_v0.register("tutorial")
    assert pettingzoo.make("parallel", "tutorial/kicker_v0").metadata["name"] == "kicker_v0"
    assert gymnasium.make("tutorial/Kicker-v0").reset(seed=0)[1] == {"kicks": 0}


def test_kicker_plays_in_the_viewer(tmp_path):
    watch(KickerGame(max_cycles=5), {"kicker": Kicker}, seed=0, record=tmp_path / "kicker.gif")
    with Image.open(tmp_path / "kicker.gif") as gif:
        assert gif.n_frames > 1


@kernel
def forgets_to_begin(worlds, game, settings):
    pass


@kernel
def observes_too_little(worlds, game, settings, offsets, observations):
    pass


@kernel
def stacks_discs(worlds, game, settings):
    for w in worlds.active:
        worlds.discs[w, 0].x, worlds.discs[w, 0].y = worlds.discs[w, 1].x, worlds.discs[w, 1].y


@kernel
def peeks_at_world_0(worlds, game, settings):
    for w in worlds.active:
        worlds.rewards[w, 0] = worlds.discs[0, 0].x


def declaring(*shapes):
    return {"view_type": type("View", (WorldView,), {"state_shapes": lambda self: shapes})}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"name": "Kicker"}, "its name"),
        ({"allocate": lambda self, count: kicker.Tally(np.zeros(1))}, "first axis"),
        ({"begin": forgets_to_begin}, "begin must set all"),
        ({"observe": observes_too_little}, "write every number"),
        ({"conclude": stacks_discs}, "must not overlap"),
        ({"conclude": peeks_at_world_0}, "the same alone"),
        (declaring((100,)), "write_state must"),
        (declaring((200,)), "write_state must"),
    ],
)
def test_check_scenario_names_the_broken_rule(fault, message):
    with pytest.raises(AssertionError, match=message):
        check_scenario(type("Faulty", (KickerGame,), fault), n_balls=40)
