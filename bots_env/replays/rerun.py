"""Playing a replay's episode again, in a real simulation.

The simulation is given only what any caller may give one, through the same checks: settings, a
seed, a staged start and actions. So a damaged file can make it depart, and can do no more.
"""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from bots_env.adapters.parallel import ParallelEnv
from bots_env.arrays import Array, check_bytes
from bots_env.batch.cycle import Listener
from bots_env.errors import UsageError
from bots_env.physics.worlds import Worlds
from bots_env.policies.seating import Bots
from bots_env.replays.playback import Playback
from bots_env.scenarios.layout import Unpacked

_CHECK_EVERY = 64  # cycles
_BOOKMARK_EVERY = 4 * _CHECK_EVERY


class Rerun(Listener):
    """`env` at `cycle` of a replay. It is known to agree with the file up to `agrees_until`.

    Any bots take their turns, so that their streams and memories advance. The file's actions then
    replace theirs.
    """

    def __init__(
        self, playback: Playback, bots: Bots | None = None, continuous: bool | None = None
    ) -> None:
        if playback.game is None:
            raise UsageError(f"Playing {playback.source} again needs its game. {playback.advice()}")
        self._playback, header, scenario = playback, playback.header, playback.scenario
        if continuous is not None:
            values = dataclasses.asdict(scenario.settings) | {"continuous_actions": continuous}
            scenario = playback.game(**values)
        self.env = ParallelEnv(scenario, bots=bots, vary=playback.vary)
        self.env.reset(header.seed)  # so that the env knows which agents are present
        self.simulation = self.env.simulation
        self.simulation.reset_to(header.seed, header.episode, header.options, header.pads_state)
        self.simulation.listener = self

        chosen = self.simulation.of_learners(playback.tracks.actions).copy()
        if not scenario.settings.continuous_actions:
            chosen = scenario.settings.action_layout.nearest_discrete(chosen)
        self._chosen = chosen[:, None]  # for each cycle, a batch of one world
        self.cycle, self.agrees_until = 0, -1
        self._bookmarks: list[Callable[[], None]] = []
        self.play_to(0)

    def acted(self, worlds: Worlds) -> None:
        worlds.actions[0] = self._playback.tracks.actions[self.cycle]

    def _step(self) -> None:
        if self.simulation.n_finished:
            raise self._departure()
        self.simulation.step(self._chosen[self.cycle])
        self.cycle += 1
        if self.cycle % _CHECK_EVERY == 0 or self.cycle == self._playback.header.length:
            self._check()

    def play_to(self, cycle: int) -> None:
        with self._playback.returning():
            while self.cycle < cycle:
                self._step()
            self._check()

    def rewards(self) -> Iterator[Array]:
        """Play from cycle 0 to the end, and yield each cycle's, (seats,)."""
        header, worlds = self._playback.header, self.simulation.worlds
        returns = np.zeros(len(header.returns))
        with self._playback.returning():
            for _ in range(header.length):
                self._step()
                returns += worlds.rewards[0]
                yield worlds.rewards[0].copy()
        # Older files have too low a return from a world whose last team was drawn empty.
        are_comparable = worlds.arena["n_movable"][0] >= len(returns)
        if are_comparable and not np.allclose(returns, header.returns, 1e-4, 1e-4, equal_nan=True):
            raise UsageError(
                f"The simulation departs from {self._playback.source}: the game now pays other "
                "rewards."
            )

    def approach(self, cycle: int, has_time: Callable[[], bool]) -> None:
        """Go back or on towards a cycle, for as long as there is time."""
        nearest = min(cycle // _BOOKMARK_EVERY, len(self._bookmarks) - 1)
        if nearest >= 0 and not nearest * _BOOKMARK_EVERY <= self.cycle <= cycle:
            self._bookmarks[nearest]()
            self.cycle = nearest * _BOOKMARK_EVERY
        with self._playback.returning():
            while True:
                if self.cycle == len(self._bookmarks) * _BOOKMARK_EVERY:
                    self._bookmarks.append(self.simulation.bookmark())
                if self.cycle == cycle or not has_time():
                    break
                self._step()
            if self.cycle == cycle:
                self._check()

    def _check(self) -> None:
        """Raise unless the positions, the events and the ending are those of the file.

        It leaves the playback at this cycle, since going back each time would be slow.
        """
        if self.cycle <= self.agrees_until:
            return
        playback, world, stored = self._playback, self.env.world, self._playback.world
        playback.seek(self.cycle)
        errors = np.abs(world.positions - stored.positions)[playback.present]
        agrees = (errors <= 2 * playback.header.unit).all()
        agrees &= world.terminated == stored.terminated
        for name in playback.happenings.keys() & playback.scenario.event_names:
            k = playback.scenario.event_names.index(name)
            agrees &= (world.events[:, k] == stored.events[:, k]).all()
        if not agrees:
            raise self._departure()
        self.agrees_until = self.cycle

    def _departure(self) -> UsageError:
        known = f"It agrees up to cycle {self.agrees_until:,}. " if self.agrees_until >= 0 else ""
        return UsageError(
            f"By cycle {self.cycle:,} the simulation departs from {self._playback.source}. {known}"
            "Episodes are exact on one platform only, and with the same rules. The replay can "
            "still be drawn."
        )


def dataset(playback: Playback) -> Unpacked:
    """What `Replay.dataset` describes."""
    rerun, header, settings = Rerun(playback), playback.header, playback.settings
    simulation, length = rerun.simulation, header.length
    world = rerun.env.world
    shapes = (settings.n_seats, settings.layout.size), world.state().shape
    size = 4 * (length + 1) * sum(int(np.prod(shape)) for shape in shapes)
    check_bytes(size, f"The data set of {playback.source}", "Step through it with env_at.")
    observations, states = (np.empty((length + 1, *shape), np.float32) for shape in shapes)
    rewards = np.empty((length, settings.n_seats), np.float32)
    observations[0], states[0] = simulation.observe_all()[0], world.state()
    for k, earned in enumerate(rerun.rewards()):
        observations[k + 1], states[k + 1] = simulation.observations.all[0], world.state()
        rewards[k] = earned

    data = Unpacked(
        observations=observations,
        actions=playback.tracks.actions.copy(),
        rewards=rewards,
        terminations=np.zeros(rewards.shape, bool),
        truncations=np.zeros(rewards.shape, bool),
        states=states,
        present=playback.present[: settings.n_seats].copy(),
    )
    data["terminations" if header.ending == "terminated" else "truncations"][-1] = True
    if not settings.continuous_actions:
        data["discrete_actions"] = settings.action_layout.nearest_discrete(data.actions)
    return data
