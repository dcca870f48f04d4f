import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from bots_env import UsageError, evaluate


class Net:
    def __init__(self, push):
        self.push = push

    def __call__(self, observations):
        return np.full((*observations.shape[:-1], 3), self.push)


def played(**bots):
    return evaluate("friendly", bots, episodes=6, max_cycles=20)


def assert_compares(one, other, seats, *named):
    gains = (one.averages["reward"] - other.averages["reward"])[:, seats]
    assert one.compare(other, *named).mean == approx(gains.mean()) != 0


def test_the_payoff_is_that_of_the_seats_that_differ():
    mine = played(agent_3="random")
    assert_compares(mine, played(), [3])
    assert_compares(played(agent_3="random", agent_5="random"), played(), [3, 5])
    assert_compares(mine, played(), [0, 1], "agent_0", "agent_1")
    assert f"reward of random {mine.policies['random']['reward']}" in repr(mine)
    with pytest.raises(UsageError, match="Did you mean"):
        mine.compare(played(), "agent3")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"agent_3": "random"}, {"agent_0": "idle"}),
        ({"agent_0": "random", "agent": "idle"}, {"agent_0": "random"}),
    ],
)
def test_unlike_changes_and_a_change_of_company_need_the_seats_named(one, other):
    with pytest.raises(UsageError, match="Name the seats"):
        played(**one).compare(played(**other))
    assert_compares(played(**one), played(**other), [0], "agent_0")


def test_two_policies_of_one_label_differ():
    assert_compares(played(agent_3=Net(1)), played(agent_3=Net(-1)), [3])
    assert_compares(played(agent_3="mine=idle"), played(agent_3="mine=random"), [3])


def test_a_policy_that_has_been_trained_on_differs_from_itself():
    before = played(agent_3=(net := Net(1)))
    net.push = -1
    assert_compares(played(agent_3=net), before, [3])


def test_company_that_is_the_same_object_does_not_differ_and_other_company_is_unclear():
    net = Net(1)
    assert_compares(played(agent=net, agent_3="random"), played(agent=net), [3])
    one, other = played(agent=Net(1), agent_3="random"), played(agent=Net(1))
    with pytest.raises(UsageError, match="'Net' may or may not be the same policy in both"):
        one.compare(other)
    assert_compares(one, other, [3], "agent_3")


def test_a_margin_has_no_seats():
    result = evaluate("gatherers", episodes=2, max_cycles=2)
    with pytest.raises(UsageError, match="name no seats"):
        result.compare(result, "red_0")
