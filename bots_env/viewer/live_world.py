"""A world that is played as it is watched, by bots and by a person at the keyboard."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pygame

from bots_env.arrays import Array
from bots_env.batch.simulation import Simulation
from bots_env.batch.varying import may_be_absent
from bots_env.errors import UsageError, unknown
from bots_env.physics.streams import MAX_SEED
from bots_env.physics.worlds import AX, AY, EXTRA, INTERACT
from bots_env.policies.names import printable
from bots_env.policies.seating import Bots, LineUp, checked_bots, with_baselines
from bots_env.render.drawing.camera import Camera
from bots_env.render.drawing.picture import paint
from bots_env.render.drawing.trails import Trails
from bots_env.replays.standings import Standings, Table, Tally
from bots_env.scenarios.messages import bits_of
from bots_env.scenarios.outcomes import running_scores
from bots_env.scenarios.scenario import Scenario, scene_of
from bots_env.scenarios.scene import Scene
from bots_env.scenarios.settings import Settings, format_setting
from bots_env.scenarios.variation import Vary
from bots_env.scenarios.view import settings_of

if TYPE_CHECKING:
    from bots_env.replays.folders import Folder

_ARROWS = {
    pygame.K_LEFT: (AX, -1),
    pygame.K_RIGHT: (AX, 1),
    pygame.K_UP: (AY, -1),
    pygame.K_DOWN: (AY, 1),
}
_WEAKEST = 1e-6  # where the strength of an interact chooses a disc, this asks for the nearest


class Keyboard:
    """A person, seated like any other policy. A game's own extras stay at 0.

    The arrows accelerate along the screen, whichever way the agent's frame is `facing`. While any
    digit is held it speaks: key k makes bit k +1, and the other bits are -1.
    """

    name = "keyboard"
    facing: float
    settings: Settings

    def __init__(self) -> None:
        self._held: set[int] = set()
        self._tapped: set[int] = set()  # a tap between two cycles still counts for one

    def handle_event(self, event: pygame.Event) -> None:
        if event.type == pygame.KEYDOWN:
            self._held.add(event.key)
            self._tapped.add(event.key)
        elif event.type == pygame.KEYUP:
            self._held.discard(event.key)

    def __call__(self, observations: Array) -> Array:
        keys, width = self._held | self._tapped, self.settings.action_layout.width
        action = np.zeros((*observations.shape[:-1], width), np.float32)
        digits = range(pygame.K_0, pygame.K_1 + bits_of(self.settings))
        if keys.intersection(digits):
            signs = [1 if key in keys else -1 for key in digits[1:]]
            action[..., EXTRA : EXTRA + len(signs)] = signs
        for key in keys:
            if key in _ARROWS:
                axis, sign = _ARROWS[key]
                action[..., axis] += sign * self.facing
            elif key == pygame.K_SPACE:
                action[..., INTERACT] = _WEAKEST
        self._tapped.clear()
        return action


class LiveWorld:
    """A `Shown` in which every seat has a bot, or the keyboard.

    `after_cycle` is called with each new state.
    """

    def __init__(
        self,
        scenario: Scenario[Settings],
        line_up: LineUp,
        *,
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

    def _begin(self, scenario: Scenario[Settings], seed: int) -> None:
        """If the scenario cannot be played, the present episode is left as it was."""
        simulation = Simulation(scenario, bots=self._bots(scenario), vary=self._vary)
        extent = simulation.world_settings.extent
        if self.player is not None and may_be_absent([self.player], extent):
            raise UsageError(f"With this vary {self.player} may be absent; play another seat.")
        if self._replays is not None:
            from bots_env.replays.recording import Recorder

            Recorder(simulation, self._replays)
        simulation.reset(seed)
        self.simulation, self.seed, self.trails = simulation, seed, Trails()
        self.scenario, self.world = scenario, simulation.world[0]
        self.settings: Settings = simulation.settings
        self.drawn: Settings = settings_of(self.world)
        self._labels = simulation.seating.line_up() | simulation.seating.members_in(0)
        self.standings = Standings(scenario, scenario.payoff_name, self._labels, self.world.present)
        self._returns = np.zeros(self.settings.n_seats)
        self.keyboard.settings = self.settings
        if self.player is not None:
            self.keyboard.facing = self.world.facing[self.settings.seats.index(self.player)]
        self._note_cycle()

    def _bots(self, scenario: Scenario[Settings]) -> Bots:
        settings = scenario.settings
        given = self._line_up(settings) if callable(self._line_up) else self._line_up
        bots = dict(checked_bots(settings, given))
        if self.player is not None:
            if self.player not in settings.seats:
                raise UsageError(unknown("seat to play", self.player, settings.seats))
            bots[self.player] = self.keyboard
        filled = with_baselines(scenario, bots).items()
        return {key: scenario.baseline if choice is None else choice for key, choice in filled}

    def change(self, values: Mapping[str, float]) -> None:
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
        self._returns += self.simulation.worlds.rewards[0]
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
        return np.flatnonzero(self.world.present[: self.settings.n_seats]).tolist()

    def drawn_values(self) -> list[tuple[str, str]]:
        """Each setting that varies, with this episode's value."""
        return [(name, format_setting(getattr(self.drawn, name))) for name in self.simulation.vary]

    def picture(self, camera: Camera) -> Array:
        return paint(self.world, self.scene, self.trails.of(0, self.cycle), camera)

    def table(self) -> Table:
        scenario, world = self.scenario, self.world
        measures = dict(zip(scenario.measures, world.measures.T, strict=True))
        events = dict(zip(scenario.event_names, world.events.T, strict=True))
        scores = running_scores(scenario, self.simulation.world)
        return self.standings.table(Tally(self.cycle, self._returns, measures, events, scores))

    def policy_of(self, seat: int) -> str:
        return printable(self._labels[self.settings.seats[seat]])

    def action_of(self, seat: int) -> Array:
        return np.asarray(self.simulation.worlds.actions[0, seat])

    def senses_of(self, seat: int) -> tuple[Array, float]:
        return self.simulation.observations.all[0, seat], self.simulation.worlds.rewards[0, seat]

    def result(self) -> str:
        sentence = self.scene.result or f"The episode reached cycle {self.cycle:,}."
        details = [f"seed {self.seed}", *(f"{name}={value}" for name, value in self.drawn_values())]
        if not self.is_over:
            details.append("stopped early")
        return f"{sentence} ({', '.join(details)})"
