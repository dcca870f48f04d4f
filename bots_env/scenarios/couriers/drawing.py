"""The picture of Couriers, and its events in words.

A depot and the parcels for it have one colour and one letter.
"""

import numpy as np

from bots_env.authoring import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    WHITE,
    YELLOW,
    Mark,
    Scene,
    Score,
    Story,
    Zone,
)
from bots_env.scenarios.couriers.state import NONE, CouriersView, corner_boxes

_LETTERS = "ABCD"
_COLOURS = (BLUE, ORANGE, GREEN, PINK)
_CARRIED_SIZE = 0.55  # small enough that the carrier shows all round it
_LEGEND = (
    Mark("An agent", WHITE),
    Mark('An agent with a parcel, in the colour of its depot: "to A"', WHITE, centre=BLUE),
    Mark("An agent that stands still to load", WHITE, hollow=True, centre=BLUE),
    Mark("A parcel, which gets its address when it is picked up", YELLOW, "object"),
    *(Mark(f"Depot {letter}", ink, "zone") for letter, ink in zip(_LETTERS, _COLOURS, strict=True)),
    Mark("the team's deliveries to the right depot", WHITE, "line"),
    Mark("the team's deliveries to a wrong one", ORANGE, "line"),
)
_WHO_KNOWS = {
    "courier": "only the carrier sees a parcel's address",
    "partner": "only the carrier's partner sees a parcel's address, and must say it",
}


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
        goal=(
            "The team scores 1 for each parcel that it takes to the right depot; "
            f"{_WHO_KNOWS[drawn['told']]}."
        ),
        legend=_LEGEND,
    )


def describe_event(world: CouriersView, name: str, seat: int) -> Story | None:
    """None for an event that a subclass has added."""
    agent, (x, y), drawn = world.settings.seats[seat], world.positions[seat], world.drawn
    here = _LETTERS[int(2 * x > drawn["width"]) + 2 * int(2 * y > drawn["height"])]
    deeds = {
        "pick_ups": f"picks up a parcel for depot {_LETTERS[world.addresses[seat]]}",
        "deliveries": f"delivers a parcel to depot {here}",
        "misdeliveries": f"takes a parcel to depot {here}, which is the wrong one",
    }
    return Story(f"{agent} {deeds[name]}") if name in deeds else None
