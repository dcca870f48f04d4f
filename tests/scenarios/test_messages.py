import copy
import dataclasses
import pickle

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal
from pytest import approx  # noqa: PT013

from bots_env import (
    CouriersSettings,
    GatherersGame,
    Pool,
    RecordReplays,
    Recurrent,
    Replay,
    TagGame,
    TagSettings,
    UsageError,
    check_scenario,
    couriers_v0,
    evaluate,
    friendly_v0,
    gatherers_v0,
    tag_v0,
)
from bots_env.authoring import ActionLayout, CompiledPolicy, Layout, MessageSettings, helper
from bots_env.policies.recurrent import Actor
from tests.scenes import gatherers, step

TALKERS = {"gatherers": gatherers_v0, "couriers": couriers_v0}
both_games = pytest.mark.parametrize("game", TALKERS.values(), ids=TALKERS)
CLOSE = {gatherers_v0: {"sight": 999, "n_red": 2, "n_blue": 2}, couriers_v0: {}}


def heard(env, observations):
    return np.asarray(observations)[..., env.settings.layout.slices["heard"]]


def chatter(seen):
    return np.broadcast_to((0.3, 0.1, 0, 0.5, -1), (*seen.shape[:-1], 5))


@helper
def _say(seen, at, settings, stream):
    return 0, 0.0, 0, np.float32(0.5), -1


class Chatter(CompiledPolicy):
    decide = _say


def test_the_spaces_grow_by_the_bits_and_the_first_93_numbers_stay():
    plain, talking = (gatherers_v0.parallel_env(message_bits=bits) for bits in (0, 4))
    assert (plain.layout.size, "heard" in plain.layout.slices) == (93, False)
    assert talking.layout.slices == plain.layout.slices | {"heard": slice(93, 105)}
    assert talking.action_space("red_0") == gymnasium.spaces.Box(-1, 1, (7,))
    assert talking.state_space.shape == (plain.state_space.shape[0] + 40,)
    discrete = gatherers_v0.parallel_env(message_bits=4, continuous_actions=False)
    assert discrete.action_space("red_0") == gymnasium.spaces.Discrete(18 * 16)


def test_an_agent_hears_the_sign_of_each_mate_in_its_slots_in_the_same_step():
    red = [(100, 150), (140, 150), (120, 150), (100, 100), (100, 210), (280, 150)]
    env, first = gatherers(red, [(100, 162)], message_bits=2)
    assert not heard(env, [*first.values()]).any()
    words = [(1, 1), (1e-30, -0.2), (-5, 0), (0, 0.7), (1, 1), (-1, -1)]
    said = {f"red_{k}": (0, 0, 0, *word) for k, word in enumerate(words)}
    seen = step(env, **said, blue_0=(0, 0, 0, -1, -1))[0]
    assert heard(env, seen["red_0"]).tolist() == [-1, 0, 1, -1, 0, 1]
    assert not heard(env, [seen["red_5"], seen["blue_0"]]).any()
    assert_equal(env.world.said, np.sign([*words, (-1, -1)]))
    assert_equal(env.state()[-14:], env.world.said.ravel())
    assert_equal(env.world.team_state("blue")[-14:], np.roll(env.world.said, 1, 0).ravel())
    assert not heard(env, [*step(env)[0].values()]).any()


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from([3, 14, 80]), st.integers(1, 4), st.booleans())
def test_each_slots_message_is_that_of_the_mate_in_it(seed, n_red, slots, has_obstacles):
    env = gatherers_v0.batch_env(
        1, n_red=n_red, slots=slots, message_bits=7, blue_sight=0.5, n_obstacles=3 * has_obstacles
    )
    env.reset(seed)
    count = env.settings.n_seats
    words = 2 * (np.arange(count)[:, None] >> np.arange(7) & 1) - 1  # each says its own number
    seen = env.layout.unpack(env.step(np.hstack([np.zeros((count, 3)), words])[None])[0][0])
    messages, world = seen.heard.reshape(count, slots, 7), env.world[0]
    assert_equal(messages.any(axis=-1), seen.mates.present)
    offsets = world.positions[(messages > 0) @ 2 ** np.arange(7)] - world.positions[:count, None]
    expected = offsets * (world.facing[:count, None] * seen.mates.present)[..., None] / 70
    assert seen.mates.position == approx(expected, abs=1e-6)


def test_a_courier_hears_its_partner_alone_and_a_discrete_action_has_the_bits():
    env = couriers_v0.batch_env(1, continuous_actions=False)
    env.reset(0)
    seen = env.step([[5, 18 + 5, 36, 54 + 17]])[0]
    assert heard(env, seen[0]).tolist() == [[1, -1], [-1, -1], [1, 1], [-1, 1]]


@pytest.mark.parametrize("noise", [0.1, 0.5])
def test_noise_flips_each_heard_bit_on_its_own_and_leaves_silence(noise):
    env = gatherers_v0.batch_env(
        100, n_red=3, n_blue=0, sight=999, message_bits=3, message_noise=noise
    )
    env.reset(0)
    actions = np.broadcast_to((0, 0, 0, 1, -1, 0), (100, 3, 6))
    words = np.array([heard(env, env.step(actions)[0]) for _ in range(40)]).reshape(
        40, 100, 3, 3, 3
    )
    assert not words[..., 2].any()
    flips = words[..., :2, :2] != (1, -1)
    assert flips.mean() == approx(noise, abs=0.01)
    for axis in range(flips.ndim):  # cycles, worlds, listeners, speakers and bits
        assert (flips & np.roll(flips, 1, axis)).mean() == approx(noise**2, abs=0.01)
    assert_equal(heard(env, env.observe_all()).ravel(), words[-1].ravel())


@pytest.mark.parametrize("policy", ["gatherer", "raider", "gang", "learned", "champion", "random"])
def test_messages_and_their_noise_change_nothing_for_the_shipped_policies(policy):
    bots, results = {"red": policy, "blue": "gatherer"}, []
    for talk in ({}, {"message_bits": 3, "message_noise": 0.3}):
        env = gatherers_v0.batch_env(2, bots=bots, **talk)
        env.reset(0)
        for _ in range(150):
            env.step()
        results.append([env.world.positions, env.observe_all()[..., :93], env.world.events])
    assert_equal(*results)
    assert not env.world.said.any()


@both_games
def test_every_kind_of_bot_can_speak_and_one_with_three_numbers_is_silent(game):
    def deaf(seen):
        assert seen.shape[-1] == deaf.observation_size
        return seen[..., :3]

    deaf.observation_size = game.batch_env(1, message_bits=0).layout.size
    held = Recurrent(lambda seen, memory: (chatter(seen), memory), 1, hold=3)
    rules = {"message_bits": 2, **CLOSE[game]}
    seats = game.batch_env(1, **rules).settings.seats
    for speakers in ((Chatter, chatter, held), [Pool([Chatter, chatter, held])] * 3):
        env = game.batch_env(6, 2, bots=dict(zip(seats, [*speakers, deaf], strict=True)), **rules)
        env.reset(0)
        for _ in range(2):
            env.step()
            assert (env.world.said == [(1, -1)] * 3 + [(0, 0)]).all()
            assert (heard(env, env.observe_all())[:, 3, :2] == (1, -1)).all()


@both_games
@pytest.mark.parametrize("continuous", [True, False])
def test_every_api_hears_alike_with_a_hold_threads_vary_and_copies(game, continuous):
    rules = {"message_bits": 2, "continuous_actions": continuous, "max_cycles": 40, **CLOSE[game]}
    rules |= {"hold": 3, "vary": {"message_noise": [0.2, 0.4]}}
    batch, parallel, aec = (
        game.batch_env(3, 2, **rules),
        game.parallel_env(**rules),
        game.env(**rules),
    )
    for env in (batch, parallel, aec):
        env.reset(seed=1)
    batch.single_action_space.seed(0)
    for _ in range(5):
        chosen = np.array([batch.single_action_space.sample() for _ in range(4)])
        expected = batch.step(np.stack([chosen] * 3))[0][0]
        assert heard(batch, expected).any()
        seen = parallel.step(dict(zip(parallel.agents, chosen, strict=True)))[0]
        assert_equal([*seen.values()], expected)
        for action in chosen:
            aec.step(action)
        assert_equal([aec.observe(agent) for agent in aec.agents], expected)
        batch, parallel, aec = (
            copy.deepcopy(batch),
            pickle.loads(pickle.dumps(parallel)),
            copy.copy(aec),
        )
        assert_equal(batch.observe_all()[0], expected)


@pytest.mark.parametrize("name", ["bots/Gatherers-v0", "bots/Couriers-v0"])
def test_gymnasiums_learner_hears_a_bot(name):
    game = gatherers_v0 if "Gath" in name else couriers_v0
    mate = "red_1" if game is gatherers_v0 else "agent_1"
    rules = {"message_bits": 2, "bots": {mate: Chatter}, **CLOSE[game]}
    for env in (gymnasium.make(name, **rules), gymnasium.make_vec(name, 2, **rules)):
        env.reset(seed=0)
        seen = env.step(env.action_space.sample())[0]
        assert (heard(env.unwrapped, seen)[..., :2] == (1, -1)).all()


@helper
def _echo(seen, at, settings, stream):
    return 0.0, 0.0, 0.0, seen[at.heard]


class Echo(CompiledPolicy):
    decide = _echo


def test_a_compiled_policy_hears_and_is_refused_where_there_is_nothing_to_hear():
    bots = {"agent": Echo, "agent_0": Chatter}
    env = couriers_v0.batch_env(1, bots=bots)
    env.reset(0)
    env.step(), env.step()
    assert env.world.said[0].tolist() == [[1, -1], [1, 0], [0, 0], [0, 0]]
    with pytest.raises(UsageError, match="heard"):
        couriers_v0.batch_env(1, bots=bots, message_bits=0).reset(0)


def test_the_absent_are_silent():
    env = gatherers_v0.batch_env(2, message_bits=1, sight=999, vary={"n_red": [2]})
    env.reset(0)
    seen = env.step(np.ones((2, 10, 4)))[0]
    assert heard(env, seen[0, :5]).tolist() == [[1, 0, 0]] * 2 + [[0, 0, 0]] * 3
    assert not env.world.said[:, 2:5].any()


@both_games
@pytest.mark.parametrize("continuous", [True, False])
def test_a_replay_and_its_data_set_have_what_was_said_and_heard(game, continuous, tmp_path):
    rules = {"message_bits": 2, "message_noise": 0.3, "continuous_actions": continuous}
    env = RecordReplays(game.parallel_env(max_cycles=6, **rules, **CLOSE[game]), tmp_path)
    seen, said = [[*env.reset(seed=0)[0].values()]], []
    while env.agents:
        actions = {agent: env.action_space(agent).sample() for agent in env.agents}
        seen.append([*env.step(actions)[0].values()])
        said.append(env.world.said)
    replay = Replay.load(*tmp_path.iterdir())
    data = replay.dataset()
    assert_equal(data.observations, seen)
    assert_equal(np.sign(data.actions[..., 3:]), said)
    assert_equal(data.states[1:, -8:], np.reshape(said, (6, 8)))
    replay.playback.seek(4)
    assert_equal(replay.playback.world.said, said[3])
    assert_equal([*replay.env_at(4).current_observations().values()], seen[4])


def test_the_picture_tells_every_message_from_every_other_without_colour():
    pictures = set()
    for word in np.ndindex(3, 3):
        env, _ = gatherers([(150, 150)], message_bits=2, render_mode="rgb_array")
        step(env, red_0=(0, 0, 0, *np.subtract(word, 1)))
        pictures.add((env.render().mean(axis=2) > 150).tobytes())
    assert len(pictures) == 9


@pytest.mark.parametrize(
    ("game", "given", "message"),
    [
        (gatherers_v0, {"message_bits": 9}, "message_bits must be from 0 to 8"),
        (couriers_v0, {"message_bits": 1.5}, "message_bits must be a whole number"),
        (couriers_v0, {"message_noise": 0.6}, "message_noise must be from 0 to 0.5"),
        (gatherers_v0, {"message_noise": 0.2}, "no effect, for message_bits is 0"),
        (couriers_v0, {"vary": {"message_bits": [1, 2]}}, "message_bits cannot vary"),
        (gatherers_v0, {"vary": {"message_noise": [0.1]}}, "message_bits is 0"),
        (friendly_v0, {"message_bits": 2}, "Friendly has no messages"),
        (tag_v0, {"message_noise": 0.1}, "Tag has no messages"),
        (tag_v0, {"vary": {"message_noise": [0.1]}}, "Tag has no messages"),
    ],
)
def test_a_bad_value_or_a_game_without_messages_is_refused(game, given, message):
    with pytest.raises(UsageError, match=message):
        game.parallel_env(**given)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TalkingTagSettings(MessageSettings, TagSettings):
    n_speakers = 1

    @property
    def layout(self):
        return self.with_heard(TagSettings().layout, "Nothing, for no kernel writes it")


class TalkingTag(TagGame):
    settings_type = TalkingTagSettings


def test_a_game_that_opts_in_only_by_half_is_told_what_is_missing():
    with pytest.raises(AssertionError, match="observe must call hear"):
        check_scenario(TalkingTag, 5, message_bits=1)
    for member, message in (
        ({"layout": Layout()}, "with_heard"),
        ({"action_layout": ActionLayout(("shout",))}, "extras must begin with"),
    ):
        with pytest.raises(UsageError, match=message):
            type("Half", (CouriersSettings,), member)()


def test_gatherers_keeps_the_contract_with_messages():
    check_scenario(GatherersGame, 30, message_bits=2, message_noise=0.1, n_obstacles=2)


def test_an_evaluation_reports_the_score_and_the_share_of_all_deliveries():
    result = evaluate("couriers", {"agent": "courier", "agent_0": "random"}, episodes=6)
    right, wrong = (result.events[name].sum() for name in ("deliveries", "misdeliveries"))
    stored = result.to_dict()
    assert stored["success_rates"]["accuracy"]["mean"] == approx(right / (right + wrong))
    assert stored["payoff"]["mean"] == approx(right / 6)
    assert [row[0] for row in result.tables()[0].rows] == ["Score", "Accuracy"]
    idle = evaluate("couriers", {"agent": "idle"}, episodes=2, max_cycles=5).to_dict()
    assert idle["success_rates"] == {"accuracy": {"mean": None, "low": 0, "high": 1}}


def test_a_wrapped_model_without_messages_stays_silent_inside_recurrent():
    class Model(Actor):
        n_discrete = 18

        def __call__(self, seen, memory):
            return self.act(seen, memory, 0)

        def act(self, seen, memory, seed):
            return np.ones(seen.shape[:2], int), memory

    env = couriers_v0.batch_env(1, bots={"agent": Recurrent(Model(), 1)})
    env.reset(0)
    env.step()
    assert not env.world.said.any()
