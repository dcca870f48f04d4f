"""What a Gatherers agent observes."""

from bots_env.arrays import Array, Record
from bots_env.compilation import helper, kernel
from bots_env.physics.grid import index
from bots_env.physics.sight import look
from bots_env.physics.vectors import unit
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.gatherers.state import NONE, RED, GatherersState, base_at, way_home
from bots_env.scenarios.layout import SLOT_SIZE, Field, Group, Layout
from bots_env.scenarios.senses import NO_SLOT, sense_disc, sense_selves

MATE_FLAGS = ("carrying", "resting")
CARRYING, RESTING = range(len(MATE_FLAGS))
N_MATE_FLAGS = len(MATE_FLAGS)

_UNSEEN = 0  # the label of a disc that a subclass has added; no group starts there


def make_layout(slots: int, has_obstacles: bool) -> Layout:
    layout = Layout(
        Field("home", 2, -1, 1, "Unit direction to its home corner"),
        Field("at_home", 1, 0, 1, "1 if its centre is in its own base"),
        Field("carrying", 1, 0, 1, "1 if it holds food"),
        Field("carry_timer", 1, 0, 1, "Cycles until the drop, over `carry_cycles`"),
        Field("rest_timer", 1, 0, 1, "Cycles of rest to come, over `rest_cycles`"),
        Group("food", slots, "Loose food outside its own base"),
        Group("home_food", slots, "Food in its own base"),
        Group("carriers", slots, "Opponents who carry"),
        Group("opponents", slots, "Other opponents"),
        Group("mates", slots, "Team-mates", MATE_FLAGS),
    )
    return layout.extended(Group("obstacles", slots, "Obstacles")) if has_obstacles else layout


@kernel
def observe(
    worlds: Worlds, state: GatherersState, records: Array, offsets: Array, observations: Array
) -> None:
    at, grid = offsets[0], worlds.grid
    for w in worlds.active:
        settings, arena = records[w], worlds.arena[w]
        discs, agents, food = worlds.discs[w], state.agents[w], state.food[w]
        sense_selves(observations[w], at, arena, discs)
        for i in range(len(agents)):
            _sense_status(observations[w, i], at, settings, discs[i], agents[i])
        index(grid, discs)
        labelled = NONE
        for i in range(len(agents)):
            seen, me = observations[w, i], discs[i]
            if not me.present:
                continue
            if me.team != labelled:
                _label_groups(grid.labels, at, settings, discs, agents, food, me.team)
                labelled = me.team
            sight = arena.sight * (settings.red_sight if me.team == RED else settings.blue_sight)
            for k in range(look(arena, grid, discs, i, sight)):
                j = grid.found[k]
                group = int(grid.labels[j])
                if group == _UNSEEN:
                    continue
                n_flags = N_MATE_FLAGS * (group == at.mates)
                flags = sense_disc(seen, group, settings.slots, n_flags, arena, me, discs[j])
                if n_flags > 0 and flags != NO_SLOT:
                    seen[flags + CARRYING] = agents[j].food != NONE
                    seen[flags + RESTING] = agents[j].rest_timer > 0


@helper
def _sense_status(seen: Array, at: Record, settings: Record, me: Record, agent: Record) -> None:
    dx, dy = way_home(settings, me.team, me)
    seen[at.home], seen[at.home + 1] = unit(dx * me.facing, dy * me.facing)
    seen[at.at_home] = base_at(settings, me) == me.team
    seen[at.carrying] = agent.food != NONE
    seen[at.carry_timer] = agent.carry_timer / settings.carry_cycles
    seen[at.rest_timer] = agent.rest_timer / max(settings.rest_cycles, 1)


@helper
def _label_groups(
    labels: Array, at: Record, settings: Record, discs: Array, agents: Array, food: Array, team: int
) -> None:
    """Label each disc with the start of the group in which `team` sees it."""
    for j in range(len(agents)):
        opponents = at.opponents if agents[j].food == NONE else at.carriers
        labels[j] = at.mates if discs[j].team == team else opponents
    for piece in range(len(food)):
        labels[len(agents) + piece] = at.home_food if food[piece].base == team else at.food
    # `at.obstacles` exists only when there are some.
    obstacles, first = (
        at.mates + settings.slots * (SLOT_SIZE + N_MATE_FLAGS),
        len(agents) + len(food),
    )
    for j in range(first, len(discs)):
        labels[j] = obstacles if j < first + settings.n_obstacles else _UNSEEN
