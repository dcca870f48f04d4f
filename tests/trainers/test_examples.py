import math

import numpy as np
import pytest
import ray
import torch
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from stable_baselines3.common.callbacks import EvalCallback

from baselines.examples import rllib_ppo, sb3_ppo, supersuit_ppo, torchrl_ppo


def test_the_sb3_example_trains_and_evaluates_on_every_world(capsys, monkeypatch):
    def recorded(*args, **kwargs):
        callbacks.append(EvalCallback(*args, **kwargs))
        return callbacks[-1]

    callbacks = []
    monkeypatch.setattr(sb3_ppo, "EvalCallback", recorded)
    model = sb3_ppo.main(decisions=2000, worlds=4, episodes=2)
    seeds = callbacks[0].eval_env.get_attr("np_random_seed")
    assert set(seeds[-callbacks[0].n_eval_episodes :]) == set(seeds)
    assert model._n_updates > 0
    assert "margin" in capsys.readouterr().out


def test_the_supersuit_example_trains_across_the_ends_of_episodes():
    model = supersuit_ppo.main(decisions=1500, worlds=2, max_cycles=30)
    assert model._n_updates > 0
    assert {episode["l"] for episode in model.ep_info_buffer} == {30}


def test_the_torchrl_example_trains_across_the_ends_of_episodes(capsys):
    losses = torchrl_ppo.main(updates=2, cycles=40, worlds=4)
    assert len(losses) == 2 * torchrl_ppo.MINIBATCHES
    assert all(map(math.isfinite, losses))
    assert capsys.readouterr().out.count("margin") == 2


def test_the_rllib_example_samples_and_learns_without_starting_ray(monkeypatch):
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))
    config = rllib_ppo.make_config(runners=0).environment(env_config={"max_cycles": 100})
    runner = MultiAgentEnvRunner(config)
    learners = config.build_learner_group(spaces=runner.get_spaces())

    def weights():
        return torch.cat(
            [torch.tensor(w).ravel() for w in learners.get_weights()["shared"].values()]
        )

    before = weights()
    episodes = runner.sample(num_timesteps=250)
    (result,) = learners.update(episodes=episodes, num_epochs=1, minibatch_size=250)
    assert [len(episode) for episode in episodes] == [100, 100, 50]
    assert set(episodes[0].agent_ids) == {f"red_{k}" for k in range(5)}
    assert np.isfinite(float(result["shared"]["total_loss"]))
    assert not torch.equal(weights(), before)
    assert not ray.is_initialized()
