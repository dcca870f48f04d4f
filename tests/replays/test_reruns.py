import numpy as np
import pytest

from bots_env import Between, RecordReplays, Replay, UsageError, gatherers_v0
from tests.replays.episodes import edited, loaded, recorded


def test_with_the_bots_that_played_it_goes_on_as_it_did(tmp_path):
    bots = {"red": "learned", "blue": "raider"}
    replay = Replay.load(recorded(tmp_path, bots=bots, seed=8))
    env = replay.env_at(37, bots)
    for _ in range(90 - 37):
        env.step({})
    assert (env.world.positions == replay.env_at(90).world.positions).all()


def test_other_actions_lead_elsewhere_and_change_nothing_in_the_replay(tmp_path):
    replay = Replay.load(recorded(tmp_path))
    env = replay.env_at(20, render_mode="rgb_array")
    assert (env.world.cycle, env.render().shape) == (20, (700, 700, 3))
    while env.agents:
        env.step(dict.fromkeys(env.agents, (1, 0, 0)))
    assert np.abs(env.world.positions - replay.positions[-1]).max() > 50
    assert np.allclose(replay.env_at(90).world.positions, replay.positions[-1], atol=1e-3)


@pytest.mark.parametrize("continuous", [True, False])
def test_the_data_set_is_what_the_loop_saw(tmp_path, continuous):
    vary = {"n_blue": [2], "sight": Between(40, 90)}
    env = gatherers_v0.parallel_env(max_cycles=40, continuous_actions=continuous, vary=vary)
    seen, _ = RecordReplays(env, tmp_path).reset(seed=1)
    rows, states = [], [env.state()]
    while env.agents:
        actions = {agent: env.action_space(agent).sample() for agent in env.agents}
        rows.append((seen, actions, *(results := env.step(actions))[1:4]))
        seen = results[0]
        states.append(env.state())
    replay = loaded(tmp_path)["seed-1"]
    data, chosen = replay.dataset(), "actions" if continuous else "discrete_actions"
    names = ("observations", chosen, "rewards", "terminations", "truncations")
    for name, column in zip(names, zip(*rows, strict=True), strict=True):
        expected = np.array([list(by_agent.values()) for by_agent in column])
        assert (data[name][:40, data["present"]] == expected.astype(data[name].dtype)).all(), name
    assert (data["states"] == states).all()

    again = replay.env_at(25)
    np.testing.assert_equal(again.current_observations(), rows[25][0])
    for _, actions, *_ in rows[25:]:
        again.step(actions)
    assert (again.state() == states[-1]).all()


def test_a_resting_agents_choice_is_kept_although_the_rules_ignore_it(tmp_path):
    replay = Replay.load(recorded(tmp_path, bots={"red": "learned"}, max_cycles=200))
    data = replay.dataset()
    resting = replay.settings.layout.unpack(data["observations"][:-1, :5]).rest_timer > 0
    assert resting.any()
    assert data["actions"][:, :5][resting].any(axis=-1).all()


def test_a_departure_is_said_and_the_replay_is_still_drawn_as_it_was(tmp_path):
    def nudged(actions):
        actions[70:] *= 0.9
        return actions

    path = recorded(tmp_path, max_cycles=200)
    replay, elsewhere = Replay.load(path), Replay.load(edited(path, actions=nudged))
    assert elsewhere.env_at(70).world.cycle == 70
    for call in (elsewhere.dataset, lambda: elsewhere.env_at(150)):
        with pytest.raises(UsageError, match=r"departs from .* agrees up to cycle 64"):
            call()
    with pytest.raises(UsageError, match="By cycle 72"):
        elsewhere.env_at(72)
    for each, name in ((replay, "here.gif"), (elsewhere, "there.gif")):
        each.export(tmp_path / name, start=190, size=100)
    assert (tmp_path / "here.gif").read_bytes() == (tmp_path / "there.gif").read_bytes()


def test_other_rewards_are_a_departure_of_the_data_set(tmp_path):
    path = edited(recorded(tmp_path), settings=lambda old: old | {"reward": "sparse"})
    with pytest.raises(UsageError, match="pays other rewards"):
        Replay.load(path).dataset()


@pytest.mark.parametrize("cycle", [-1, 91, 2.5, "3"])
def test_a_cycle_that_it_lacks_is_refused(tmp_path, cycle):
    with pytest.raises(UsageError, match="cycle must be"):
        Replay.load(recorded(tmp_path)).env_at(cycle)
