"""What a Gatherers agent observes."""

from bots_env.arrays import Array, Record
from bots_env.compilation import by_seats, helper, kernel, subroutine
from bots_env.compilation.abreast import ABREAST, abreast
from bots_env.compilation.simd import either, snapshot, unsigned
from bots_env.physics.grid import Grid, index
from bots_env.physics.sight import look
from bots_env.physics.vectors import unit
from bots_env.physics.worlds import Worlds
from bots_env.scenarios.gatherers.state import NONE, RED, GatherersState, base_at, way_home
from bots_env.scenarios.groups import UNSEEN, label, sense_groups
from bots_env.scenarios.layout import SLOT_SIZE, Field, Group, Layout
from bots_env.scenarios.messages import hear
from bots_env.scenarios.senses import sense_selves

MATE_FLAGS = ("carrying", "resting")
CARRYING, RESTING = range(len(MATE_FLAGS))
N_MATE_FLAGS = len(MATE_FLAGS)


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


@by_seats
@kernel
def observe(
    worlds: Worlds, state: GatherersState, records: Array, offsets: Array, observations: Array
) -> None:
    at, grid = offsets[0], worlds.grid
    for w in worlds.active:
        settings, arena = records[w], worlds.arena[w]
        discs, agents, food = worlds.discs[w], state.agents[w], state.food[w]
        seen, (first, end) = observations[w], worlds.observers
        index(grid, discs)
        sense_selves(seen[first:end], at, arena, discs[first:end])
        last = first
        while last < end:  # team by team
            team, start = discs[last].team, last
            while last < end and discs[unsigned(last)].team == team:
                last += 1
            _label_groups(grid, at, settings, discs, agents, food, team)
            sight = arena.sight * (settings.red_sight if team == RED else settings.blue_sight)
            sense_groups(seen, settings.slots, arena, grid, discs, start, last, sight)
            if settings.message_bits:
                for i in range(start, last):
                    _hear_mates(seen[i], at.heard, worlds, settings, w, i, sight)
        _sense_status(seen[first:end], at, snapshot(settings), discs[first:end], agents[first:end])


@subroutine
def _hear_mates(
    seen: Array, start: int, worlds: Worlds, settings: Record, w: int, i: int, sight: float
) -> None:
    """`look` lists the discs in the order in which they fill the slots."""
    discs, slot = worlds.discs[w], 0
    for k in range(look(worlds.arena[w], worlds.grid, discs, i, sight)):
        j = int(worlds.grid.found[k])
        if discs[j].team == discs[i].team and slot < settings.slots:
            hear(seen, start + slot * settings.message_bits, worlds, settings, w, i, j)
            slot += 1


@helper
def _sense_status(
    observations: Array, at: Record, settings: Record, discs: Array, agents: Array
) -> None:
    home, at_home, carrying = unsigned(at.home), unsigned(at.at_home), unsigned(at.carrying)
    carry_timer, rest_timer = unsigned(at.carry_timer), unsigned(at.rest_timer)
    carry_cycles, rest_cycles = float(settings.carry_cycles), float(max(settings.rest_cycles, 1))
    for start in range(0, len(observations), ABREAST):
        seen, me, agent = (
            abreast(observations, start),
            abreast(discs, start),
            abreast(agents, start),
        )
        dx, dy = way_home(settings, me.team, me)
        ux, uy = unit(dx * me.facing, dy * me.facing)
        is_home, carries = base_at(settings, me) == me.team, agent.food != NONE
        timers = agent.carry_timer / carry_cycles, agent.rest_timer / rest_cycles
        seen[home], seen[home + 1], seen[at_home], seen[carrying] = ux, uy, is_home, carries
        seen[carry_timer], seen[rest_timer] = timers


@helper
def _label_groups(
    grid: Grid, at: Record, settings: Record, discs: Array, agents: Array, food: Array, team: int
) -> None:
    """Label each disc with the group in which `team` sees it."""
    mates, carriers, opponents = at.mates, at.carriers, at.opponents
    for j in range(len(agents)):
        carries, rests = agents[j].food != NONE, agents[j].rest_timer > 0
        if discs[j].team == team:
            label(grid, discs, j, mates, N_MATE_FLAGS, carries << CARRYING | rests << RESTING)
        else:
            label(grid, discs, j, either(carries, carriers, opponents), 0, 0)
    at_home, loose = at.home_food, at.food
    for piece in range(len(food)):
        group = either(food[piece].base == team, at_home, loose)
        label(grid, discs, len(agents) + piece, group, 0, 0)
    # `at.obstacles` exists only when there are some. A subclass's discs come after those.
    obstacles = at.mates + settings.slots * (SLOT_SIZE + N_MATE_FLAGS)
    first = len(agents) + len(food)
    for j in range(first, len(discs)):
        label(grid, discs, j, obstacles if j < first + settings.n_obstacles else UNSEEN, 0, 0)
