"""Whatever a program does through the public API, a world goes as it would undisturbed."""

import contextlib
import copy
import dataclasses
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from bots_env import UsageError, friendly_v0, gatherers_v0
from tests.adapters.kinds import KINDS, advance, make
from tests.released.golden import digest
from tests.scenes import all_state

ARRAY_ABUSE = [
    lambda a: a.fill(7),
    lambda a: setattr(a, "shape", (-1,)),
    lambda a: setattr(a, "shape", (-1, a.shape[-1])),
    lambda a: setattr(a, "dtype", np.uint8),
    lambda a: setattr(a, "strides", (0,) * a.ndim),
    lambda a: a.setflags(write=False),
    lambda a: (a.setflags(write=True), a.fill(7)),
    lambda a: a.resize(0, refcheck=False) if a.base is None and not VIEWED.get(id(a)) else None,
]
VIEWED = {}  # arrays with views of their own, which resizing would leave dangling in the test
NAMES = [
    *(field.name for field in dataclasses.fields(gatherers_v0.parallel_env().settings)),
    *("settings", "layout", "world", "agents", "possible_agents", "agent", "agent_selection"),
    *("num_worlds", "num_envs", "bots", "threads", "autoreset", "env", "started", "unwrapped"),
    *("state_space", "single_action_space", "render_mode", "metadata", "np_random", "note"),
]
JUNK = [None, 0, -1, 2.5, "x", [], {}, [[1]], np.full(3, np.nan), {"red_9": 0}, object]


def abuse(thing, harm):
    """Do `harm` to every array in reach, and empty every container."""
    if isinstance(thing, np.ndarray):
        base = thing.base
        if isinstance(base, np.ndarray):
            VIEWED[id(base)] = base
        with contextlib.suppress(ValueError, TypeError, AttributeError, IndexError):
            harm(thing)
        abuse(base, harm)
    elif isinstance(thing, memoryview):
        with contextlib.suppress(BufferError):
            thing.obj.clear()
    elif isinstance(thing, dict | list | tuple):
        for part in list(thing.values() if isinstance(thing, dict) else thing):
            abuse(part, harm)
        if not isinstance(thing, tuple):
            thing.clear()


class AnyUse(RuleBasedStateMachine):
    kind = None

    @initialize(game=st.sampled_from([gatherers_v0, friendly_v0]), with_bots=st.booleans())
    def start(self, game, with_bots):
        seat = "blue_1" if game is gatherers_v0 else "agent_1"
        small = {"n_red": 2, "n_blue": 2} if game is gatherers_v0 else {"n_agents": 4}
        arguments = {"bots": {seat: "random"} if with_bots else None, "max_cycles": 5, **small}
        self.env, self.twin = (make(self.kind, game, **arguments) for _ in range(2))
        self.seats = list(getattr(self.twin, "possible_agents", ["learner"]))
        self.cycles = 0
        self.reset(0)

    def both(self, call):
        self.returned = call(self.env)
        assert digest(self.returned or ()) == digest(call(self.twin) or ())

    @rule(seed=st.integers(0, 9))
    def reset(self, seed):
        self.both(lambda env: env.reset(seed=seed))

    @rule(count=st.integers(1, 4))
    def step(self, count):
        for self.cycles in range(self.cycles, self.cycles + count):  # noqa: B020
            self.both(lambda env: advance(self.kind, env, self.seats, self.cycles))

    @rule(harm=st.sampled_from(ARRAY_ABUSE))
    def abuse_what_was_returned(self, harm):
        env = self.env
        with warnings.catch_warnings(action="ignore"):  # numpy frowns on some of this
            abuse([self.returned, env.state(), env.world.positions, env.world.events], harm)
            abuse([env.layout.slices, env.layout.offsets(), env.settings.record()], harm)
            abuse([env.settings.teams, env.metadata, getattr(env, "possible_agents", [])], harm)
        self.returned = None
        VIEWED.clear()

    @rule(name=st.sampled_from(["size", "parts", "sight", "positions"]), value=st.integers())
    def assign_to_what_was_returned(self, name, value):
        for thing in (self.env.layout, self.env.settings, self.env.world):
            with contextlib.suppress(AttributeError):
                setattr(thing, name, value)

    @rule(name=st.sampled_from(NAMES), value=st.sampled_from(JUNK))
    def assign(self, name, value):
        if name != "max_cycles" or value is not None:  # that one would take effect
            with contextlib.suppress(UsageError):
                setattr(self.env, name, copy.copy(value))

    @rule(limit=st.integers(6, 9))
    def assign_max_cycles(self, limit):
        if np.max(self.env.world.cycle) < self.env.max_cycles <= limit:
            self.env.max_cycles = self.twin.max_cycles = limit

    @rule(
        clone=st.sampled_from([copy.copy, copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))])
    )
    def go_on_with_a_copy(self, clone):
        original, self.env = self.env, clone(self.env)
        original.reset(seed=99)
        original.close()

    @rule(junk=st.sampled_from(JUNK[1:]), call=st.sampled_from(["step", "seed", "options"]))
    def make_a_bad_call(self, junk, call):
        if call == "step" and not (isinstance(junk, dict) and not junk):
            with pytest.raises(UsageError):
                self.env.step(junk)
        elif call != "step":
            arguments = {"seed": [junk] * 4} if call == "seed" else {"options": {"positions": junk}}
            with pytest.raises(UsageError):
                self.env.reset(**arguments)

    @rule()
    def close(self):
        self.env.close()

    @invariant()
    def the_world_is_the_twins(self):
        assert all_state(self.env) == all_state(self.twin)
        assert np.array_equal(self.env.state(), self.twin.state())


@pytest.mark.parametrize("kind", KINDS)
def test_no_use_of_the_public_api_disturbs_a_world(kind):
    machine = type("Machine", (AnyUse,), {"kind": kind})
    run_state_machine_as_test(machine, settings=settings(max_examples=30, stateful_step_count=40))
