"""These run in BenchMARL's own environment."""

import json
import random
import shlex

import numpy as np
import pytest
import torch
from benchmarl.algorithms import IppoConfig, MappoConfig, QmixConfig
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import GruConfig, MlpConfig
from numpy.testing import assert_allclose, assert_equal
from torchrl.envs import ExplorationType, set_exploration_type

from baselines.examples import benchmarl_mappo
from bots_baselines.cli import main
from bots_env import Pool, UsageError, evaluate, friendly_v0, gatherers_v0
from bots_env.adapters.benchmarl import task, trained
from tests.manual import ROOT, run_page
from tests.reference import BOTS, SEED, SETTINGS, WORLDS, Reference
from tests.trainers.test_torchrl import acting, results

MLP = MlpConfig([16], torch.nn.Linear, torch.nn.Tanh)
SHORT = {"max_cycles": 22, "hold": 4, "bots": {"blue": "gatherer"}}


def experiment_of(game, algorithm, model, folder, **changes):
    config = ExperimentConfig.get_from_yaml()
    for kind in ("on_policy", "off_policy"):
        changes |= {f"{kind}_n_envs_per_worker": 4, f"{kind}_collected_frames_per_batch": 32}
    small = {
        "max_n_frames": 64,
        "on_policy_minibatch_size": 16,
        "on_policy_n_minibatch_iters": 1,
        "off_policy_n_optimizer_steps": 2,
        "off_policy_train_batch_size": 16,
        "off_policy_memory_size": 256,
        "evaluation_interval": 64,
        "evaluation_episodes": 2,
        "loggers": ["csv"],
        "render": False,
        "save_folder": str(folder),
    }
    vars(config).update(small | changes)
    return Experiment(game, algorithm.get_from_yaml(), model, 0, config, MLP)


def weights(experiment):
    return torch.cat([part.detach().ravel() for part in experiment.policy.parameters()])


@pytest.mark.parametrize(
    ("algorithm", "model"),
    [(MappoConfig, MLP), (IppoConfig, GruConfig.get_from_yaml()), (QmixConfig, MLP)],
    ids=["mappo", "ippo with a gru", "qmix"],
)
def test_an_algorithm_learns_and_its_policy_plays_as_in_benchmarl(algorithm, model, tmp_path):
    game = task("gatherers", **SHORT)
    experiment = experiment_of(game, algorithm, model, tmp_path, checkpoint_at_end=True)
    before = weights(experiment)
    experiment.run()
    assert weights(experiment).isfinite().all()
    assert not torch.equal(weights(experiment), before)

    env = experiment.env_func()
    env.set_seed(5)
    with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
        played = env.rollout(12, experiment.policy, break_when_any_done=False)
    (checkpoint,) = tmp_path.glob("*/checkpoints/*")
    for source in (experiment, checkpoint):
        policy = trained(env.batch.settings, source, deterministic=True)
        same = {
            "bots": SHORT["bots"] | {"red": policy},
            "continuous_actions": algorithm != QmixConfig,
        }
        seated = gatherers_v0.batch_env(4, state=True, **SHORT | same)
        seated.reset(5)
        states = np.stack([seated.step()[-1]["final_state"] for _ in range(12)], axis=1)
        assert_allclose(states, played["next", "state"], atol=1e-4)


@pytest.mark.parametrize(("hold", "continuous"), [(1, True), (4, False)])
def test_the_task_equals_the_parallel_environment_at_every_kind_of_end(hold, continuous):
    reference = Reference("same_step", hold, continuous)
    game = task("gatherers", bots=BOTS, hold=hold, **SETTINGS)
    env = game.get_env_fun(WORLDS, continuous, SEED, "cpu")()
    data = env.reset()
    for chosen, expected in reference.steps():
        step, data = env.step_and_maybe_reset(acting(data, chosen))
        assert_equal(results(step["next"]), tuple(expected))
    assert game.max_steps(env) == {1: 61, 4: 16}[hold]
    assert game.state_spec(env)["state"].shape == env.batch.state_space.shape
    assert game.observation_spec(env)["red", "observation"].shape == (5, 93)


def test_two_groups_learn_beside_a_pool_and_an_evaluation_is_rendered(tmp_path, monkeypatch):
    game = task("gatherers", max_cycles=4, stats=True, bots={"blue_0": Pool(["idle", "raider"])})
    experiment = experiment_of(game, MappoConfig, MLP, tmp_path, render=True, loggers=[])
    films = []
    monkeypatch.setattr(
        experiment.logger,
        "log_evaluation",
        lambda *_, video_frames, **__: films.append(video_frames),
    )
    experiment.run()
    assert films[0][0].shape == (700, 700, 3)
    settings = gatherers_v0.parallel_env().settings
    bots = {"red": trained(settings, experiment, "blue"), "blue_1": trained(settings, experiment)}
    assert evaluate("gatherers", bots, episodes=3, max_cycles=9).line_up["red_4"] == "mappo"
    with pytest.raises(UsageError, match="Did you mean 'blue'"):
        trained(settings, experiment, "blu")
    with pytest.raises(UsageError, match="another game"):
        trained(friendly_v0.parallel_env().settings, experiment)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"sihgt": 90}, "Did you mean 'sight'"),
        ({"max_cycles": None}, "max_cycles"),
        ({"num_worlds": 9}, "n_envs_per_worker"),
        ({"bots": {"red": "idle", "blue": "idle"}}, "every seat"),
    ],
)
def test_a_bad_task_is_refused_at_once(arguments, cause):
    with pytest.raises(UsageError, match=cause):
        task("gatherers", **arguments)


def test_the_examples_policy_goes_into_the_commands_and_its_run_is_left_alone(tmp_path, capsys):
    benchmarl_mappo.main(frames=256, worlds=4, episodes=2, folder=tmp_path / "my runs")
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    _, _, *arguments = shlex.split(capsys.readouterr().out.splitlines()[-1])
    arguments += ["--max-cycles", "9"]
    assert main(["evaluate", *arguments, "--episodes", "2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["line_up"]["red_0"] == "mappo"
    assert main(["watch", *arguments]) == 0
    assert "after 9 cycles" in capsys.readouterr().out
    assert files == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_the_manuals_code_for_benchmarl_runs(tmp_path, monkeypatch):
    assert run_page(ROOT / "docs/trainers.md", tmp_path, monkeypatch, benchmarl=True) > 0


def test_a_task_varies_its_bots_and_its_policy_plays_among_obstacles(tmp_path):
    with pytest.raises(UsageError, match="red_3 may be absent, but BenchMARL"):
        task("gatherers", vary={"n_red": [3]})
    game = task("gatherers", vary={"n_blue": [2, 3]}, **SHORT)
    experiment = experiment_of(game, MappoConfig, MLP, tmp_path)
    experiment.run()
    assert set(experiment.test_env.batch.world.drawn["n_blue"]) <= {2, 3}
    policy = trained(gatherers_v0.parallel_env(n_obstacles=2).settings, experiment)
    assert (
        evaluate("gatherers", {"red": policy}, episodes=2, max_cycles=9, n_obstacles=2).episodes
        == 2
    )


def test_a_curriculum_is_assigned_to_the_task(tmp_path):
    class Stages(Callback):
        def on_batch_collected(self, batch):
            seen.append(set(self.experiment.collector.env.batch.world.drawn["n_blue"]))
            self.experiment.task.vary = {"n_blue": [4]}

    seen, game = [], task("gatherers", vary={"n_blue": [2]}, **SHORT)
    experiment = experiment_of(game, MappoConfig, MLP, tmp_path)
    experiment.callbacks.append(stages := Stages())
    stages.experiment = experiment
    experiment.run()
    assert seen == [{2}, {4}]
    with pytest.raises(UsageError, match="red_1 may be absent"):
        experiment.task.vary = {"n_red": [1]}
    assert experiment.task.vary == {"n_blue": [4]}


def test_loading_a_checkpoint_leaves_the_global_generators_alone(tmp_path):
    game = task("gatherers", **SHORT)
    experiment_of(game, MappoConfig, MLP, tmp_path, checkpoint_at_end=True).run()

    def states():
        return random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()  # noqa: NPY002

    random.random()
    before = states()
    trained(gatherers_v0.parallel_env().settings, next(tmp_path.rglob("checkpoint_*.pt")))
    assert_equal(states(), before)
