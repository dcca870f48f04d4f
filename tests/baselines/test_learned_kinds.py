"""Version 2 of the policy file: memory, messages, discrete actions and the hold."""

import dataclasses
import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import bots_env
from bots_baselines import Learned
from bots_baselines.policy_file import PolicyFile
from bots_env import CouriersSettings, UsageError, couriers_v0
from tests.released.golden import SAMPLES

SAMPLE = SAMPLES / "policy-v2.npz"
SETTINGS = CouriersSettings()
DISCRETE = CouriersSettings(continuous_actions=False)


def seated(worlds, threads=1, **more):
    bots = {"agent": Learned(SETTINGS, file=SAMPLE)}
    return couriers_v0.batch_env(worlds, bots=bots, threads=threads, max_cycles=25, **more)


def test_a_version_2_file_plays_as_the_docs_say():
    with np.load(SAMPLE, allow_pickle=False) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].item())
    assert [header[key] for key in ("memory", "hold", "discrete")] == [3, 2, True]
    policy, output, cells = Learned(DISCRETE, seed=0, file=SAMPLE), np.zeros(3), np.zeros(3)
    for seen in np.random.default_rng(0).uniform(-1, 1, (4, 41)):
        gates = np.r_[seen, output] @ arrays["memory_weights"] + arrays["memory_biases"]
        i, f, g, o = gates.reshape(4, 3)
        cells = special.expit(f) * cells + special.expit(i) * np.tanh(g)
        output = special.expit(o) * np.tanh(cells)
        hidden = np.maximum(np.r_[seen, output] @ arrays["weights_0"] + arrays["biases_0"], 0)
        chances = special.softmax(hidden @ arrays["weights_1"] + arrays["biases_1"])
        drawn = policy(np.tile(seen, (20_000, 1)))
        assert stats.chisquare(np.bincount(drawn, minlength=72), 20_000 * chances).pvalue > 0.001
        assert np.array_equal(policy(np.zeros((20_000, 41))), drawn)


def test_a_discrete_policy_speaks_and_draws_the_strength_of_interact_in_each_cycle():
    policy = Learned(SETTINGS, seed=0, file=SAMPLE)
    actions, held = (policy(np.zeros((2000, 41))) for _ in range(2))
    assert set(actions[:, 3:].ravel()) == {-1, 1}
    interacts = actions[:, 2] > 0
    assert stats.kstest(actions[interacts, 2], "uniform").pvalue > 0.001
    assert np.array_equal(actions[:, 2] != held[:, 2], interacts)


@pytest.mark.parametrize(("given", "hold"), [(None, 2), (1, 1), (5, 5)])
def test_each_action_lasts_for_the_hold(given, hold):
    policy = Learned(DISCRETE, seed=0, file=SAMPLE, hold=given)
    actions = np.array([policy(np.zeros((8, 41))) for _ in range(11)])
    changes = 1 + np.flatnonzero((actions[1:] != actions[:-1]).any(axis=1))
    assert changes.tolist() == [*range(hold, 11, hold)]
    result = bots_env.evaluate("couriers", {"agent": policy}, episodes=1, max_cycles=3)
    assert [*result.holds.values()] == [hold]


def test_a_network_without_memory_can_be_given_a_hold():
    policy = Learned(bots_env.GatherersSettings(), seed=0, hold=2)
    first, second, third = (policy(np.zeros((2, 93))) for _ in range(3))
    assert (np.array_equal(first, second), np.array_equal(first, third)) == (True, False)


@settings(max_examples=10)
@given(st.integers(0, 99), st.integers(0, 40))
def test_an_episode_is_the_same_alone_on_threads_and_after_a_pickle(seed, pickled_at):
    many, one = seated(3, threads=2), seated(1)
    many.reset(seed), one.reset(seed + 2)
    for step in range(60):
        if step == pickled_at:
            one = pickle.loads(pickle.dumps(one))
        many.step(), one.step()
        assert np.array_equal(many.state()[2], one.state()[0])
    many.close()


def test_a_saved_file_loads_whole(tmp_path):
    policy = PolicyFile.load(SAMPLE, SETTINGS)
    policy.save(tmp_path / "copy.npz")
    np.testing.assert_equal(vars(PolicyFile.load(tmp_path / "copy.npz", SETTINGS)), vars(policy))


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"memory": 4}, {}, "do not fit a memory of 4"),
        ({"memory": -3}, {}, "do not fit a memory of -3"),
        ({"memory": 0}, {}, "layer 0 has shape"),
        ({"hold": 0}, {}, "a hold of 0"),
        ({"hold": "2"}, {}, "hold is not"),
        ({"discrete": False}, {}, "lacks 'spread'"),
        ({"extras": ["say_0"]}, {}, "does not end in the 36 numbers"),
        ({"extras": ["shout", "say_1"]}, {}, "chooses the extras"),
        ({"extras": [1]}, {}, "extras must be"),
        ({}, {"memory_weights": np.zeros((43, 12))}, r"memory_weights have shape \(43, 12\)"),
        ({}, {"memory_biases": np.full(12, np.inf)}, "not all finite"),
    ],
)
def test_a_damaged_file_is_refused_with_the_reason(tmp_path, header, arrays, message):
    with np.load(SAMPLE) as sample:
        header = json.dumps(json.loads(sample["header"].item()) | header)
        np.savez(tmp_path / "bad.npz", **{**sample, "header": header, **arrays})
    with pytest.raises(UsageError, match=message):
        Learned(SETTINGS, file=tmp_path / "bad.npz")


@pytest.mark.parametrize("bits", [0, 1, 3])
def test_a_policy_that_talks_is_refused_other_bits(bits):
    with pytest.raises(UsageError, match=f"needs message_bits=2, and this environment has {bits}"):
        Learned(CouriersSettings(message_bits=bits), file=SAMPLE)


def test_weights_that_overflow_cannot_harm_a_world():
    file = PolicyFile.load(SAMPLE, SETTINGS)
    huge = dataclasses.replace(file, weights=[np.sign(w) * np.float32(3e38) for w in file.weights])
    env = couriers_v0.batch_env(2, bots={"agent": Learned.of(huge, SETTINGS, "huge")})
    env.reset(seed=0)
    env.step()
    assert np.isfinite(env.state()).all()
