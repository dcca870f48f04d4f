"""What a release promises: whatever it pickled loads, and goes on as it would have."""

import json
import pickle

import pytest

from bots_env import UsageError, friendly_v0
from tests.released import stored, stored_v2
from tests.released.golden import SAMPLES
from tests.released.test_episodes import advance


def sample(name):
    return pickle.loads((SAMPLES / name).read_bytes())


@pytest.mark.parametrize("name", ["friendly", "gatherers"])
def test_a_version_1_pickle_continues_the_golden_trajectory(name):
    envs = sample(f"{name}-v1.pickle")
    expected = json.loads((SAMPLES / "golden-v0.json").read_bytes())[name][2]
    assert advance(envs["parallel"], 400) == pytest.approx(expected, abs=1e-6)
    assert envs["parallel"].render().shape == (700, 700, 3)
    expected = json.loads((SAMPLES / "pickles-v1-continued.json").read_bytes())[name]
    assert stored.go_on(envs) == expected


@pytest.mark.parametrize(
    ("name", "version"),
    [(name, k + 1) for k, made in enumerate((stored, stored_v2)) for name in made.CASES],
)
def test_everything_that_was_stored_goes_on_as_it_would_have(name, version):
    pickled, expected = sample(f"stored-v{version}.pickle")[name]
    _, go_on = stored_v2.CASES[name]
    assert go_on(pickle.loads(pickled)) == expected


def test_a_view_that_a_bot_or_a_subclass_kept_opens():
    view, state, scores = sample("view-v2.pickle")
    assert (view.state().tolist(), view.scores.tolist()) == (state, scores)
    assert (view.drawn["n_blue"], view.settings.reward) == (3, "dense")


def test_a_pickle_from_a_newer_release_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("bots_env.pickling.FORMAT_VERSION", 3)
        pickled = pickle.dumps(friendly_v0.parallel_env())
    with pytest.raises(UsageError, match="newer bots-env"):
        pickle.loads(pickled)
