"""The picture of Gatherers, and its events in words."""

import numpy as np

from bots_env.scenarios.gatherers.state import NONE, GatherersView
from bots_env.scenarios.scene import BLUE, GREY, RED, YELLOW, Mark, Scene, Score, Story, Zone
from bots_env.scenarios.view import settings_of

_CARRIED_SIZE = 0.55  # small enough that the carrier shows all round it
_LEGEND = (
    Mark("An agent of red", RED),
    Mark("An agent of blue", BLUE),
    Mark("An agent that carries food", RED, centre=YELLOW),
    Mark("An agent that rests after a drop", RED, hollow=True),
    Mark("Food", YELLOW, "object"),
    Mark("Red's base. The food in it is red's score, until blue steals it", RED, "zone"),
    Mark("Blue's base, likewise", BLUE, "zone"),
    Mark("red's score", RED, "line"),
    Mark("blue's score", BLUE, "line"),
)
_OBSTACLE = Mark("An obstacle", GREY, "object")
_DEEDS = {
    "pick_ups": "picks up food",
    "steals": "steals food from {other}'s base",
    "deliveries": "brings food to {own}'s base",
}


def draw(world: GatherersView) -> Scene:
    plain, settings = world.settings, settings_of(world)
    red, blue = world.scores.tolist()
    red_base, blue_base = settings.keep_clear[:2]
    counts = (plain.n_red, plain.n_blue, plain.n_food, plain.n_objects - plain.n_food)
    rest_timers, sizes, hollow = world.rest_timers, np.ones(plain.n_discs), np.zeros(plain.n_discs)
    sizes[plain.n_seats + np.flatnonzero(world.carrier != NONE)] = _CARRIED_SIZE
    hollow[: plain.n_seats] = rest_timers
    winner = "Red" if red == settings.n_food else "Blue" if blue == settings.n_food else ""
    return Scene(
        colours=np.repeat([RED, BLUE, YELLOW, GREY], counts, axis=0),
        sizes=sizes,
        hollow=hollow > 0,
        zones=(Zone(red_base, RED, "red base"), Zone(blue_base, BLUE, "blue base")),
        scores=(Score("red", red, RED), Score("blue", blue, BLUE)),
        banner=winner and f"{winner} wins",
        result=(
            f"{f'{winner} wins' if winner else 'No winner'} after {world.cycle:,} cycles: "
            f"red has {red:,} and blue {blue:,} of the {settings.n_food:,} food."
        ),
        notes={"carry timer": world.carry_timers, "rest timer": rest_timers},
        goal=(
            "Each team carries food to its base and steals it from the other's; the team with "
            "more is ahead, and one that has all of it wins."
        ),
        legend=_LEGEND + (_OBSTACLE,) * (settings.n_objects > settings.n_food),
    )


def describe_event(world: GatherersView, name: str, seat: int) -> Story | None:
    """None for an event that a subclass has added."""
    if name not in _DEEDS:
        return None
    plain = world.settings
    own, other = ("red", "blue") if seat < plain.n_red else ("blue", "red")
    return Story(f"{plain.seats[seat]} {_DEEDS[name].format(own=own, other=other)}")
