"""The central critic, the blended rewards, the league and the start of `bots-env train`."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from pytest import approx  # noqa: PT013

from bots_baselines.cli import main
from bots_baselines.policy_file import PolicyFile
from bots_baselines.training import ppo
from bots_baselines.training.model import make_model
from bots_baselines.training.ppo import Coach
from bots_baselines.training.recipe import Recipe
from bots_env import GatherersGame, TagGame
from tests.trainers.test_train import SAMPLE, in_a_scratch_folder, saved, train  # noqa: F401

UNEVEN = [{"red_1": "raider"}, {"red": "idle", "red_0": None, "blue": "gatherer"}]


def uneven_model(**choices):
    """Its teams have 4, 5 and 1 learners."""
    model = make_model(GatherersGame(), UNEVEN, Recipe(worlds=4, rollout=6, **choices))
    torch.nn.init.normal_(model.policy.mlp_extractor.team_net[-1].weight)
    return model


def test_the_critic_sees_the_team_and_the_world_and_the_actor_sees_neither():
    model = uneven_model()
    rows = torch.from_numpy(model.env.reset())

    def outputs(change=None):
        changed = rows.clone()
        if change:
            changed[change] += 1
        with torch.no_grad():
            actions, values, _ = model.policy(changed, deterministic=True)
        return actions, values[:, 0]

    actions, values = outputs()
    for change, actors in (((5, slice(0, 93)), [5]), ((4, slice(93, -1)), [])):
        new_actions, new_values = outputs(change)
        assert (new_actions != actions).any(1).nonzero()[:, 0].tolist() == actors
        assert (new_values != values).nonzero()[:, 0].tolist() == [4, 5, 6, 7, 8]


def test_minibatches_have_every_row_once_and_each_with_its_team():
    model = uneven_model(rate=0)
    model.learn(1)
    buffer, seen = model.rollout_buffer, []
    for batch in buffer.get(30):
        values = model.policy.evaluate_actions(batch.observations, batch.actions)[0]
        assert values.detach()[:, 0].numpy() == approx(batch.old_values.numpy(), abs=1e-4)
        seen += batch.actions[:, 0].tolist()
    assert sorted(seen) == sorted(buffer.actions[..., 0].ravel().tolist())
    assert len(seen) == 6 * 2 * (9 + 1)


@pytest.mark.parametrize("memory", [0, 4])
@pytest.mark.parametrize("critic", ["central", "local"])
def test_at_a_time_limit_the_last_value_is_paid_once(critic, memory, monkeypatch):
    def start(coach):
        torch.nn.init.normal_(coach.model.policy.value_net.weight)
        coach.model.policy.value_net.bias.data.fill_(2)

    def step(coach):
        rewards, (rows, seen) = coach.locals["rewards"], coach.training_env.cut_short()
        due.append(rewards.copy())
        if len(rows):
            assert rows.tolist() == [*range(len(rewards))]
            assert not np.array_equal(seen, coach.locals["new_obs"])
            rest = (coach.locals["lstm_states"].pi, torch.zeros(len(rows))) if memory else ()
            last = coach.model.policy.predict_values(torch.tensor(seen), *rest).detach().numpy()
            due[-1] += 0.985 * last[:, 0]
        return original(coach)

    def check(coach):
        paid.append(coach.model.rollout_buffer.rewards.copy())

    due, paid, original = [], [], Coach._on_step
    for name, hook in [
        ("_on_training_start", start),
        ("_on_step", step),
        ("_on_rollout_end", check),
    ]:
        monkeypatch.setattr(Coach, name, hook)
    flags = f"--critic {critic} --memory {memory} --blue gatherer+learner --max-cycles 16"
    assert train(f"{flags} --decisions 200") == 0
    assert np.concatenate(paid) == approx(np.array(due), abs=1e-4)
    assert np.flatnonzero(np.abs(due).mean(axis=1) > 0.3).tolist() == [3, 7, 11, 15]


def test_a_league_takes_snapshots_and_keeps_them_over_a_resume():
    command = "--league raider,idle --league raider --snapshot-every 160 --decisions"
    assert train(f"{command} 400") == train(f"{command} 1600") == 0
    run, league = saved()["flags"], saved()["league"]
    assert (run["blue"], run["league"]) == ("league", ("raider", "idle", "raider"))
    assert [*league["snapshots"]] == [f"snapshot {160 * k:,}" for k in range(4, 10)]
    assert sum(each["episodes"] for each in league["standings"].values()) > 20
    first, *_, last = map(PolicyFile.from_bytes, league["snapshots"].values())
    assert not np.array_equal(first.weights[0], last.weights[0])


def test_a_league_resumes_from_a_checkpoint_that_has_that_updates_snapshot(monkeypatch):
    def interrupt(coach):
        if coach.model.num_timesteps > 160:
            raise KeyboardInterrupt

    command = "--league raider --snapshot-every 160 --decisions 400"
    with monkeypatch.context() as patch:
        patch.setattr(ppo, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(Coach, "_on_rollout_end", interrupt)
        assert train(command) == 130
    assert (saved()["decisions"], [*saved()["league"]["snapshots"]]) == (160, ["snapshot 160"])
    assert train(command) == 0
    assert [*saved()["league"]["snapshots"]] == ["snapshot 160", "snapshot 320"]


@pytest.mark.parametrize(("every", "taken"), [(160, 1), (161, 0), (1000, 0)])
def test_a_run_that_will_take_no_snapshot_says_so(every, taken, capsys):
    assert train(f"--league raider --snapshot-every {every} --decisions 240") == 0
    assert len(saved()["league"]["snapshots"]) == taken
    assert ("before a copy joins" in capsys.readouterr().err) == (not taken)
    assert train(f"--league raider --snapshot-every {every} --decisions 80") == 0
    assert "before a copy joins" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("game", "flags", "idle"),
    [
        ("gatherers", "--team-share 0.5 --n-red 1 --blue gatherer+learner", []),
        ("gatherers", "--team-share 0.5 --n-red 1", ["--team-share"]),
        ("gatherers", "--team-share 0.5 --n-red 1 --n-blue 1 --blue learner", ["--team-share"]),
        ("gatherers", "--league raider", []),
        ("gatherers", "--league raider --n-blue 0", ["--league"]),
        ("gatherers", "--fade 0 --sparse-share 0", []),
        ("gatherers", "--fade 100", []),
        ("gatherers", "--fade 100 --sparse-share 0", ["--fade"]),
        ("tag", "--fade 100 --team-share 0.5", []),
        ("tag", "--fade 100 --sparse-share 0.5", ["--fade", "--sparse-share"]),
    ],
)
def test_a_flag_is_reported_only_where_it_changes_nothing(game, flags, idle, capsys):
    assert train(f"{flags} --decisions 80", game) == 0
    assert re.findall(r"(\S+) has no effect", capsys.readouterr().err) == idle


def test_a_run_notices_that_its_start_has_changed_unless_it_has_replaced_it_itself(capsys):
    assert train("--decisions 80 --out a.npz") == train("--start a.npz --decisions 80") == 0
    for decisions in (240, 400):
        assert train(f"--start a.npz --out a.npz --overwrite --decisions {decisions}") == 0
    assert train("--start a.npz --decisions 160") == 2
    errors = capsys.readouterr().err
    assert "a.npz has changed since" in errors


def test_a_start_is_refused_over_a_checkpoint_of_version_1_or_replaces_it():
    command = ["train", "gatherers", "--worlds", "2", "--rollout", "4", "--decisions", "8"]
    assert main([*command, "--out", "a.npz"]) == 0
    shutil.copy(SAMPLE.with_name("checkpoint-v1.pt"), "policy.checkpoint.pt")
    assert main([*command, "--start", "a.npz"]) == 2
    assert main([*command, "--start", "a.npz", "--overwrite"]) == 0
    assert (saved()["flags"]["critic"], saved()["flags"]["hidden"]) == ("central", (128, 64))


@pytest.mark.parametrize(
    ("game", "flags"),
    [
        ("tag", "--agents learner,learner,league --league tagger"),
        ("gatherers", "--red learner,league --blue league+learner --league idle --critic local"),
        ("gatherers", "--red league --blue learner --league idle --vary n_red=1..5"),
    ],
)
def test_a_league_plays_the_seats_that_name_it(game, flags):
    assert train(f"{flags} --snapshot-every 100 --decisions 400", game) == 0
    assert saved()["league"]["snapshots"]


def test_a_start_is_kept_whole_until_it_is_trained_and_may_lack_obstacles():
    assert train("--decisions 80") == 0
    shutil.move("policy.npz", "first.npz")
    assert train("--start first.npz --rate 0 --n-obstacles 2 --decisions 80 --out next.npz") == 0
    first, then = (PolicyFile.from_bytes(Path(f).read_bytes()) for f in ("first.npz", "next.npz"))
    assert np.array_equal(then.weights[0], np.pad(first.weights[0], ((0, 15), (0, 0))))
    assert np.array_equal(then.biases[-1], first.biases[-1])
    assert then.spread == approx(first.spread)


@pytest.mark.parametrize(("critic", "size"), [("central", 0.01), ("local", 4 * 2 / 12)])
def test_only_a_central_critic_has_large_rewards_scaled_down(critic, size):
    env = make_model(TagGame(), [{}], Recipe(worlds=4, critic=critic)).env
    env.reset()
    rewards = [env.step(np.zeros((env.num_envs, 3), np.float32))[1] for _ in range(20)]
    assert np.abs(rewards).mean() == approx(size, rel=0.05)


def test_the_spread_stays_under_its_cap_against_a_bonus_that_would_raise_it():
    flags = "--entropy 1 --rate 0.05 --decisions 400"
    assert train(f"{flags} --out free.npz") == train(f"{flags} --max-spread 0.4") == 0
    free, capped = (PolicyFile.from_bytes(Path(f).read_bytes()) for f in ("free.npz", "policy.npz"))
    assert free.spread.min() > 0.7
    assert capped.spread == approx(0.4)


@pytest.mark.parametrize(
    ("game", "flags", "message"),
    [
        ("gatherers", "--league raider --blue gatherer", "The league has no seat"),
        ("tag", "--league tagger", "The league has no seat"),
        ("gatherers", "--league", "name one or more"),
        ("gatherers", "--league raidr", "Did you mean 'raider'"),
        ("gatherers", "--league tagger", "needs TagSettings"),
        ("gatherers", "--blue league", "Add --league"),
        ("gatherers", "--snapshot-every 5", "Add --league"),
        ("gatherers", "--start learned", "hidden layers of learned are 128 128"),
        ("gatherers", "--start raider", "No network ships as raider"),
        ("tag", f"--start {SAMPLE}", "plays bots/gatherers_v0"),
        ("couriers", "--told partner --league courier", "The league has no seat"),
        ("couriers", "--no-continuous-actions --max-spread 0.5", "no spread to cap"),
        (
            "couriers",
            "--no-continuous-actions --message-bits 8 --memory 1024 --hidden" + " 1024" * 8,
            "over 64 MiB",
        ),
    ],
)
def test_a_choice_that_cannot_take_effect_is_refused(game, flags, message, capsys):
    assert train(f"{flags} --decisions 80", game) == 2
    assert message in capsys.readouterr().err
    assert not [*Path().iterdir()]
