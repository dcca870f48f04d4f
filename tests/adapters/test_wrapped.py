"""What is assigned to another library's wrapper takes effect, or is refused."""

import copy
import importlib
import sys

import gymnasium
import numpy as np
import pytest
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper
from pettingzoo.utils.conversions import aec_to_parallel, parallel_to_aec

from bots_env import UsageError, gatherers_v0

GYM = "bots_env:bots/Gatherers-v0"
WRAPPED = {
    "parallel": lambda: BaseParallelWrapper(BaseParallelWrapper(gatherers_v0.parallel_env())),
    "parallel from aec": lambda: aec_to_parallel(gatherers_v0.env()),
    "aec": lambda: BaseWrapper(gatherers_v0.env()),
    "aec from parallel": lambda: parallel_to_aec(gatherers_v0.parallel_env()),
    "gymnasium": lambda: gymnasium.make(GYM, max_episode_steps=99),
    "gymnasium vector": lambda: gymnasium.vector.VectorWrapper(gymnasium.make_vec(GYM, 3)),
}
every_wrapper = pytest.mark.parametrize("name", WRAPPED)


def step(name, wrapped):
    kind, env = name.partition(" from")[0], wrapped.unwrapped
    seats = getattr(env, "possible_agents", "x")
    if kind == "aec":
        return [wrapped.step(np.zeros(3)) for _ in seats]
    shape = (3, 3) if kind == "gymnasium vector" else 3
    return wrapped.step(dict.fromkeys(seats, (0, 0, 0)) if kind == "parallel" else np.zeros(shape))


@every_wrapper
def test_vary_applies_from_the_next_episode_and_max_cycles_from_the_next_step(name):
    wrapped = WRAPPED[name]()
    env = wrapped.unwrapped
    wrapped.vary = {"sight": [30]}
    wrapped.reset(seed=0)
    assert np.all(env.world.drawn["sight"] == 30)
    wrapped.vary |= {"n_food": [4]}
    wrapped.max_cycles = 1
    step(name, wrapped)
    assert (env.max_cycles, set(env.vary)) == (1, {"sight", "n_food"})
    wrapped.reset()
    assert np.all(env.world.drawn["n_food"] == 4)


@every_wrapper
def test_a_change_to_one_entry_of_a_wrappers_vary_is_refused(name):
    wrapped = WRAPPED[name]()
    wrapped.vary = {"sight": [30]}
    with pytest.raises(UsageError, match="as a whole"):
        wrapped.vary["sight"] = [60]


@every_wrapper
def test_a_later_assignment_to_the_environment_wins_in_a_copy_too(name):
    wrapped = WRAPPED[name]()
    wrapped.max_cycles = 5
    wrapped.reset(seed=0)
    wrapped.unwrapped.max_cycles = 9
    twin = copy.deepcopy(wrapped)
    step(name, twin)
    assert twin.unwrapped.max_cycles == 9
    twin.max_cycles = 7
    step(name, twin)
    assert (twin.unwrapped.max_cycles, wrapped.unwrapped.max_cycles) == (7, 9)


@every_wrapper
@pytest.mark.parametrize(
    ("attribute", "value"), [("sight", 90), ("hold", 4), ("bots", {}), ("vary", {"slots": [1]})]
)
def test_what_cannot_take_effect_is_refused_at_once(name, attribute, value):
    wrapped = WRAPPED[name]()
    wrapped.reset(seed=0)
    with pytest.raises(UsageError, match="slots" if attribute == "vary" else f"{attribute}="):
        setattr(wrapped, attribute, value)
    assert attribute not in vars(wrapped)
    wrapped.reset()


@pytest.mark.parametrize("name", [name for name in WRAPPED if "gymnasium" not in name])
def test_a_render_mode_is_taken_from_a_wrapper_but_a_stale_copy_is_not(name):
    wrapped, other = WRAPPED[name](), WRAPPED[name]()
    wrapped.render_mode = other.unwrapped.render_mode = "rgb_array"
    for each in (wrapped, other):
        each.reset(seed=0)
        assert each.render().shape == (700, 700, 3)


def test_gymnasiums_maker_returns_the_environment_itself_so_an_assignment_acts_at_once():
    env = gymnasium.make(GYM)
    env.vary, env.render_mode = {"sight": [30]}, "rgb_array"
    assert set(env.unwrapped.vary) == {"sight"}
    with pytest.raises(UsageError, match="sight=90"):
        env.sight = 90
    with pytest.raises(UsageError, match="before reset"):
        env.step(np.zeros(3))


def test_a_vector_of_single_environments_passes_an_assignment_to_each():
    envs = gymnasium.make_vec(GYM, 2, "sync")
    envs.vary = {"sight": [30]}
    envs.reset(seed=0)
    assert [world.drawn["sight"] for world in envs.get_attr("world")] == [30, 30]


def test_a_wrapper_and_a_trainer_keep_the_attributes_of_their_own_code():
    class Repeats(gymnasium.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            self.hold, self.reward, self.max_cycles = 3, 0.0, 1

        def step(self, action):
            return [self.env.step(action) for _ in range(self.hold)][-1]

    class Trainer:
        def step(self):
            self.env.reset(seed=0)
            self.env.step(np.zeros(3))

    trainer = Trainer()
    trainer.env, trainer.width = Repeats(gymnasium.make(GYM)), 64
    trainer.step()
    env = trainer.env.unwrapped
    assert (env.world.cycle, env.max_cycles) == (3, 1000)


def test_the_same_ranges_can_be_assigned_to_a_wrapper_again():
    wrapped = WRAPPED["parallel"]()
    for owner, sight in ((wrapped, 30), (wrapped.unwrapped, 40), (wrapped, 30)):
        owner.vary = {"sight": [sight]}
        wrapped.reset()
        assert wrapped.unwrapped.world.drawn["sight"] == sight


@pytest.mark.parametrize("kind", ["gymnasium", "parallel"])
def test_a_library_that_is_imported_after_the_environment_is_made_passes_on_too(
    kind, monkeypatch, tmp_path
):
    library = tmp_path / "stable_baselines3/common/vec_env.py"
    library.parent.mkdir(parents=True)
    library.write_text("class VecEnv:\n    def __init__(self, env):\n        self.envs = [env]\n")
    monkeypatch.syspath_prepend(tmp_path)
    name = "stable_baselines3.common.vec_env"
    for module in ("stable_baselines3", "stable_baselines3.common", name):
        monkeypatch.setitem(sys.modules, module, None)  # so that the stand-in goes after the test
        del sys.modules[module]
    (tmp_path / "stable_baselines3/__init__.py").touch()

    env = gymnasium.make(GYM) if kind == "gymnasium" else gatherers_v0.parallel_env()
    vector = importlib.import_module(name).VecEnv(env)
    vector.vary = {"sight": [30]}
    assert set(env.vary) == {"sight"}


def test_a_wrapper_of_another_environment_keeps_what_it_is_given():
    gatherers_v0.parallel_env()
    wrapped = gymnasium.make("CartPole-v1")
    wrapped.vary = wrapped.sight = 4
    assert (wrapped.vary, wrapped.sight, hasattr(wrapped.unwrapped, "vary")) == (4, 4, False)
