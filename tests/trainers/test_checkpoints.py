"""The samples are runs of the real trainers, each with an episode of that trainer's evaluation."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import bots_env
from bots_baselines.cli import main
from bots_env import CouriersSettings, GatherersSettings, PolicySpec, UsageError, couriers_v0
from bots_env.adapters.checkpoints import trained
from bots_env.adapters.epymarl import BotsEnv

RUNS = Path(__file__).parents[1] / "samples/runs-v1"
SETTINGS = CouriersSettings()


@pytest.fixture
def copy_of(tmp_path):
    def copy_of(name, **config):
        file = shutil.copytree(RUNS / name, tmp_path / name) / "bots_env.json"
        stored = json.loads(file.read_bytes())
        file.write_text(json.dumps(stored | {"config": stored["config"] | config}))
        return file.parent

    return copy_of


def act(policy, seen):
    return policy(seen, np.zeros((*seen.shape[:-1], policy.size), np.float32))[0]


@pytest.mark.parametrize("run", sorted(RUNS.iterdir()), ids=lambda run: run.name)
def test_a_checkpoint_acts_as_in_its_trainer_s_evaluation(run):
    policy, episode = trained(SETTINGS, run), dict(np.load(run / "episode.npz"))
    memory = np.zeros((1, 2, policy.size), np.float32)
    for k, (seen, expected) in enumerate(zip(*episode.values(), strict=True)):
        torch.manual_seed(k)
        actions, memory = policy(seen[None], memory)
        assert actions[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["iql-gru", "rmappo", "happo", "qmix"])
def test_in_a_seat_it_plays_the_episodes_that_it_would_in_the_trainer(name):
    policy, settings = trained(SETTINGS, RUNS / name, hold=4), {"n_agents": 2, "max_cycles": 40}
    env = BotsEnv("couriers", 0, hold=4, **settings)
    seated = couriers_v0.batch_env(1, bots={"agent": policy}, autoreset="disabled", **settings)
    for episode in range(2):
        seen, memory = env.reset()[0], np.zeros((2, policy.size), np.float32)
        seated.reset(None if episode else int(env.batch.world.seed[0]))
        for _ in range(env.episode_limit):
            actions, memory = policy(seen, memory)
            seen = env.step(actions)[0]
            for _ in range(4):
                seated.step()
            seated = pickle.loads(pickle.dumps(seated))
        assert np.array_equal(seated.world.positions, env.batch.world.positions)


def test_only_a_policy_with_memory_keeps_its_hold(copy_of):
    assert [trained(SETTINGS, RUNS / name).hold for name in ("qmix", "happo")] == [1, 4]
    assert trained(SETTINGS, copy_of("qmix", obs_last_action=True)).hold == 4


@pytest.mark.parametrize("name", ["qmix", "hasac"])
def test_a_seat_plays_as_the_agent_of_its_name_or_else_in_order(name):
    policy = trained(SETTINGS, RUNS / name, repeat=True)
    seen = np.random.default_rng(0).normal(size=(50, 1, 41)).astype(np.float32)
    both = act(policy, seen.repeat(2, axis=1))
    assert not np.array_equal(*both.T)
    for seats, roles in [([1], [1]), ([2, 3], [0, 1]), ([0, 1, 2, 3], [0, 1, 0, 1])]:
        seated = policy.seated([f"agent_{seat}" for seat in seats])
        assert np.array_equal(act(seated, seen.repeat(len(seats), axis=1)), both[:, roles])


def test_a_team_never_plays_with_the_networks_of_the_other_that_was_trained(copy_of):
    file = copy_of("hasac") / "bots_env.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"agents": ["red_0", "blue_0"]}))
    with pytest.raises(UsageError, match="for each of 1 agents"):
        trained(SETTINGS, file.parent).seated(["red_0", "red_1"])
    policy = trained(SETTINGS, file.parent, repeat=True)
    seen = np.random.default_rng(0).normal(size=(50, 1, 41)).astype(np.float32).repeat(2, axis=1)
    blues = act(policy.seated(["blue_0", "blue_1"]), seen)
    assert np.array_equal(blues, act(policy, seen)[:, [1, 1]])


def test_a_suite_names_the_task_that_has_too_many_seats():
    with pytest.raises(
        UsageError, match=r"task plain.* a network for each of 2 agents.*repeat=True"
    ):
        bots_env.suite("couriers", PolicySpec(trained, RUNS / "happo"), episodes=1)
    for policy in (
        PolicySpec(trained, RUNS / "happo", repeat=True),
        PolicySpec(trained, RUNS / "rmappo"),
    ):
        assert len(bots_env.suite("couriers", policy, episodes=1).tasks) == 7


@pytest.mark.parametrize("command", ["evaluate couriers --episodes 2", "watch couriers"])
def test_it_is_an_entry_of_a_line_up(command, tmp_path):
    folder = shutil.copytree(
        RUNS / "iql-gru", tmp_path / "iql_seed1_couriers_v0_2027-01-01 06:59:29.1"
    )
    entry = f'iql=bots_env.adapters.checkpoints:trained("{folder}")'
    assert main([*command.split(), "--n-agents", "2", "--max-cycles", "8", "--agents", entry]) == 0


def test_epymarl_s_last_step_is_played_unless_one_is_named(copy_of):
    run = copy_of("qmix")
    shutil.copytree(run / "20", run / "100")
    weights = torch.load(run / "20/agent.th")
    weights["fc2.bias"][7] = 1e9
    torch.save(weights, run / "100/agent.th")
    seen = np.zeros((1, 2, 41), np.float32)
    assert act(trained(SETTINGS, run), seen).tolist() == [[7, 7]]
    assert 7 not in act(trained(SETTINGS, run / "20"), seen)


def test_epymarl_s_evaluation_epsilon_is_kept_and_follows_from_the_seed(copy_of):
    policy, seen = (
        trained(SETTINGS, copy_of("vdn-alike", evaluation_epsilon=0.5)),
        np.ones((4000, 41)),
    )
    best = trained(SETTINGS, RUNS / "vdn-alike")(seen[0])
    first, again = (policy.act(seen, seen[:, :0], 5)[0] for _ in range(2))
    assert np.array_equal(first, again)
    assert np.mean(first == best) == pytest.approx(0.5 + 0.5 / 72, abs=0.03)


def test_what_it_cannot_play_is_refused(copy_of, tmp_path):
    run = copy_of("rmappo")
    file = run / "models/actor.pt"
    with pytest.raises(UsageError, match="trained on couriers_v0 with other parts"):
        trained(GatherersSettings(), run)
    with pytest.raises(UsageError, match=r"has no bots_env\.json"):
        trained(SETTINGS, tmp_path)
    torch.save(torch.load(file) | {"attention.weight": torch.zeros(8, 8)}, file)
    with pytest.raises(UsageError, match="has a layer attention"):
        trained(SETTINGS, run)
    torch.save({"rnn.norm.weight": torch.tensor([torch.nan])}, file)
    with pytest.raises(UsageError, match="has diverged"):
        trained(SETTINGS, run)
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(UsageError, match="is damaged"):
        trained(SETTINGS, run)
    (run / "bots_env.json").write_text('{"format_version": 2}')
    with pytest.raises(UsageError, match="its version is 2"):
        trained(SETTINGS, run)
