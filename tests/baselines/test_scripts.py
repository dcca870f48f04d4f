import pickle

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import bots_baselines
import bots_env
from bots_baselines import Friendly, Gatherer, Idle, Raider, Random
from bots_env import UsageError, friendly_v0, gatherers_v0
from tests.scenes import INTERACT, friendly, gatherers, step
from tests.truth import groups_of, home_of

ME = (150, 150)


def decide(env, observations):
    return Gatherer(env.settings, seed=0)(observations["red_0"])


def assert_wanders(policy, observation):
    ax, ay, _ = policy(np.tile(observation, (2000, 1))).T
    assert np.hypot(ax, ay) == approx(1)
    assert stats.kstest(np.arctan2(ay, ax), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.001


def test_a_carrying_gatherer_heads_home_past_other_food():
    env, _ = gatherers([(120, 160)], food=[(131, 160), (120, 171.5)])
    assert decide(env, step(env, red_0=INTERACT)[0]) == approx((-0.6, -0.8, 0))


def test_a_gatherer_rests_for_10_cycles_and_then_takes_the_food_again():
    env, _ = gatherers([ME], food=[(161, 150)])
    step(env, 20, red_0=INTERACT)
    actions = [decide(env, step(env)[0]).tolist() for _ in range(11)]
    assert actions == [[0, 0, 0]] * 10 + [[0, 0, 1]]


@pytest.mark.parametrize(("gap", "action"), [(2, (0, 0, 1)), (2.001, (1, 0, 0))])
def test_a_gatherer_picks_up_what_is_within_reach_and_else_approaches(gap, action):
    assert decide(*gatherers([ME], food=[(150, 110), (160 + gap, 150)])) == approx(action)


def test_a_gatherer_ignores_food_in_its_own_base_even_when_it_is_in_the_way():
    assert decide(*gatherers([(30, 30)], food=[(41, 30), (80, 30)])) == approx((1, 0, 0))


def test_a_gatherer_chases_the_nearest_carrier_unless_it_sees_food():
    blue = [(150, 100), (190, 150), (130, 150)]
    env, _ = gatherers([ME], blue, [(150, 89), (201, 150), (150, 210)])
    assert decide(env, step(env, blue_0=INTERACT, blue_1=INTERACT)[0]) == approx((0, 1, 0))
    env, _ = gatherers([ME], blue, [(150, 89), (201, 150)])
    assert decide(env, step(env, blue_0=INTERACT, blue_1=INTERACT)[0]) == approx((1, 0, 0))


def test_a_gatherer_that_sees_only_a_carrying_mate_and_an_idle_opponent_wanders():
    env, _ = gatherers([ME, (180, 150)], [(120, 150)], [(191, 150)])
    assert_wanders(Gatherer(env.settings, seed=0), step(env, red_1=INTERACT)[0]["red_0"])


def test_a_friendless_agent_asks_uniformly_and_heads_for_the_one_it_asked_for():
    env, observations = friendly([ME, (170, 150), (150, 180), (110, 150)], slots=2)
    actions = Friendly(env.settings, seed=0)(np.tile(observations["agent_0"], (3000, 1)))
    asked = np.ceil(actions[:, 2] * 3).astype(int)
    assert abs(np.bincount(asked) - [0, 1000, 1000, 1000]).max() < 100
    assert (actions[asked == 1, :2] == (1, 0)).all()
    assert (actions[asked == 2, :2] == (0, 1)).all()
    observations, *_ = step(env, agent_0=(0, 0, actions[asked == 3][0, 2]))
    assert Friendly(env.settings)(observations["agent_0"]) == approx((-1, 0, 0))


def test_an_agent_whose_only_company_is_its_follower_wanders():
    env, _ = friendly([ME, (170, 150)])
    observation = step(env, agent_1=INTERACT)[0]["agent_0"]
    assert_wanders(Friendly(env.settings, seed=0), observation)
    assert Friendly(env.settings)(observation)[2] == 0


def heading(env, i, point):
    offset = env.world.facing[i] * (point - env.world.positions[i])
    return offset / np.hypot(*offset)


def gatherer_pseudocode(env, i):
    world, seen = env.world, groups_of(env, i)
    if i in world.carrier:
        return "carry", (*heading(env, i, home_of(env, i)), 0)
    if world.rest_timers[i] > 0:
        return "rest", (0, 0, 0)
    if seen["food"]:
        nearest = world.positions[seen["food"][0]]
        if np.hypot(*(nearest - world.positions[i])) - 10 <= env.settings.reach:
            return "pick up", (0, 0, 1)
        return "approach", (*heading(env, i, nearest), 0)
    if seen["carriers"]:
        return "chase", (*heading(env, i, world.positions[seen["carriers"][0]]), 0)
    return "wander", None


def friendly_pseudocode(env, i, request):
    world, candidates = env.world, groups_of(env, i)["candidates"]
    if world.friend[i] >= 0:
        return "follow", (*heading(env, i, world.positions[world.friend[i]]), 0)
    assert (request > 0) == bool(candidates)
    if not candidates:
        return "wander", None
    asked = int(np.ceil(request * len(candidates))) - 1
    if asked >= env.settings.slots:
        return "ask blind", None
    return "ask", (*heading(env, i, world.positions[candidates[asked]]), request)


@pytest.mark.parametrize(
    ("module", "settings", "branches"),
    [
        (gatherers_v0, {}, 6),
        (gatherers_v0, {"stationary_food": False, "slots": 1, "n_red": 3, "sight": 90}, 6),
        (friendly_v0, {"slots": 1, "sight": 25, "max_cycles": 400}, 4),
    ],
)
def test_over_a_whole_episode_a_script_agrees_with_its_pseudocode(module, settings, branches):
    env = module.parallel_env(**settings)
    policy = (Gatherer if module is gatherers_v0 else Friendly)(env.settings, seed=0)
    observations, _ = env.reset(seed=0)
    taken = set()
    while env.agents:
        actions = policy(np.array([*observations.values()]))
        for i, action in enumerate(actions):
            if module is gatherers_v0:
                branch, expected = gatherer_pseudocode(env, i)
            else:
                branch, expected = friendly_pseudocode(env, i, action[2])
            taken.add(branch)
            if expected is None:
                assert abs(np.hypot(*action[:2]) - 1) < 1e-6
            else:
                assert np.abs(action - expected).max() < 1e-5, branch
        observations, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
    assert len(taken) == branches


@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize("kind", [Gatherer, Raider, Random, Idle])
def test_a_policy_takes_any_batch_and_answers_in_the_environments_space(kind, continuous):
    env = gatherers_v0.batch_env(4, continuous_actions=continuous)
    observations, _ = env.reset(seed=0)
    policy, space = kind(env.settings, seed=1), env.single_action_space
    assert policy(observations).shape == (4, 10, *space.shape)
    assert policy(observations[:0]).shape == (0, 10, *space.shape)
    assert space.contains(policy(observations[0, 0].tolist()))
    twins = [kind(env.settings, seed=1)(observations) for _ in range(2)]
    assert np.array_equal(*twins)


def test_a_discrete_gatherer_takes_the_nearest_of_the_eight_directions():
    assert decide(*gatherers([ME], food=[(120, 185)], continuous_actions=False)) == 4
    assert decide(*gatherers([ME], food=[(161, 150)], continuous_actions=False)) == 9


def test_a_policy_refuses_another_game_and_bad_observations():
    settings = gatherers_v0.parallel_env().settings
    with pytest.raises(UsageError, match="'friendly' needs FriendlySettings"):
        Friendly(settings)
    with pytest.raises(UsageError, match=r"\(\.\.\., 93\)"):
        Gatherer(settings)(np.zeros(92))
    with pytest.raises(UsageError, match="NaN"):
        Gatherer(settings)(np.full(93, np.nan))


def test_the_raider_beats_the_gatherer_by_three():
    assert bots_env.evaluate("gatherers", {"red": "raider"}, episodes=400).margin.mean >= 3


def test_a_stored_pickle_finds_each_script_in_a_module_of_its_own_name():
    scripts = "Gatherer Raider Guard Camper Gang Friendly Shy Polite Tagger Dodger Sidestepper"
    for name in scripts.split():
        stored = f"cbots_baselines.scripted.{name.lower()}\n{name}\n.".encode()
        assert pickle.loads(stored) is getattr(bots_baselines, name)
