import json
import pickle

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import bots_env
from bots_env import Pool, Recurrent, UsageError, friendly_v0, gatherers_v0
from bots_env.evaluation import Estimate

QUICK = {"n_food": 2, "width": 150, "height": 150, "max_cycles": 150}


def test_the_result_depends_on_the_seed_alone(game):
    bots = (
        {"blue": "learned"}
        if game is gatherers_v0
        else {"agent_0": "learned" if game is friendly_v0 else "random"}
    )
    settings = QUICK if game is gatherers_v0 else {"max_cycles": 50}

    def result(**options):
        return bots_env.evaluate(game, bots, episodes=11, **options, **settings).to_dict()

    assert result(batch_size=1) == result(batch_size=4, threads=2) == result() != result(seed=11)


def test_every_episode_is_played_to_its_end_from_its_own_seed():
    result = bots_env.evaluate("gatherers", episodes=30, seed=5, batch_size=7, **QUICK).to_dict()
    env = gatherers_v0.parallel_env(bots={"red": "gatherer", "blue": "gatherer"}, **QUICK)
    for episode in result["results"]:
        env.reset(seed=episode["seed"])
        while env.world.cycle < 150 and env.world.scores.max() < 2:
            env.step({})
        assert env.world.cycle == episode["length"]
        assert env.world.scores.tolist() == [episode["red_score"], episode["blue_score"]]
    winners = [episode["winner"] for episode in result["results"]]
    counts = [result[key] for key in ("red_wins", "blue_wins", "draws")]
    assert counts == [winners.count(winner) for winner in ("red", "blue", None)]
    assert min(counts) > 0


def test_each_seed_has_episodes_of_its_own():
    results = [bots_env.evaluate("tag", seed=seed, max_cycles=1) for seed in (0, 1, 2, 2**64 - 1)]
    assert [result.seed for result in results] == [0, 1, 2, 2**64 - 1]
    assert results[0].seeds.tolist() == list(range(200))
    assert len({seed for result in results for seed in result.seeds.tolist()}) == 800
    assert results[1].heading()[0].endswith("seeds 10000000000 to 10000000199")
    table = bots_env.tournament("tag", ["idle"], seed=1, max_cycles=1)
    assert table.matches["idle", "idle"].seeds.tolist() == results[1].seeds.tolist()


def test_an_earlier_releases_evaluation_keeps_its_seeds_and_pairs_only_with_those():
    def as_stored(result):
        for name in ("seeds", "holds", "sources"):
            del vars(result)[name]
        return pickle.loads(pickle.dumps(result))

    def played(seed, bots=None):
        return bots_env.evaluate("tag", bots, episodes=3, seed=seed, max_cycles=5)

    stored = as_stored(played(7))
    assert [row["seed"] for row in stored.to_dict()["results"]] == [7, 8, 9]
    with pytest.raises(UsageError, match="different episodes"):
        played(7).compare(stored)
    mine = played(0, {"agent_3": "random"})
    assert mine.compare(as_stored(played(0))) == mine.compare(played(0), "agent_3")


def test_results_say_which_policies_held_their_actions():
    def slow(observations, memory):
        return observations[..., :3], memory

    policy, short = Recurrent(slow, 1, hold=4), {"episodes": 2, "max_cycles": 5}
    for result in (
        bots_env.evaluate("tag", {"agent_1": policy}, **short),
        bots_env.evaluate("tag", {"agent_1": Pool([policy])}, **short),
        bots_env.tournament("tag", [policy, "tagger"], **short),
        bots_env.suite("tag", [policy, "tagger"], episodes=1),
    ):
        assert result.holds == result.to_dict()["holds"] == {"slow": 4, "tagger": 1}
        heading = str(result.heading())
        assert ("slow holds each action for 4 cycles" in heading, heading.count("holds")) == (
            True,
            1,
        )


def test_the_table_says_who_ends_ahead_apart_from_who_wins_outright():
    result = bots_env.evaluate("gatherers", {"blue": "idle"}, episodes=20, max_cycles=60)
    counts = {row[0]: int(row[2]) for row in result.tables()[0].rows if row[2]}
    ahead = np.count_nonzero(result.margins)
    assert 0 < ahead < 20
    assert counts == {"Red ahead": ahead, "Level": 20 - ahead, "Blue ahead": 0} | {
        "Red wins outright": 0,
        "Blue wins outright": 0,
    }


def test_friendly_is_reported_for_each_policy():
    result = bots_env.evaluate("friendly", {"agent_1": "random"}, episodes=1, max_cycles=40)
    env = friendly_v0.parallel_env(bots={"agent": "friendly", "agent_1": "random"})
    env.reset(seed=0)
    with_friend = np.mean([env.step({}) and env.world.friend >= 0 for _ in range(40)], axis=0)
    assert result.policies["random"]["has_friend"].mean == approx(with_friend[1])
    assert result.policies["friendly"]["has_friend"].mean == approx(
        np.delete(with_friend, 1).mean()
    )
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["length"]["low"] is None


def test_the_margin_is_reds_even_without_a_red_team():
    result = bots_env.evaluate("gatherers", n_red=0, episodes=5, **QUICK)
    assert result.margin.mean < 0
    assert result.to_dict()["results"][0]["red_score"] == 0


@pytest.mark.slow
def test_in_self_play_the_margins_interval_covers_0():
    margin = bots_env.evaluate("gatherers", episodes=2000).margin
    assert margin.low < 0 < margin.high


def test_a_paired_comparison_needs_the_same_starts():
    script, same, idle, later = (
        bots_env.evaluate("gatherers", {"red": red}, episodes=30, seed=seed, max_cycles=200)
        for red, seed in (("gatherer", 0), ("gatherer", 0), ("idle", 0), ("idle", 1))
    )
    assert script.compare(same) == Estimate(0, 0, 0)
    assert script.compare(idle).low > 0
    with pytest.raises(UsageError, match="same seed"):
        script.compare(later)


def test_two_policies_of_one_name_are_kept_apart():
    bots = {f"agent_{k}": lambda seen: np.zeros((*seen.shape[:-1], 3)) for k in range(2)}
    result = bots_env.evaluate("friendly", bots, episodes=2, max_cycles=2)
    assert [*result.policies] == ["<lambda>", "<lambda> #2", "friendly"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": "gatherer"}, "Did you mean 'gatherers'"),
        ({"episodes": 0}, "episodes must be from 1"),
        ({"max_cycles": None}, "needs max_cycles"),
        ({"bots": {"red_2": None}}, "red_2 has None"),
    ],
)
def test_an_impossible_evaluation_is_refused(arguments, message):
    with pytest.raises(UsageError, match=message):
        bots_env.evaluate(**{"game": "gatherers", **arguments})


def test_a_tournament_plays_every_ordered_pair():
    shares = []
    table = bots_env.tournament(
        "gatherers", ["gatherer", "idle"], episodes=20, progress=shares.append, max_cycles=200
    )
    assert table.score("gatherer", "idle").low > 0 > table.score("idle", "gatherer").high
    assert table.score("idle", "idle").mean == 0
    assert table.overall("gatherer").low > table.overall("idle").high
    assert shares == sorted(shares)
    assert shares[-1] == 1
    with pytest.raises(UsageError, match="Did you mean 'idle'"):
        table.score("idel", "idle")
    with pytest.raises(UsageError, match="must be a list"):
        bots_env.tournament("gatherers", "idle")


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("estimates", "Estimate"),
        ("ratings", "Rating"),
        ("results", "GatherersEvaluation"),
        ("tables", "Table"),
        ("tournaments", "Tournament"),
    ],
)
def test_a_stored_pickle_finds_each_kind_of_result(module, name):
    stored = f"cbots_env.evaluation.{module}\n{name}\n.".encode()
    assert pickle.loads(stored) is getattr(bots_env.evaluation, name)


def test_a_payoff_that_is_each_seats_own_measure_is_shown_for_each_policy():
    game = type("Close", (bots_env.FriendlyGame,), {"payoff_name": "closeness"})
    result = bots_env.evaluate(game, {"agent_0": "idle"}, episodes=3, max_cycles=60)
    rows, finals = dict(result.tables()[0].rows), result.finals["closeness"]
    assert [*rows] == ["Closeness of idle", "Closeness of friendly"]
    assert rows["Closeness of friendly"].startswith(f"{finals[:, 1:].mean():.2f} [")
