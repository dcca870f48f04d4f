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
    Replay,
    TagGame,
    UsageError,
    check_scenario,
    evaluate,
    gatherers_v0,
)
from bots_env.authoring import Entries, Field, by_seats, helper, kernel, length, setting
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


@kernel
def eavesdrop(worlds, state, settings, offsets, observations):
    TagGame.observe(worlds, state, settings, offsets, observations)
    for w in worlds.active:
        observations[w, 1, offsets[0].is_it] = observations[w, 0, offsets[0].is_it]


def test_an_observation_that_is_made_from_one_that_a_hold_leaves_out_is_noticed():
    with pytest.raises(AssertionError, match=r"outside worlds\.observers"):
        check_scenario(type("Changed", (TagGame,), {"observe": eavesdrop}), cycles=10)


def test_a_kernel_that_is_said_to_keep_to_its_seats_and_does_not_is_noticed():
    @by_seats
    @kernel
    def observe(worlds, state, settings, offsets, observations):
        TagGame.observe(worlds, state, settings, offsets, observations)
        for w in worlds.active:
            observations[w, 0, offsets[0].is_it] = state.agents[w, 0].is_it

    with pytest.raises(AssertionError, match="must write no row outside"):
        check_scenario(type("Changed", (TagGame,), {"observe": observe}), cycles=10)
    with pytest.raises(UsageError, match="@by_seats goes above @kernel"):
        by_seats(lambda: None)


@kernel
def fail_in_cycle_2(worlds, state, settings):
    if worlds.clocks[0].cycle == 2:
        raise ValueError("cycle 2")


@kernel
def pay_and_return(worlds, state, settings):
    worlds.rewards[0, 0] = 7
    return 1.0, 2.0, 3.0


def test_a_kernel_may_raise_an_error_or_return_something():
    env = Entries(type("Changed", (TagGame,), {"interact": fail_in_cycle_2})).batch_env(1)
    actions = np.zeros((1, env.settings.n_seats, 3), np.float32)
    env.reset(0)
    env.step(actions)
    with pytest.raises(ValueError, match="cycle 2"):
        env.step(actions)
    env = Entries(type("Changed", (TagGame,), {"conclude": pay_and_return})).batch_env(1)
    env.reset(0)
    assert env.step(actions)[1][0, 0] == 7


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
def pays_for_pick_ups(worlds, state, settings):
    GatherersGame.conclude(worlds, state, settings)
    for w in worlds.active:
        for i in range(worlds.rewards.shape[1]):
            worlds.rewards[w, i] = worlds.events[w, i, 0] - worlds.events_before[w, i, 0]


def test_a_kernel_can_tell_which_events_are_this_cycles():
    game = type("Paying", (GatherersGame,), {"conclude": pays_for_pick_ups})
    batch = Entries(game).batch_env(4, stats=True, hold=3, max_cycles=100)
    batch.reset(0)
    infos = [batch.step(actions(k, (4, 10)))[4] for k in range(90)]
    assert_equal(*([info[name] for info in infos] for name in ("episode_return", "pick_ups")))
    assert infos[-1]["pick_ups"].any()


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
        ("worlds.rewards[0, 0] += settings.sight", r"settings\[w\].sight"),
        ("x = worlds.events[0, 0, 'steals']", "event_names.index"),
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithPosts:
    @property
    def n_objects(self):
        return super().n_objects + 3


@pytest.mark.parametrize("moving", [True, False])
def test_every_game_bumps_into_added_discs_and_does_not_see_them(game, moving, monkeypatch):
    base = game.entries.game
    kind = type("Posts", (WithPosts, base.settings_type), {"objects_move": moving})
    kind = dataclasses.dataclass(frozen=True, kw_only=True)(kind)
    changed = type("Posted", (base,), {"settings_type": kind})
    for made in (kind, changed):
        made.__module__ = __name__
        monkeypatch.setitem(globals(), made.__name__, made)
    check_scenario(changed, cycles=40, width=150, height=140)
    batch = Entries(changed).batch_env(1, sight=1000, slots=40)
    seen = batch.layout.unpack(batch.reset(0)[0][0, 0])
    shown = sum(group.present.sum() for group in seen.values() if isinstance(group, dict))
    unseen = batch.settings.n_seats if "parcels" in seen else 1
    assert shown == batch.settings.n_discs - 3 - unseen


def test_a_subclass_may_change_a_default_but_must_declare_a_new_setting():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Few(GatherersSettings):
        n_red: int = 3
        sight: float = 90
        max_cycles: int | None = None

    assert (Few().n_red, Few(sight=7.5).sight, Few().max_cycles) == (3, 7.5, None)
    with pytest.raises(UsageError, match="max_cycles must be a whole number"):
        Few(max_cycles=2.5)

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Bare(GatherersSettings):
        bonus: float = 1.0

    with pytest.raises(UsageError, match="Declare the setting bonus with setting"):
        Bare()


def test_obstacles_need_their_place_in_the_layout():
    class Blind(GatherersSettings):
        layout = GatherersSettings().layout

    with pytest.raises(UsageError, match="straight after `mates`"):
        Blind(n_obstacles=1)


@pytest.mark.parametrize("name", ["hold", "vary", "state", "keep"])
def test_a_setting_with_the_name_of_an_argument_is_refused(name):
    settings = dataclasses.make_dataclass(
        "Mine", [(name, int, setting(3, "Its own"))], bases=(GatherersSettings,), frozen=True
    )
    game = type("Mine", (GatherersGame,), {"settings_type": settings})
    with pytest.raises(UsageError, match=f"setting called {name}.*Rename"):
        Entries(game).batch_env(1)


def test_a_changed_game_with_no_name_of_its_own_is_not_taken_for_the_shipped_one(tmp_path):
    game = type("Paying", (GatherersGame,), {"conclude": pays_for_pick_ups})
    result = evaluate(game, episodes=1, max_cycles=5, replays=tmp_path)
    assert result.environment_id == "Paying/gatherers_v0"
    assert Replay.load(result.replays[0]).env_at(5).world.cycle == 5
