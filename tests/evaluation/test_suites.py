import dataclasses
import functools
import json
import pickle

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import bots_env
from bots_env import Pool, Recurrent, UsageError
from bots_env.evaluation import Estimate
from bots_env.evaluation.suites import Suite, SuiteResult, TaskResult
from tests.manual import ROOT
from tests.released import stored_suites
from tests.released.golden import SAMPLES

GAMES = ("gatherers", "friendly", "tag", "couriers")
STORED = json.loads((SAMPLES / "suite-digests-v1.json").read_bytes())


def invented(scores):
    """A result from scores (tasks, runs, episodes)."""
    frozen = Suite.of("gatherers")
    tasks = [dataclasses.replace(task, figure="margin", zero=2, one=6) for task in frozen.tasks]
    results = {t.name: TaskResult(t, 2 + 4 * own) for t, own in zip(tasks, scores, strict=True)}
    return SuiteResult(frozen, [f"run {k}" for k in range(scores.shape[1])], results)


def test_a_released_suite_and_those_who_play_in_it_never_change():
    assert stored_suites.digests() == STORED


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.slow
def test_the_anchors_are_what_random_and_the_best_baseline_score(game, monkeypatch):
    frozen = Suite.of(game)
    for task in frozen.tasks:
        assert task.one > task.zero
        assert game != "gatherers" or task.settings["blocked_drop"] == "beyond"
        for policy, score in (("random", 0), (task.best, 1)):
            monkeypatch.setattr(
                Suite, "of", lambda *_, t=task: dataclasses.replace(frozen, tasks=(t,))
            )
            found = bots_env.suite(game, policy, episodes=40).tasks[task.name].score
            assert abs(found.mean - score) < found.high - found.low, task.name


def test_a_tasks_figure_is_that_of_the_policys_own_seats():
    result = bots_env.suite("tag", "idle", episodes=5)
    bots = {"agent": "tagger"} | {f"agent_{k}": None for k in range(4)}
    batch = bots_env.tag_v0.batch_env(5, bots=bots)
    batch.reset(seed=1_000_000_000)
    rewards = [batch.step(np.zeros((5, 4, 3)))[1].copy() for _ in range(batch.max_cycles)]
    expected = np.mean(rewards, axis=(0, 2), dtype=float)
    assert result.tasks["among-taggers"].figures[0] == approx(expected)
    assert "a score to cite takes 400" in result.heading()[0]
    assert not result.to_dict()["follows_protocol"]


def test_the_score_is_the_mean_of_the_middle_half_of_runs_and_tasks():
    scores = np.random.default_rng(0).permutation([-50] * 9 + [0.2, 0.4] * 9 + [90] * 9)
    assert invented(scores.reshape(12, 3, 1).repeat(2, axis=2)).score.mean == approx(0.3)
    assert invented(np.arange(12.0).reshape(12, 1, 1) ** 2).score.mean == approx(199 / 6)


@pytest.mark.parametrize("shape", [(1, 100), (100, 1)], ids=["starts", "runs"])
def test_the_interval_is_of_whole_starts_and_runs_and_never_of_the_tasks(shape):
    apart, luck = 10 * np.arange(12.0)[:, None, None], stats.norm.ppf(np.arange(0.005, 1, 0.01))
    score = invented(apart - 55 + luck.reshape(shape) + np.zeros(100)).score
    luck_alone = Estimate.of_mean(luck)
    assert vars(score) == approx(vars(luck_alone), abs=0.005)


def test_runs_that_all_won_everything_are_not_certain_to():
    finish = Suite.of("gatherers").tasks[-1]
    assert vars(TaskResult(finish, np.array([[0, 0], [1, 1]])).raw) == {
        "mean": 0.5,
        "low": 0,
        "high": 1,
    }
    perfect = TaskResult(finish, np.ones((5, 400))).raw
    assert perfect.low < perfect.mean == perfect.high == 1


def test_a_result_that_was_stored_with_no_holds_opens():
    result = invented(np.arange(48.0).reshape(12, 2, 2))
    del vars(result)["holds"]
    assert pickle.loads(pickle.dumps(result)).to_dict()["score"]["mean"] == 23.5


def test_a_callable_may_give_discrete_actions():
    def still(observations):
        return np.zeros(observations.shape[:-1], int)

    found, expected = (bots_env.suite("tag", policy, episodes=1) for policy in (still, "idle"))
    for name, task in found.tasks.items():
        assert task.figures.tolist() == expected.tasks[name].figures.tolist()


class Remembering:
    def __init__(self, settings, sizes):
        self.layout, self.sizes = settings.layout, sizes

    def reset(self, restarted):
        self.sizes.append("reset")

    def __call__(self, observations):
        self.sizes.append(observations.shape[-1])
        return 0 * observations[..., :3] + self.layout.unpack(observations).velocity[..., :1]


def test_every_kind_of_policy_sees_the_default_observation_among_obstacles(monkeypatch):
    def function(observations, *memory):
        sizes.append(observations.shape[-1])
        return (observations[..., :3], memory[0] + 1) if memory else observations[..., :3]

    frozen, sizes = Suite.of("gatherers"), []
    (task,) = (task for task in frozen.tasks if "n_obstacles" in task.settings)
    brief = dataclasses.replace(task, settings=task.settings | {"max_cycles": 3})
    monkeypatch.setattr(Suite, "of", lambda *_: dataclasses.replace(frozen, tasks=(brief,)))
    made = bots_env.PolicySpec(Remembering, sizes)
    policies = [function, Recurrent(function, 2), functools.partial(function), made, "guard"]
    assert len(bots_env.suite("gatherers", policies, episodes=2).runs) == 5
    assert sizes == [93] * 9 + ["reset"] + [93] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": "tests.test_changed_games:Bump"}, "has no suite. There is one for each of bots/"),
        ({"version": 2}, "version must be from 1 to 1"),
        ({"episodes": 0}, "episodes must be from 1"),
        ({"policy": []}, "at least one policy"),
        ({"policy": None}, "scores a policy or a list"),
        ({"policy": Pool(["idle"])}, "scores a policy or a list"),
        ({"policy": ["idle", "idle"]}, "listed twice"),
        ({"policy": ["idle", "tagger"]}, "needs TagSettings"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_any_task(arguments, message):
    with pytest.raises(UsageError, match=message):
        bots_env.suite(
            **{"game": "gatherers", "policy": "idle", "progress": pytest.fail, **arguments}
        )


def test_the_manual_has_every_task_and_its_anchors():
    page = (ROOT / "docs/benchmark.md").read_text("utf-8")
    for task in (task for game in GAMES for task in Suite.of(game).tasks):
        figures = f"{task.figure} | {task.zero:.3g} | {task.one:.3g} | `{task.best}`"
        assert f"| `{task.name}` | {task.about} | {figures} |\n" in page


def test_couriers_suite_and_its_script_never_change():
    stored = json.loads((SAMPLES / "suite-couriers-digests-v1.json").read_bytes())
    assert stored_suites.digests({"couriers": ["courier"]}) == stored


def test_each_task_of_couriers_may_have_policies_of_its_own():
    by_task = {"tell": ["courier", "idle"]}
    result = bots_env.suite("couriers", ["random", "idle"], by_task=by_task, episodes=2)
    tell, plain = result.tasks["tell"], result.tasks["plain"]
    assert (tell.policies, plain.policies) == (("courier", "idle"), ("random", "idle"))
    assert tell.figures[0].min() > 30 > 10 > plain.figures.max()
    assert tell.success_rates["accuracy"].mean > 0.97
    assert "tell: courier, idle" in result.heading()
    assert json.loads(json.dumps(result.to_dict()))["tasks"][2]["policies"] == ["courier", "idle"]


@pytest.mark.parametrize(
    ("game", "policy", "by_task", "message"),
    [
        ("tag", "idle", {"many-its": "random"}, "one policy plays every task"),
        ("couriers", "idle", {"tel": "random"}, "Did you mean 'tell'"),
        ("couriers", None, {"tell": "random"}, "No policy is given for plain, remember, tell-and"),
        ("couriers", "idle", {"tell": ["random", "idle"]}, "same number of runs"),
        ("couriers", "idle", ["random"], "must be a dict"),
        (
            "couriers",
            "idle",
            {t.name: "idle" for t in Suite.of("couriers").tasks},
            "would not play",
        ),
    ],
)
def test_policies_for_tasks_that_cannot_take_effect_are_refused(game, policy, by_task, message):
    with pytest.raises(UsageError, match=message):
        bots_env.suite(game, policy, by_task=by_task)


def test_different_policies_of_one_label_are_told_apart_across_tasks():
    def still(observations, memory):
        return np.zeros((*observations.shape[:-1], 3)), memory

    general, special = Recurrent(still, 1, hold=500), Recurrent(still, 1, hold=800)
    by_task = {"tell": special, "noisy": special, "crowd": general}
    result = bots_env.suite("couriers", general, by_task=by_task, episodes=1)
    assert result.holds == {"still": 500, "still #2": 800}
    assert {"tell: still #2", "noisy: still #2", "crowd: still"} <= {*result.heading()}
