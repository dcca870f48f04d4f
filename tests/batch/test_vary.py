import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal
from scipy import stats

from bots_env import Between, UsageError, couriers_v0, evaluate, friendly_v0, gatherers_v0, tag_v0
from tests.games import race_v0
from tests.released.golden import actions
from tests.scenes import all_state, half_bots

COMMON = {
    "width": Between(150, 400),
    "height": [150, 300],
    "radius": Between(2, 6),
    "sight": Between(5, 200),
    "max_speed": Between(1, 9),
    "max_acceleration": [0.5, 3],
    "max_cycles": Between(10, 40),
}
RANGES = {
    couriers_v0: {
        "told": ["courier", "partner"],
        "shown_cycles": Between(1, 12),
        "reward": ["dense", "sparse"],
        "depot_size": Between(20, 40),
        "reach": Between(0, 5),
        "load_cycles": [0, 3],
        "message_noise": Between(0, 0.5),
    },
    friendly_v0: {"collision_penalty": Between(0, 2)},
    tag_v0: {
        "n_it": Between(1, 6),
        "it_speed": Between(0.1, 1),
        "wait_cycles": [0, 3],
        "start_speed": [0, 1],
    },
    gatherers_v0: {
        "stationary_food": [True, False],
        "base_size": Between(20, 70),
        "reach": Between(0, 30),
        "carry_cycles": Between(1, 6),
        "rest_cycles": Between(0, 3),
        "drop_angle": Between(-180, 180),
        "reward": ["net", "dense", "sparse", "potential", "zero_sum"],
        "win_reward": [0, 5],
        "blocked_drop": ["hold", "beyond"],
        "red_speed": Between(0.2, 1),
        "blue_sight": Between(0.2, 1),
        "blue_speed": [0.5, 1],
        "red_sight": [0.5, 1],
    },
}
COUNTS = {
    couriers_v0: {"n_agents": Between(2, 4), "n_parcels": Between(1, 12)},
    friendly_v0: {"n_agents": Between(3, 30)},
    tag_v0: {"n_agents": Between(3, 12)},
    gatherers_v0: {"n_red": Between(2, 5), "n_blue": [0, 3, 5], "n_food": Between(1, 10)},
}


def run(batch, cycles, first=0):
    shape = (batch.num_worlds, len(batch.possible_agents))
    width = batch.settings.action_layout.width
    return [batch.step(actions(first + k, shape, width=width)) for k in range(cycles)]


@settings(max_examples=30)
@given(data=st.data(), seed=st.integers(0, 2**32))
def test_a_world_plays_bit_for_bit_as_a_plain_one_with_the_settings_that_it_drew(game, data, seed):
    ranges = COMMON | RANGES[game]
    names = data.draw(st.lists(st.sampled_from(list(ranges)), min_size=1, max_size=7, unique=True))
    shared = {"bots": half_bots(game), "state": True, "autoreset": "disabled"}
    batch = game.batch_env(3, vary={name: ranges[name] for name in names}, **shared)
    first = batch.reset(seed)
    drawn = batch.world[2].drawn
    plain = game.batch_env(1, **shared, **{name: drawn[name] for name in names})
    assert_equal(first[0][2], plain.reset(seed + 2)[0][0])
    for k in range(40):
        chosen = actions(
            k, (3, len(batch.possible_agents)), width=batch.settings.action_layout.width
        )
        *varied, info = batch.step(chosen)
        *expected, own = plain.step(chosen[2:])
        assert_equal([part[2:] for part in (*varied, *info.values())], [*expected, *own.values()])


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("gatherers", {"n_red": 4, "n_blue": 2, "n_food": 6, "n_obstacles": 3}),
        ("gatherers", {"n_red": 2, "n_food": 4, "n_obstacles": 0, "stationary_food": False}),
        ("friendly", {"n_agents": 9}),
        ("tag", {"n_agents": 5}),
    ],
)
def test_with_fewer_discs_the_results_are_distributed_as_a_plain_worlds(name, counts):
    shared = {"episodes": 500, "max_cycles": 250, "seed": 0}
    most = {"n_obstacles": 8} if name == "gatherers" else {}
    vary = {key: [value] for key, value in counts.items()}
    varied, plain = evaluate(name, vary=vary, **most, **shared), evaluate(name, **counts, **shared)
    assert stats.ks_2samp(varied.payoffs, plain.payoffs).pvalue > 0.001
    (policy,) = plain.policies
    for measure in plain.averages:
        samples = (result.of_policy(policy, measure).round(6) for result in (varied, plain))
        assert stats.ks_2samp(*samples).pvalue > 0.001


@settings(max_examples=10)
@given(seed=st.integers(0, 999), junk=st.sampled_from([np.nan, 1, -np.inf]))
def test_the_absent_see_nothing_earn_nothing_and_touch_nothing(game, seed, junk):
    small = {"width": 150, "height": 140, "max_cycles": 12, "vary": COUNTS[game]}
    batch, twin = (game.batch_env(4, stats=True, state=True, **small) for _ in range(2))
    present, count = batch.reset(seed)[1]["present"], batch.settings.n_discs
    twin.reset(seed)
    for k in range(30):
        chosen = actions(k, present.shape, width=batch.settings.action_layout.width)
        result = batch.step(np.where(present[..., None], chosen, junk))
        assert_equal(result, twin.step(chosen))
        seen, rewards, _, _, info = result
        assert_equal(info["final_present"], present)
        assert not rewards[~present].any()
        assert not info["final_obs"][~present].any()
        present, world = info["present"], batch.world
        assert_equal(seen.any(axis=-1), present)
        assert_equal(info["state"][:, -count:], world.present)
        assert (
            not info["state"][:, : 4 * count]
            .reshape(4, 2, count, 2)
            .any((1, 3))[~world.present]
            .any()
        )
        assert not (world.collided | world.velocities.any(axis=-1))[~world.present].any()
        assert not world.events[~present].any()


def test_the_absent_are_not_seen():
    batch = gatherers_v0.batch_env(50, sight=500, slots=10, vary=COUNTS[gatherers_v0])
    seen, drawn = batch.layout.unpack(batch.reset(0)[0][:, 0]), batch.world.drawn
    assert_equal(seen.mates.present.sum(axis=1), drawn["n_red"] - 1)
    assert_equal(seen.opponents.present.sum(axis=1), drawn["n_blue"])
    assert_equal(seen.food.present.sum(axis=1), drawn["n_food"])


@pytest.mark.parametrize("size", [(1, 1), (7, 2)])
def test_world_i_is_the_same_whatever_the_batch_size_and_threads(game, size):
    def last_world(count, threads):
        bots = dict.fromkeys(game.entries.game().settings.teams, game.entries.game.baseline)
        batch = game.batch_env(count, threads, bots=bots, vary=COMMON | COUNTS[game])
        batch.reset(10 - count)
        return [
            (batch.step(), batch.state()[-1], batch.world[-1].drawn["sight"])[1:] for _ in range(90)
        ]

    assert_equal(last_world(*size), last_world(4, 1))


def test_draws_are_uniform_with_the_ends_included_and_apart_from_each_other():
    vary = {"sight": Between(40, 90), "n_blue": Between(2, 5), "rest_cycles": [1, 1, 7]}
    batch = gatherers_v0.batch_env(4000, vary=vary)
    batch.reset(0)
    drawn = dict(batch.world.drawn)
    assert stats.kstest(drawn["sight"], stats.uniform(40, 50).cdf).pvalue > 0.001
    assert stats.chisquare(np.bincount(drawn["n_blue"])[2:]).pvalue > 0.001
    assert (set(drawn["n_blue"]), set(drawn["n_red"])) == ({2, 3, 4, 5}, {5})
    assert (drawn["rest_cycles"] == 7).mean() == pytest.approx(1 / 3, abs=0.03)
    assert abs(np.corrcoef(drawn["sight"], drawn["n_blue"])[0, 1]) < 0.06
    batch.vary = {"sight": vary["sight"]}
    batch.reset(0)
    assert_equal(batch.world.drawn["sight"], drawn["sight"])


def test_an_assignment_applies_from_each_worlds_next_episode():
    batch = gatherers_v0.batch_env(2, max_cycles=5, vary={"n_blue": [2], "sight": [30]})
    batch.reset(0)
    run(batch, 2)
    batch.reset(options={"reset_mask": np.array([True, False])})
    batch.vary = {"n_blue": [4]}
    sizes = [(run(batch, 1), batch.world.drawn["n_blue"].tolist())[1] for _ in range(5)]
    assert sizes == [[2, 2], [2, 2], [2, 4], [2, 4], [4, 4]]
    assert batch.world.drawn["sight"].tolist() == [60, 60]
    batch.vary = None
    plain = gatherers_v0.batch_env(2, max_cycles=5)
    assert_equal(batch.reset(3)[0], plain.reset(3)[0])
    assert_equal([r[:4] for r in run(batch, 9)], [r[:4] for r in run(plain, 9)])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_mid_episode_continues_exactly(game, duplicate):
    batch = game.batch_env(
        5,
        bots=half_bots(game),
        state=True,
        vary=RANGES[game] | COMMON if game is friendly_v0 else COUNTS[game] | COMMON,
    )
    batch.reset(0)
    run(batch, 15)
    batch.vary = {"sight": [20, 30]}
    assert_equal(run(duplicate(batch), 60, 15), run(batch, 60, 15))


def test_a_step_that_fails_after_a_restart_would_have_drawn_changes_nothing():
    def fails_later(observations):
        if batch.world.cycle[0] == 2:
            raise RuntimeError
        return np.zeros((*observations.shape[:-1], 3))

    batch = gatherers_v0.batch_env(2, bots={"blue": fails_later}, hold=4, vary=COMMON)
    batch.reset(0)
    before = all_state(batch), dict(batch.world.drawn)
    with pytest.raises(UsageError, match="failed"):
        run(batch, 1)
    assert_equal((all_state(batch), dict(batch.world.drawn)), before)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"sihgt": [1]}, "Did you mean 'sight'"),
        (["sight"], "must be a dict"),
        ({"sight": 50}, "a list of values or Between"),
        ({"sight": "40..90"}, "a list of values or Between"),
        ({"sight": (40, 90)}, r"Between\(40, 90\), or a list, \[40, 90\]"),
        ({"sight": []}, "from 1 to 10,000 values"),
        ({"sight": range(1, 10**12)}, "from 1 to 10,000 values"),
        ({"sight": [60, np.nan]}, "sight must be from"),
        ({"sight": Between(-1, 5)}, "sight must be from"),
        ({"n_blue": Between(1.5, 3)}, "whole number"),
        ({"n_blue": [6]}, "plain setting is the most"),
        ({"n_obstacles": [1]}, "plain setting is the most"),
        ({"max_cycles": [2000]}, "plain setting is the most"),
        ({"max_cycles": [None]}, "not None"),
        ({"slots": [2, 3]}, "changes the layout"),
        ({"continuous_actions": [False]}, "action space"),
        ({"reward": ["sparse"], "margin_weight": Between(0.1, 1)}, "no effect"),
        ({"reward": Between(0, 1)}, "is no number"),
        ({"n_red": [0, 1], "n_blue": [0, 1]}, "n_red=0, n_blue=0, which cannot be played"),
        ({"width": Between(50, 300), "height": [100]}, "could draw width=50.0"),
    ],
)
def test_a_bad_vary_is_refused_and_changes_nothing(vary, message):
    batch = gatherers_v0.batch_env(2, vary={"reach": [3]})
    with pytest.raises(UsageError, match=message):
        batch.vary = vary
    assert batch.vary == {"reach": (3,)}


def test_other_mistakes_are_named():
    with pytest.raises(UsageError, match="lower end first"):
        Between(9, 4)
    with pytest.raises(UsageError, match="pass them in vary"):
        gatherers_v0.batch_env(1, sight=Between(4, 9))
    with pytest.raises(UsageError, match="can_vary = True"):
        race_v0.batch_env(2, vary={"goal": [3]})
    batch = gatherers_v0.batch_env(1, vary={"n_blue": [3], "max_cycles": [9]})
    with pytest.raises(UsageError, match="as a whole"):
        batch.vary["n_blue"] = [4]
    batch.vary |= {"sight": [4, 9]}
    batch.vary |= {"reach": [1]}
    assert list(batch.vary) == ["n_blue", "max_cycles", "sight", "reach"]
    with pytest.raises(UsageError, match="max_cycles varies"):
        batch.max_cycles = 5
    batch.reset(0)
    with pytest.raises(UsageError, match="but n_blue varies"):
        batch.reset(options={"positions": batch.world.positions})
