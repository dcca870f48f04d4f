"""A game declares its actions once, and everything that runs a game follows."""

import dataclasses
import pickle

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bots_env import (
    Recurrent,
    Replay,
    TagGame,
    TagSettings,
    UsageError,
    check_scenario,
    evaluate,
    registry,
)
from bots_env.authoring import EXTRA, ActionLayout, Entries, kernel


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShoutSettings(TagSettings):
    @property
    def action_layout(self):
        return ActionLayout(extras=("shout", "wave"))


@kernel
def pay_for_extras(worlds, state, settings):
    for w in worlds.active:
        for i in range(worlds.rewards.shape[1]):
            action = worlds.actions[w, i]
            worlds.rewards[w, i] = action[EXTRA] + 10 * action[EXTRA + 1]


class ShoutGame(TagGame):
    """Its reward tells what the rules were given."""

    name = "shout_v0"
    settings_type = ShoutSettings
    conclude = pay_for_extras


shout_v0 = Entries(ShoutGame)
LOUD = (0.0, 1.0, 0.0, 0.5, -0.25)
PAY = 0.5 - 2.5


def loud(seen):
    return np.broadcast_to(LOUD, (*seen.shape[:-1], 5))


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "_games", dict(registry._games))
    shout_v0.register("wide")
    yield
    del gymnasium.registry["wide/Shout-v0"]


pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")


@pytest.mark.parametrize("continuous", [True, False])
def test_it_keeps_the_contract(continuous):
    check_scenario(ShoutGame, cycles=20, continuous_actions=continuous)


def test_the_parallel_api_takes_the_wider_action_and_refuses_the_plain_one():
    env = shout_v0.parallel_env()
    env.reset(seed=0)
    assert env.action_space("agent_0") == gymnasium.spaces.Box(-1, 1, (5,))
    assert set(env.step(dict.fromkeys(env.agents, LOUD))[1].values()) == {PAY}
    with pytest.raises(UsageError, match=r"agent_0 must have shape \(5,\)"):
        env.step(dict.fromkeys(env.agents, LOUD[:3]))


def test_a_discrete_action_has_a_bit_for_each_extra():
    env = shout_v0.batch_env(1, n_agents=4, continuous_actions=False)
    env.reset(0)
    assert env.single_action_space == gymnasium.spaces.Discrete(72)
    assert env.step([[5, 18 + 5, 36 + 5, 71]])[1].tolist() == [[-11, -9, 9, 11]]
    with pytest.raises(UsageError, match="from 0 to 71"):
        env.step([[0, 0, 0, 72]])


def test_a_gymnasium_vector_takes_it():
    envs = gymnasium.make_vec("wide/Shout-v0", 3)
    envs.reset(seed=0)
    assert envs.action_space.shape == (3, 5)
    assert envs.step(np.tile(LOUD, (3, 1)))[1].tolist() == [PAY] * 3


def test_bots_give_extras_or_leave_them_at_zero_also_through_a_hold():
    held = Recurrent(lambda seen, memory: (loud(seen), memory), 1, hold=3)
    bots = {"agent": "tagger", "agent_0": loud, "agent_1": lambda s: s[..., :3], "agent_2": held}
    env = shout_v0.batch_env(2, n_agents=4, bots=bots)
    env.reset(0)
    for _ in range(2):
        env.step()
        assert env.simulation.worlds.rewards.tolist() == [[PAY, 0, PAY, 0]] * 2


def test_an_evaluation_and_its_replays_have_the_extras(tmp_path):
    bots = {"agent": "tagger", "agent_0": loud}
    result = evaluate("shout", bots, episodes=2, max_cycles=9, replays=tmp_path)
    assert result.policies["loud"]["reward"].mean == PAY
    replay = Replay.load(min(tmp_path.iterdir()))
    assert replay.actions.shape[2] == 5
    assert (replay.actions[:, 0] == LOUD).all()
    assert replay.dataset()["rewards"][:, :2].tolist() == [[PAY, 0]] * 9
    twin = pickle.loads(pickle.dumps(replay.env_at(4)))
    assert set(twin.step(dict.fromkeys(twin.agents, LOUD))[1].values()) == {PAY}


@given(st.integers(0, 4), st.data())
def test_a_discrete_action_is_the_nearest_to_its_own_numbers(n_extras, data):
    layout = ActionLayout(tuple("abcd"[:n_extras]))
    action = np.array(data.draw(st.integers(0, layout.n_discrete - 1)))
    numbers = layout.from_discrete(action)
    assert layout.nearest_discrete(numbers) == action
    assert np.array_equal(numbers[:3], ActionLayout().from_discrete(action % 18))


@pytest.mark.parametrize("extras", ["shout", ["shout"], ("a", "a"), ("ax",), (1,), (*"a" * 17,)])
def test_bad_extras_are_refused(extras):
    with pytest.raises(UsageError, match="extras must be a tuple"):
        ActionLayout(extras)
