"""The picture of Gatherers."""

import numpy as np

from bots_env.scenarios.gatherers.state import NONE, GatherersView
from bots_env.scenarios.scene import BLUE, GREY, RED, YELLOW, Scene, Score, Zone
from bots_env.scenarios.view import settings_of

_CARRIED_SIZE = 0.55  # small enough that the carrier shows all round it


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
    )
