"""Playing a replay's episode again, in a real simulation.

The simulation is given only what any caller may give one, through the same checks: settings, a
seed, a staged start and actions. So a damaged file can make it depart, and can do no more.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

from bots_env.adapters.parallel import ParallelEnv
from bots_env.arrays import check_bytes
from bots_env.batch.listeners import Listener
from bots_env.batch.simulation import Simulation
from bots_env.errors import UsageError
from bots_env.physics.worlds import Worlds
from bots_env.policies.actions import nearest_discrete
from bots_env.policies.seating import Bots
from bots_env.replays.games import StandIn
from bots_env.replays.playback import Playback
from bots_env.scenarios.layout import Unpacked

_CHECK_EVERY = 64  # cycles
_BOOKMARK_EVERY = 4 * _CHECK_EVERY


class Rerun(Listener):
    """Any bots take their turns, to keep their streams and memories, and are then overruled."""

    def __init__(
        self, playback: Playback, bots: Bots | None = None, continuous: bool | None = None
    ) -> None:
        self._playback, self._header = playback, playback.header
        header, scenario = playback.header, playback.scenario
        if isinstance(scenario, StandIn):
            raise UsageError(f"Playing {playback.source} again needs its game. {advice(playback)}")
        if continuous is not None:
            values = dataclasses.asdict(scenario.settings) | {"continuous_actions": continuous}
            scenario = type(scenario)(**values)
        self.env = ParallelEnv(scenario, bots=bots, vary=playback.vary)
        self.simulation: Simulation = self.env._inner
        self.simulation.own.pads_state = header.pads_state
        self.env.reset(header.seed)
        self.simulation.worlds.clocks["episode"] = header.episode
        self.env.reset(options=header.options)
        self.simulation.listener = self

        chosen = self.simulation.of_learners(playback.tracks.actions)
        is_discrete = not scenario.settings.continuous_actions
        self._chosen = (nearest_discrete(chosen) if is_discrete else chosen.copy())[:, None]
        self.cycle, self.agrees_until = 0, -1
        self._bookmarks: list[Callable[[], None]] = []
        self._check()

    def acted(self, worlds: Worlds) -> None:
        worlds.actions[0] = self._playback.tracks.actions[self.cycle]

    def step(self) -> None:
        """Play the next cycle."""
        if self.simulation.n_finished:
            raise self._departure()
        self.simulation.step(self._chosen[self.cycle])
        self.cycle += 1
        if self.cycle % _CHECK_EVERY == 0 or self.cycle == self._header.length:
            self._check()

    def play_to(self, cycle: int) -> None:
        while self.cycle < cycle:
            self.step()
        self._check()

    def approach(self, cycle: int, has_time: Callable[[], bool]) -> None:
        """Go back or on towards a cycle, for as long as there is time."""
        known = min(cycle // _BOOKMARK_EVERY, len(self._bookmarks) - 1)
        if known >= 0 and not known * _BOOKMARK_EVERY <= self.cycle <= cycle:
            self._bookmarks[known]()
            self.cycle = known * _BOOKMARK_EVERY
        while True:
            if self.cycle == len(self._bookmarks) * _BOOKMARK_EVERY:
                self._bookmarks.append(self.simulation.bookmark())
            if self.cycle == cycle or not has_time():
                break
            self.step()
        if self.cycle == cycle:
            self._check()

    def _check(self) -> None:
        if self.cycle <= self.agrees_until:
            return
        playback, world, before = self._playback, self.env.world, self._playback.cycle
        playback.seek(self.cycle)
        stored, present = playback.world, playback.present
        errors = np.abs(world.positions - stored.positions)[present]
        agrees = (errors <= 2 * self._header.unit).all() and world.terminated == stored.terminated
        for name in playback.happenings.keys() & playback.scenario.event_names:
            k = playback.scenario.event_names.index(name)
            agrees &= (world.events[:, k] == stored.events[:, k]).all()
        playback.seek(before)
        if not agrees:
            raise self._departure()
        self.agrees_until = self.cycle

    def _departure(self) -> UsageError:
        known = f"It agrees up to cycle {self.agrees_until:,}. " * (self.agrees_until >= 0)
        return UsageError(
            f"By cycle {self.cycle:,} the simulation departs from {self._playback.source}. {known}"
            "Episodes are exact on one platform only, and with the same rules. The replay can "
            "still be drawn."
        )


def advice(playback: Playback) -> str:
    name = f"{playback.header.game_class.replace('__main__:', 'its_script.py:')!r:.200}"
    return f"A replay imports nothing; if you trust {name}, pass it as game= or --game."


def dataset(playback: Playback) -> Unpacked:
    rerun, header, settings = Rerun(playback), playback.header, playback.settings
    simulation, length = rerun.simulation, header.length
    world = rerun.env.world
    shapes = (settings.n_seats, settings.layout.size), world.state().shape
    size = 4 * (length + 1) * sum(int(np.prod(shape)) for shape in shapes)
    check_bytes(size, f"The data set of {playback.source}", "Step through it with env_at.")
    observations, states = (np.empty((length + 1, *shape), np.float32) for shape in shapes)
    rewards = np.empty((length, settings.n_seats), np.float32)
    observations[0], states[0] = simulation.observe_all()[0], world.state()
    for k in range(length):
        rerun.step()
        observations[k + 1], states[k + 1] = simulation.observations.all[0], world.state()
        rewards[k] = simulation.worlds.rewards[0]
    # A file may have too low a return from a world whose last team was drawn empty.
    is_sound = simulation.worlds.arena["n_movable"][0] >= settings.n_seats
    returns = rewards.sum(0, float)
    if is_sound and not np.allclose(returns, header.returns, 1e-4, 1e-4, equal_nan=True):
        raise UsageError(
            f"The simulation departs from {playback.source}: the game now pays other rewards."
        )

    terminations, truncations = np.zeros((2, *rewards.shape), bool)
    (terminations if header.ending == "terminated" else truncations)[-1] = True
    actions = playback.tracks.actions
    return Unpacked(
        observations=observations,
        actions=actions.copy(),
        rewards=rewards,
        terminations=terminations,
        truncations=truncations,
        states=states,
        present=playback.present[: settings.n_seats].copy(),
        **({} if settings.continuous_actions else {"discrete_actions": nearest_discrete(actions)}),
    )
