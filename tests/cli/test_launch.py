"""`bots-env launch`, on stand-ins with each trainer's entry points, which report what they get."""

import json
import subprocess
import sys
import textwrap

import pytest

COMMAND = "import sys; from bots_baselines.cli import main; sys.exit(main())"

TORCH = "from unittest.mock import MagicMock; import sys; sys.modules[__name__] = MagicMock()"

REPORT = """
    import json
    from unittest.mock import MagicMock

    def report(envs, evaluation, **more):
        start, other = envs.reset(), evaluation.reset()
        more["sizes"] = [part.shape for part in start]
        more["apart"] = bool((start[0][0] != other[0][0]).any())
        print("REPORT", json.dumps(more))
"""

CLONES = {
    "epymarl": {
        "src/runners/episode_runner.py": "",
        "src/sacred.py": "",
        "src/envs.py": "import smaclite, torch_scatter; REGISTRY = {}",
        "src/run.py": """
            import json, pathlib, envs
            from types import SimpleNamespace as Of

            r_REGISTRY = {"episode": lambda: Of(t_env=70)}
            le_REGISTRY = {"q": lambda: Of(save_models=lambda to: pathlib.Path(to, "a.th").touch())}

            def run_sequential(args, logger):
                r_REGISTRY[args.runner](), le_REGISTRY[args.learner]()
                env = envs.REGISTRY[args.env](**args.env_args, common_reward=args.common_reward)
                print("REPORT", json.dumps({**env.get_env_info(), "seed": args.env_args["seed"]}))
        """,
        "src/main.py": """
            import json, sys, types, run

            with open(sys.argv[1].removeprefix("--env-config=") + ".yaml") as file:
                args = types.SimpleNamespace(**json.load(file), reward_scalarisation="sum")
            vars(args).update(evaluate=False, local_results_path="results")
            args.runner, args.learner = "episode", "q"
            args.env_args["seed"], args.unique_token = 2, "qmix_seed2"
            run.run_sequential(args, None)
        """,
    },
    "on-policy": {
        "torch.py": TORCH,
        "reporting.py": REPORT,
        "onpolicy/config.py": """
            import argparse

            def get_config():
                parser = argparse.ArgumentParser()
                values = dict(algorithm_name="mappo", experiment_name="a", env_name="SMAC", seed=1,
                    n_rollout_threads=3, n_eval_rollout_threads=1, n_training_threads=1,
                    episode_length=10, num_env_steps=100)
                for name, value in values.items():
                    parser.add_argument(f"--{name}", default=value, type=type(value))
                parser.set_defaults(cuda=False, cuda_deterministic=True)
                for name in "use_wandb share_policy use_recurrent_policy".split():
                    parser.add_argument(f"--{name}", action="store_false")
                for name in "use_proper_time_limits use_render use_naive_recurrent_policy".split():
                    parser.add_argument(f"--{name}", action="store_true")
                return parser
        """,
        "onpolicy/runner/shared/smac_runner.py": """
            import wandb
            from reporting import MagicMock, report

            def SMACRunner(config):
                report(config["envs"], config["eval_envs"], **vars(config["all_args"]))
                return MagicMock()
        """,
    },
    "harl": {
        "yaml.py": "from json import loads as safe_load",
        "reporting.py": REPORT,
        **dict.fromkeys(
            [f"harl/configs/algos_cfgs/{name}.yaml" for name in ("happo", "haddpg")],
            json.dumps(
                {
                    "render": {"use_render": False},
                    "train": {"num_env_steps": 30, "episode_length": 10, "n_rollout_threads": 3},
                    "model": {"layers": [8], "gru": False, "act": "relu"},
                }
            ),
        ),
        "harl/utils/envs_tools.py": "",
        "harl/utils/configs_tools.py": "",
        "harl/common/base_logger.py": "BaseLogger = object",
        "harl/envs.py": "LOGGER_REGISTRY = {}",
        "harl/runners.py": """
            from harl.utils.envs_tools import make_eval_env, make_train_env
            from reporting import MagicMock, report

            def runner(args, algo_args, env_args):
                envs = make_train_env(args["env"], 1, 3, env_args)
                report(envs, make_eval_env(args["env"], 1, 3, env_args), **env_args)
                return MagicMock(envs=envs, run_dir="results/run")

            RUNNER_REGISTRY = {"happo": runner}
        """,
    },
}


@pytest.fixture
def launch(tmp_path):
    def launch(command):
        for name, code in CLONES[command.split()[0]].items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(code))
        words = [sys.executable, "-P", "-c", COMMAND, "launch", *command.split()]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
        if done.returncode:
            assert done.returncode == 2, done.stderr
            assert not (tmp_path / "results").exists()
            return done.stderr
        report, last = done.stdout.splitlines()[-2:]
        run = json.loads((tmp_path / last.split('"')[1] / "bots_env.json").read_bytes())
        return json.loads(report.removeprefix("REPORT")) | {"run": run}

    return launch


@pytest.mark.slow
def test_epymarl_gets_the_game_and_seeds_that_no_other_run_has(launch, tmp_path):
    got = launch("epymarl gatherers --scale 2 --hold 8 -- --config=qmix")
    assert (got["n_agents"], got["episode_limit"], got["seed"]) == (10, 125, 20_000)
    assert (got["run"]["hold"], got["run"]["settings"]["n_food"]) == (8, 20)
    assert (tmp_path / "results/models/qmix_seed2/70/a.th").exists()  # the last weights


@pytest.mark.slow
def test_on_policy_allows_for_time_limits_and_stays_offline(launch):
    got = launch("on-policy couriers")
    assert got["sizes"] == [[3, 4, 41], [3, 4, 109], [3, 4, 72]]
    assert (got["use_proper_time_limits"], got["apart"]) == (True, True)
    assert (got["use_wandb"], got["use_recurrent_policy"]) == (False, False)
    assert (
        launch("on-policy couriers -- --algorithm_name mappo --seed 2")["run"]["config"]["seed"]
        == 2
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "kind", "size"), [("", "EP", 109), ("--no-common-reward", "FP", 150)]
)
def test_harl_s_critic_reads_one_reward_only_if_all_have_it(launch, flag, kind, size):
    got = launch(f"harl couriers {flag} -- --layers [4,2] --gru true --act tanh")
    assert (got["state_type"], got["sizes"][1], got["apart"]) == (kind, [3, 4, size], True)
    assert got["run"]["config"]["model"] == {"layers": [4, 2], "gru": True, "act": "tanh"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("epymarl couriers", "--config=qmix"),
        ("epymarl tag -- --config=qmix", "add up to 0"),
        ("epymarl couriers -- --config=qmix with env_args.hold=2", "go before --"),
        ("on-policy couriers --continuous-actions", "only discrete"),
        ("on-policy gatherers --blue learner", "are opposed"),
        ("on-policy couriers -- --n_eval_rollout_threads 2", "mixes up"),
        ("on-policy couriers -- --algorithm_name mat", "no advantages"),
        ("on-policy couriers -- --sead 2", "unrecognized arguments"),
        ("on-policy couriers -- --use_render", "would not follow"),
        ("epymarl couriers -- --config=qmix with checkpoint_path=nowhere", "no folder nowhere"),
        ("harl couriers -- --num_env_steps 29", "under one rollout"),
        ("harl tag", "add up to 0"),
        ("harl couriers -- --algo haddpg", "needs --continuous-actions"),
        ("harl couriers -- --layer [2]", "unrecognized arguments"),
    ],
)
def test_what_a_trainer_cannot_do_rightly_is_refused_before_it_starts(launch, command, reason):
    assert reason in launch(command)


def test_it_says_where_to_run_it(run):
    assert "Run this in a clone of HARL" in run("launch harl couriers")[2]
    assert "Unknown trainer 'couriers'" in run("launch couriers")[2]
    assert "epymarl|on-policy|harl GAME" in run("launch --help")[1]
