"""The rules of Tag: who starts as it, waiting, tagging and the reward."""

from bots_env.authoring import (
    AX,
    AY,
    NO_DISC,
    Array,
    Record,
    Worlds,
    below,
    helper,
    kernel,
    limit_speed,
    random_direction,
)
from bots_env.scenarios.tag.state import TagState

MEASURES = ("is_it",)
(_IS_IT,) = range(len(MEASURES))

EVENTS = ("tags", "times_tagged")
_TAGS, _TIMES_TAGGED = range(len(EVENTS))


@kernel
def begin(worlds: Worlds, state: TagState, records: Array) -> None:
    """Every choice of `n_it` agents is as likely as any other. They do not wait.

    From rest, scripts that coast until they see each other would often never move at all.
    """
    for w in worlds.active:
        settings, agents, wanted = records[w], state.agents[w], records[w].n_it
        for i in range(len(agents)):
            left = settings.n_agents - i
            is_it = left > 0 and below(worlds.streams[w], left) < wanted
            wanted -= is_it
            arena, disc = worlds.arena[w], worlds.discs[w, i]
            if left > 0 and not worlds.clocks[w].staged:
                ux, uy = random_direction(worlds.streams[w])
                speed = settings.start_speed * arena.max_speed
                disc.vx, disc.vy = ux * speed, uy * speed
            _become(settings, arena, disc, agents[i], is_it)
            agents[i].wait_timer, agents[i].has_changed = 0, False
            worlds.measures[w, i, _IS_IT] = is_it


@helper
def _become(settings: Record, arena: Record, disc: Record, agent: Record, is_it: bool) -> None:
    agent.is_it, agent.has_changed = is_it, True
    agent.wait_timer = settings.wait_cycles if is_it else 0
    limit_speed(arena, disc, settings.it_speed if is_it else 1.0)


@kernel
def interact(worlds: Worlds, state: TagState, records: Array) -> None:
    """Those who wait coast."""
    for w in worlds.active:
        for i in range(state.agents.shape[1]):
            if state.agents[w, i].wait_timer > 0:
                worlds.actions[w, i, AX] = worlds.actions[w, i, AY] = 0


@kernel
def conclude(worlds: Worlds, state: TagState, records: Array) -> None:
    """Run the timers, pass on each touch in the order in which it happened, and reward."""
    for w in worlds.active:
        settings, arena = records[w], worlds.arena[w]
        discs, agents = worlds.discs[w], state.agents[w]
        for i in range(len(agents)):
            agents[i].wait_timer, agents[i].has_changed = max(agents[i].wait_timer - 1, 0), False

        for i in worlds.order[w]:
            j = int(discs[i].hit)
            if j == NO_DISC or max(i, j) >= len(agents) or agents[i].is_it == agents[j].is_it:
                continue
            if not (agents[i].has_changed or agents[j].has_changed):
                tagger, tagged = (i, j) if agents[i].is_it else (j, i)
                _become(settings, arena, discs[tagger], agents[tagger], False)
                _become(settings, arena, discs[tagged], agents[tagged], True)
                worlds.events[w, tagger, _TAGS] += 1
                worlds.events[w, tagged, _TIMES_TAGGED] += 1

        free = settings.n_it / (settings.n_agents - settings.n_it)
        for i in range(len(agents)):
            worlds.rewards[w, i] = -1.0 if agents[i].is_it else free
            worlds.measures[w, i, _IS_IT] = agents[i].is_it
