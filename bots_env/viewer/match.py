"""A world that is being watched: its line-up, its episode and its trails."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bots_env.arrays import Array
from bots_env.batch.simulation import Simulation
from bots_env.batch.varying import may_be_absent
from bots_env.errors import UsageError, unknown
from bots_env.physics.streams import MAX_SEED
from bots_env.policies.seating import Bots, LineUp, checked_bots, with_baselines
from bots_env.render.drawing.camera import Camera
from bots_env.render.drawing.picture import paint
from bots_env.render.drawing.trails import Trails
from bots_env.scenarios.scenario import Scenario, scene_of
from bots_env.scenarios.scene import Scene
from bots_env.scenarios.settings import format_setting
from bots_env.scenarios.variation import Vary
from bots_env.scenarios.view import presence_of, settings_of
from bots_env.viewer.keyboard import Keyboard

if TYPE_CHECKING:
    from bots_env.replays.folders import Folder


class Match:
    """Every seat has a bot, or the keyboard. `after_cycle` is called with each new state.

    `settings` are the plain ones, which fix the seats, and `drawn` are the episode's.
    """

    def __init__(
        self,
        scenario: Scenario[Any],
        line_up: LineUp,
        seed: int,
        player: str | None = None,
        vary: Vary = None,
        replays: "Folder | None" = None,
    ) -> None:
        self.player, self._vary, self._replays = player, vary, replays
        self.game_name = scenario.name
        self.keyboard = Keyboard()
        self.after_cycle: Callable[[], None] = lambda: None
        self._line_up = line_up
        self._begin(scenario, seed)

    def _begin(self, scenario: Scenario[Any], seed: int) -> None:
        """If the scenario cannot be played, the present episode is left as it was."""
        simulation = Simulation(scenario, bots=self._bots(scenario), vary=self._vary)
        if self.player is not None and may_be_absent([self.player], simulation.own.extent):
            raise UsageError(f"With this vary {self.player} may be absent; play another seat.")
        if self._replays is not None:
            from bots_env.replays.recorder import Recorder

            Recorder(simulation, self._replays)
        simulation.reset(seed)
        self.simulation, self.seed, self.trails = simulation, seed, Trails()
        self.settings, self.world = simulation.settings, simulation.world[0]
        self.drawn = settings_of(self.world)
        if self.player is not None:
            self.keyboard.facing = self.world.facing[self.settings.seats.index(self.player)]
        self._note_cycle()

    def _bots(self, scenario: Scenario[Any]) -> Bots:
        settings = scenario.settings
        given = self._line_up(settings) if callable(self._line_up) else self._line_up
        bots = dict(checked_bots(settings, given))
        if self.player is not None:
            if self.player not in settings.seats:
                raise UsageError(unknown("seat to play", self.player, settings.seats))
            bots[self.player] = self.keyboard
        filled = with_baselines(scenario, bots).items()
        return {key: scenario.baseline if choice is None else choice for key, choice in filled}

    def change(self, values: Mapping[str, Any]) -> None:
        """Begin again from the same seed, with some settings changed."""
        game = type(self.simulation.scenario)
        self._begin(game(**{**dataclasses.asdict(self.settings), **values}), self.seed)

    def restart(self) -> None:
        """Begin the episode of the next seed."""
        self.close()
        self._begin(self.simulation.scenario, (self.seed + 1) % (MAX_SEED + 1))

    def close(self) -> None:
        """Write the present episode's replay, if there is to be one."""
        self.simulation.close()

    def step(self) -> None:
        self.simulation.step()
        self._note_cycle()

    def _note_cycle(self) -> None:
        self._scene: Scene | None = None
        self.trails.follow(self.simulation.world)
        self.after_cycle()

    @property
    def cycle(self) -> int:
        return int(self.world.cycle)

    @property
    def is_over(self) -> bool:
        return self.simulation.n_finished > 0

    @property
    def scene(self) -> Scene:
        if self._scene is None:
            self._scene = scene_of(self.simulation.scenario, self.world)
        return self._scene

    @property
    def seats(self) -> list[int]:
        """Those that play in this episode."""
        return [int(seat) for seat in presence_of(self.world)[: self.settings.n_seats].nonzero()[0]]

    def draws(self) -> list[tuple[str, str]]:
        """Each setting that varies, with this episode's value."""
        return [(name, format_setting(getattr(self.drawn, name))) for name in self.simulation.vary]

    def picture(self, camera: Camera) -> Array:
        return paint(self.world, self.scene, self.trails.of(0, self.cycle), camera)

    def policy_of(self, seat: int) -> str:
        return next(bot.label for bot in self.simulation.seating.playing if seat in bot.seats)

    def action_of(self, seat: int) -> Array:
        return np.asarray(self.simulation.worlds.actions[0, seat])

    def senses_of(self, seat: int) -> tuple[Array, float]:
        return self.simulation.observations.all[0, seat], self.simulation.worlds.rewards[0, seat]

    def result(self) -> str:
        sentence = self.scene.result or f"The episode reached cycle {self.cycle:,}."
        drawn = "".join(f", {name}={value}" for name, value in self.draws())
        return f"{sentence} (seed {self.seed}{drawn}{'' if self.is_over else ', stopped early'})"
