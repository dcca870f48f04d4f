"""`bots-env train` with memory, messages and discrete actions, and the table of its curve."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from pytest import approx  # noqa: PT013
from sb3_contrib import RecurrentPPO
from scipy import stats

import bots_env
from bots_baselines import Learned
from bots_baselines.policy_file import PolicyFile
from bots_baselines.training.model import export, make_model
from bots_baselines.training.ppo import Coach
from bots_baselines.training.recipe import Recipe
from bots_env import CouriersGame, GatherersGame
from tests.trainers.test_train import (  # noqa: F401
    SAMPLE,
    contents,
    in_a_scratch_folder,
    saved,
    train,
)
from tests.trainers.test_train_choices import UNEVEN

DISCRETE = "--no-continuous-actions"
KINDS = ["", "--memory 4", DISCRETE, f"--memory 4 {DISCRETE} --critic local"]


def written(name="policy.npz"):
    return PolicyFile.from_bytes(Path(name).read_bytes())


def lively_model(game, **choices):
    """An untrained one, whose actions depend strongly on what it sees and remembers."""
    model = make_model(game, [{}], Recipe(worlds=2, **choices))
    with torch.no_grad():
        model.policy.action_net.weight *= 100 if game.settings.continuous_actions else 400
        if game.settings.continuous_actions:
            model.policy.log_std[:] = -30
    export(model, game).save("policy.npz")
    return model


@pytest.mark.parametrize("memory", [0, 20])
@pytest.mark.parametrize("critic", ["central", "local"])
@pytest.mark.parametrize(
    "game", [GatherersGame(max_cycles=40), CouriersGame(max_cycles=40, message_bits=3)]
)
def test_a_seated_policy_plays_each_episode_as_the_torch_model_does(game, critic, memory):
    model, hold = lively_model(game, critic=critic, memory=memory, hold=3), 3 if memory else 1
    batch = bots_env.BatchEnv(game, 2, bots=dict.fromkeys(game.settings.teams, "policy.npz"))
    batch.reset(seed=0)
    rows, state, sizes = model.env.reset(), model._last_lstm_states if memory else None, []
    for step in range(79):
        if step % 40 % hold == 0:
            rows[:, : game.settings.layout.size] = batch.observe_all().reshape(len(rows), -1)
            with torch.no_grad():
                if memory:
                    starts = torch.full([len(rows)], float(step % 40 == 0))
                    expected, *_, state = model.policy(torch.tensor(rows), state, starts, True)
                else:
                    expected, *_ = model.policy(torch.tensor(rows), True)
        batch.step()
        if step != 39:  # when the worlds restart
            actions = batch.simulation.worlds.actions.reshape(expected.shape)
            acts = actions.any(axis=1)  # the rules zero the action of one that is stunned
            assert actions[acts] == approx(expected.clip(-1, 1).numpy()[acts], abs=1e-5)
            assert acts.mean() > 0.7
            sizes.append(np.abs(actions).mean())
    assert 0.05 < np.mean(sizes) < 0.9


@pytest.mark.parametrize("memory", [0, 8])
def test_a_discrete_policy_draws_with_the_torch_models_chances(memory):
    game = CouriersGame(continuous_actions=False)
    model = lively_model(game, critic="local", memory=memory, hold=1)
    policy, state = Learned(game.settings, seed=0, file="policy.npz"), None
    for row in torch.tensor(model.env.reset()[:3, None]):
        drawn = policy(row.expand(20_000, -1).numpy())
        if memory:
            state = state or (torch.zeros(1, 1, memory),) * 2
            row, state = model.policy._with_memory(row, state, torch.zeros(1))
        logits = model.policy.action_net(model.policy.mlp_extractor.forward_actor(row))
        chances = logits.double().softmax(1).detach().numpy()[0]
        counts = np.bincount(drawn, minlength=72)
        assert stats.chisquare(counts, 20_000 * chances).pvalue > 0.001
        assert stats.chisquare(counts).pvalue < 1e-9


@pytest.mark.parametrize("critic", ["central", "local"])
def test_recurrent_minibatches_replay_the_rollout_through_restarts(critic):
    recipe = Recipe(worlds=6, rollout=6, rate=0, memory=5, critic=critic)
    model = make_model(GatherersGame(max_cycles=16), UNEVEN, recipe)
    assert isinstance(model, RecurrentPPO)
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    model.learn(3 * 6 * model.n_envs)  # the third begins with an episode, and the second within one
    for _ in range(2):
        buffer, seen = model.rollout_buffer, []
        assert buffer.episode_starts[1:].any()
        for batch in buffer.get(60):
            values, chances, _ = model.policy.evaluate_actions(
                batch.observations, batch.actions, batch.lstm_states, batch.episode_starts
            )
            torch.testing.assert_close(values[:, 0], batch.old_values, atol=1e-3, rtol=1e-4)
            torch.testing.assert_close(chances, batch.old_log_prob, atol=1e-3, rtol=1e-4)
            seen += batch.actions[:, 0].tolist()
        assert sorted(seen) == sorted(buffer.actions[..., 0].ravel().tolist())
        model.learn(1, reset_num_timesteps=False)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_has_a_league_resumes_and_plays(kind):
    flags = f"{kind} --hold 2 --agents learner,league --league courier --snapshot-every 32"
    assert train(f"{flags} --decisions 64", "couriers") == 0
    before = saved()
    assert train("--decisions 128", "couriers") == 0
    assert (saved()["flags"], saved()["decisions"]) == (before["flags"], 128)
    assert saved()["curve"][0]["seconds"] == before["curve"][0]["seconds"]
    for file in (written(), *map(PolicyFile.from_bytes, saved()["league"]["snapshots"].values())):
        assert (file.memory, file.spread is None) == (4 * ("memory" in kind), DISCRETE in kind)
        assert (file.actions.extras, file.hold) == (("say_0", "say_1"), 2)
    result = bots_env.evaluate("couriers", {"agent": "policy.npz"}, episodes=2, max_cycles=20)
    assert result.holds == {"policy.npz": 2 if "memory" in kind else 1}


@pytest.mark.parametrize("kind", KINDS)
def test_a_start_of_each_kind_is_kept_whole_and_may_gain_messages(kind):
    assert train(f"{kind} --hold 2 --decisions 80 --out first.npz") == 0
    flags = f"--start first.npz --rate 0 --decisions 80 {DISCRETE * (DISCRETE in kind)}"
    assert train(flags) == train(f"{flags} --message-bits 1 --out talks.npz") == 0
    first, same, talks = map(written, ("first.npz", "policy.npz", "talks.npz"))
    assert same.arrays.keys() == first.arrays.keys()
    assert all(same.arrays[name] == approx(array) for name, array in first.arrays.items())
    assert same.hold == (2 if "memory" in kind else 4)
    game = GatherersGame(message_bits=1, continuous_actions=DISCRETE not in kind)
    seen = np.random.default_rng(0).uniform(-1, 1, (50, 96))
    old, new = (Learned.of(file, game.settings, "it") for file in (first, talks))
    if DISCRETE in kind:
        assert np.array_equal(talks.weights[-1][:, 18:], first.weights[-1])
    else:
        old._network.spread[:] = new._network.spread[:] = 0
        assert new(seen) == approx(old(seen), abs=1e-6)
    assert np.array_equal(np.delete(talks.weights[0], [93, 94, 95], 0), first.weights[0])


def test_a_start_without_memory_may_gain_one_which_at_first_changes_nothing():
    assert train(f"--start {SAMPLE} --hidden 4 --memory 3 --rate 0 --decisions 80") == 0
    expected = np.pad(written(SAMPLE).weights[0], ((0, 3), (0, 0)))
    assert (written().memory, np.array_equal(written().weights[0], expected)) == (3, True)


@pytest.mark.parametrize(
    ("first", "then", "message"),
    [
        ("--memory 4", "--memory 8", "has a memory of 4; leave out --memory"),
        ("--memory 4", "--memory 0", "has a memory of 4"),
        (DISCRETE, "", f"has discrete actions; add {DISCRETE}"),
        ("", DISCRETE, f"has continuous actions; leave out {DISCRETE}"),
        ("", "--message-bits 3", "needs message_bits=2, and this environment has 3"),
        ("", "--message-bits 0", "needs message_bits=2, and this environment has 0"),
    ],
)
def test_a_start_of_another_kind_is_refused_with_the_reason(first, then, message, capsys):
    assert train(f"{first} --decisions 1 --out first.npz", "couriers") == 0
    assert train(f"{then} --start first.npz --decisions 1", "couriers") == 2
    assert message in capsys.readouterr().err


def test_a_checkpoint_from_before_memory_is_not_resumed_with_one(capsys):
    shutil.copy(SAMPLE.with_name("checkpoint-v2.pt"), "policy.checkpoint.pt")
    assert train("--memory 4 --decisions 480") == 2
    assert "memory=0, not 4" in capsys.readouterr().err


def test_a_resumed_run_keeps_its_hold_and_not_that_of_its_start():
    assert train("--memory 4 --decisions 80 --out first.npz") == 0
    assert train("--start first.npz --hold 2 --decisions 80") == train("--decisions 160") == 0
    assert (saved()["flags"]["hold"], written().hold) == (2, 2)


def test_a_curve_may_gain_a_column_when_it_is_resumed():
    assert train("--decisions 64", "couriers") == 0
    stored = saved()
    del stored["curve"][0]["accuracy"]
    torch.save(stored, "policy.checkpoint.pt")
    Path("policy.png").unlink()
    assert train("--decisions 128", "couriers") == train("--decisions 192", "couriers") == 0
    header, *rows = Path("policy.csv").read_text("utf-8").splitlines()
    assert ("accuracy" in header, len(rows)) == (True, 3)


def test_a_version_3_checkpoint_resumes_with_its_memory_and_league():
    shutil.copy(SAMPLE.with_name("checkpoint-v3.pt"), "policy.checkpoint.pt")
    before = saved()
    assert train("--decisions 192", "couriers") == 0
    assert (saved()["flags"], saved()["decisions"], written().memory) == (before["flags"], 192, 3)
    assert before["league"]["snapshots"].keys() < saved()["league"]["snapshots"].keys()


def test_a_game_with_extras_of_its_own_is_trained_to_choose_them():
    game = "tests.trainers.test_networks_as_bots:Shouting"
    assert train("--decisions 80", game) == 0
    assert (written().actions.extras, written().spread.shape) == (("shout",), (4,))


@pytest.mark.parametrize(
    ("flags", "agents", "team_share"),
    [
        ("", "learner", 0),
        ("--told partner", "learner+learner,courier,learner,courier", 0.8),
        ("--told partner --n-agents 2 --team-share 0.5", "learner+learner,courier", 0.5),
        ("--told partner --agents learner", "learner", 0.8),
        ("--told partner --message-bits 0", "learner", 0),
        ("--told partner --message-noise 0.5", "learner", 0),
        ("--told partner --vary message_noise=0.5", "learner", 0),
        ("--n-agents 2 --vary told=partner message_noise=0..0.5", "learner+learner,courier", 0.8),
    ],
)
def test_the_script_teaches_only_where_a_language_is_needed(flags, agents, team_share, caplog):
    assert train(f"{flags} --decisions 1", "couriers") == 0
    run = saved()["flags"]
    assert (run["agent"], run["team_share"], run["sparse_share"]) == (agents, team_share, 0)
    assert ("from scratch, add --agents learner" in caplog.text) == ("courier" in agents)


def table():
    with Path("policy.csv").open(newline="") as file:
        return [{name: float(text) for name, text in row.items()} for row in csv.DictReader(file)]


def test_the_table_is_written_as_training_goes_and_is_whole_after_a_resume(monkeypatch):
    def interrupt(coach):
        lengths.append(len(table()) if Path("policy.csv").exists() else 0)
        if coach.model.num_timesteps >= 400:
            raise KeyboardInterrupt

    lengths = []
    with monkeypatch.context() as patch:
        patch.setattr(Coach, "_on_rollout_end", interrupt)
        assert train("--decisions 800") == 130
    assert (lengths, len(saved()["curve"])) == ([0, 1, 2, 3, 4], 1)
    assert train("--decisions 800") == 0
    assert table() == saved()["curve"]
    assert [point["decisions"] for point in table()] == [*range(80, 801, 80)]
    Path("policy.csv").unlink()
    assert (train("--decisions 880"), table()) == (0, saved()["curve"])
    assert [*table()[0]] == ["decisions", "seconds", "return", "margin"]


def test_a_couriers_curve_has_the_share_of_right_deliveries():
    assert train("--max-cycles 1024 --worlds 32 --rollout 256 --decisions 1", "couriers") == 0
    (point,) = table()
    assert (point["accuracy"], point["score"]) == (approx(0.25, abs=0.1), approx(2, abs=1))


@pytest.mark.parametrize("resumes", [False, True])
def test_a_table_that_is_not_the_runs_own_is_replaced_only_with_overwrite(resumes, capsys):
    assert train("--decisions 80 --out other.npz") == 0
    assert not resumes or train("--decisions 80") == 0
    for foreign in (b"mine", b"", Path("other.csv").read_bytes()):
        Path("policy.csv").write_bytes(foreign)
        before = contents()
        assert train("--decisions 160") == 2
        assert ("policy.csv" in capsys.readouterr().err, contents()) == (True, before)
    assert (train("--decisions 160 --overwrite"), table()) == (0, saved()["curve"])
