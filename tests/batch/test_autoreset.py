import numpy as np
import pytest

from bots_env import UsageError, gatherers_v0
from tests.released.golden import QUICK_WINS, actions


def episode(seed, bots, cycles):
    """Each step of one world up to its end, by way of the batch's default mode."""
    env, steps = gatherers_v0.batch_env(1, bots=bots, **QUICK_WINS), []
    env.reset(seed)
    while not steps or not (steps[-1][2] or steps[-1][3]):
        _, rewards, terminated, truncated, info = env.step(cycles[len(steps)][None])
        steps.append((info["final_obs"][0], rewards[0], terminated[0], truncated[0]))
    return steps


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("bots", [None, {"blue": "raider"}])
def test_with_autoreset_disabled_a_finished_world_waits_unchanged_and_unrewarded(bots, copy):
    env = gatherers_v0.batch_env(6, 2, copy, bots=bots, autoreset="disabled", **QUICK_WINS)
    env.reset(seed=0)
    chosen = [actions(k, (6, len(env.possible_agents))) for k in range(130)]
    episodes = [episode(w, bots, [each[w] for each in chosen]) for w in range(6)]
    for k, each in enumerate(chosen):
        *result, info = env.step(each)
        for w, steps in enumerate(episodes):
            seen, paid, *flags = steps[min(k, len(steps) - 1)]
            expected = [seen, paid if k < len(steps) else np.zeros_like(paid), *flags]
            np.testing.assert_equal([part[w] for part in result], expected)
        result[0][:] = 9
    assert env.world.cycle.tolist() == [*map(len, episodes)]
    assert (env.n_finished, "final_obs" in info) == (6, False)
    assert bots is None or len({*map(len, episodes)}) > 2


def test_with_next_step_a_finished_world_spends_a_step_on_restarting():
    late, prompt = (
        gatherers_v0.batch_env(2, max_cycles=1, autoreset=mode)
        for mode in ("next_step", "same_step")
    )
    late.reset(seed=0)
    prompt.reset(seed=0)
    first, second, (start, *_, info) = (
        env.step(np.ones((2, 10, 3))) for env in (late, late, prompt)
    )
    np.testing.assert_equal((first[0], first[3]), (info["final_obs"], True))
    np.testing.assert_equal(second[:4], (start, 0, False, False))


def test_an_unknown_mode_is_refused():
    with pytest.raises(UsageError, match="Did you mean 'next_step'"):
        gatherers_v0.batch_env(2, autoreset="next-step")


def test_observe_all_has_the_bots_seats_too():
    mixed, free = gatherers_v0.batch_env(2, bots={"red": "idle"}), gatherers_v0.batch_env(2)
    mixed.reset(seed=3)
    assert np.array_equal(mixed.observe_all(), free.reset(seed=3)[0])
