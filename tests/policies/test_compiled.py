import copy
from typing import NamedTuple

import numpy as np
import pytest

from bots_env import UsageError, gatherers_v0
from bots_env.authoring import CompiledPolicy, helper
from tests.test_robustness import python

SETTINGS = gatherers_v0.parallel_env().settings


class Pusher(CompiledPolicy):
    def __init__(self, settings, push=0.5):
        super().__init__(settings)
        self.push = push

    def arguments(self):
        return (self.push,)

    @staticmethod
    def decide(seen, at, settings, stream, push):
        return push, settings.sight / 100, 5


def test_a_users_policy_takes_arguments_and_plays_by_the_settings_of_its_world():
    policy = Pusher(SETTINGS, push=0.25)
    assert copy.deepcopy(policy)(np.zeros(93)) == pytest.approx([0.25, 0.6, 1])
    env = gatherers_v0.batch_env(1, n_red=1, n_blue=0, sight=50, bots={"red": policy})
    env.reset(seed=0)
    env.step()
    assert env.world.velocities[0, 0].tolist() == [0.25, 0.5]


def test_two_policies_with_one_name_keep_their_own_code():
    def pushing(ax):
        @helper
        def decide(seen, at, settings, stream):
            return ax, 0.0, 0.0

        return type("Twin", (CompiledPolicy,), {"decide": decide})(SETTINGS)

    assert [pushing(ax)(np.zeros(93))[0] for ax in (1.0, -1.0, 1.0)] == [1, -1, 1]


def test_a_policy_without_decide_is_refused():
    with pytest.raises(UsageError, match="needs a `decide`"):
        type("Empty", (CompiledPolicy,), {})(SETTINGS)


def test_a_users_policy_is_cached_until_it_is_edited(tmp_path):
    def answer(ax):
        (tmp_path / "mine.py").write_text(
            "from bots_env.authoring import CompiledPolicy, helper\n"
            f"@helper\ndef decide(seen, at, settings, stream): return {ax}, 0.0, 0.0\n"
            "class Mine(CompiledPolicy): decide = decide\n"
        )
        code = "import bots_env, mine; print(mine.Mine(bots_env.GatherersSettings())([0] * 93)[0])"
        result = python(code, tmp_path, PYTHONDONTWRITEBYTECODE="1")
        return float(result.stdout), "compiling" in result.stderr

    assert [*map(answer, (0.5, 0.5, 1.0))] == [(0.5, True), (0.5, False), (1.0, True)]


class Chosen(NamedTuple):
    ax: float
    ay: int
    interact: bool


@helper
def _named(seen, at, settings, stream, room):
    return Chosen(0.5, -1, True)


@helper
def _in_an_array(seen, at, settings, stream, room):
    room[0], room[1], room[2] = 0.5, -1, 1
    return room


@pytest.mark.parametrize("decide", [_named, _in_an_array])
def test_decide_may_return_a_named_tuple_or_an_array_of_three(decide):
    members = {"decide": decide, "arguments": lambda _: (np.empty(3, np.float32),)}
    settings = gatherers_v0.parallel_env(message_bits=1).settings
    policy = type("Mine", (CompiledPolicy,), members)(settings)
    assert policy(np.zeros(settings.layout.size)).tolist() == [0.5, -1, 1, 0]
