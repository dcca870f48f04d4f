import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal
from pytest import approx  # noqa: PT013
from scipy import stats

from bots_env import Between, CouriersGame, UsageError, check_scenario, couriers_v0, evaluate
from bots_env.authoring import YELLOW
from tests.scenes import couriers, step

NEAR, FAR = (138, 150), (150, 280)
CENTRES = np.array([(25, 25), (275, 25), (25, 275), (275, 275)])


def loading(**given):
    """agent_0 has just picked up the only parcel. Returns the env and what each agent sees."""
    env, _ = couriers([NEAR, FAR], **given)
    return env, step(env)[0]


def drive_to(env, depot):
    """Take agent_0 into a depot. Returns the rewards of each cycle, (cycles, agents)."""
    rewards = []
    while env.world.parcels[0] >= 0:
        way = CENTRES[depot] - env.world.positions[0]
        rewards.append([*step(env, agent_0=(*way / np.abs(way).max(), 0))[1].values()])
    return np.array(rewards)


@pytest.mark.parametrize("continuous", [True, False])
def test_it_keeps_the_contract(continuous):
    small = {"width": 120, "height": 120, "depot_size": 25, "load_cycles": 2}
    rules = {"told": "partner", "shown_cycles": 3, "message_noise": 0.2}
    check_scenario(CouriersGame, 100, continuous_actions=continuous, **small, **rules)


@pytest.mark.parametrize(("x", "picks_up"), [(138, True), (137.9, False)])
def test_an_empty_agent_picks_up_across_a_gap_of_2_without_interacting(x, picks_up):
    env, _ = couriers([(x, 150), FAR])
    step(env)
    assert env.world.parcels.tolist() == [0 if picks_up else -1, -1]
    assert env.world.events[0].tolist() == [picks_up, 0, 0]


def test_a_parcel_has_one_carrier_and_a_carrier_one_parcel():
    winners = set()
    for seed in range(12):
        env, _ = couriers([NEAR, (162, 150)], seed=seed)
        step(env)
        winners.add(tuple(env.world.parcels))
    assert winners == {(0, -1), (-1, 0)}
    env, _ = couriers([NEAR, FAR], [(150, 150), (138, 161)])
    step(env, 30)
    assert (env.world.parcels[0], env.world.events[0, 0]) == (1, 1)


def test_a_loading_agent_stands_for_ten_cycles_even_when_it_is_hit():
    env, _ = couriers([NEAR, (120, 150)], velocities={1: (4, 0)})
    step(env)
    places, was_hit = [], False
    for _ in range(11):
        step(env, agent_0=(0, 1, 0))
        places.append(tuple(env.world.positions[0]))
        was_hit |= env.world.collided[0]
    assert was_hit
    assert places == [NEAR] * 10 + [(138, 151)]


def test_addresses_are_drawn_uniformly():
    env = couriers_v0.batch_env(2000, n_agents=2, n_parcels=1)
    env.reset(0, {"positions": [NEAR, FAR, (150, 150)]})
    env.step(np.zeros((2000, 2, 5)))
    assert stats.chisquare(np.bincount(env.world.addresses[:, 0], minlength=4)).pvalue > 0.001


@pytest.mark.parametrize("shown_cycles", [None, 5])
@pytest.mark.parametrize(
    ("told", "reader", "field"),
    [("courier", "agent_0", "address"), ("partner", "agent_1", "partner_address")],
)
def test_the_address_is_shown_to_one_agent_for_its_cycles(told, reader, field, shown_cycles):
    env, seen = loading(told=told, shown_cycles=shown_cycles)
    for cycle in range(15):
        expected = np.eye(4)[env.world.addresses[0]] * (cycle < (shown_cycles or 99))
        for agent, name in np.broadcast([["agent_0"], ["agent_1"]], ["address", "partner_address"]):
            is_told = (agent, name) == (reader, field)
            assert_equal(env.layout.unpack(seen[agent])[name], expected * is_told)
        assert env.layout.unpack(seen["agent_0"]).loading == approx(max(1 - cycle / 10, 0))
        seen = step(env)[0]


def test_it_sees_the_way_to_each_depot_and_the_nearest_parcels_but_no_agent():
    env, seen = couriers([(100, 150), (111, 150)], [(100, 200), (100, 120), (250, 150)])
    own, ways = env.layout.unpack(seen["agent_0"]), CENTRES - (100, 150)
    assert own.depots.reshape(4, 2) == approx(ways / np.hypot(*ways.T)[:, None])
    assert own.parcels.position * 70 == approx(np.array([(0, -30), (0, 50), (0, 0)]))
    assert_equal(
        couriers([(100, 150), FAR], env.world.positions[2:])[1]["agent_0"], seen["agent_0"]
    )
    assert not env.layout.unpack(couriers([(25, 25), FAR])[1]["agent_0"]).depots[:2].any()


@pytest.mark.parametrize("reward", ["dense", "sparse"])
@pytest.mark.parametrize("depot", range(4))
def test_any_depot_takes_the_parcel_and_only_the_right_one_pays_everyone(depot, reward):
    env, _ = loading(reward=reward)
    is_right = int(depot == env.world.addresses[0])
    rewards = drive_to(env, depot)
    assert rewards.sum(axis=0) == approx([is_right, is_right], abs=1e-6)
    assert rewards[:-1, 0].any() == (reward == "dense")
    assert not rewards[:-1, 1].any()
    assert env.world.events[0].tolist() == [1, is_right, 1 - is_right]
    assert step(env)[4] == {agent: {"score": is_right} for agent in env.agents}
    assert np.abs(env.world.positions[2] - CENTRES).max(axis=1).min() > 25


def test_progress_towards_the_right_depot_earns_2_for_each_width():
    env, _ = loading()
    goal = CENTRES[env.world.addresses[0]]
    earned = sum(step(env, agent_0=(1, 0.3, 0))[1]["agent_0"] for _ in range(25))
    gain = np.hypot(*(goal - NEAR)) - np.hypot(*(goal - env.world.positions[0]))
    assert earned == approx(2 * gain / 300)


def test_an_episode_is_truncated_after_1024_cycles():
    result = evaluate("couriers", episodes=2)
    assert (result.lengths.tolist(), result.terminated.any()) == ([1024, 1024], False)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    told=st.sampled_from(["courier", "partner"]),
    shown_cycles=st.sampled_from([None, 1, 5]),
    noise=st.sampled_from([0, 0.3]),
    shift=st.integers(1, 3),
)
def test_worlds_that_differ_only_in_an_address_look_alike_to_all_who_are_not_shown_it(
    seed, told, shown_cycles, noise, shift
):
    """Up to the delivery, after which the score says whether it was right."""
    rules = {"told": told, "shown_cycles": shown_cycles, "message_noise": noise}
    env = couriers_v0.parallel_env(width=170, height=170, **rules)
    env.reset(seed=seed)
    rng = np.random.default_rng(seed)

    def step_alike(*envs):
        actions = dict(zip(env.agents, rng.uniform(-1, 1, (4, 5)), strict=True))
        return [each.step(actions) for each in envs]

    while (env.world.addresses < 0).all():
        step_alike(env)
    carrier, twin = int(env.world.addresses.argmax()), copy.deepcopy(env)
    twin.simulation.state.agents["address"][0, carrier] ^= shift
    reader = env.agents[carrier ^ (told == "partner")]
    for cycle in range(1, 120):
        (seen, *_, infos), (other, *_, other_infos) = step_alike(env, twin)
        if env.world.parcels[carrier] < 0:
            break
        assert infos == other_infos
        assert not np.array_equal(env.state(), twin.state())
        differing = [agent for agent in seen if not np.array_equal(seen[agent], other[agent])]
        assert differing == [reader] * (cycle < (shown_cycles or 999))


@pytest.mark.parametrize("given", [{}, {"told": "partner", "shown_cycles": 5}])
def test_the_script_delivers_35_parcels_and_97_percent_rightly(given):
    result = evaluate("couriers", episodes=50, **given)
    assert result.payoffs.mean() >= 35
    assert result.success_rates["accuracy"].mean >= 0.97
    assert_equal(result.payoffs, result.events["deliveries"].sum(axis=1))


@pytest.mark.parametrize("deaf", [{"message_noise": 0.5}, {"message_bits": 0}])
def test_without_a_channel_the_script_is_right_one_time_in_four(deaf):
    result = evaluate("couriers", episodes=100, told="partner", **deaf)
    assert result.success_rates["accuracy"].mean == approx(0.25, abs=0.04)


def test_the_script_takes_the_majority_of_noisy_messages():
    result = evaluate("couriers", episodes=20, told="partner", message_noise=0.2)
    assert result.success_rates["accuracy"].mean > 0.95


def test_the_script_tells_a_fixed_code():
    for seed in range(8):
        bots = {"agent_0": "idle", "agent_1": "courier"}
        env, _ = couriers([NEAR, FAR], seed=seed, told="partner", bots=bots)
        step(env)
        assert not env.world.said.any()
        step(env)
        assert_equal(env.world.said[1], np.sign(CENTRES[env.world.addresses[0]] - 150))


def test_in_a_jam_a_new_parcel_waits_for_a_free_spot():
    line = [5, 20, 35, 65, 80, 95]
    cross = [(50, 50), *((50, y) for y in line), *((x, 50) for x in line)]
    tight = {"width": 100, "height": 100, "depot_size": 35, "reach": 1, "load_cycles": 0}
    env, _ = couriers([(10, 10), *cross], [(20.5, 10)], render_mode="rgb_array", **tight)
    step(env, 5)
    assert (env.world.events[0].sum(), env.world.unplaced.tolist()) == (2, [True])
    assert not (env.render() == YELLOW).all(axis=-1).any()
    while env.world.unplaced[0]:
        step(env, agent_7=(1, 0, 0))
    assert env.world.positions[-1, 1] > 85


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"n_agents": 3}, "n_agents must be even, not 3"),
        ({"vary": {"n_agents": [2, 3, 4]}}, "n_agents must be even"),
        ({"told": "mate"}, "courier"),
        ({"shown_cycles": 0}, "shown_cycles must be from 1"),
        ({"shown_cycles": 2.5}, "shown_cycles must be a whole number"),
        ({"depot_size": 140}, "at most 138"),
    ],
)
def test_bad_settings_are_refused(given, message):
    with pytest.raises(UsageError, match=message):
        couriers_v0.parallel_env(**given)


def test_a_varied_team_keeps_its_pairs_and_shown_cycles_can_vary():
    vary = {"n_agents": Between(2, 8), "shown_cycles": [3, 7]}
    env = couriers_v0.batch_env(100, n_agents=8, vary=vary)
    env.reset(0)
    assert set(env.world.drawn["n_agents"]) == {2, 4, 6, 8}
    assert set(env.world.drawn["shown_cycles"]) == {3, 7}
    env.vary = None
    env.reset()
    assert env.world[0].drawn["shown_cycles"] is None


def test_partners_without_memory_can_keep_an_address_by_echoing_it():
    layout = couriers_v0.parallel_env().layout

    def echo(observations):
        seen = layout.unpack(observations)
        depots = seen.depots.reshape(*seen.carrying.shape, 4, 2)
        depot = (seen.heard > 0) @ (1, 2)
        way = np.take_along_axis(depots, depot[..., None, None], axis=2)[:, :, 0]
        search = np.where(seen.parcels.present[..., :1], seen.parcels.position[..., 0, :], -way)
        way = np.where(seen.carrying[..., None], way, 100 * search)
        code = seen.partner_address @ [(-1, -1), (1, -1), (-1, 1), (1, 1)]
        says = np.where(code != 0, code, seen.heard)
        return np.concatenate([way, 0 * way[..., :1], says], axis=-1)

    result = evaluate("couriers", {"agent": echo}, episodes=10, told="partner", shown_cycles=5)
    assert result.success_rates["accuracy"].low > 0.5
