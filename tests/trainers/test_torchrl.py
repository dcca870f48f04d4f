"""These run on the newest TorchRL, and on the one that BenchMARL pins."""

import copy
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_equal
from torchrl import collectors
from torchrl.envs import PettingZooWrapper, RewardSum, SerialEnv, TransformedEnv, check_env_specs

from bots_env import Pool, UsageError, gatherers_v0
from bots_env.adapters.torchrl import TorchRLEnv
from bots_env.seeds import first_world_seed
from tests.reference import SEED, Reference, every_mode


def of_agents(data, name):
    return torch.cat([data[group, name] for group in ("red", "blue")], dim=1).numpy()


def seen(data):
    return of_agents(data, "observation"), data["state"].numpy()


def results(data):
    flags = [data[name][:, 0].numpy() for name in ("terminated", "truncated")]
    assert_equal(data["done"][:, 0].numpy(), flags[0] | flags[1])
    return (*seen(data), of_agents(data, "reward")[..., 0], *flags)


def acting(data, chosen):
    red, blue = torch.as_tensor(chosen).split([5, 1], dim=1)
    return data.update({"red": {"action": red}, "blue": {"action": blue}})


@every_mode
@pytest.mark.parametrize(("hold", "continuous"), [(1, True), (4, False)])
def test_it_equals_the_parallel_environment_at_every_kind_of_end(mode, hold, continuous):
    reference = Reference("same_step", hold, continuous)
    env = TorchRLEnv(reference.batch(autoreset=mode, state=continuous, copy=False))
    data, played = env.reset(seed=SEED), []
    for chosen, expected in reference.steps():
        step, data = env.step_and_maybe_reset(acting(data, chosen))
        played.append((step, expected))
        assert_equal(seen(data), reference.now[:2])
    for step, expected in played:  # nothing that was returned has been written since
        assert_equal(results(step["next"]), tuple(expected))


def test_a_collector_gets_the_true_next_state_and_sums_each_episodes_rewards():
    reference = Reference("same_step", 4)
    script = list(reference.steps())
    turns = (chosen for chosen, _ in script)
    env = TorchRLEnv(reference.batch(stats=True))
    totals = RewardSum([("red", "reward")], [("red", "total")])
    frames = len(script) * env.batch_size[0]
    collector = collectors.Collector(
        TransformedEnv(env, totals),
        lambda data: acting(data, next(turns)),
        frames_per_batch=frames,
        total_frames=frames,
        trust_policy=True,
    )
    turns = (chosen for chosen, _ in script)  # it may have tried the policy once
    env.seed_worlds(SEED)
    collector.reset()
    (data,) = collector
    for step, (_, expected) in zip(data["next"].unbind(1), script, strict=True):
        assert_equal(results(step), tuple(expected))
        torch.testing.assert_close(step["red", "total"], step["red", "info", "episode_return"])


@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize("state", [False, True, "team"])
def test_torchrls_checker_passes(game, continuous, state):
    seat = game.parallel_env().possible_agents[0]
    more = {"stats": True, "bots": {seat: Pool(["idle", "random"])}} if state else {}
    batch = game.batch_env(3, continuous_actions=continuous, state=state, max_cycles=2, **more)
    env = TorchRLEnv(batch)
    check_env_specs(env)
    check_env_specs(env, break_when_any_done=False)
    assert [agent for agents in env.group_map.values() for agent in agents] == batch.possible_agents


def test_each_group_has_its_teams_state_and_the_root_has_the_worlds():
    env = TorchRLEnv(gatherers_v0.batch_env(2, state="team"), seed=0)
    data = env.rollout(3)["next"][:, -1]
    assert_equal(data["state"].numpy(), env.batch.state())
    assert_equal(data["blue", "state"][:, 4].numpy(), env.batch.world.team_state("blue"))


def test_a_rollout_to_the_end_of_every_episode_leaves_finished_worlds_alone():
    env = TorchRLEnv(Reference("disabled", 4).batch())
    env.seed_worlds(SEED)
    data = env.rollout(99, break_when_any_done=False, break_when_all_done=True)
    assert data.shape[1] == 16
    assert env.batch.n_finished == env.batch.num_worlds


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_exactly(duplicate):
    env = TorchRLEnv(gatherers_v0.batch_env(2, max_cycles=4, bots={"blue_0": "raider"}), seed=1)
    data = env.rand_action(env.reset())
    twin = duplicate(env)
    for _ in range(6):
        steps = [each.step_and_maybe_reset(data.clone())[1] for each in (env, twin)]
        assert_equal(seen(steps[0]), seen(steps[1]))


def test_bad_use_is_refused_and_changes_nothing():
    env = TorchRLEnv(gatherers_v0.batch_env(2), seed=0)
    data = env.rand_action(env.reset())
    spoilt = data.clone()
    spoilt["blue", "action"][1, 2] = np.nan
    for call, cause in [
        (lambda: env.step(spoilt), "blue_2 in world 1"),
        (lambda: env.step(data.exclude(("blue", "action"))), "every group acts"),
        (lambda: setattr(env, "sight", 90), "sight=90"),
        (lambda: TorchRLEnv(gatherers_v0.parallel_env()), "takes a batch"),
    ]:
        with pytest.raises(UsageError, match=cause):
            call()
    assert not env.batch.world.cycle.any()
    env.max_cycles = 1
    assert env.step(data)["next", "truncated"].all()
    assert env.render().shape == (700, 700, 3)


@pytest.mark.parametrize("continuous", [True, False])
def test_torchrls_own_wrapper_takes_the_parallel_environment(game, continuous):
    inner = game.parallel_env(continuous_actions=continuous)
    env = PettingZooWrapper(inner)
    check_env_specs(env)
    assert {team: len(seats) for team, seats in env.group_map.items()} == inner.settings.teams


def test_absent_agents_are_masked():
    def batch():
        return gatherers_v0.batch_env(6, max_cycles=3, vary={"n_red": [1, 3], "n_blue": [0, 5]})

    check_env_specs(TorchRLEnv(batch()))
    data = TorchRLEnv(batch(), seed=0).rollout(10, break_when_any_done=False)
    assert set(data["red", "mask"].sum(dim=-1).ravel().tolist()) == {1, 3}
    for moment in (data, data["next"]):
        for group in ("red", "blue"):
            assert moment[group, "mask"].equal(moment[group, "observation"].any(dim=-1))


def test_without_a_mask_only_the_sizes_of_bots_teams_can_be_made_to_vary():
    env = copy.deepcopy(TorchRLEnv(gatherers_v0.batch_env(3, bots={"blue": "idle"})))
    with pytest.raises(UsageError, match=r"red_2 may be absent.*before any count varied"):
        env.vary = {"n_red": [2]}
    env.vary = {"n_blue": [2]}
    check_env_specs(env)
    assert env.batch.world.drawn["n_blue"].tolist() == [2, 2, 2]


def test_a_world_that_a_mask_of_the_options_leaves_out_keeps_its_pending_seed():
    env = TorchRLEnv(gatherers_v0.batch_env(2), seed=0)
    env.reset()
    env.set_seed(100)
    env.reset(options={"reset_mask": np.array([True, False])})
    first, second = (first_world_seed(seed, "training") for seed in (0, 100))
    assert env.batch.world.seed.tolist() == [second, first + 1]
    env.reset()
    assert env.batch.world.seed.tolist() == [second, second + 1]


def test_an_assignment_to_a_transformed_environment_takes_effect_or_is_refused():
    inner = TransformedEnv(TorchRLEnv(gatherers_v0.batch_env(2)))
    for env in (copy.deepcopy(inner), TransformedEnv(inner, auto_unwrap=False)):
        env.vary, env.max_cycles, env.note = {"sight": [20]}, 3, "mine"
        assert env.rollout(9).shape == (2, 3)
        assert env.batch.world.drawn["sight"].tolist() == [20, 20]
        assert vars(env)["note"] == "mine"
        with pytest.raises(UsageError, match="hold=4"):
            env.hold = 4
    other = TransformedEnv(PettingZooWrapper(gatherers_v0.parallel_env()))
    other.hold = 4
    assert vars(other)["hold"] == 4


def make_env(seed=None):
    return TorchRLEnv(gatherers_v0.batch_env(8, max_cycles=2), seed)


def starts(data):
    return {tuple(state) for state in data["state"].flatten(0, -2).tolist()}


def test_runs_with_different_seeds_share_no_start():
    first, second = (starts(make_env(seed).reset()) for seed in (0, 1))
    assert len(first | second) == 16
    (env := make_env()).set_seed(1)
    assert starts(env.reset()) == second
    assert min(env.batch.world.seed) == first_world_seed(1, "training")


def test_the_environments_of_a_collector_share_no_start_within_a_run_or_between_runs():
    def collected(seed):
        collector = collectors.Collector(SerialEnv(3, make_env), frames_per_batch=24)
        collector.set_seed(seed)
        collector.reset()
        return starts(next(iter(collector)))

    first, second, again = map(collected, (0, 1, 0))
    assert len(first | second) == 48
    assert again == first
