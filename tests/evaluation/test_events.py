import pytest

from bots_env import GatherersGame, UsageError, evaluate, gatherers_v0


def test_each_seats_events_are_those_of_the_batch():
    bots = {"red": "raider", "blue": "gatherer", "blue_1": "idle"}
    result = evaluate("gatherers", bots, episodes=3, max_cycles=300)
    batch = gatherers_v0.batch_env(3, bots=bots, max_cycles=300, autoreset="disabled")
    batch.reset(seed=0)
    for _ in range(300):
        batch.step()
    stored = result.to_dict()["events"]
    for k, name in enumerate(GatherersGame.event_names):
        assert (result.events[name] == batch.world.events[..., k]).all()
        assert stored["red_2"][name]["mean"] == pytest.approx(batch.world.events[:, 2, k].mean())
    rows = result.tables()[1].rows
    assert rows[0][2] == f"{result.event_count('pick_ups', 'red_0'):.1f}" != rows[6][2]
    assert rows[6][:3] == ("blue_1", "idle", "0.0 [0.0, 0.0]")
    with pytest.raises(UsageError, match="Did you mean 'steals'"):
        result.event_count("steal")


def test_an_absent_seat_counts_only_in_the_episodes_that_it_plays():
    result = evaluate("gatherers", episodes=12, max_cycles=200, vary={"n_blue": [1, 2]})
    counts, played = result.events["pick_ups"][:, 6], result.present[:, 6]
    assert 0 < played.sum() < 12
    assert result.event_count("pick_ups", "blue_1").mean == pytest.approx(counts[played].mean())
    assert result.to_dict()["events"]["blue_4"]["steals"]["mean"] is None


def test_a_crowds_seats_share_rows_and_a_game_without_events_has_none():
    result = evaluate("tag", {"agent_0": "idle"}, episodes=2, max_cycles=9, n_agents=30)
    assert [row[:2] for row in result.tables()[1].rows] == [
        ("agent, each", "idle"),
        ("agent, each", "tagger"),
    ]
    result = evaluate("friendly", episodes=1, max_cycles=2)
    assert (len(result.tables()), "events" in result.to_dict()) == (1, False)
