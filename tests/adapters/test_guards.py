import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest

from bots_baselines import Gatherer
from bots_env import BatchEnv, GatherersGame, UsageError, gatherers_v0
from bots_env.adapters.gym import GymEnv, GymVectorEnv
from bots_env.adapters.parallel import ParallelEnv
from bots_env.authoring import CompiledPolicy
from tests.adapters.kinds import KINDS, advance, make

every_kind = pytest.mark.parametrize("kind", KINDS)


def started(kind, **arguments):
    env = make(kind, gatherers_v0, **arguments)
    env.reset(seed=0)
    return env, list(getattr(env, "possible_agents", ["red_0"]))


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("shape", [(-1, 93), (10, 64, 93), (-1,)])
def test_reshaping_observations_in_place_does_no_harm(shape, copy):
    env, twin = (gatherers_v0.batch_env(64, copy=copy) for _ in range(2))
    observations, _ = env.reset(0)
    twin.reset(0)
    for _ in range(3):
        observations.shape = shape
        observations = env.step(np.ones((64, 10, 3)))[0]
        assert np.array_equal(observations, twin.step(np.ones((64, 10, 3)))[0])


@pytest.mark.parametrize("bots", [None, {"blue": "idle"}])
def test_without_copies_the_observations_reuse_one_memory(bots):
    env = gatherers_v0.batch_env(2, copy=False, bots=bots)
    first, _ = env.reset(0)
    assert np.shares_memory(first, env.step(np.ones((*first.shape[:2], 3)))[0])


@every_kind
def test_a_second_thread_is_refused_while_a_step_runs(kind):
    def waits(observations):
        inside.set()
        assert refused.wait(60)
        return observations[..., :3]

    inside, refused = threading.Event(), threading.Event()
    env, seats = started(kind, bots={"blue": waits})
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(advance, kind, env, seats, 0)
        assert inside.wait(60)
        try:
            for call in (lambda: advance(kind, env, seats, 0), env.reset):
                with pytest.raises(UsageError, match="another thread"):
                    call()
        finally:
            refused.set()
        first.result()
    assert np.all(env.world.cycle == 1)


@every_kind
def test_an_assignment_takes_effect_or_is_refused_with_what_to_do(kind):
    env = make(kind, gatherers_v0)
    assert not hasattr(env, "world")
    env.reset(seed=0)
    view = env.world
    for name, value in (("sight", 90), ("n_red", 2), ("bots", {}), ("threads", 7)):
        with pytest.raises(UsageError, match=f"make a new one with {name}="):
            setattr(env, name, value)
        assert not hasattr(env, name)
    for name in ("settings", "layout", "world", "possible_agents", "agents"):
        with pytest.raises(AttributeError, match="cannot be assigned"):
            setattr(env, name, ["red_1"])
    env.sight, env.max_cycles, env.render_mode = 60, 10, "rgb_array"
    assert np.shape(env.render())[-3:] == (700, 700, 3)
    advance(kind, env, list(getattr(env, "possible_agents", "x")), 0)
    assert view.settings.max_cycles == 10
    assert np.array_equal(view.state(), env.state())


@every_kind
def test_an_attribute_that_nothing_reads_is_announced_if_it_looks_meant_for_the_game(kind, caplog):
    env = make(kind, gatherers_v0)
    caplog.clear()
    env.note = env.agent_ids = "mine"
    assert not caplog.text
    env.max_cycle, env.seed = 3, 4
    assert "did you mean max_cycles?" in caplog.text
    assert "pass the seed to reset()" in caplog.text


def test_a_space_can_be_replaced_only_by_one_of_its_kind_and_shape():
    env = gymnasium.make("bots/Gatherers-v0").unwrapped
    env.observation_space = gymnasium.spaces.Box(-9, 9, (93,))
    vector = gymnasium.make_vec("bots/Gatherers-v0", 2)
    for assign in (
        lambda: setattr(env, "action_space", gymnasium.spaces.Discrete(18)),
        lambda: vector.set_attr("action_space", env.action_space),
        lambda: vector.set_attr("np_random", np.random.default_rng(0)),
    ):
        with pytest.raises(UsageError, match="cannot be assigned"):
            assign()


@every_kind
def test_metadata_can_be_swapped_and_put_back(kind):
    env = make(kind, gatherers_v0)
    old = env.metadata
    env.metadata = old | {"render_fps": 5}
    innermost = env._inner[0] if env._inner else env
    assert (innermost.metadata["render_fps"], old["render_fps"]) == (5, 30)
    env.metadata = old
    assert innermost.metadata["render_fps"] == 30


every_base = pytest.mark.parametrize(
    ("base", "arguments"),
    [
        (ParallelEnv, (GatherersGame(),)),
        (BatchEnv, (GatherersGame(), 2)),
        (GymEnv, ("bots_env:GatherersGame",)),
        (GymVectorEnv, ("bots_env:GatherersGame", 2)),
    ],
)


@every_base
@pytest.mark.parametrize("when", ["before", "after", "in the class"])
@pytest.mark.parametrize(("name", "value"), [("hold", 4), ("sight", 90), ("bots", {"red": "idle"})])
def test_a_subclass_is_refused_an_attribute_that_would_not_take_effect(
    base, arguments, when, name, value
):
    def init(self):
        if when == "before":
            setattr(self, name, value)
        base.__init__(self, *arguments)
        if when == "after":
            setattr(self, name, value)

    members = {"__init__": init} | ({name: value} if when == "in the class" else {})
    with pytest.raises(UsageError, match=f"{name}="):
        type("Mine", (base,), members)()


@every_base
@pytest.mark.parametrize(
    "member", [{"max_cycles": 5}, {"vary": {"sight": [30]}}, {"render_mode": "rgb_array"}]
)
def test_a_class_attribute_may_not_hide_one_that_can_be_assigned(base, arguments, member):
    with pytest.raises(UsageError, match=f"Mine has an attribute {next(iter(member))}"):
        type("Mine", (base,), member)(*arguments)


def test_a_subclass_may_name_what_it_passes_on_and_assign_what_can_change():
    class Held(BatchEnv):
        hold, sight = 3, 90

        def __init__(self):
            super().__init__(GatherersGame(sight=self.sight), 2, hold=self.hold)
            self.max_cycles, self.note = 7, "mine"

    env = Held()
    env.reset()
    env.step(np.zeros((2, 10, 3)))
    assert env.world.cycle.tolist() == [3, 3]
    assert (env.settings.sight, env.settings.max_cycles, env.note) == (90, 7, "mine")


def test_a_stored_subclass_keeps_a_hold_of_its_own():
    env = gatherers_v0.batch_env(2)
    vars(env)["hold"] = 3
    loaded = pickle.loads(pickle.dumps(env))
    loaded.reset()
    loaded.step(np.zeros((2, 10, 3)))
    assert (loaded.hold, loaded.world.cycle.tolist()) == (3, [1, 1])


def test_an_environment_is_not_closed_in_the_middle_of_a_step():
    env = gatherers_v0.batch_env(2, bots={"blue": lambda seen: env.close()})
    env.reset()
    with pytest.raises(UsageError, match="in the middle of a step"):
        env.step(np.zeros((2, 5, 3)))


def test_gymnasiums_way_of_assigning_through_wrappers_is_refused_too():
    with pytest.raises(UsageError, match="sight=90"):
        gymnasium.make("bots/Gatherers-v0").set_wrapper_attr("sight", 90)


def test_a_compiled_policy_with_a_reset_is_told_of_restarts():
    class Counts(Gatherer):
        restarts = 0

        def reset(self, restarted):
            self.restarts += restarted.sum()

    policy = Counts(gatherers_v0.parallel_env().settings)
    env = gatherers_v0.batch_env(3, max_cycles=2, bots={"red": policy, "blue": "idle"})
    env.reset()
    env.step()
    env.step()
    assert policy.restarts == 6


def test_a_policy_that_cannot_be_compiled_is_named_before_the_first_step():
    class Broken(CompiledPolicy):
        @staticmethod
        def decide(seen, at, settings, stream):
            return seen[at.hoem], 0.0, 0.0

    with pytest.raises(UsageError, match=r"(?s)'broken' cannot be compiled.*at.hoem.*mean 'home'"):
        gatherers_v0.parallel_env(bots={"blue": Broken}).reset()


def test_a_policys_settings_cannot_be_swapped_for_another_layout():
    policy = Gatherer(gatherers_v0.parallel_env().settings)
    with pytest.raises(UsageError, match="number of slots"):
        policy.settings = gatherers_v0.parallel_env(slots=1).settings
