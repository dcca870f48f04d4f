"""`trained` against BenchMARL's own evaluation. These run in BenchMARL's environment."""

import dataclasses
import pickle
import random

import numpy as np
import pytest
import torch
from benchmarl import algorithms, models
from benchmarl.experiment import Callback
from numpy.testing import assert_allclose, assert_equal
from torchrl.envs import ObservationNorm, UnsqueezeTransform

from bots_env import (
    GatherersGame,
    GatherersSettings,
    UsageError,
    evaluate,
    friendly_v0,
    gatherers_v0,
)
from bots_env.adapters.benchmarl import BotsTask, task, trained
from bots_env.authoring import ActionLayout
from bots_env.seeds import first_world_seed
from tests.released.golden import SAMPLES
from tests.trainers.test_benchmarl import MLP, SHORT, experiment_of, weights

SETTINGS = GatherersSettings()
SMALL = {"hidden_size": 4, "n_layers": 2, "mlp_num_cells": [8]}
GRU = dataclasses.replace(models.GruConfig.get_from_yaml(), **SMALL)
LSTM = dataclasses.replace(models.LstmConfig.get_from_yaml(), **SMALL)
GNN = models.GnnConfig.get_from_yaml()
MODELS = {
    "mlp": MLP,
    "gru": GRU,
    "lstm": LSTM,
    "gnn": GNN,
    "sequence": models.SequenceModelConfig([MLP, GNN, GRU, LSTM], [8, 8, 8]),
}
SAMPLING = ("Mappo", "Ippo", "Masac", "Isac")


def algorithm(name):
    return getattr(algorithms, f"{name}Config").get_from_yaml()


def untrained(model, folder, name="Ippo", **changes):
    return experiment_of(task("gatherers", **SHORT), algorithm(name), model, folder, **changes)


class Rollouts(Callback):
    def on_evaluation_end(self, rollouts):
        self.data = torch.stack(rollouts)


def own_evaluation(experiment, deterministic):
    experiment.callbacks.append(rollouts := Rollouts())
    experiment.config.evaluation_static = True
    experiment.config.evaluation_deterministic_actions = deterministic
    experiment.evaluate()
    return rollouts.data


def assert_plays_as(data, bots, **arguments):
    """Under continuous settings, though the policy's actions be discrete."""
    seated = gatherers_v0.batch_env(len(data), state=True, **SHORT | arguments | {"bots": bots})
    seated.reset(first_world_seed(0, "validation"))
    states = np.stack([seated.step()[-1]["final_state"] for _ in range(data.shape[1])], axis=1)
    assert_allclose(states, data["next", "state"], atol=1e-4)


def observations(seats, worlds=3):
    batch = gatherers_v0.batch_env(worlds, n_red=seats, n_blue=0)
    return batch.reset(0)[0]


def first_actions(policy, seen, seed=0):
    return policy.act(seen, np.zeros((*seen.shape[:2], policy.size), np.float32), seed)[0]


@pytest.mark.parametrize(
    ("name", "model", "continuous", "shared"),
    [
        ("Mappo", "mlp", True, True),
        ("Mappo", "sequence", False, True),
        ("Mappo", "gnn", True, False),
        ("Ippo", "gru", True, True),
        ("Ippo", "lstm", False, False),
        ("Ippo", "sequence", True, False),
        ("Maddpg", "gnn", True, True),
        ("Iddpg", "gru", True, False),
        ("Masac", "lstm", True, True),
        ("Masac", "mlp", False, False),
        ("Isac", "mlp", True, False),
        ("Isac", "gnn", False, True),
        ("Qmix", "mlp", False, True),
        ("Vdn", "gru", False, True),
        ("Iql", "lstm", False, False),
    ],
)
def test_a_policy_plays_as_in_benchmarls_evaluation(name, model, continuous, shared, tmp_path):
    changes = {"prefer_continuous_actions": continuous, "share_policy_params": shared}
    changes |= {"max_n_frames": 32, "checkpoint_at_end": True, "evaluation": False, "lr": 0.01}
    experiment = untrained(MODELS[model], tmp_path, name, **changes)
    before = weights(experiment)
    experiment.run()
    assert not torch.equal(weights(experiment), before)

    likeliest = own_evaluation(experiment, deterministic=True)
    for source in (experiment, *tmp_path.glob("*/checkpoints/*")):
        policy = trained(SETTINGS, source, deterministic=True, hold=4)
        assert_plays_as(likeliest, {"red": policy, "blue": "gatherer"})

    # The others have nothing to sample but the noise with which they explore.
    sampled = own_evaluation(experiment, deterministic=False) if name in SAMPLING else likeliest
    actions = first_actions(
        trained(SETTINGS, experiment), sampled["red", "observation"][:, 0].numpy()
    )
    assert_allclose(actions, sampled["red", "action"][:, 0], atol=1e-5)
    assert sampled["red", "action"].equal(likeliest["red", "action"]) == (name not in SAMPLING)


def test_each_group_of_an_ensemble_plays_as_in_benchmarls_evaluation(tmp_path):
    both = algorithms.EnsembleAlgorithmConfig({"red": algorithm("Isac"), "blue": algorithm("Iql")})
    model = models.EnsembleModelConfig({"red": GNN, "blue": GRU})
    game = task("gatherers", max_cycles=22, hold=4, n_blue=3)
    changes = {"max_n_frames": 32, "checkpoint_at_end": True}
    (experiment := experiment_of(game, both, model, tmp_path, **changes)).run()
    data, settings = own_evaluation(experiment, deterministic=True), GatherersSettings(n_blue=3)
    for source in (experiment, *tmp_path.glob("*/checkpoints/*")):
        bots = {team: trained(settings, source, team, True, hold=4) for team in ("red", "blue")}
        assert_plays_as(data, bots, n_blue=3)


@pytest.mark.parametrize(("config", "axes"), [(models.DeepsetsConfig, 1), (models.CnnConfig, 2)])
def test_models_for_sets_and_images_need_a_transform_and_are_refused(config, axes, tmp_path):
    model = config.get_from_yaml()
    model.cnn_kernel_sizes = 1
    for each in (model, models.SequenceModelConfig([MLP, model], [8])):
        with pytest.raises(ValueError, match=r"found no (set|image) inputs"):
            untrained(each, tmp_path)

    game = Reshaped(task("gatherers").game, SHORT)
    game.axes = axes
    experiment = experiment_of(game, algorithm("Iql"), model, tmp_path)
    with pytest.raises(UsageError, match=f"{experiment.model_name} .* UnsqueezeTransform"):
        trained(SETTINGS, experiment)


class Reshaped(BotsTask):
    def get_env_transforms(self, env):
        return [UnsqueezeTransform(-2, in_keys=[("red", "observation")]) for _ in range(self.axes)]


class Normalised(BotsTask):
    def get_env_transforms(self, env):
        return [ObservationNorm(0.5, 2.0, in_keys=[("red", "observation")])]


def test_a_policy_that_read_normalised_observations_is_refused(tmp_path):
    game = Normalised(task("gatherers").game, SHORT)
    with pytest.raises(UsageError, match="ObservationNorm"):
        trained(SETTINGS, experiment_of(game, algorithm("Ippo"), MLP, tmp_path))


@pytest.mark.parametrize("model", ["mlp", "gru", "lstm"])
def test_a_shared_network_plays_any_number_of_seats(model, tmp_path):
    policy = trained(SETTINGS, untrained(MODELS[model], tmp_path), deterministic=True)
    seen = observations(10)
    whole = np.hstack([first_actions(policy, five) for five in np.split(seen, 2, axis=1)])
    for seats in (1, 3, 7):
        assert_allclose(first_actions(policy, seen[:, -seats:]), whole[:, -seats:], atol=1e-6)


@pytest.mark.parametrize(
    ("model", "shared", "cause"),
    [("gnn", True, "Gnn"), ("sequence", True, "Gnn"), ("mlp", False, "a network for each")],
)
def test_a_policy_of_a_whole_group_plays_only_whole_groups(model, shared, cause, tmp_path):
    experiment = untrained(MODELS[model], tmp_path, share_policy_params=shared)

    def played(bots, **arguments):
        sizes = {name: size for name, size in arguments.items() if name != "vary"}
        made = [trained(GatherersSettings(**sizes), experiment, None, True) for _ in range(2)]
        seated = {key: made[k] for key, k in bots.items()}
        batch = gatherers_v0.batch_env(
            3, bots={"red": "idle", "blue": "idle"} | seated, **arguments
        )
        batch.reset(0)
        batch.step()
        return batch.state()

    assert_allclose(played({"red": 0, "blue": 0}), played({"red": 0, "blue": 1}), atol=1e-6)
    played({f"blue_{k}": 0 for k in range(2, 7)}, n_blue=7)
    for bots, sizes in [
        ({"red": 0}, {"n_red": 3}),
        ({"red": 0}, {"n_red": 10}),
        ({"red_1": 0}, {}),
        ({"red": 0, "blue": 0}, {"n_red": 3, "n_blue": 2}),
    ]:
        with pytest.raises(UsageError, match=f"{cause}.* 5 seats"):
            played(bots, **sizes)
    if shared:
        with pytest.raises(UsageError, match=r"Gnn.*cannot vary"):
            played({"red": 0}, vary={"n_red": [3]})


def test_a_discrete_policy_scores_the_same_under_continuous_settings(tmp_path):
    game = task("friendly", max_cycles=40)
    experiment = experiment_of(
        game, algorithm("Ippo"), MLP, tmp_path, prefer_continuous_actions=False
    )

    def states(continuous):
        settings = friendly_v0.parallel_env(continuous_actions=continuous).settings
        bots = dict.fromkeys(settings.teams, trained(settings, experiment))
        batch = friendly_v0.batch_env(4, bots=bots, continuous_actions=continuous, stats=True)
        batch.reset(0)
        for _ in range(60):
            batch.step()
        return batch.state(), evaluate(
            "friendly", bots, episodes=4, max_cycles=60, continuous_actions=continuous
        ).payoff

    assert_equal(states(True), states(False))


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShoutingSettings(GatherersSettings):
    @property
    def action_layout(self):
        return ActionLayout(("shout",))


class Shouting(GatherersGame):
    settings_type = ShoutingSettings


def test_a_policy_plays_a_game_with_a_wider_action(tmp_path):
    experiment = experiment_of(task(Shouting, **SHORT), algorithm("Ippo"), GRU, tmp_path)
    data = own_evaluation(experiment, deterministic=True)
    policy = trained(ShoutingSettings(), experiment, deterministic=True)
    actions = first_actions(policy, data["red", "observation"][:, 0].numpy())
    assert actions.shape == (2, 5, 4)
    assert_allclose(actions, data["red", "action"][:, 0], atol=1e-5)
    assert evaluate(Shouting, {"red": policy}, episodes=2, max_cycles=9).episodes == 2


@pytest.mark.parametrize("continuous", [True, False])
def test_a_policy_of_couriers_speaks_as_in_its_own_evaluation(continuous, tmp_path):
    made = task("couriers", continuous_actions=continuous, max_cycles=8)
    experiment = experiment_of(made, algorithm("Mappo"), GRU, tmp_path)
    data = own_evaluation(experiment, deterministic=True)
    assert data["next", "agent", "observation"][..., -2:].abs().min() == 1
    policy = trained(made.settings(), experiment, deterministic=True)
    actions = first_actions(policy, data["agent", "observation"][:, 0].numpy())
    assert_allclose(actions, data["agent", "action"][:, 0], atol=1e-5)
    assert evaluate("couriers", {"agent": policy}, episodes=2, max_cycles=9).episodes == 2


def test_only_a_policy_with_memory_keeps_its_tasks_hold(tmp_path):
    for model, usual in [(MLP, 1), (GRU, 4)]:
        experiment = untrained(model, tmp_path)
        assert trained(SETTINGS, experiment).hold == usual
        assert trained(SETTINGS, experiment, hold=2).hold == 2
    with pytest.raises(UsageError, match="hold"):
        trained(SETTINGS, experiment, hold=0)


class Normalising(torch.nn.Module):
    def __init__(self, in_channels, out_channels, aggr):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(in_channels)
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index):
        return self.linear(self.norm(x))


def test_playing_and_loading_leave_the_generators_and_the_networks_alone(tmp_path):
    experiment = untrained(dataclasses.replace(GNN, gnn_class=Normalising), tmp_path)
    (tmp_path / "other").mkdir()
    untrained(MLP, tmp_path / "other", checkpoint_at_end=True, evaluation=False).run()

    def states():
        numbers = [part.detach().numpy().copy() for part in experiment.policy.buffers()]
        modes = [part.training for part in experiment.policy.modules()]
        generators = random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()  # noqa: NPY002
        return numbers, modes, generators

    def played(policy):
        batch = gatherers_v0.batch_env(2, bots={"red": policy, "blue": "idle"})
        batch.reset(0)
        batch.step()
        return batch.state()

    random.random()
    before = states()
    for source in (experiment, next(tmp_path.rglob("checkpoint_*.pt"))):
        policy = trained(SETTINGS, source)
        assert_equal(played(policy), played(pickle.loads(pickle.dumps(policy))))
    assert_equal(states(), before)
    policy, seen = trained(SETTINGS, experiment, deterministic=True), observations(5)
    assert_allclose(policy(seen)[:1], policy(seen[:1]), atol=1e-6)


def test_a_policy_finds_its_observation_by_name(tmp_path):
    experiment = untrained(MLP, tmp_path)
    policy = trained(GatherersSettings(n_obstacles=2), experiment)
    assert policy.observed == SETTINGS.layout.slices
    result = evaluate("gatherers", {"red": policy}, episodes=2, max_cycles=9, n_obstacles=2)
    assert result.episodes == 2
    with pytest.raises(UsageError, match="another game"):
        trained(friendly_v0.parallel_env().settings, experiment)

    game = task("gatherers", n_obstacles=2, **SHORT)
    among = experiment_of(game, algorithm("Ippo"), MLP, tmp_path)
    policy = trained(GatherersSettings(n_obstacles=2), among)
    with pytest.raises(UsageError, match="observes obstacles"):
        evaluate("gatherers", {"red": policy}, episodes=2)


def test_a_policy_that_the_release_pickled_in_mid_hold_plays_on():
    stored, expected = pickle.loads((SAMPLES / "benchmarl-v1/seated.pickle").read_bytes())
    batch = pickle.loads(stored)
    for _ in range(12):
        batch.step()
    assert_allclose(batch.state(), expected, atol=1e-5)
