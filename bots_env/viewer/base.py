"""What the window does for a live world and for a replay alike: pacing, selecting and drawing."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import pygame

from bots_env.render.display import RENDER_FPS
from bots_env.render.drawing.camera import FRAME_SIDE, Camera
from bots_env.render.drawing.floor import surface_of
from bots_env.render.drawing.legend import EVENT_COLOUR, goal_of, legend_of
from bots_env.render.window import Window, fitted_to_desktop, take_events
from bots_env.replays.standings import Group
from bots_env.scenarios.scene import WHITE
from bots_env.viewer import panel
from bots_env.viewer.controls import INNER_WIDTH, MARGIN, PANEL_WIDTH, Controls
from bots_env.viewer.inspection import Shown, agent_at, mark_agent, name_agents, ring_discs
from bots_env.viewer.sidebar import SIDEBAR_WIDTH, Sidebar

_LEAST_SIZE = (PANEL_WIDTH + 280 + SIDEBAR_WIDTH, 500)
_PLOT_HEIGHT = 110


class BaseViewer(ABC):
    """Call `start_video` first. `run` is `frame` over and over, at `RENDER_FPS`.

    `foot` is the height that a subclass keeps for itself under the picture.
    """

    controls: Controls
    marks_events = False
    commands: ClassVar[Mapping[int, str]] = {
        pygame.K_p: "Pause",
        pygame.K_SPACE: "Pause",
        pygame.K_n: "Step",
        pygame.K_MINUS: "Slower",
        pygame.K_KP_MINUS: "Slower",
        pygame.K_PLUS: "Faster",
        pygame.K_EQUALS: "Faster",
        pygame.K_KP_PLUS: "Faster",
        pygame.K_TAB: "Next",
        pygame.K_ESCAPE: "Deselect",
        pygame.K_q: "Quit",
    }

    def __init__(self, shown: Shown, foot: int = 0) -> None:
        self._shown, self._foot = shown, foot
        self.selected: str | None = None  # a group's name, which outlasts a change of settings
        self.paused = False
        self.refusal = ""
        self.plot = panel.Plot()
        self.sidebar, self._scroll = Sidebar(), panel.Scroll()
        size = fitted_to_desktop((PANEL_WIDTH + FRAME_SIDE + SIDEBAR_WIDTH, FRAME_SIDE + foot))
        self.window = Window(f"bots-env: {shown.game_name}", size)
        self.window.handle.minimum_size = _LEAST_SIZE
        self.window.handle.get_surface()  # the widgets take their pixel format from it
        self._cycles_due = 0.0

    def run(self) -> None:
        clock = pygame.Clock()
        try:
            while self.window.is_open:
                self.frame()
                clock.tick(RENDER_FPS)
        finally:
            self.window.close()

    def frame(self) -> None:
        """Obey the events, play the cycles that are due, and draw."""
        for event in take_events():
            if self.window.is_open:
                self._handle_event(event)
        if self.window.is_open:
            self.controls.update(1 / RENDER_FPS, self.paused)
            if not self.paused:
                self._cycles_due += self.controls.playback
            cycles, self._cycles_due = divmod(self._cycles_due, 1)
            self._play(int(cycles))
        if self.window.is_open:
            self._draw(self.window.handle.get_surface())
            self.window.handle.flip()

    @abstractmethod
    def _play(self, cycles: int) -> None:
        """Called in every frame, and by the Step command."""

    @abstractmethod
    def _keys(self) -> panel.Keys: ...

    @abstractmethod
    def _rows(self, seat: int | None) -> panel.Rows:
        """The panel's table, given the selected seat."""

    def _involved(self) -> Sequence[int]:
        """The discs of the events that are marked."""
        return ()

    @property
    def camera(self) -> Camera:
        """The camera of the picture, which lies between the panel and the sidebar."""
        width, height = self.window.handle.size
        room = (max(width - PANEL_WIDTH - SIDEBAR_WIDTH, 1), max(height - self._foot, 1))
        return Camera.fitting(self._shown.drawn, room)

    def _handle_event(self, event: pygame.Event) -> None:
        self._run_command(self.controls.handle_event(event))
        self._scroll.handle_event(event)
        self.sidebar.scroll.handle_event(event)
        if event.type == pygame.KEYDOWN:
            self._run_command(self._command_of(event))
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            x, y = event.pos
            if group := self.sidebar.group_at(event.pos):
                self.selected = None if group.name == self.selected else group.name
            elif pygame.Rect((PANEL_WIDTH, 0), self.camera.size).collidepoint(x, y):
                seat = agent_at(self._shown, self.camera, (x - PANEL_WIDTH, y))
                self.selected = None if seat is None else self._shown.settings.seats[seat]

    def _command_of(self, key: pygame.Event) -> str | None:
        return self.commands.get(key.key)

    def _run_command(self, command: str | None) -> None:
        match command:
            case "Pause":
                self.paused = not self.paused
            case "Step":
                self.paused = True
                self._play(1)
            case "Slower" | "Faster":
                self.controls.shift_playback(1 if command == "Faster" else -1)
            case "Next":
                seats, seat = self._shown.seats, self._selected_seat()
                following = seats[0 if seat is None else (seats.index(seat) + 1) % len(seats)]
                self.selected = self._shown.settings.seats[following]
            case "Deselect":
                self.selected = None
            case "Quit":
                self.window.close()

    def _selected_seat(self) -> int | None:
        group = self._selected_group()
        return group.seats[0] if group and len(group.seats) == 1 else None

    def _selected_group(self) -> Group | None:
        return self._shown.standings.groups.get(self.selected or "")

    def _draw(self, surface: pygame.Surface) -> None:
        shown, camera, seat = self._shown, self.camera, self._selected_seat()
        pixels = shown.picture(camera)
        if seat is not None:
            mark_agent(pixels, shown, camera, seat)
        group, involved = self._selected_group(), self._involved()
        selected = group.seats if group else []
        ring_discs(pixels, shown, camera, selected, 4, WHITE)
        ring_discs(pixels, shown, camera, involved, 8, EVENT_COLOUR)
        name_agents(pixels, shown, camera, involved or selected)
        surface.blit(surface_of(pixels), (PANEL_WIDTH, 0))
        goal = goal_of(shown.scenario, shown.scene)
        legend = legend_of(shown.scene, shown.world, self.marks_events)
        table = shown.table() if self.paused else self.sidebar.steadied(shown.table())
        self.sidebar.draw(surface, goal, legend, table, group)
        self._draw_panel(surface, seat)

    def _draw_panel(self, surface: pygame.Surface, seat: int | None) -> None:
        shown = self._shown
        panel.draw_title(surface, shown.game_name, shown.seed)
        top, bottom = self.controls.bottom + 6, panel.draw_keys(surface, self._keys())
        surface.set_clip((0, 0, PANEL_WIDTH, bottom))
        self.controls.draw(surface)
        area = pygame.Rect(0, top, PANEL_WIDTH, max(bottom - top, 1))
        surface.set_clip(area)
        top = self._scroll.top_of(area)
        if self.refusal:
            top = panel.draw_refusal(surface, top, self.refusal)
        # In a low window, the plot gives way to the selected agent.
        least_room = _PLOT_HEIGHT if seat is None else 2 * _PLOT_HEIGHT
        if shown.scene.scores and area.height >= least_room:
            plot = self.plot.draw((INNER_WIDTH, _PLOT_HEIGHT), shown.world.cycle)
            surface.blit(plot, (MARGIN, top))
            top += _PLOT_HEIGHT + 12
        self._scroll.finish(surface, panel.draw_table(surface, top, self._rows(seat)))
        surface.set_clip(None)
