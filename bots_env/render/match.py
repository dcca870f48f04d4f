"""A world that is being watched: its line-up, its episode and its trails."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from bots_env.batch.policy import MAX_SEED, Policy
from bots_env.batch.seats import Bots, choices_by_seat
from bots_env.batch.simulation import Simulation
from bots_env.compilation import Array
from bots_env.errors import UsageError, unknown
from bots_env.render.camera import Camera
from bots_env.render.keyboard import Keyboard
from bots_env.render.picture import paint, scene_of
from bots_env.render.trails import Trails
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.scene import Scene

LineUp: TypeAlias = Bots | Callable[[Any], Bots] | None
"""The `bots` of an environment, or a function from the settings to them."""


class Match:
    """Every seat has a bot, or the keyboard. `after_cycle` is called with each new state."""

    def __init__(
        self, scenario: Scenario[Any], line_up: LineUp, seed: int, player: str | None = None
    ) -> None:
        self.player = player
        self.keyboard = Keyboard()
        self.after_cycle: Callable[[], None] = lambda: None
        self._line_up = line_up
        self._begin(scenario, seed)

    def _begin(self, scenario: Scenario[Any], seed: int) -> None:
        """If the scenario cannot be played, the present episode is left as it was."""
        simulation = Simulation(scenario, bots=self._bots(scenario))
        simulation.reset(seed)
        self.simulation, self.seed, self.trails = simulation, seed, Trails()
        self.settings = simulation.settings
        if self.player is not None:
            self.keyboard.facing = simulation.view(0).facing[self.settings.seats.index(self.player)]
        self._note_cycle()

    def _bots(self, scenario: Scenario[Any]) -> Bots:
        settings = scenario.settings
        given = self._line_up(settings) if callable(self._line_up) else self._line_up
        bots: dict[str, str | Policy | type | None] = {}
        for seat, choice in zip(settings.seats, choices_by_seat(settings, given), strict=True):
            bots[seat] = scenario.baseline if choice is None else choice
        if self.player is not None:
            if self.player not in settings.seats:
                raise UsageError(unknown("seat to play", self.player, settings.seats))
            bots[self.player] = self.keyboard
        return {**(given or {}), **bots}  # the teams' entries too, so that each name is checked

    def change(self, values: Mapping[str, Any]) -> None:
        """Begin again from the same seed, with some settings changed."""
        game = type(self.simulation.scenario)
        self._begin(game(**{**dataclasses.asdict(self.settings), **values}), self.seed)

    def restart(self) -> None:
        """Begin the episode of the next seed."""
        self._begin(self.simulation.scenario, (self.seed + 1) % (MAX_SEED + 1))

    def step(self) -> None:
        self.simulation.step()
        self._note_cycle()

    def _note_cycle(self) -> None:
        self._scene: Scene | None = None
        self.trails.follow(self.simulation)
        self.after_cycle()

    @property
    def cycle(self) -> int:
        return int(self.simulation.worlds.clocks["cycle"][0])

    @property
    def is_over(self) -> bool:
        return bool(self.simulation.terminated[0] or self.simulation.truncated[0])

    @property
    def scene(self) -> Scene:
        if self._scene is None:
            self._scene = scene_of(self.simulation)
        return self._scene

    def picture(self, camera: Camera) -> Array:
        return paint(self.simulation, self.scene, self.trails, camera)

    def policy_of(self, seat: int) -> str:
        return next(bot.label for bot in self.simulation.bots if seat in bot.seats)

    def result(self) -> str:
        sentence = self.scene.result or f"The episode reached cycle {self.cycle:,}."
        return f"{sentence} (seed {self.seed}{'' if self.is_over else ', stopped early'})"
