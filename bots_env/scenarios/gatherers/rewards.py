"""What Gatherers pays: for moving food, for the margin, and for a win."""

from bots_env.arrays import Array, Record
from bots_env.compilation import helper
from bots_env.compilation.simd import either
from bots_env.physics.vectors import length
from bots_env.scenarios.gatherers.state import BLUE, NONE, RED, base_at, way_home

PROGRESS_WEIGHT = 2.0
HOME_BONUS = 0.3


@helper
def potential(settings: Record, team: int, load: Record) -> float:
    """What a piece's place is worth to a team. Only differences are paid, so a loop earns 0."""
    dx, dy = way_home(settings, team, load)
    bonus = HOME_BONUS if base_at(settings, load) == team else 0.0
    if settings.reward_zero_sum:
        ex, ey = way_home(settings, 1 - team, load)
        bonus -= HOME_BONUS if base_at(settings, load) == 1 - team else 0.0
        lead = length(ex, ey) - length(dx, dy)
        return float(bonus + lead / length(settings.width, settings.height))
    return float(bonus - length(dx, dy) / settings.width)


@helper
def carrying_reward(
    settings: Record, team: int, agent: Record, piece: Record, load: Record
) -> float:
    """For what the carrier has done to its piece since it was last paid."""
    if settings.reward_sparse:
        return 0.0
    before, agent.potential = agent.potential, potential(settings, team, load)
    reward = PROGRESS_WEIGHT * (agent.potential - before)
    piece.potentials[team] = agent.potential
    piece.paid[team] += reward
    # Unless the other team may be charged for this move, `take_back` can skip it, and save 2%.
    piece.x = either(piece.paid[1 - team] > 0, piece.x, load.x)
    piece.y = either(piece.paid[1 - team] > 0, piece.y, load.y)
    return float(reward)


@helper
def take_back(settings: Record, loads: Array, food: Array) -> tuple[float, float]:
    """What red and blue earn, 0 or less, for food that something else has moved away from them."""
    red = blue = 0.0
    for k in range(settings.n_food):
        piece, load = food[k], loads[k]
        if (load.x != piece.x) | (load.y != piece.y):  # most lie still, and skipping them saves 5%
            piece.x, piece.y = load.x, load.y
            red -= _charge(settings, RED, piece, load)
            blue -= _charge(settings, BLUE, piece, load)
    return red, blue


@helper
def _charge(settings: Record, team: int, piece: Record, load: Record) -> float:
    """For a fall in the piece's potential. It is at most what the team has been paid for it."""
    if piece.paid[team] <= 0:
        return 0.0
    before, piece.potentials[team] = piece.potentials[team], potential(settings, team, load)
    charge = min(PROGRESS_WEIGHT * max(before - piece.potentials[team], 0.0), piece.paid[team])
    piece.paid[team] -= charge
    return float(charge)


@helper
def settle_potentials(settings: Record, loads: Array, food: Array, team: int) -> float:
    """What is due to a team for the moves of food that none of its carriers was paid for."""
    change = 0.0
    for k in range(settings.n_food):
        now = potential(settings, team, loads[k])
        change += now - food[k].potentials[team]
        food[k].potentials[team] = now
    return PROGRESS_WEIGHT * change


@helper
def pay_teams(
    settings: Record, discs: Array, food: Array, rewards: Array, gain: int, winner: int
) -> None:
    """Add what whole teams earn. `gain` is the change in red's margin, and `winner` may be NONE."""
    n_agents = len(rewards)
    if gain != 0:
        weight = 1.0 if settings.reward_sparse else settings.margin_weight
        for i in range(n_agents):
            rewards[i] += weight * (gain if discs[i].team == RED else -gain)
    loads, red, blue = discs[n_agents:], 0.0, 0.0
    if settings.reward_net:
        red, blue = take_back(settings, loads, food)
    elif settings.reward_potential or settings.reward_zero_sum:
        red = settle_potentials(settings, loads, food, RED)
        blue = settle_potentials(settings, loads, food, BLUE)
    if red != 0 or blue != 0:
        red, blue = red / max(settings.n_red, 1), blue / max(settings.n_blue, 1)
        for i in range(n_agents):
            rewards[i] += red if discs[i].team == RED else blue
    if winner != NONE and settings.win_reward > 0:
        for i in range(n_agents):
            rewards[i] += settings.win_reward if discs[i].team == winner else -settings.win_reward
