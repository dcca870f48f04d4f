"""For each kind of SB3 model, `SB3Policy` acts as SB3's own evaluation does, or refuses."""

import copy
import pickle
import random

import gymnasium
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal
from sb3_contrib import ARS, QRDQN, TQC, TRPO, CrossQ, MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable import evaluation as maskable
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)

from bots_env import Pool, UsageError, evaluate, gatherers_v0
from bots_env.adapters.sb3 import SB3Policy, SB3VecEnv
from bots_env.authoring import Entries
from tests.policies.test_actors import Scent

CYCLES = 12
ON = {"n_steps": 8, "batch_size": 32, "n_epochs": 1}
OFF = {"buffer_size": 200, "learning_starts": 4, "batch_size": 8, "train_freq": 4}
LSTM = {"lstm_hidden_size": 6}

# The class, whether its actions are continuous, its arguments, and those of its policy.
MODELS = {
    "PPO": (PPO, True, ON, {}),
    "PPO discrete": (PPO, False, ON, {}),
    "PPO gSDE": (PPO, True, ON | {"use_sde": True}, {}),
    "PPO squashed": (PPO, True, ON | {"use_sde": True}, {"squash_output": True}),
    "A2C": (A2C, True, {}, {}),
    "A2C discrete": (A2C, False, {}, {}),
    "TRPO": (TRPO, True, {"n_steps": 8, "batch_size": 32, "n_critic_updates": 1}, {}),
    "SAC": (SAC, True, OFF, {}),
    "SAC gSDE": (SAC, True, OFF | {"use_sde": True}, {}),
    "TD3": (TD3, True, OFF, {}),
    "DDPG": (DDPG, True, OFF, {}),
    "TQC": (TQC, True, OFF, {}),
    "CrossQ": (CrossQ, True, OFF, {}),
    "DQN": (DQN, False, OFF, {}),
    "QRDQN": (QRDQN, False, OFF, {"n_quantiles": 4}),
    "ARS": (ARS, True, {"n_delta": 2, "zero_policy": False}, {}),
    "ARS discrete": (ARS, False, {"n_delta": 2, "zero_policy": False}, {}),
    "LSTM": (RecurrentPPO, True, ON, LSTM),
    "LSTM of 3 layers": (RecurrentPPO, False, ON, LSTM | {"n_lstm_layers": 3}),
    "LSTM shared": (
        RecurrentPPO,
        True,
        ON,
        LSTM | {"n_lstm_layers": 2, "shared_lstm": True, "enable_critic_lstm": False},
    ),
}
every_model = pytest.mark.parametrize("name", MODELS)


def rules(name):
    kind, continuous, *_ = MODELS[name]
    return {
        "max_cycles": CYCLES,
        "continuous_actions": continuous,
        "n_red": 1 if kind is ARS else 2,
    }


def rows(name="PPO", hold=1):
    worlds = 1 if MODELS[name][0] is ARS else 2
    return SB3VecEnv(
        gatherers_v0.batch_env(worlds, bots={"blue": "raider"}, hold=hold, **rules(name))
    )


def trained(name, env):
    kind, _, arguments, of_policy = MODELS[name]
    policy = "MlpLstmPolicy" if kind is RecurrentPPO else "MlpPolicy"
    of_policy = {"net_arch": [8], **of_policy}
    model = kind(policy, env, learning_rate=0.03, policy_kwargs=of_policy, seed=0, **arguments)
    return model.learn(48)


def reloaded(model, tmp_path, env=None):
    model.save(tmp_path / "model.zip")
    return type(model).load(tmp_path / "model.zip", env)


def assert_plays_as_in_sb3(policy, model, env, evaluation=evaluate_policy):
    """Through two episodes, the agents move as they do under SB3's evaluation in `env`."""
    layer, own, moments = env, env.unwrapped, []
    while isinstance(layer, VecEnvWrapper):
        layer.training, layer = False, layer.venv
    (batch,), seed = own.batches, min(env.seed(5))

    def note(variables, _):
        if variables["i"] == 0:
            moments.append(batch.state())

    evaluation(model, env, 2 * env.num_envs, callback=note, warn=False)
    settings = {
        k: getattr(batch.settings, k) for k in ("max_cycles", "n_red", "continuous_actions")
    }
    seated = gatherers_v0.batch_env(
        batch.num_worlds, bots={"red": policy, "blue": "raider"}, **settings
    )
    seated.reset(seed)
    assert len(moments) == 2 * CYCLES // own.hold
    for state in moments:
        for _ in range(own.hold):
            seated.step()
        assert_allclose(seated.state(), state, atol=1e-5)


def generators():
    return torch.get_rng_state().tolist(), np.random.get_state()[1:], random.getstate()  # noqa: NPY002


@every_model
def test_a_model_plays_as_in_sb3s_evaluation_however_it_is_handed_over(name, tmp_path):
    model = trained(name, VecMonitor(rows(name)))
    for given in (model, model.policy, reloaded(model, tmp_path)):
        assert_plays_as_in_sb3(SB3Policy(given, deterministic=True), model, rows(name))


@every_model
def test_a_normalised_model_plays_with_its_statistics_or_is_refused(name, tmp_path):
    statistics = VecNormalize(rows(name), clip_obs=3)
    env = VecCheckNan(VecMonitor(statistics))
    model, path = trained(name, env), tmp_path / "statistics.pkl"
    statistics.save(path)
    loaded, count = reloaded(model, tmp_path), statistics.obs_rms.count
    live = SB3Policy(model, True)
    evaluate("gatherers", {"red": live}, episodes=2, **rules(name))
    assert (statistics.obs_rms.count, statistics.training) == (count, True)
    for policy in (
        live,
        pickle.loads(pickle.dumps(copy.deepcopy(live))),
        copy.deepcopy(SB3Policy(loaded, True, normalize=path)),
        SB3Policy(model.policy, True, normalize=env),
    ):
        assert_plays_as_in_sb3(policy, model, env)
    for bare in (loaded, model.policy, reloaded(model, tmp_path, rows(name))):
        with pytest.raises(UsageError, match=r"under VecNormalize.*normalize="):
            SB3Policy(bare)


@pytest.mark.parametrize("name", ["PPO", "SAC", "DQN", "ARS"])
@pytest.mark.parametrize("norm_obs", [True, False])
@pytest.mark.parametrize("is_noted", [True, False], ids=["noted", "as in release 0.2"])
def test_a_loaded_model_shows_whether_it_was_normalised(name, norm_obs, is_noted, tmp_path):
    env = rows(name)
    if not is_noted:
        env.observation_space = env.batches[0].single_observation_space
    model = trained(name, VecNormalize(env, norm_obs=norm_obs))
    assert_plays_as_in_sb3(SB3Policy(model, True), model, model.env)
    loaded = reloaded(model, tmp_path)
    if norm_obs:
        with pytest.raises(UsageError, match="under VecNormalize"):
            SB3Policy(loaded)
    policy = SB3Policy(loaded, True, normalize=False if norm_obs else None)
    assert_plays_as_in_sb3(policy, model, rows(name))


@every_model
def test_a_model_samples_as_its_predict_does_from_the_seed_and_disturbs_nothing(name):
    model = trained(name, rows(name))
    if isinstance(model, DQN | QRDQN):
        model.exploration_rate = 0  # which has a test of its own
    seen = model.env.reset()[None]
    policy = SB3Policy(model, deterministic=False)
    torch.manual_seed(3)
    expected = model.predict(seen[0], deterministic=False)[0]
    assert_equal(policy.act(seen, np.zeros((*seen.shape[:2], policy.size)), 3)[0][0], expected)

    model.policy.set_training_mode(True)
    modes, weights = (
        [m.training for m in model.policy.modules()],
        copy.deepcopy(model.policy.state_dict()),
    )
    before = generators()
    one, other = (
        evaluate("gatherers", {"red": policy}, episodes=3, **rules(name)) for _ in range(2)
    )
    assert one.to_dict() == other.to_dict()
    assert_equal(generators(), before)
    assert [m.training for m in model.policy.modules()] == modes
    torch.testing.assert_close(model.policy.state_dict(), weights, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["DQN", "QRDQN", "PPO gSDE", "SAC gSDE"])
def test_the_exploration_of_a_training_is_left_out_by_default(name):
    model = trained(name, rows(name))
    model.exploration_rate = 1
    assert_plays_as_in_sb3(SB3Policy(model), model, rows(name))


@pytest.mark.parametrize("name", ["DQN", "QRDQN"])
def test_a_q_network_that_is_told_to_explore_does_so_at_its_rate_from_the_seed(name):
    model = trained(name, rows(name))
    live, seen = SB3Policy(model, deterministic=False), model.env.reset()[None].repeat(2000, 0)
    model.exploration_rate = 0.3
    frozen, greedy, before = copy.deepcopy(live), SB3Policy(model)(seen), generators()
    one, other = (policy.act(seen, seen[..., :0], 7)[0] for policy in (live, frozen))
    assert_equal(one, other)
    assert (one != greedy).mean() == pytest.approx(0.3 * 17 / 18, abs=0.03)
    assert len(np.unique(one)) == 18
    assert_equal(generators(), before)


def test_a_frozen_copy_keeps_the_statistics_of_its_moment():
    model = trained("PPO", VecNormalize(rows()))
    live, seen = SB3Policy(model, True), rows().reset()
    frozen, before = copy.deepcopy(live), live(seen)
    model.env.obs_rms.update(np.ones((100, 93)))
    assert_equal(frozen(seen), before)
    assert_equal(live(seen), model.predict(model.env.normalize_obs(seen), deterministic=True)[0])
    assert not np.array_equal(live(seen), before)


@pytest.mark.parametrize("name", ["PPO gSDE", "CrossQ", "DQN", "LSTM"])
def test_a_training_is_the_same_whether_or_not_its_model_plays_meanwhile(name):
    def weights(plays):
        model = trained(name, VecNormalize(rows(name)))
        lineup = {"red": "idle", "blue": Pool([SB3Policy(model, deterministic=False)])}
        beside = gatherers_v0.batch_env(2, bots=lineup, **rules(name))
        beside.reset(0)
        model.learn(64, lambda *_: not plays or bool(beside.step()), reset_num_timesteps=False)
        return model.policy.state_dict()

    torch.testing.assert_close(weights(True), weights(False), rtol=0, atol=0)


STACKS = {
    "alone": lambda env: VecFrameStack(env, 3),
    "under VecNormalize": lambda env: VecNormalize(VecFrameStack(env, 2)),
    "over VecNormalize": lambda env: VecFrameStack(VecMonitor(VecNormalize(env)), 2),
}


@pytest.mark.parametrize("name", ["PPO", "LSTM"])
@pytest.mark.parametrize("stack", STACKS)
def test_stacked_frames_are_a_memory_and_keep_their_hold(name, stack, tmp_path):
    model = trained(name, STACKS[stack](rows(name, hold=3)))
    for given in (model, reloaded(model, tmp_path, model.env)):
        assert_plays_as_in_sb3(copy.deepcopy(SB3Policy(given, True)), model, model.env)
    with pytest.raises(UsageError, match="VecFrameStack"):
        SB3Policy(reloaded(model, tmp_path))


def test_a_model_without_memory_acts_in_every_cycle_unless_it_is_given_a_hold():
    model = trained("PPO", rows(hold=4))
    assert_plays_as_in_sb3(SB3Policy(model, True), model, rows(hold=1))
    assert_plays_as_in_sb3(SB3Policy(model, True, hold=4), model, rows(hold=4))


def test_a_model_with_memory_keeps_the_hold_of_its_batch(tmp_path):
    for env in (rows("LSTM", 4), VecNormalize(rows("LSTM", 4), norm_obs=False)):
        model = trained("LSTM", env)
        for given in (model, model.policy, reloaded(model, tmp_path)):
            assert_plays_as_in_sb3(SB3Policy(given, True), model, rows("LSTM", 4))
    assert_plays_as_in_sb3(SB3Policy(model, True, hold=2), model, rows("LSTM", 2))


def single(**more):
    return gymnasium.make("bots_env:bots/Gatherers-v0", max_cycles=CYCLES, **more)


def test_a_model_with_memory_and_no_one_known_hold_is_refused(tmp_path):
    in_gymnasium = trained("LSTM", single(hold=3))
    assert SB3Policy(in_gymnasium).hold == 3
    for model in (
        reloaded(in_gymnasium, tmp_path),
        trained("LSTM", SB3VecEnv(*rows("LSTM", 2).batches, *rows("LSTM", 4).batches)),
        reloaded(trained("LSTM", rows("LSTM", 4)), tmp_path, rows("LSTM", 1)),
    ):
        with pytest.raises(UsageError, match="hold="):
            SB3Policy(model)
        assert SB3Policy(model, hold=2).hold == 2


def test_a_loaded_model_finds_its_fields_by_name(tmp_path):
    scent = Entries(Scent)
    among_obstacles = PPO("MlpPolicy", SB3VecEnv(gatherers_v0.batch_env(1, n_obstacles=9)))
    with pytest.raises(UsageError, match="observes obstacles"):
        scent.batch_env(1, bots={"red": SB3Policy(reloaded(among_obstacles, tmp_path))})
    model = reloaded(PPO("MlpPolicy", SB3VecEnv(scent.batch_env(1))), tmp_path)
    seated = scent.batch_env(1, bots={"red": SB3Policy(model, True), "blue": "idle"}, n_obstacles=9)
    by_hand = scent.batch_env(1, bots={"blue": "idle"}, n_obstacles=9)
    seated.reset(0)
    seen = np.delete(by_hand.reset(0)[0][0], np.s_[93:108], axis=1)
    by_hand.step(model.predict(seen, deterministic=True)[0][None])
    seated.step()
    assert_equal(seated.state(), by_hand.state())


def test_maskable_ppo_plays_only_if_it_is_seen_to_have_no_masks(tmp_path):
    model = MaskablePPO("MlpPolicy", rows("DQN"), **ON).learn(32, use_masking=False)

    def unmasked(*arguments, **keywords):
        return maskable.evaluate_policy(*arguments, **keywords, use_masking=False)

    assert_plays_as_in_sb3(SB3Policy(model, True), model, rows("DQN"), unmasked)
    masked = ActionMasker(single(continuous_actions=False), lambda _: np.arange(18) < 9)
    for refused in (MaskablePPO("MlpPolicy", masked), reloaded(model, tmp_path), model.policy):
        with pytest.raises(UsageError, match="action masks"):
            SB3Policy(refused)


class Mirrored(VecEnvWrapper):
    def reset(self):
        return -self.venv.reset()

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return -observations, *rest


class OwnPredict(PPO):
    def predict(self, *arguments, **keywords):
        return -super().predict(*arguments, **keywords)[0], None


WRAPPERS = gymnasium.wrappers


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: PPO("MlpPolicy", VecMonitor(Mirrored(rows()))), "Mirrored"),
        (lambda: PPO("MlpPolicy", WRAPPERS.NormalizeObservation(single())), "NormalizeObs"),
        (lambda: PPO("MlpPolicy", WRAPPERS.NormalizeObservation(single())).policy, "NormalizeObs"),
        (lambda: PPO("MlpPolicy", WRAPPERS.FrameStackObservation(single(), 2)), "FrameStackObs"),
        (lambda: PPO("MlpPolicy", WRAPPERS.StickyAction(single(), 0.2)), "StickyAction"),
        (lambda: PPO("MlpPolicy", WRAPPERS.RescaleAction(single(), 0, 1)).policy, r"Box\(0.0, 1.0"),
        (lambda: OwnPredict("MlpPolicy", rows()), "OwnPredict has a predict of its own"),
    ],
)
def test_what_a_seat_cannot_repeat_is_refused_by_name(make, cause):
    model = make()
    with pytest.raises(UsageError, match=cause):
        SB3Policy(model)


def test_a_loaded_model_still_names_its_unknown_wrapper_and_its_policy_plays_without(tmp_path):
    inside = rows()
    loaded = reloaded(PPO("MlpPolicy", VecMonitor(Mirrored(inside))), tmp_path)
    with pytest.raises(UsageError, match="Mirrored"):
        SB3Policy(loaded)
    assert_plays_as_in_sb3(SB3Policy(loaded.policy, True), loaded, rows())
    VecNormalize(inside)
    assert SB3Policy(reloaded(PPO("MlpPolicy", inside), tmp_path)).observation_size == 93


def test_wrappers_of_rewards_are_no_obstacle():
    model = PPO("MlpPolicy", WRAPPERS.NormalizeReward(WRAPPERS.ClipReward(single(), -1, 1)))
    assert_plays_as_in_sb3(SB3Policy(model, True), model, rows())


def test_bad_statistics_are_refused(tmp_path):
    model = PPO("MlpPolicy", rows())
    model.save(tmp_path / "model.zip")
    longer = VecNormalize(SB3VecEnv(gatherers_v0.batch_env(1, n_obstacles=2)))
    for bad in (True, rows(), tmp_path / "none.pkl", tmp_path / "model.zip", longer):
        with pytest.raises(UsageError, match="VecNormalize"):
            SB3Policy(model, normalize=bad)


def test_a_policy_as_release_0_2_pickled_it_plays_on():
    model = trained("PPO", rows())
    state = pickle.dumps({"name": "PPO", "deterministic": True, "policy": model.policy}, 0)
    policy = pickle.loads(b"cbots_env.adapters.sb3\nSB3Policy\n)\x81" + state[:-1] + b"b.")
    assert policy.observation_size == 93
    assert_plays_as_in_sb3(policy, model, rows())
