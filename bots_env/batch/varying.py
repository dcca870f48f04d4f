"""What a simulation does about `vary`: its checks, and keeping absent agents out of play."""

import weakref
from collections.abc import Callable, Iterable
from typing import TypeAlias

from bots_env.arrays import Array
from bots_env.compilation import kernel
from bots_env.errors import UsageError
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.variation import Extent, Variation, extent_of, read_vary

Objection: TypeAlias = Callable[[list[str]], str]
"""From the agents that may be absent to the reason against that, or to "" if there is none."""


def checked_vary(scenario: Scenario[Settings], vary: object) -> tuple[Variation, Extent]:
    variation = read_vary(scenario.settings, vary)
    if variation and not scenario.can_vary:
        raise UsageError(
            f"{type(scenario).__name__} does not take vary. Once its kernels read settings[w] and "
            "worlds.arena[w], and leave out absent discs, give it `can_vary = True`."
        )
    extent = extent_of(scenario.settings, variation)
    if extent.counts and "present" in (*scenario.measures, *scenario.event_names):
        raise UsageError("info['present'] would be two things; rename it in the game.")
    return variation, extent


def may_be_absent(agents: Iterable[str], extent: Extent) -> list[str]:
    seats = (agent.rpartition("_") for agent in agents)
    return [f"{team}_{k}" for team, _, k in seats if int(k) >= extent.fewest[team]]


class Objections:
    """The objections of adapters that cannot have absent agents. Each lasts as its adapter does."""

    def __init__(self, agents: tuple[str, ...]) -> None:
        self._agents = agents
        self._of: dict[int, tuple[weakref.ref[object], Objection]] = {}

    def add(self, owner: object, objection: Objection, extent: Extent) -> None:
        self._raise_any([objection], extent)
        self._of[id(owner)] = weakref.ref(owner), objection

    def check(self, extent: Extent) -> None:
        self._raise_any([rule for owner, rule in self._of.values() if owner() is not None], extent)

    def _raise_any(self, objections: list[Objection], extent: Extent) -> None:
        if not extent.counts:
            return
        absent = may_be_absent(self._agents, extent)
        for objection in objections if absent else ():
            if reason := objection(absent):
                raise UsageError(f"With this vary {absent[0]} may be absent, but {reason}")


@kernel
def ignore_absent(worlds: Worlds, absent: Array) -> None:
    for w in worlds.active:
        for i in range(absent.shape[1]):
            if absent[w, i]:
                for k in range(worlds.actions.shape[2]):
                    worlds.actions[w, i, k] = 0


@kernel
def blank_absent(worlds: Worlds, absent: Array, observations: Array) -> None:
    """Absent agents see zeros and earn 0, whatever the game has written for them."""
    for w in worlds.active:
        for i in range(absent.shape[1]):
            if absent[w, i]:
                worlds.rewards[w, i], seen = 0, observations[w, i]
                for k in range(len(seen)):
                    seen[k] = 0
