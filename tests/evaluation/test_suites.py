import dataclasses
import functools
import json

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import bots_env
from bots_env import Pool, Recurrent, UsageError
from bots_env.evaluation.suites import Suite, SuiteResult, TaskResult
from tests.manual import ROOT
from tests.released import stored_suites
from tests.released.golden import SAMPLES

GAMES = ("gatherers", "friendly", "tag")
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
def test_the_anchors_are_what_random_and_the_best_baseline_score(game):
    frozen = Suite.of(game)
    for task in frozen.tasks:
        assert task.one > task.zero
        assert game != "gatherers" or task.settings["blocked_drop"] == "beyond"
        for policy, score in (("random", 0), (task.best, 1)):
            bots = task.others | dict.fromkeys(task.seats, bots_env.PolicySpec(policy, label="it"))
            result = bots_env.evaluate(game, bots, episodes=40, seed=frozen.seed, **task.settings)
            found = TaskResult(task, task.figures(result)[None]).score
            assert abs(found.mean - score) < found.high - found.low, task.name


def test_a_tasks_figure_is_that_of_the_policys_own_seats():
    result = bots_env.suite("tag", "tagger", episodes=5)
    plain = bots_env.evaluate("tag", episodes=5, seed=result.suite.seed)
    expected = plain.averages["reward"][:, :4].mean(axis=1)
    assert result.tasks["among-taggers"].figures[0] == approx(expected)
    assert "a score to cite takes 400" in result.heading()[0]
    assert not result.to_dict()["follows_protocol"]


def test_the_score_is_the_mean_of_the_middle_half_of_runs_and_tasks():
    scores = np.random.default_rng(0).permutation([-50] * 9 + [0.2, 0.4] * 9 + [90] * 9)
    assert invented(scores.reshape(12, 3, 1).repeat(2, axis=2)).score.mean == approx(0.3)
    assert invented(np.arange(12.0).reshape(12, 1, 1) ** 2).score.mean == approx(199 / 6)


@pytest.mark.parametrize("shape", [(12, 1, 25), (12, 25, 1)], ids=["episodes", "runs"])
def test_the_interval_resamples_within_tasks_and_never_the_tasks(shape):
    apart = 10 * np.arange(12.0)[:, None, None]
    assert vars(invented(apart + np.zeros(shape)).score) == {"mean": 55, "low": 55, "high": 55}
    score = invented(apart + np.random.default_rng(0).normal(size=shape)).score
    assert score.high - score.low == approx(2 * 1.96 / (6 * 25) ** 0.5, rel=0.2)


def test_a_share_of_wins_over_a_few_runs_stays_a_share_and_says_that_they_are_few():
    finish = TaskResult(Suite.of("gatherers").tasks[-1], np.array([[0, 0], [1, 1]]))
    assert vars(finish.raw) == {"mean": 0.5, "low": 0, "high": 1}
    notes = ["too narrow" in invented(np.ones((12, n, 2))).heading()[-1] for n in (1, 2, 4, 5)]
    assert notes == [False, True, True, False]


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
