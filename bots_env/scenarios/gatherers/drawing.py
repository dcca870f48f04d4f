"""The picture of Gatherers."""

import numpy as np

from bots_env.scenarios.gatherers.settings import GatherersSettings
from bots_env.scenarios.gatherers.state import NONE, GatherersView
from bots_env.scenarios.scene import BLUE, RED, YELLOW, Scene, Score, Zone

_CARRIED_SIZE = 0.55  # small enough that the carrier shows all round it


def draw(settings: GatherersSettings, world: GatherersView) -> Scene:
    red, blue = world.scores.tolist()
    red_base, blue_base = settings.keep_clear
    counts = (settings.n_red, settings.n_blue, settings.n_food)
    rest_timers, carried = world.rest_timers, world.carrier != NONE
    winner = "Red" if red == settings.n_food else "Blue" if blue == settings.n_food else ""
    return Scene(
        colours=np.repeat([RED, BLUE, YELLOW], counts, axis=0),
        sizes=np.concatenate([np.ones(settings.n_seats), np.where(carried, _CARRIED_SIZE, 1)]),
        hollow=np.concatenate([rest_timers > 0, np.zeros(settings.n_food, bool)]),
        zones=(Zone(red_base, RED, "red base"), Zone(blue_base, BLUE, "blue base")),
        scores=(Score("red", red, RED), Score("blue", blue, BLUE)),
        banner=winner and f"{winner} wins",
        result=(
            f"{f'{winner} wins' if winner else 'No winner'} after {world.cycle:,} cycles: "
            f"red has {red:,} and blue {blue:,} of the {settings.n_food:,} food."
        ),
        notes={"carry timer": world.carry_timers, "rest timer": rest_timers},
    )
