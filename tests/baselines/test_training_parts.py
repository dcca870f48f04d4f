"""The parts of training that need no torch."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from bots_baselines import Gatherer
from bots_baselines.policy_file import PolicyFile
from bots_baselines.training.batches import Summary, TrainingBatch
from bots_baselines.training.league import KEPT, League
from bots_env import BatchEnv, GatherersGame, GatherersSettings
from tests.released.golden import SAMPLES

SMALL = GatherersGame(n_red=2, n_blue=3, n_food=2, width=150, height=150, max_cycles=100)


@settings(max_examples=10)
@given(st.floats(0, 1), st.floats(0, 1), st.integers(0, 99))
def test_rewards_are_blended_with_the_teams_mean_and_the_change_in_margin(team, sparse, seed):
    plain, blended = BatchEnv(SMALL, 3, hold=4), TrainingBatch(SMALL, 3, bots={}, hold=4)
    blended.team_share, blended.sparse_share = team, sparse
    script, margins, ended = Gatherer(SMALL.settings, seed), np.zeros((3, 5)), []
    seen = plain.reset(seed)[0]
    assert np.array_equal(blended.reset(seed)[0], seen)
    for _ in range(60):
        actions = script(seen)
        seen, own, terminated, truncated, info = plain.step(actions)
        observations, rewards, *_, extra = blended.step(actions)
        means = np.column_stack([own[:, :2].mean(1)] * 2 + [own[:, 2:].mean(1)] * 3)
        shaped = (1 - team) * own + team * means
        expected = (1 - sparse) * shaped + sparse * (info["margin"] - margins)
        assert rewards == approx(expected, abs=1e-5)
        assert np.array_equal(observations, seen)
        assert np.array_equal(extra["cut_short"], info["final_obs"][truncated])
        over = terminated | truncated
        margins = info["margin"] * ~over[:, None]
        ended += info["margin"][over].mean(axis=1).tolist()
    assert [episode.payoff for episode in blended.episodes] == approx(ended)


def test_a_summary_maps_each_kind_of_disc_in_the_teams_own_frame():
    game = GatherersGame(n_red=1, n_blue=4, n_food=1, width=400, height=200)
    batch = TrainingBatch(game, 1, bots={}, hold=1)
    batch.summarise(Summary(batch, game.measures, line_up=1, n_line_ups=2, n_baselines=0))
    blue = [(300, 50), (300, 100), (300, 150), (200, 150)]
    rows = batch.reset(0, {"positions": [(100, 50), *blue, (150, 100)]})[0][0, :, 93:]
    of_red, of_blue = rows[:2, :75].reshape(2, 3, 5, 5)
    assert np.argwhere(of_red).tolist() == [
        [0, 1, 1],
        *([1, 2, 3], [1, 3, 1], [1, 3, 2], [1, 3, 3]),
        *([2, 1, 2], [2, 2, 2]),
    ]
    assert of_red[of_red > 0].tolist() == [1] + [0.5] * 6
    assert np.array_equal(of_blue, of_red[[1, 0, 2], ::-1, ::-1])
    assert rows[:, -3:].tolist() == [[0, 1, 1]] * 2 + [[0, 1, 0]] * 3


def test_a_summary_tells_the_leagues_baselines_apart_and_leaves_out_the_absent():
    league = League(["idle", "raider"], SMALL.settings)
    league.add("old", PolicyFile.load(SAMPLES / "policy-v1.npz", SMALL.settings))
    league.reweigh()
    batch = TrainingBatch(SMALL, 30, bots={"blue": league.pool}, hold=1, vary={"n_blue": [1, 2, 3]})
    batch.summarise(Summary(batch, (), line_up=0, n_line_ups=1, n_baselines=2))
    rows = batch.reset(0)[0][:, 0, 93:]
    drawn = BatchEnv.current_info(batch)["pool_blue"]
    assert {(k, *row[-3:-1]) for k, row in zip(drawn, rows, strict=True)} == {
        (0, 0, 1),
        (1, 1, 0),
        (2, 0, 0),
    }
    assert rows[:, 25:50].sum(axis=1) * 3**0.5 == approx(batch.world.drawn["n_blue"], abs=1e-5)


def test_a_league_favours_the_hardest_and_forgets_no_baseline():
    rules = GatherersSettings()
    league = League(["idle", "idle", "raider"], rules)
    for k in range(KEPT + 1):
        league.add(f"old {k}", PolicyFile.load(SAMPLES / "policy-v1.npz", rules))
    for member, payoff in ((0, 9), (0, 7), (1, -2), (2, -9), (3, 3)):
        league.record([member], payoff)
    league.reweigh()
    expected = [2 * 1, 3, 0, 2 / KEPT, *[3 / KEPT] * (KEPT - 1)]
    assert list(league.pool.weights.values()) == approx(expected)
    resumed = League(["idle", "idle", "raider"], rules)
    resumed.restore(league.stored())
    assert resumed.pool.weights == {k: w for k, w in league.pool.weights.items() if w}
