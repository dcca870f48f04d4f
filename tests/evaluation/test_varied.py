import json

import numpy as np
import pytest

from bots_env import Between, UsageError, evaluate, tournament

VARY = {"sight": Between(40, 90), "n_blue": [0, 2, 5]}
SHORT = {"episodes": 12, "max_cycles": 120}


def test_each_episode_is_the_plain_one_of_its_seed_and_draws():
    result = evaluate("gatherers", vary={"sight": VARY["sight"]}, batch_size=5, **SHORT)
    for k, sight in enumerate(result.varied["sight"]):
        alone = evaluate("gatherers", sight=sight, episodes=k + 1, max_cycles=120)
        assert alone.averages["reward"][k].tolist() == result.averages["reward"][k].tolist()


def test_a_policys_figures_leave_out_absent_seats_and_episodes():
    result = evaluate("gatherers", {"blue": "raider"}, vary=VARY, **SHORT)
    sizes, rewards = result.varied["n_blue"], result.averages["reward"][:, 5:]
    assert set(sizes) == {0, 2, 5}
    assert np.isnan(result.of_policy("raider")).tolist() == (sizes == 0).tolist()
    expected = rewards.sum(axis=1)[sizes > 0] / sizes[sizes > 0]
    assert result.policies["raider"]["reward"].mean == pytest.approx(expected.mean())
    assert result.returns["blue"].mean == pytest.approx(
        (expected * result.lengths[sizes > 0]).mean()
    )


def test_the_json_says_what_varied_and_what_each_episode_drew():
    result = evaluate(
        "tag",
        {"agent": "idle", "agent_0": "tagger", "agent_5": "random"},
        vary={"n_agents": Between(3, 8)},
        **SHORT,
    )
    stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert stored["vary"] == {"n_agents": {"low": 3, "high": 8}}
    for row, size in zip(stored["results"], result.varied["n_agents"], strict=True):
        assert row["drawn"] == {"n_agents": size}
        assert (row["policies"]["random"]["reward"] is None) == (size <= 5)


def test_pairs_meet_the_same_draws_and_others_are_not_compared():
    matches = tournament("gatherers", ["gatherer", "idle"], vary=VARY, **SHORT).matches
    assert len({match.varied["sight"].tobytes() for match in matches.values()}) == 1
    assert matches["gatherer", "idle"].compare(matches["idle", "idle"]).low > 0
    with pytest.raises(UsageError, match="the same vary"):
        matches["idle", "idle"].compare(evaluate("gatherers", **SHORT))
