"""Subclasses of a shipped game, as docs/changing.md has them, and mistakes in their kernels."""

import dataclasses
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_equal

from bots_env import (
    Between,
    GatherersGame,
    GatherersSettings,
    TagGame,
    UsageError,
    check_scenario,
    evaluate,
    gatherers_v0,
)
from bots_env.authoring import Entries, Field, helper, kernel, length, setting
from tests.released.golden import actions


@dataclasses.dataclass(frozen=True, kw_only=True)
class BumpSettings(GatherersSettings):
    fine: float = setting(0.25, "Lost in a collision", 0)

    @property
    def layout(self):
        return super().layout.extended(Field("bumped", 1, 0, 1, "1 if it has ever collided"))

    @property
    def n_objects(self):
        return super().n_objects + 1


class BumpState(NamedTuple):
    agents: np.ndarray
    food: np.ndarray
    scores: np.ndarray
    bumped: np.ndarray


@kernel
def begin(worlds, state, settings):
    GatherersGame.begin(worlds, state, settings)
    for w in worlds.active:
        state.bumped[w] = False


@kernel
def conclude(worlds, state, settings):
    GatherersGame.conclude(worlds, state, settings)
    for w in worlds.active:
        for i in range(worlds.rewards.shape[1]):
            state.bumped[w, i] |= worlds.discs[w, i].collided
            worlds.rewards[w, i] -= settings[w].fine * worlds.discs[w, i].collided


@kernel
def observe(worlds, state, settings, offsets, observations):
    GatherersGame.observe(worlds, state, settings, offsets, observations)
    for w in worlds.active:
        for i in range(observations.shape[1]):
            observations[w, i, offsets[0].bumped] = state.bumped[w, i]


class Bump(GatherersGame):
    name, settings_type, can_vary = "bump_v0", BumpSettings, True
    begin, conclude, observe = begin, conclude, observe

    def allocate(self, num_worlds):
        bumped = np.zeros((num_worlds, self.settings.n_seats), bool)
        return BumpState(*super().allocate(num_worlds), bumped)


def test_a_subclass_with_a_setting_a_disc_a_field_and_state_keeps_the_contract():
    check_scenario(Bump, cycles=60, n_obstacles=2, width=130, height=130)


def test_it_plays_the_shipped_rules_and_adds_its_own():
    ours, theirs = Entries(Bump).batch_env(4), gatherers_v0.batch_env(4, n_obstacles=1)
    ours.reset(0)
    theirs.reset(0)
    bumped = np.zeros((4, 10), bool)
    for k in range(150):
        seen, rewards, *_ = ours.step(actions(k, (4, 10)))
        plain, usual, *_ = theirs.step(actions(k, (4, 10)))
        bumped |= (collided := theirs.world.collided[:, :10])
        assert_equal(seen, np.dstack([plain[..., :93], bumped]))
        assert rewards == pytest.approx(usual - 0.25 * collided)
        ours = pickle.loads(pickle.dumps(ours)) if k == 70 else ours
    assert bumped.any()


def test_shipped_policies_play_it_and_evaluate_sees_its_reward():
    line_up, vary = {"red": "learned", "blue": "raider"}, {"sight": Between(50, 70)}
    fined, free = (
        evaluate("tests.test_changed_games:Bump", line_up, episodes=8, vary=vary, fine=fine)
        for fine in (1, 0)
    )
    assert_equal(fined.margins, free.margins)
    assert fined.returns["red"].high < free.returns["red"].low


@kernel
def reads_world_0(worlds, state, settings):
    TagGame.conclude(worlds, state, settings)
    for w in worlds.active:
        worlds.rewards[w, 0] += settings[0].it_speed


@kernel
def counts_the_absent(worlds, state, settings):
    TagGame.conclude(worlds, state, settings)
    for w in worlds.active:
        worlds.events[w, -1, 0] += 1


@pytest.mark.parametrize(
    ("rule", "message"), [(reads_world_0, r"not \[0\]"), (counts_the_absent, "take no part")]
)
def test_a_new_kernel_must_vouch_for_vary_and_is_checked(rule, message, monkeypatch):
    silent = type("Changed", (TagGame,), {"conclude": rule})
    with pytest.raises(UsageError, match="can_vary = True"):
        Entries(silent).batch_env(1, vary={"sight": [9]})
    vouching = type("Changed", (TagGame,), {"conclude": rule, "can_vary": True})
    monkeypatch.setitem(globals(), "Changed", vouching)
    vouching.__module__ = __name__
    with pytest.raises(AssertionError, match=message):
        check_scenario(vouching, cycles=10)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x = settings[0].sihgt", "Did you mean 'sight'"),
        ("x = settings[0].reward", "reward_dense, reward_sparse"),
        ("x = worlds.reward", "Did you mean 'rewards'"),
        ("x = state.score", "Did you mean 'scores'"),
        ("x = plain(1)", "plain is a plain function: put @helper above it"),
        ("x = TABLE['a']", "TABLE is a dict"),
        ("x = np.zeros(3)", "cannot allocate"),
        ("worlds.rewards[0] += 2", "cannot allocate"),
        ("worlds.rewards[0, 0, 0] = 1", "has 2 axes, not 3"),
        ("x = worlds.rewards[0.5, 0]", "must be a whole number"),
        ("worlds.rewards[0, 0] = settings.sight", r"settings\[w\].sight"),
        ("x = length(1.0)", "missing a required argument"),
        ("GatherersGame.conclud(worlds, state, settings)", "nothing called conclud"),
        ("import math", "cannot import"),
    ],
)
def test_a_mistake_in_a_kernel_is_named_with_its_line(tmp_path, line, message):
    (tmp_path / "faulty.py").write_text(f"""import numpy as np
from bots_env import GatherersGame
from bots_env.authoring import kernel, length
TABLE, plain = {{"a": 1}}, lambda x: x
@kernel
def interact(worlds, state, settings):
    {line}
class Game(GatherersGame):
    interact = interact
""")
    with pytest.raises(UsageError, match=message) as caught:
        evaluate(f"{tmp_path}/faulty.py:Game")
    what, where, _ = str(caught.value).splitlines()
    assert what == "The kernel interact cannot be compiled."
    assert where.endswith(f"faulty.py, line 7: {line}")


@helper
def speed_of(disc):
    return disc.speed


@kernel
def calls_a_faulty_helper(worlds, state, settings):
    speed_of(worlds.discs[0, 0])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (calls_a_faulty_helper, "return disc.speed\nUnknown field 'speed'"),
        (observe, "def observe.*\nIt takes 5 arguments, and is given 3"),
        (lambda *_: None, "Faulty.interact must be a function under @kernel"),
    ],
)
def test_a_mistake_around_a_kernel_is_named(rule, message):
    with pytest.raises(UsageError, match=message):
        evaluate(type("Faulty", (GatherersGame,), {"interact": rule}))


def test_python_can_call_a_helper():
    assert length(3.0, 4.0) == 5
