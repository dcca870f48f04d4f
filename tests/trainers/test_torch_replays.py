import re

import numpy as np
import torch

from baselines.examples import clone_raider
from bots_env import RecordReplays, Replay, evaluate, gatherers_v0
from bots_env.adapters.sb3 import SB3VecEnv
from bots_env.adapters.torch import torch_policy
from tests.replays.episodes import assert_plays_again, loaded


def test_with_a_torch_policy_in_one_seat_each_replay_ends_on_the_reported_score(tmp_path):
    torch.manual_seed(0)
    layers = torch.nn.Linear(93, 64), torch.nn.Tanh(), torch.nn.Linear(64, 3)
    bots = {"red_0": torch_policy(torch.nn.Sequential(*layers))}
    result = evaluate("gatherers", bots, episodes=24, batch_size=10, replays=tmp_path)
    for seed, path in result.replays.items():
        replay = Replay.load(path)
        env = replay.env_at(40 * seed)
        for actions in replay.actions[40 * seed :]:
            env.step(dict(zip(env.agents, actions, strict=True)))
        assert not env.agents
        assert tuple(env.world.scores) == replay.scores == tuple(result.scores[seed])
        assert np.allclose(env.world.positions, replay.positions[-1], atol=1e-3)
    assert len(result.replays) == 24


def test_sb3s_environment_records(tmp_path):
    batch = gatherers_v0.batch_env(2, bots={"blue": "gatherer"}, max_cycles=6)
    env = RecordReplays(SB3VecEnv(batch), tmp_path)
    env.reset()
    for _ in range(6):
        env.step(np.ones((env.num_envs, 3), np.float32))
    replays = loaded(tmp_path)
    assert len(replays) == 2
    for replay in replays.values():
        assert_plays_again(replay)


def test_the_cloning_example_learns_to_steer_as_raider_does(capsys):
    network = clone_raider.main(replays=4, epochs=8, episodes=2)
    observations, actions = clone_raider.demonstrations(1, seed=0)
    error = (network(observations) - actions)[:, :2].square().mean()
    assert error < actions[:, :2].var() / 2
    assert len(re.findall("The margin of", capsys.readouterr().out)) == 2
