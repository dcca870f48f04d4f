"""The picture of Couriers. A depot and the parcels for it have one colour and one letter."""

import numpy as np

from bots_env.authoring import BLUE, GREEN, GREY, ORANGE, PINK, WHITE, YELLOW, Scene, Score, Zone
from bots_env.scenarios.couriers.state import NONE, CouriersView, corner_boxes

_LETTERS = "ABCD"
_COLOURS = (BLUE, ORANGE, GREEN, PINK)
_CARRIED_SIZE = 0.55  # small enough that the carrier shows all round it


def draw(world: CouriersView) -> Scene:
    plain, drawn, addresses = world.settings, world.drawn, world.addresses
    n_agents, carriers = plain.n_agents, np.flatnonzero(addresses != NONE)
    loads = n_agents + world.parcels[carriers]
    counts = (n_agents, plain.n_parcels, plain.n_objects - plain.n_parcels)
    colours = np.repeat([WHITE, YELLOW, GREY], counts, axis=0)
    colours[loads] = np.take(_COLOURS, addresses[carriers], axis=0)
    sizes = np.ones(plain.n_discs)
    sizes[loads] = _CARRIED_SIZE
    sizes[n_agents + np.flatnonzero(world.unplaced)] = 0

    depots = corner_boxes(drawn["width"], drawn["height"], drawn["depot_size"])
    _, right, wrong = world.events[:, :3].sum(axis=0).tolist()
    share = f", {right / (right + wrong):.0%} of all" if right + wrong else ""
    return Scene(
        colours=colours,
        sizes=sizes,
        hollow=np.pad(world.load_timers > 0, (0, plain.n_objects)),
        labels={i: f"to {_LETTERS[addresses[i]]}" for i in carriers.tolist()},
        zones=[*map(Zone, depots, _COLOURS, (f"depot {letter}" for letter in _LETTERS))],
        scores=(Score("right", right, WHITE), Score("wrong", wrong, ORANGE)),
        result=f"After {world.cycle:,} cycles, {right:,} deliveries were right{share}.",
        notes={
            "partner": [plain.seats[i ^ 1] for i in range(n_agents)],
            "address": np.take([*_LETTERS, "none"], addresses),
            "load timer": world.load_timers,
        },
    )
