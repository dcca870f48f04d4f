import numpy as np
import pytest

from bots_env import UsageError, gatherers_v0
from tests.released.golden import actions
from tests.scenes import all_state

MASK = np.array([False, True, False, True])


def played(**arguments):
    env = gatherers_v0.batch_env(4, **arguments)
    env.reset(seed=0)
    for k in range(5):
        observations = env.step(actions(k, (4, len(env.possible_agents))))[0]
    return env, observations.copy()


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("bots", [None, {"blue": "raider"}])
@pytest.mark.parametrize(("seed", "seeds"), [(10, (11, 13)), ([None, 7, 0, 7], (7, 7))])
def test_only_the_worlds_of_the_mask_restart(seed, seeds, bots, copy):
    (env, before), (twin, _) = (played(bots=bots, copy=copy, threads=2) for _ in range(2))
    observations, _ = env.reset(seed, {"reset_mask": MASK})
    assert env.world.cycle.tolist() == [5, 0, 5, 0]
    assert np.array_equal(observations[~MASK], before[~MASK])
    for w, own in zip((1, 3), seeds, strict=True):
        assert np.array_equal(
            observations[w], gatherers_v0.batch_env(1, bots=bots).reset(own)[0][0]
        )
    chosen = actions(0, observations.shape[:2])
    assert np.array_equal(env.step(chosen)[0][~MASK], twin.step(chosen)[0][~MASK])


def test_a_masked_reset_wakes_a_waiting_world_and_tells_the_bots():
    class Told:
        def reset(self, restarted):
            self.last = restarted.tolist()

        def __call__(self, observations):
            return observations[..., :3]

    bot = Told()
    env, _ = played(autoreset="disabled", max_cycles=2, bots={"blue": bot})
    env.reset(options={"reset_mask": MASK.tolist()})
    assert (bot.last, env.step(np.zeros((4, 5, 3)))[3].tolist()) == (
        MASK.tolist(),
        (~MASK).tolist(),
    )
    assert env.world.cycle.tolist() == [2, 1, 2, 1]


def test_each_world_can_have_options_of_its_own_and_other_worlds_rows_are_not_read():
    env = gatherers_v0.batch_env(3, n_red=1, n_blue=0, n_food=1)
    spots = [[20, 20], [90, 90]]
    env.reset(seed=0)
    drawn = env.world.positions
    env.reset(0, [None, {"positions": spots}, {}])
    assert env.world.positions.tolist() == [drawn[0].tolist(), spots, drawn[2].tolist()]
    rows = np.array([np.zeros((2, 2)), np.zeros((2, 2)), spots])
    env.reset(options={"positions": rows, "reset_mask": [False, False, True]})
    assert env.world.positions[2].tolist() == spots
    with pytest.raises(UsageError, match="red_0 in world 1 is not within the walls"):
        env.reset(options={"positions": rows, "reset_mask": [False, True, True]})


@pytest.mark.parametrize("mask", [[1, 3], [0, 1, 0, 1], MASK[:3], MASK[:, None], True, "all"])
def test_a_mask_that_is_not_a_bool_for_each_world_is_refused(mask):
    env, _ = played()
    before = all_state(env)
    with pytest.raises(UsageError, match=r"True or False for each world, in shape \(4,\)"):
        env.reset(options={"reset_mask": mask})
    assert all_state(env) == before


def test_the_first_reset_cannot_leave_a_world_out():
    with pytest.raises(UsageError, match="first reset starts every world"):
        gatherers_v0.batch_env(4).reset(options={"reset_mask": MASK})


@pytest.mark.parametrize("options", [{"sight": 30}, {"vary": {"sight": [30]}}])
def test_a_setting_among_the_options_is_refused(options):
    with pytest.raises(UsageError, match="assign vary"):
        gatherers_v0.batch_env(2).reset(options=options)
