import copy
import pickle

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize, VecVideoRecorder

from bots_env import Pool, UsageError, friendly_v0, gatherers_v0, tag_v0
from bots_env.adapters.sb3 import SB3VecEnv
from bots_env.seeds import first_world_seed
from tests.adapters import test_any_use
from tests.reference import SEED, Reference, every_mode
from tests.released import golden


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["Friendly", "Gatherers"])
@pytest.mark.parametrize("continuous", [True, False])
def test_sb3s_checker_passes(name, continuous):
    check_env(gymnasium.make(f"bots_env:bots/{name}-v0", continuous_actions=continuous))


def test_grouped_rows_are_the_seats_of_each_batch_and_a_time_limit_can_be_bootstrapped():
    def batches(hold):
        line_ups = ({"blue": "raider"}, None)
        return [gatherers_v0.batch_env(2, max_cycles=4, bots=b, hold=hold) for b in line_ups]

    env, (first, second) = SB3VecEnv(*batches(2), grouped=True), batches(1)
    env.seed(3)
    seed = first_world_seed(3, "training")
    rows = np.concatenate([*first.reset(seed)[0], *second.reset(seed + 2)[0]])
    assert np.array_equal(env.reset(), rows)
    assert not env.step(np.ones((30, 3)))[2].any()
    observations, rewards, dones, infos = env.step(np.ones((30, 3)))
    steps = [second.step(np.ones((2, 10, 3))) for _ in range(4)]
    assert dones.all()
    assert np.array_equal(rewards[10:], (steps[2][1] + steps[3][1]).ravel())
    assert np.array_equal(observations[-1], steps[3][0][-1, -1])
    assert np.array_equal(infos[-1]["terminal_observation"], steps[3][4]["final_obs"][-1, -1])
    assert infos[-1]["TimeLimit.truncated"]


@every_mode
@pytest.mark.parametrize(("hold", "continuous"), [(1, True), (4, False)])
def test_it_equals_the_parallel_environment_at_every_kind_of_end(
    mode, hold, continuous, monkeypatch
):
    reference = Reference("same_step", hold, continuous)
    env = SB3VecEnv(reference.batch(autoreset=mode, state=True, copy=False), grouped=True)
    monkeypatch.setattr("bots_env.adapters.sb3.first_world_seed", lambda seed, _: seed)
    env.seed(SEED)
    env.reset()
    for chosen, expected in reference.steps():
        observations, rewards, dones, infos = env.step(np.concatenate(chosen))
        np.testing.assert_equal(observations, np.concatenate(reference.now.observations))
        np.testing.assert_equal(rewards, expected.rewards.ravel())
        np.testing.assert_equal(dones, (expected.terminated | expected.truncated).repeat(6))
        for row, info in enumerate(infos):
            w, seat = divmod(row, 6)
            last = info.get("terminal_observation", observations[row])
            np.testing.assert_equal(last, expected.observations[w, seat])
            np.testing.assert_equal(info["final_state"], expected.state[w])
            np.testing.assert_equal(info["state"], reference.now.state[w])
            assert info["TimeLimit.truncated"] == expected.truncated[w]


def test_a_win_in_the_middle_of_a_held_action_is_terminal():
    env = SB3VecEnv(gatherers_v0.batch_env(1, n_red=1, n_blue=0, n_food=1, hold=3))
    env.set_options({"positions": [(99, 99), (20, 20)]})
    env.reset()
    _, _, (done,), (info,) = env.step(np.zeros((1, 3)))
    assert (done, info["TimeLimit.truncated"], info["margin"]) == (True, False, 1)


def test_a_bad_action_moves_no_batch():
    env = SB3VecEnv(friendly_v0.batch_env(1), friendly_v0.batch_env(1))
    env.reset()
    actions = np.zeros((60, 3))
    actions[-1] = np.nan
    with pytest.raises(UsageError, match="agent_29"):
        env.step(actions)
    assert env.batches[0].world.cycle == 0


def test_the_layout_unpacks_tensors():
    layout = gatherers_v0.parallel_env().layout
    assert layout.unpack(torch.zeros(7, layout.size)).food.position.shape == (7, 3, 2)


def test_a_version_1_pickle_goes_on_as_it_would_have():
    pickled, expected = pickle.loads((golden.SAMPLES / "sb3-v1.pickle").read_bytes())
    env = pickle.loads(pickled)
    for k, digest in enumerate(expected):
        *arrays, infos = env.step(golden.actions(k, 20))
        infos = [info if done else {} for info, done in zip(infos, arrays[2], strict=True)]
        assert golden.digest((*arrays, infos)) == digest  # that release had infos only at the ends


def test_a_version_2_pickle_goes_on_as_it_would_have():
    pickled, expected = pickle.loads((golden.SAMPLES / "sb3-v2.pickle").read_bytes())
    env = pickle.loads(pickled)
    assert [golden.digest(env.step(golden.actions(k, 20))) for k in range(40)] == expected


def calls_of_a_vec_env(env, seed):
    """Every call of SB3's `VecEnv`, and what it gave."""

    def steps(count):
        return [
            (env.step(golden.actions(k, 3)), copy.deepcopy(env.reset_infos)) for k in range(count)
        ]

    yield env.num_envs, env.observation_space, env.action_space, env.metadata["render_fps"]
    yield env.seed(seed), env.reset(), list(env.reset_infos), steps(70)
    yield env.reset(), steps(2), env.get_images(), env.render()
    won = [(20 + 11 * k, 100) for k in range(10)] + [(20, 20), (40, 40)]
    env.set_options([{"positions": won}, {}, {"positions": [*won[:10], (130, 130), (110, 130)]}])
    yield env.reset(), list(env.reset_infos), steps(3)
    env.set_options({"positions": won})
    yield env.reset(), env.reset()
    for name in ("action_space", "observation_space", "render_mode", "max_cycles", "agent"):
        yield env.get_attr(name), env.get_attr(name, -1), env.has_attr(name)
    yield env.has_attr("nothing"), env.env_is_wrapped(gymnasium.Wrapper, [0, 2])
    yield env.env_method("state", indices=[2, 0]), env.get_attr("world", 1)[0].positions
    env.set_attr("max_cycles", 3)
    yield steps(7)
    with pytest.raises(UsageError, match="make a new one with sight=200"):
        env.set_attr("sight", 200)
    yield env.close()


def test_it_answers_as_sb3s_own_vector_of_single_environments_does():
    settings = {**golden.QUICK_WINS, "max_cycles": 30, "render_mode": "rgb_array"}
    bots = {"red": "gatherer", "blue": "raider", "red_0": None}
    batches = [gatherers_v0.batch_env(count, bots=bots, **settings) for count in (2, 1)]
    theirs = DummyVecEnv([lambda: gymnasium.make(golden.GYM, bots=bots, **settings).unwrapped] * 3)
    calls = calls_of_a_vec_env(SB3VecEnv(*batches), 5)
    pairs = zip(calls, calls_of_a_vec_env(theirs, first_world_seed(5, "training")), strict=True)
    for own, expected in pairs:
        np.testing.assert_equal(own, expected)


def test_the_rows_of_a_world_share_its_seed_and_options_and_what_would_part_them_is_refused():
    env = SB3VecEnv(gatherers_v0.batch_env(2, n_red=2, n_blue=0, n_food=1))
    first, second = ({"positions": [(x, 99), (150, 150), (200, 200)]} for x in (50, 70))
    seeds = [first_world_seed(7, "training") + world for world in (0, 1, 0, 1)]
    assert env.seed(7) == seeds
    env.set_options([first, second, copy.deepcopy(first), second])
    parted = [first, first, second, second]
    for bad, message in ((parted, "Rows 0 and 2"), ([first, second], "a list of 4")):
        with pytest.raises(UsageError, match=message):
            env.set_options(bad)
    env.reset()
    assert env.batches[0].world.positions[:, 0, 0].tolist() == [50, 70]
    assert env.get_attr("np_random_seed") == seeds
    for call in (
        lambda: env.set_attr("max_cycles", 5, [0, 1]),
        lambda: env.env_method("reset", indices=0),
    ):
        with pytest.raises(UsageError, match="whole batch"):
            call()
    for name in ("sight", "num_envs", "batches", "hold"):
        with pytest.raises(UsageError, match=name):
            setattr(env, name, 2000)


def test_sb3s_video_recorder_records_it(tmp_path):
    env = SB3VecEnv(gatherers_v0.batch_env(2, render_mode="rgb_array"))
    recorder = VecVideoRecorder(env, str(tmp_path), lambda step: step == 0, video_length=3)
    recorder.reset()
    for _ in range(5):
        recorder.step(np.ones((20, 3)))
    recorder.close()
    assert [path.stat().st_size > 1000 for path in tmp_path.glob("*.mp4")] == [True]


class Coasts:
    def predict(self, observations, **_):
        return np.zeros((len(observations), 3)), None


def test_asking_for_an_episode_of_every_row_scores_every_world():
    bots = {"blue": "gatherer"}
    env = VecMonitor(SB3VecEnv(gatherers_v0.batch_env(16, bots=bots, max_cycles=300)))
    seed = env.seed(0)[0]
    returns, _ = evaluate_policy(Coasts(), env, env.num_envs, return_episode_rewards=True)
    batch = gatherers_v0.batch_env(16, bots=bots, max_cycles=300, autoreset="disabled")
    batch.reset(seed)
    expected = sum(batch.step(np.zeros((16, 5, 3)))[1] for _ in range(300))
    assert expected.any()
    assert np.mean(returns) == pytest.approx(expected.mean(), rel=1e-4)


def against(*counts, **settings):
    bots, settings = {"blue": "gatherer"}, {"max_cycles": 3} | settings
    return [gatherers_v0.batch_env(count, bots=bots, **settings) for count in counts]


def scored(env, episodes):
    """The seed, the number and the agent of each episode that SB3's evaluation counts."""

    def note(variables, _):
        if variables["done"]:
            counted.append(
                (
                    seeds[variables["i"]],
                    variables["episode_counts"][variables["i"]],
                    agents[variables["i"]],
                )
            )

    counted, seeds, agents = [], env.seed(0), env.get_attr("agent")
    evaluate_policy(Coasts(), env, episodes, callback=note, warn=False)
    return counted


@pytest.mark.parametrize("counts", [(5,), (16,), (1,) * 5, (2, 3), (9, 9)])
def test_sb3s_evaluation_scores_no_match_twice_while_there_is_another_world(counts):
    for episodes in range(1, sum(counts) + 1):
        assert (
            len({seed for seed, *_ in scored(SB3VecEnv(*against(*counts)), episodes)}) == episodes
        )


def test_sb3s_evaluation_meets_every_batch_and_every_seat():
    env = SB3VecEnv(*against(8), *against(8, n_red=2))
    first = first_world_seed(0, "training")
    assert sorted((seed - first) // 8 for seed, *_ in scored(env, 6)) == [0, 0, 0, 1, 1, 1]
    batch = tag_v0.batch_env(8, max_cycles=3)
    agents = [agent for *_, agent in scored(SB3VecEnv(batch), len(batch.possible_agents))]
    assert sorted(agents) == sorted(batch.possible_agents)


def test_the_default_eval_callback_plays_five_matches(tmp_path):
    env, trial = (VecMonitor(SB3VecEnv(*against(n, max_cycles=200, n_food=30))) for n in (1, 8))
    trial.seed(1)
    callback = EvalCallback(trial, eval_freq=4, log_path=tmp_path, verbose=0)
    seen = []
    callback._log_success_callback = lambda given, _: given["done"] and seen.append(given["i"])
    PPO("MlpPolicy", env, n_steps=4, batch_size=20, seed=0).learn(1, callback)
    assert (
        len(set(trial.get_attr("np_random_seed", seen)))
        == len(callback.evaluations_results[0])
        == 5
    )


def test_runs_share_no_start_with_each_other_or_with_any_evaluation():
    def starts(seed):
        env = SB3VecEnv(*against(6, 6))
        PPO("MlpPolicy", env, seed=seed).env.reset()
        return {world.positions.tobytes() for world in env.get_attr("world")}

    evaluated = set()
    for seed in (0, 1):
        (batch,) = against(200)
        batch.reset(first_world_seed(seed))
        evaluated |= {positions.tobytes() for positions in batch.world.positions}
    assert starts(0) == starts(0)
    assert len(starts(0) | starts(1) | starts(None) | starts(None) | evaluated) == 4 * 12 + 400


@pytest.mark.parametrize(("n_batches", "n_rows"), [(1, 15), (2, 19)])
@pytest.mark.parametrize("state", [True, "team"])
def test_mixed_rows_are_the_grouped_ones_in_another_order_and_stay_so_in_a_pickle(
    n_batches, n_rows, state
):
    def make(**order):
        settings = {"state": state, "stats": True}
        batches = [*against(3, **settings), *against(2, n_red=2, max_cycles=2, **settings)]
        env = SB3VecEnv(*batches[:n_batches], **order)
        return env, list(zip(env.seed(4), env.get_attr("agent"), strict=True))

    def reordered(*results):
        return [[part[k] for k in order] for part in results]

    (mixed, whose), (grouped, places) = make(), make(grouped=True)
    order = [places.index(seat) for seat in whose]
    assert sorted(order) == list(range(n_rows)) != order
    mixed, grouped = pickle.loads(pickle.dumps((mixed, grouped)))
    np.testing.assert_equal([mixed.reset()], reordered(grouped.reset()))
    for k in range(7):
        actions = golden.actions(k, n_rows)
        expected = reordered(*grouped.step(actions), grouped.reset_infos)
        np.testing.assert_equal([*mixed.step(actions[order]), mixed.reset_infos], expected)


def test_a_state_for_each_row_counts_towards_the_limit_of_size():
    batch = gatherers_v0.batch_env(150, state=True, n_red=800, n_blue=800, width=4000, height=4000)
    with pytest.raises(UsageError, match=r"states.*the limit is 16 GiB"):
        SB3VecEnv(batch)


def test_an_assignment_to_sb3s_wrappers_takes_effect_or_is_refused():
    batch = gatherers_v0.batch_env(2, bots={"blue": "idle"}, hold=2)
    wrapped = PPO("MlpPolicy", VecNormalize(VecMonitor(SB3VecEnv(batch)))).get_env()
    wrapped.vary, wrapped.max_cycles = {"n_blue": [2]}, 4
    wrapped.reset()
    assert batch.world.drawn["n_blue"].tolist() == [2, 2]
    assert [wrapped.step(np.zeros((10, 3)))[2].all() for _ in range(2)] == [False, True]
    assert wrapped.vary == batch.vary
    with pytest.raises(UsageError, match="make a new one with sight=200"):
        wrapped.sight = 200


def test_other_wrappers_keep_what_is_their_own():
    class Repeats(VecMonitor):
        def step(self, actions):
            return [self.venv.step(actions) for _ in range(self.hold)][-1]

    own = Repeats(SB3VecEnv(*against(1)))
    foreign = VecMonitor(DummyVecEnv([lambda: gymnasium.make("CartPole-v1")]))
    own.hold = foreign.vary = 4
    assert (own.hold, own.venv.hold, foreign.vary, hasattr(foreign.venv, "vary")) == (
        4,
        1,
        4,
        False,
    )


def test_when_a_later_batchs_bot_fails_no_batch_has_moved():
    def flaky(seen):
        calls.append(1)
        return np.full((*seen.shape[:2], 3), np.nan if len(calls) == 3 else 0.5)

    def rows(bot):
        lineups = ({"blue": Pool(["raider", "random"])}, {"blue": bot})
        more = {"max_cycles": 4, "stats": True, "hold": 4}
        env = SB3VecEnv(*(gatherers_v0.batch_env(3, bots=b, **more) for b in lineups))
        env.seed(0)
        env.reset()
        return env

    calls, actions = [], golden.actions(0, 30)
    env, twin = rows(flaky), rows(lambda seen: np.full((*seen.shape[:2], 3), 0.5))
    with pytest.raises(UsageError, match="NaN"):
        env.step(actions)
    for _ in range(2):
        np.testing.assert_equal(env.step(actions), twin.step(actions))


def test_sb3s_way_of_reaching_through_wrappers_works():
    env = SB3VecEnv(gatherers_v0.batch_env(1, n_red=1, n_blue=1))
    env.env_method("set_wrapper_attr", "max_cycles", 7)
    assert env.env_method("get_wrapper_attr", "max_cycles") == [7, 7]
    with pytest.raises(UsageError, match="hold=4"):
        env.set_attr("hold", 4)


class Rows(SB3VecEnv):
    """With the few names that the state machine asks of every environment."""

    world = property(lambda self: self.batches[0].world)

    def state(self):
        return np.array(self.env_method("state"))

    def reset(self, seed=None, options=None):
        self.set_options(options)
        self.seed(seed)
        return super().reset(), self.reset_infos


def test_no_use_of_the_public_api_disturbs_a_world(monkeypatch):
    monkeypatch.setattr(
        test_any_use, "make", lambda _, game, **more: Rows(game.batch_env(3, 2, hold=2, **more))
    )
    monkeypatch.setattr(
        test_any_use, "advance", lambda _, env, __, k: env.step(golden.actions(k, env.num_envs))
    )
    test_any_use.test_no_use_of_the_public_api_disturbs_a_world("sb3")


def test_a_curriculum_reaches_every_batch_unless_a_learner_could_be_absent():
    batches = [
        gatherers_v0.batch_env(2, bots=bots, max_cycles=1)
        for bots in ({"blue": "idle"}, {"blue": "idle", "blue_3": None})
    ]
    env = SB3VecEnv(*batches)
    with pytest.raises(UsageError, match="blue_3 may be absent, but SB3"):
        env.vary = {"n_blue": [2]}
    assert not batches[0].vary
    env.set_attr("vary", {"n_blue": [4]})
    env.reset()
    infos = env.step(np.zeros((env.num_envs, 3)))[3]
    assert infos[0].keys() == {"score", "margin", "TimeLimit.truncated", "terminal_observation"}
    assert [batch.world.drawn["n_blue"].tolist() for batch in batches] == [[4, 4]] * 2
