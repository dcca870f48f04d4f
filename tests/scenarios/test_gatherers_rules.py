import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from tests.scenes import COAST, INTERACT, gatherers, step

ME, BESIDE, FAR = (150, 150), (161, 150), (250, 30)


@pytest.mark.parametrize(("gap", "carrier"), [(2, 0), (2.001, -1)])
def test_food_is_picked_up_across_a_gap_of_at_most_reach(gap, carrier):
    env, _ = gatherers([ME], food=[(160 + gap, 150)])
    step(env)
    assert env.world.carrier[0] == -1
    step(env, red_0=INTERACT)
    assert env.world.carrier[0] == carrier


def test_with_no_reach_food_is_picked_up_on_contact():
    env, _ = gatherers([ME], food=[BESIDE], velocities={0: (2, 0)}, reach=0)
    step(env, 2, red_0=INTERACT)
    assert env.world.carrier[0] == 0


def test_an_agent_takes_the_nearest_piece_and_holds_only_one():
    env, _ = gatherers([ME], food=[(161.5, 150), (139, 150)])
    step(env, 3, red_0=INTERACT)
    assert env.world.carrier.tolist() == [-1, 0]


def test_food_outside_the_own_base_is_preferred_to_nearer_food_inside():
    env, _ = gatherers([(55, 30)], food=[(44.5, 30), (66.5, 30)])
    step(env, red_0=INTERACT)
    assert env.world.carrier.tolist() == [-1, 0]


def test_food_in_the_own_base_can_be_picked_up_and_stops_scoring():
    env, _ = gatherers([(30, 30)], food=[(41, 30), FAR], reward="sparse")
    assert env.world.scores.tolist() == [1, 0]
    assert step(env, red_0=INTERACT)[1] == {"red_0": -1}
    assert env.world.scores.tolist() == [0, 0]


def test_carried_food_rides_along_and_cannot_be_taken():
    env, _ = gatherers([ME], [(150, 161)], [BESIDE])
    step(env, red_0=INTERACT)
    step(env, 2, red_0=(0.2, 0, 0), blue_0=INTERACT)
    assert env.world.carrier[0] == 0
    assert (env.world.positions[2] == env.world.positions[0]).all()
    assert not env.world.collided.any()


def test_a_contested_piece_is_as_likely_to_go_to_either_team():
    carriers = []
    for seed in range(400):
        env, _ = gatherers([(139, 150)], [(161, 150)], [ME], seed=seed)
        step(env, red_0=INTERACT, blue_0=INTERACT)
        carriers.append(env.world.carrier[0])
    assert set(carriers) == {0, 1}
    assert 160 <= sum(carriers) <= 240


def test_an_agent_steers_for_20_cycles_then_drops_then_coasts_for_10():
    env, _ = gatherers([ME], food=[BESIDE], drop_angle=180, max_acceleration=0.01)
    step(env, red_0=INTERACT)
    carried, steered = [], []
    for _ in range(31):
        before = env.world.velocities[0, 1]
        step(env, red_0=(0, 1, 0))
        carried.append(env.world.carrier[0] == 0)
        steered.append(env.world.velocities[0, 1] != before)
    assert carried == [True] * 19 + [False] * 12
    assert steered == [True] * 20 + [False] * 10 + [True]


def test_a_resting_agent_cannot_pick_up_until_cycle_31():
    env, _ = gatherers([ME], food=[BESIDE])
    step(env, 31, red_0=INTERACT)
    assert env.world.carrier[0] == -1
    step(env, red_0=INTERACT)
    assert env.world.carrier[0] == 0


def test_the_timers_are_observed():
    env, _ = gatherers([ME], food=[BESIDE], carry_cycles=4, rest_cycles=2)
    seen = env.layout.unpack([step(env, red_0=INTERACT)[0]["red_0"] for _ in range(7)])
    assert seen.carrying.tolist() == [1, 1, 1, 1, 0, 0, 0]
    assert seen.carry_timer.tolist() == [1, 0.75, 0.5, 0.25, 0, 0, 0]
    assert seen.rest_timer.tolist() == [0, 0, 0, 0, 1, 0.5, 0]


@pytest.mark.parametrize(("angle", "direction"), [(0, (0, 1)), (90, (-1, 0)), (180, (0, -1))])
def test_food_is_dropped_at_rest_at_drop_angle_from_the_velocity(angle, direction):
    env, _ = gatherers([ME], food=[BESIDE], velocities={0: (0, 1)}, drop_angle=angle)
    step(env, red_0=INTERACT)
    step(env, 20)
    agent, food = env.world.positions
    assert food - agent == approx(10.05 * np.array(direction))
    assert not env.world.velocities[1].any()


@pytest.mark.parametrize(("team", "sign"), [("red", -1), ("blue", 1)])
def test_a_still_agent_drops_towards_home(team, sign):
    env, _ = gatherers(**{team: [ME]}, food=[BESIDE])
    step(env, 21, **{f"{team}_0": INTERACT})
    assert env.world.positions[1] - ME == approx([sign * 10.05 / 2**0.5] * 2)


def test_with_hold_a_hemmed_in_agent_keeps_its_food_until_there_is_room():
    ring = [(150, 139), (139, 150), (150, 161), (161, 150)]
    env, _ = gatherers([ME, *ring], food=[(175, 150)], reach=20, blocked_drop="hold")
    step(env, 40, red_0=INTERACT)
    assert env.world.carrier[0] == 0
    step(env, 4, red_1=(0, -1, 0))
    assert env.world.carrier[0] == -1
    assert env.world.positions[-1, 1] < 150


@pytest.mark.parametrize(
    ("food", "scores"),
    [((59, 59), [1, 0]), ((61, 30), [0, 0]), ((30, 61), [0, 0]), ((241, 241), [0, 1])],
)
def test_food_scores_when_its_centre_is_in_a_base(food, scores):
    env, _ = gatherers([ME], food=[food, FAR])
    assert env.world.scores.tolist() == scores


def test_taking_all_the_food_terminates_for_everyone_even_on_the_last_cycle():
    env, _ = gatherers([(55, 30)], [FAR], [(66, 30)], reward="sparse", max_cycles=21)
    step(env, 20, red_0=INTERACT)
    _, rewards, terminations, truncations, infos = step(env)
    assert rewards == {"red_0": 1, "blue_0": -1}
    assert terminations == {"red_0": True, "blue_0": True}
    assert truncations == {"red_0": False, "blue_0": False}
    assert infos == {"red_0": {"score": 1, "margin": 1}, "blue_0": {"score": 0, "margin": -1}}
    assert env.agents == []


def test_blue_wins_in_the_same_way():
    env, _ = gatherers([FAR], [(245, 270)], [(234, 270)])
    assert all(step(env, 21, blue_0=INTERACT)[2].values())


def test_the_dense_reward_pays_the_carrier_its_progress_and_the_teams_the_margin():
    env, _ = gatherers([(55, 30), ME], [FAR], [(66, 30), (200, 100)])
    steps = [step(env, red_0=INTERACT)[1] for _ in range(21)]
    progress = 0.3 + (np.hypot(66, 30) - np.hypot(*env.world.positions[3])) / 300
    totals = [sum(rewards[agent] for rewards in steps) for agent in env.agents]
    assert totals == approx([0.1 + 2 * progress, 0.1, -0.1], abs=1e-6)


@pytest.mark.parametrize("spot", [ME, (30, 30), (63, 63), (270, 270)])
def test_picking_up_and_dropping_in_a_loop_earns_nothing(spot):
    env, _ = gatherers([spot], food=[(spot[0] + 11, spot[1]), FAR])
    step(env, 31, red_0=INTERACT)
    rewards = [step(env, red_0=INTERACT)[1]["red_0"] for _ in range(31 * 5)]
    assert any(rewards)
    assert sum(rewards) == approx(0, abs=1e-5)


def test_blue_acts_in_a_frame_turned_by_180_degrees():
    env, _ = gatherers([ME], [FAR])
    step(env, red_0=(0.5, 0.25, 0), blue_0=(0.5, 0.25, 0))
    assert env.world.velocities[:2].tolist() == [[0.5, 0.25], [-0.5, -0.25]]


@pytest.mark.parametrize("action", range(18))
def test_a_discrete_action_is_a_direction_with_or_without_interact(action):
    env, _ = gatherers([ME], food=[(162, 150)], continuous_actions=False)
    env.step({"red_0": action})
    angle = np.radians(45 * (action % 9 - 1))
    expected = (np.cos(angle), np.sin(angle)) if action % 9 else COAST[:2]
    assert env.world.velocities[0] == approx(expected, abs=1e-6)
    assert (env.world.carrier[0] == 0) == (action >= 9)


@pytest.mark.parametrize(
    ("start", "food", "push", "events"),
    [
        ((150, 150), (161, 150), 0, [1, 0, 0]),
        ((250, 250), (261, 250), 0, [1, 1, 0]),
        ((80, 30), (91, 30), -1, [1, 0, 1]),
        ((30, 30), (41, 30), 0, [1, 0, 0]),
    ],
    ids=["in the open", "stolen", "brought home", "moved within home"],
)
def test_events_count_pick_ups_steals_and_deliveries_until_the_next_episode(
    start, food, push, events
):
    env, _ = gatherers([start], food=[food, (150, 20)])
    step(env, red_0=(0, 0, 1))
    step(env, 20, red_0=(push * 0.2, 0, 0))
    assert (env.world.carrier[0], env.world.events.tolist()) == (-1, [events])
    env.reset()
    assert not env.world.events.any()
