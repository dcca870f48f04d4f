"""These run in BenchMARL's own environment."""

import json
import pickle
import shlex
import shutil

import pytest
import torch
from benchmarl.algorithms import MappoConfig
from benchmarl.benchmark import Benchmark
from benchmarl.eval_results import load_and_merge_json_dicts
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from numpy.testing import assert_equal

from baselines.examples import benchmarl_mappo
from bots_baselines.cli import main
from bots_env import Between, Pool, UsageError, evaluate, gatherers_v0
from bots_env.adapters.benchmarl import task, trained
from bots_env.adapters.torch import torch_policy
from bots_env.seeds import first_world_seed
from tests.manual import ROOT, run_page
from tests.reference import BOTS, SEED, SETTINGS, WORLDS, Reference
from tests.released.golden import QUICK_WINS, SAMPLES
from tests.trainers.test_torchrl import acting, results

MAPPO = MappoConfig.get_from_yaml()
MLP = MlpConfig([16], torch.nn.Linear, torch.nn.Tanh)
SHORT = {"max_cycles": 22, "hold": 4, "bots": {"blue": "gatherer"}}


def config_of(folder, **changes):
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
    return config


def experiment_of(game, algorithm, model, folder, seed=0, callbacks=None, **changes):
    return Experiment(game, algorithm, model, seed, config_of(folder, **changes), MLP, callbacks)


def weights(experiment):
    return torch.cat([part.detach().ravel() for part in experiment.policy.parameters()])


@pytest.mark.parametrize(("hold", "continuous"), [(1, True), (4, False)])
def test_the_task_equals_the_parallel_environment_at_every_kind_of_end(hold, continuous):
    reference = Reference("same_step", hold, continuous)
    game = task("gatherers", bots=BOTS, hold=hold, **SETTINGS)
    env = game.get_env_fun(WORLDS, continuous, None, "cpu")()
    data = env.reset(seed=SEED)
    for chosen, expected in reference.steps():
        step, data = env.step_and_maybe_reset(acting(data, chosen))
        assert_equal(results(step["next"]), tuple(expected))
    assert game.max_steps(env) == {1: 61, 4: 16}[hold]
    assert game.state_spec(env)["state"].shape == env.batch.state_space.shape
    assert game.observation_spec(env)["red", "observation"].shape == (5, 93)


def test_two_groups_learn_beside_a_pool_and_an_evaluation_is_rendered(tmp_path, monkeypatch):
    game = task("gatherers", max_cycles=4, stats=True, bots={"blue_0": Pool(["idle", "raider"])})
    experiment = experiment_of(game, MAPPO, MLP, tmp_path, render=True, loggers=[])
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


def test_a_task_varies_its_bots_but_not_its_agents(tmp_path):
    with pytest.raises(UsageError, match="red_3 may be absent, but BenchMARL"):
        task("gatherers", vary={"n_red": [3]})
    game = task("gatherers", vary={"n_blue": [2, 3]}, **SHORT)
    experiment = experiment_of(game, MAPPO, MLP, tmp_path)
    experiment.run()
    assert set(experiment.test_env.batch.world.drawn["n_blue"]) <= {2, 3}


class Starts(Callback):
    """The first state of each world, in training and in evaluation."""

    def on_setup(self):
        self.states = []

    def on_batch_collected(self, batch):
        self.states += map(tuple, batch["state"][:, 0].tolist())

    def on_evaluation_end(self, rollouts):
        self.states += [tuple(data["state"][0].tolist()) for data in rollouts]


@pytest.mark.parametrize("static", [False, True])
def test_no_two_seeds_nor_training_and_evaluation_share_a_start(static, tmp_path):
    def starts(seed):
        changes = {"max_n_frames": 32, "evaluation_static": static}
        experiment_of(game, MAPPO, MLP, tmp_path, seed, [seen := Starts()], **changes).run()
        return seen.states

    game = task("gatherers", **SHORT)
    first, second, again = map(starts, (0, 1, 0))
    assert len({*first, *second}) == 2 * (4 + 2)
    assert again == first


def test_a_benchmark_keeps_the_results_of_each_task_and_seed(tmp_path):
    tasks = [task("gatherers", n_blue=count, **SHORT) for count in (1, 2)]
    Benchmark([MAPPO], MLP, tasks, {0, 1}, config_of(tmp_path, max_n_frames=32)).run_sequential()
    merged = load_and_merge_json_dicts(list(tmp_path.glob("*/*.json")))["bots"]
    runs = {name: set(results["mappo"]) for name, results in merged.items()}
    assert runs == {each.name: {"seed_0", "seed_1"} for each in tasks}
    assert len(runs) == 2


def against_network(seed):
    torch.manual_seed(seed)
    return task("gatherers", bots={"blue": Pool(["idle", torch_policy(torch.nn.Linear(93, 3))])})


def test_tasks_have_one_name_only_if_they_are_one_task():
    changed, varied = task("gatherers"), task("gatherers")
    changed.config["sight"], varied.vary = 50, {"sight": [50]}
    tasks = [task("gatherers"), task("gatherers", hold=2), changed, varied]
    tasks += [task("gatherers", bots={"blue": name}) for name in ("idle", "raider")]
    tasks += map(against_network, (0, 1))
    assert len({each.name for each in tasks}) == len(tasks)
    assert task("gatherers", sight=50.0, hold=1, threads=1, bots=None).name == changed.name
    assert against_network(1).name == (name := tasks[-1].name)
    tasks[-1].config["bots"]["blue"].weights = [1, 2]  # as a callback would, in the first run
    assert pickle.loads(pickle.dumps(tasks[-1])).name == name


class Stages(Callback):
    """After the first batch, it moves on to four opponents."""

    def __init__(self, game=None):
        self.game, self.seen = game, []

    def on_batch_collected(self, batch):
        self.seen.append(set(self.experiment.collector.env.batch.world.drawn["n_blue"]))
        if self.experiment.n_iters_performed == 0:
            game = self.game or self.experiment.task
            game.vary |= {"n_blue": [4], "sight": Between(50, 60)}


@pytest.mark.parametrize("through_original", [False, True])
def test_a_curriculum_stays_in_its_own_run(through_original, tmp_path):
    game = task("gatherers", vary={"n_blue": [2]}, **SHORT)
    name, stages = game.name, [Stages(game if through_original else None) for _ in range(3)]
    first, second = (experiment_of(game, MAPPO, MLP, tmp_path, k, [stages[k]]) for k in (0, 1))
    first.run()
    second.run()
    experiment_of(game, MAPPO, MLP, tmp_path, 2, [stages[2]]).run()
    assert [each.seen for each in stages] == [[{2}, {4}]] * 3
    assert set(first.test_env.batch.world.drawn["n_blue"]) == {4}
    assert (game.vary, game.name, first.task.name) == ({"n_blue": [2]}, name, name)
    with pytest.raises(UsageError, match="red_1 may be absent"):
        first.task.vary = {"n_red": [1]}
    assert first.task.vary == {"n_blue": [4], "sight": Between(50, 60)}


def test_outside_a_run_an_assignment_reaches_the_tasks_experiments(tmp_path):
    game = task("gatherers", **SHORT)
    experiment = experiment_of(game, MAPPO, MLP, tmp_path)
    game.vary = {"n_blue": [3]}
    assert experiment.task.vary == {"n_blue": [3]}
    assert experiment.test_env.batch.vary == experiment.collector.env.batch.vary == {"n_blue": (3,)}


def test_a_resumed_run_has_its_curriculum_its_name_and_new_starts(tmp_path):
    def game(first):
        return task("gatherers", vary={"n_blue": [first]}, **SHORT)

    changes = {"max_n_frames": 32, "checkpoint_at_end": True, "evaluation": False}
    run = experiment_of(game(2), MAPPO, MLP, tmp_path, 0, [Stages()], **changes)
    run.run()
    (checkpoint,) = map(str, tmp_path.glob("*/checkpoints/*"))
    reloaded = Experiment.reload_from_file(checkpoint, {"max_n_frames": 64})
    restored = experiment_of(game(2), MAPPO, MLP, tmp_path, 0, [Stages()], restore_file=checkpoint)
    for resumed in (reloaded, restored):
        worlds = resumed.collector.env.batch.world
        assert set(worlds.drawn["n_blue"]) == {4}
        assert not {*worlds.seed} & {*range(first := first_world_seed(0, "training"), first + 4)}
        resumed.run()
        assert resumed.callbacks[0].seen == [{4}]
        assert (resumed.task.vary, resumed.task_name) == (run.task.vary, run.task_name)
        assert resumed.test_env.batch.settings == run.test_env.batch.settings
    other = experiment_of(game(3), MAPPO, MLP, tmp_path, restore_file=checkpoint)
    assert other.task.vary == {"n_blue": [3]}


def test_a_checkpoint_of_the_release_resumes_under_its_rules(tmp_path):
    def rules(experiment):
        batches = experiment.test_env.batch, experiment.collector.env.batch
        return {(batch.settings.reward, batch.settings.blocked_drop) for batch in batches}

    folder = shutil.copytree(SAMPLES / "benchmarl-v1", tmp_path / "run")
    old = pickle.loads((folder / "config.pkl").read_bytes())
    assert (old.name, old.settings().reward) == ("gatherers_v0", "dense")
    first, second = (str(folder / f"checkpoints/checkpoint_{n}.pt") for n in (16, 32))
    run = Experiment.reload_from_file(first, {"max_n_frames": 32})
    assert (rules(run), run.task_name) == ({("dense", "hold")}, "gatherers_v0")
    run.run()
    assert rules(Experiment.reload_from_file(second)) == {("dense", "hold")}

    game = task("gatherers", **SHORT)  # as when the script is run again, with a restore_file
    for run.config.restore_file in (first, second):
        parts = run.algorithm_config, run.model_config, 0, run.config, run.critic_model_config
        resumed = Experiment(game, *parts)
        assert rules(resumed) == {("dense", "hold")}
        assert resumed.task_name != game.name
    assert rules(Experiment.reload_from_file(first)) == {("dense", "hold")}
    assert game.settings().reward == "net"


class Ends(Callback):
    def on_batch_collected(self, batch):
        self.collected = batch["next"][batch["next", "done"][..., 0]]

    def on_evaluation_end(self, rollouts):
        self.evaluated = rollouts  # which BenchMARL's logger has cut at their first ends


def test_the_curves_have_the_margin_at_the_end_of_each_episode(tmp_path):
    game = task("gatherers", bots={"blue": "raider"}, hold=8, **QUICK_WINS | {"max_cycles": 61})
    changes = {"max_n_frames": 32, "evaluation_episodes": 12}
    experiment_of(game, MAPPO, MLP, tmp_path, 0, [ends := Ends()], **changes).run()
    evaluated, collected = ends.evaluated, ends.collected["red", "info", "margin"]
    margins = [data["next", "red", "info", "margin"][-1, 0].item() for data in evaluated]
    assert len(set(map(len, evaluated))) > 1
    assert any(margins)

    def curve(name):
        return float(next(tmp_path.rglob(f"{name}.csv")).read_text("utf-8").split(",")[1])

    assert curve("eval_red_final_margin") == pytest.approx(sum(margins) / 12)
    assert curve("collection_red_final_margin") == pytest.approx(collected.float().mean().item())
    stored = json.loads(next(tmp_path.glob("*/*.json")).read_text("utf-8"))
    assert stored["bots"][game.name]["mappo"]["seed_0"]["step_0"]["red_final_margin"] == margins
