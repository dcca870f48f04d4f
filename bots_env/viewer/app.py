"""The interactive window: a match, the panel beside it, and what each key and click does."""

import time

import pygame

from bots_env.errors import UsageError
from bots_env.render.display import RENDER_FPS
from bots_env.render.drawing.camera import FRAME_SIDE, Camera
from bots_env.render.drawing.floor import surface_of
from bots_env.render.window import Window, fitted_to_desktop, take_events
from bots_env.viewer import panel
from bots_env.viewer.controls import INNER_WIDTH, MARGIN, PANEL_WIDTH, Controls
from bots_env.viewer.inspection import agent_at, describe_agent, mark_agent
from bots_env.viewer.match import Match
from bots_env.viewer.plot import Plot

LINGER_FRAMES = 3 * RENDER_FPS
"""How long a finished episode is shown to someone who has touched nothing."""

_LEAST_SIZE = (PANEL_WIDTH + 280, 500)
_PLOT_HEIGHT = 110
_COMMANDS = {
    pygame.K_p: "Pause",
    pygame.K_n: "Step",
    pygame.K_r: "Restart",
    pygame.K_MINUS: "Slower",
    pygame.K_KP_MINUS: "Slower",
    pygame.K_PLUS: "Faster",
    pygame.K_EQUALS: "Faster",
    pygame.K_KP_PLUS: "Faster",
    pygame.K_TAB: "Next",
    pygame.K_ESCAPE: "Deselect",
    pygame.K_q: "Quit",
}


class Viewer:
    """Call `start_video` first. `run` is `frame` over and over, at `RENDER_FPS`."""

    def __init__(self, match: Match) -> None:
        self.match = match
        self.selected = match.player  # by name, which outlasts a change of team sizes
        self.paused = False
        self.refusal = ""
        self.plot = Plot()
        self.plot.add(match.cycle, match.scene.scores)
        size = fitted_to_desktop((PANEL_WIDTH + FRAME_SIDE, FRAME_SIDE))
        self.window = Window(f"bots-env: {match.simulation.scenario.name}", size)
        self.window.handle.minimum_size = _LEAST_SIZE
        self.window.handle.get_surface()  # the widgets take their pixel format from it
        self.controls = Controls(match.settings, match.simulation.vary)
        self._tried = dict(self.controls.wanted)
        self._touched = False
        self._cycles_due = 0.0
        self._frames_over = 0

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
        self._frames_over += self.match.is_over
        if self._frames_over > LINGER_FRAMES and not self._touched:
            self.window.close()
        if self.window.is_open:
            self.controls.update(1 / RENDER_FPS, self.paused)
            self._apply_settings()
            self._play()
            self._draw()

    @property
    def camera(self) -> Camera:
        """Of the part of the window beside the panel."""
        width, height = self.window.handle.size
        return Camera.fitting(self.match.drawn, (max(width - PANEL_WIDTH, 1), height))

    def _handle_event(self, event: pygame.Event) -> None:
        self._touched |= event.type in (pygame.KEYDOWN, pygame.MOUSEBUTTONDOWN)
        self.match.keyboard.handle_event(event)
        self._run_command(self.controls.handle_event(event))
        if event.type == pygame.KEYDOWN:
            is_spare_space = event.key == pygame.K_SPACE and self.match.player is None
            self._run_command("Pause" if is_spare_space else _COMMANDS.get(event.key))
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            x, y = event.pos
            if x >= PANEL_WIDTH:
                seat = agent_at(self.match, self.camera, (x - PANEL_WIDTH, y))
                self.selected = None if seat is None else self.match.settings.seats[seat]

    def _run_command(self, command: str | None) -> None:
        match command:
            case "Pause":
                self.paused = not self.paused
            case "Step":
                self.paused = True
                self._step()
            case "Restart":
                self.match.restart()
                self.plot.add(0, self.match.scene.scores)
            case "Slower" | "Faster":
                self.controls.shift_playback(1 if command == "Faster" else -1)
            case "Next":
                seats, seat = self.match.seats, self._selected_seat()
                following = seats[0 if seat is None else (seats.index(seat) + 1) % len(seats)]
                self.selected = self.match.settings.seats[following]
            case "Deselect":
                self.selected = None
            case "Quit":
                self.window.close()

    def _selected_seat(self) -> int | None:
        seats = self.match.settings.seats
        seat = seats.index(self.selected) if self.selected in seats else None
        return seat if seat is None or seat in self.match.seats else None

    def _apply_settings(self) -> None:
        if self.controls.wanted == self._tried:
            return
        self._tried = dict(self.controls.wanted)
        try:
            self.match.change(self._tried)
        except UsageError as error:
            self.refusal = str(error)
        else:
            self.refusal = ""
            self.plot.add(0, self.match.scene.scores)

    def _play(self) -> None:
        if self.paused:
            return
        cycles, self._cycles_due = divmod(self._cycles_due + self.controls.playback, 1)
        deadline = time.perf_counter() + 2 / RENDER_FPS
        for _ in range(int(cycles)):
            self._step()
            if time.perf_counter() > deadline:  # a slow world must not freeze the controls
                break

    def _step(self) -> None:
        if not self.match.is_over:
            self.match.step()
            self.plot.add(self.match.cycle, self.match.scene.scores)

    def _draw(self) -> None:
        match, camera, seat = self.match, self.camera, self._selected_seat()
        surface, pixels = self.window.handle.get_surface(), match.picture(camera)
        if seat is not None:
            mark_agent(pixels, match, camera, seat)
        surface.blit(surface_of(pixels), (PANEL_WIDTH, 0))
        self._draw_panel(surface, seat)
        self.window.handle.flip()

    def _draw_panel(self, surface: pygame.Surface, seat: int | None) -> None:
        match = self.match
        panel.draw_title(surface, match.simulation.scenario.name, match.seed)
        top, bottom = self.controls.bottom + 6, panel.draw_keys(surface, match.player is not None)
        surface.set_clip((0, 0, PANEL_WIDTH, bottom))
        self.controls.draw(surface)
        if self.refusal:
            top = panel.draw_refusal(surface, top, self.refusal)
        # In a low window, the plot gives way to the selected agent.
        if match.scene.scores and bottom - top >= _PLOT_HEIGHT * (1 if seat is None else 2):
            surface.blit(self.plot.draw((INNER_WIDTH, _PLOT_HEIGHT)), (MARGIN, top))
            top += _PLOT_HEIGHT + 12
        rows = self._line_up() if seat is None else describe_agent(match, seat)
        if match.is_over:
            rows = [("episode", "over; R starts the next"), *rows]
        panel.draw_table(surface, top, rows)
        surface.set_clip(None)

    def _line_up(self) -> list[tuple[str, str]]:
        rows, first = [], 0
        for team, size in self.match.settings.teams.items():
            policies, end = [], first + self.match.drawn.teams[team]
            for bot in self.match.simulation.seating.playing:
                if count := int(((bot.seats >= first) & (bot.seats < end)).sum()):
                    policies.append(f"{count:,} x {bot.label}")
            rows.append((team, ", ".join(policies) or "nobody"))
            first += size
        return rows + self.match.draws()
