import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_equal
from skrl.multi_agents.torch.ippo import IPPO
from skrl.multi_agents.torch.mappo import MAPPO
from skrl.trainers.torch import SequentialTrainer
from skrl.utils import set_seed

from baselines.examples import skrl_mappo
from bots_env import UsageError, gatherers_v0
from bots_env.adapters.skrl import SkrlEnv
from bots_env.seeds import first_world_seed
from tests.reference import AGENTS, CYCLES, SEED, Reference, every_mode
from tests.released.golden import actions


def stacked(tensors):
    return torch.stack([tensors[agent] for agent in AGENTS], dim=1).numpy()


def by_agent(chosen):
    return dict(zip(AGENTS, torch.as_tensor(np.atleast_3d(chosen)).unbind(1), strict=True))


def twin_of(mode, hold, continuous=True):
    """The reference, in the worlds of a run with the seed `SEED`."""
    reference = Reference(mode, hold, continuous)
    for k, world in enumerate(reference.worlds):
        world.restart(first_world_seed(SEED, "training") + k)
    return reference


def trained_on(env, attached, steps, choose):
    """Each transition as skrl's own trainer hands it to an agent."""
    agent, transitions = skrl_mappo.make_agent(env, None), []
    agent.act = lambda *_, timestep, **__: (choose(timestep), {})
    agent.post_interaction = lambda **_: None
    agent.record_transition = lambda **parts: transitions.append(
        {name: dict(part) for name, part in parts.items() if isinstance(part, dict)}
    )
    if attached:
        env.attach(agent)
    config = {"timesteps": steps, "headless": True, "close_environment_at_exit": False}
    SequentialTrainer(env=env, agents=agent, cfg=config).train()
    return transitions


@every_mode
@pytest.mark.parametrize("hold", [1, 4])
def test_skrls_trainer_sees_what_the_parallel_environment_gives_at_every_end(mode, hold):
    reference = twin_of("same_step", hold)
    env = SkrlEnv(reference.batch(autoreset=mode, state=hold == 4, copy=False), SEED)
    shape = (env.num_envs, len(AGENTS))
    steps = trained_on(env, True, CYCLES // hold, lambda k: by_agent(actions(k * hold, shape)))
    before = reference.now
    for step, (_, expected) in zip(steps, reference.steps(), strict=True):
        assert_equal(stacked(step["observations"]), before.observations)
        assert_equal(stacked(step["next_observations"]), expected.observations)
        assert_equal(stacked(step["rewards"])[..., 0], expected.rewards)
        for agent in AGENTS:
            assert_equal(step["states"][agent].numpy(), before.state)
            assert_equal(step["next_states"][agent].numpy(), expected.state)
            assert_equal(step["terminated"][agent][:, 0].numpy(), expected.terminated)
            assert_equal(step["truncated"][agent][:, 0].numpy(), expected.truncated)
        before = reference.now


def test_a_loop_of_ones_own_attaches_its_agent_and_discrete_actions_are_a_column():
    reference = twin_of("same_step", 4, continuous=False)
    env, agent = SkrlEnv(reference.batch(), SEED), skrl_mappo.make_agent(short_env(), None)
    env.attach(agent)
    env.reset()
    for chosen, expected in reference.steps():
        agent.pre_interaction(timestep=0, timesteps=1)
        assert_equal(stacked(env.step(by_agent(chosen))[0]), expected.observations)


def short_env(seed=None):
    return SkrlEnv(gatherers_v0.batch_env(4, n_blue=1, max_cycles=3), seed)


def test_a_trainer_whose_agent_is_not_attached_is_refused_at_the_first_end():
    with pytest.raises(UsageError, match=r"env\.attach\(agent\)"):
        trained_on(short_env(), False, 7, lambda k: by_agent(actions(k, (4, 6))))


def test_a_step_of_a_finished_world_is_refused():
    env, chosen = short_env(), by_agent(actions(0, (4, 6)))
    env.reset()
    for _ in range(3):
        env.step(chosen)
    with pytest.raises(UsageError, match=r"false transition.*attach"):
        env.step(chosen)
    assert env.batch.world.cycle.tolist() == [3] * 4
    env.reset()
    env.step(chosen)


@pytest.mark.parametrize("kind", [MAPPO, IPPO])
def test_an_agent_with_skrls_defaults_bootstraps_from_the_last_state(kind, monkeypatch):
    monkeypatch.setattr(skrl_mappo, "MAPPO", kind)
    env = short_env()
    agent, told = skrl_mappo.make_agent(env, None), []
    assert not agent.cfg.time_limit_bootstrap["red_0"]
    record = agent.record_transition

    def recording(**parts):
        told.append((parts["rewards"]["red_0"].clone(), parts["next_states"]["red_0"]))
        record(**parts)

    agent.record_transition = recording
    env.attach(agent)
    config = {"timesteps": 7, "headless": True, "close_environment_at_exit": False}
    SequentialTrainer(env=env, agents=agent, cfg=config).train()
    stored = agent.memories["red_0"].get_tensor_by_name
    assert stored("truncated")[:7, 0, 0].tolist() == [False, False, True] * 2 + [False]
    (paid, last), value = told[2], agent.values["red_0"]
    expected = paid + 0.985 * value.act({"states": last}, role="value")[0]
    torch.testing.assert_close(stored("rewards")[2], expected)
    assert not stored("states")[3].equal(last)


def test_runs_with_different_seeds_share_no_start():
    def starts(seed):
        (env := short_env(seed)).reset()
        return set(map(tuple, env.state()["red_0"].tolist()))

    assert len(starts(0) | starts(1)) == 8
    set_seed(1)
    assert starts(None) == starts(1)


@pytest.mark.parametrize("attached", [True, False])
def test_a_lone_world_restarts_once_for_each_episode(attached):
    env = SkrlEnv(gatherers_v0.batch_env(1, n_blue=1, max_cycles=3, stats=True), seed=4)
    steps = trained_on(env, attached, 7, lambda k: by_agent(actions(k, (1, 6))))
    assert [step["infos"]["red_0"]["episode_length"] for step in steps] == [1, 2, 3, 1, 2, 3, 1]
    twin = gatherers_v0.batch_env(1, n_blue=1)
    twin.reset(first_world_seed(4, "training"))
    assert_equal(stacked(steps[3]["observations"]), twin.reset()[0])


def test_with_team_states_each_agent_has_its_own():
    env = SkrlEnv(gatherers_v0.batch_env(2, state="team"))
    env.reset()
    assert_equal(env.state()["blue_3"].numpy(), env.batch.world.team_state("blue"))
    assert env.state_spaces["blue_3"].shape == env.state()["red_0"].shape[1:]


def test_bad_use_is_refused_and_a_copy_continues_exactly():
    env = SkrlEnv(gatherers_v0.batch_env(2, n_blue=1))
    with pytest.raises(UsageError, match="reset"):
        env.state()
    env.reset()
    twin, good = pickle.loads(pickle.dumps(env)), by_agent(actions(0, (2, 6)))
    for bad, cause in [
        (good | {"red_1": torch.zeros(2, 2)}, "red_1"),
        (good | {"red_9": good["red_0"]}, "red_9"),
        ({"red_0": good["red_0"]}, "every agent must act"),
    ]:
        with pytest.raises(UsageError, match=cause):
            env.step(bad)
    with pytest.raises(UsageError, match="hold=2"):
        env.hold = 2
    assert_equal(stacked(env.step(good)[0]), stacked(twin.step(good)[0]))


def test_the_example_trains_across_the_ends_of_episodes(capsys):
    agent = skrl_mappo.main(steps=64, worlds=4, episodes=2, cycles=50)
    assert agent.optimizers["red_0"].state
    assert all(weights.isfinite().all() for weights in agent.policies["red_0"].parameters())
    assert "margin" in capsys.readouterr().out


def test_bots_may_be_absent_but_agents_may_not():
    env = SkrlEnv(gatherers_v0.batch_env(3, bots={"blue": "idle"}, vary={"n_blue": [2]}))
    assert env.reset()[1]["red_0"].keys() == {"score", "margin"}
    assert env.state()["red_0"].shape[1:] == env.state_spaces["red_0"].shape
    for each in (env, pickle.loads(pickle.dumps(env))):
        with pytest.raises(UsageError, match="red_4 may be absent, but skrl"):
            each.vary = {"n_red": [4]}
