"""Who plays each seat: the caller, a bot, or whichever member of a pool a world has drawn."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError, UsageTypeError, unknown
from bots_env.physics.clock import draw_for_episodes
from bots_env.policies.bots import OWN_INSTANCE, Bot, Move
from bots_env.policies.names import Policy, make_policy, numbered
from bots_env.policies.pools import Pool, identity, join
from bots_env.policies.recurrent import Recurrent
from bots_env.policies.specs import PolicySpec
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings, team_of

Choice: TypeAlias = str | os.PathLike[str] | Policy | type | PolicySpec | Recurrent | Pool | None

Bots: TypeAlias = Mapping[str, Choice]
"""A team or an agent, to a policy or to None for the caller. An agent's entry beats its team's."""

LineUp: TypeAlias = Bots | Callable[[Any], Bots] | None
"""The `bots` of an environment, or a function from the settings to them."""

Stored: TypeAlias = Sequence[Mapping[str, Any]]

LEARNER = "learner"
"""In a line-up, the label of a seat that the caller plays."""


class PoolSeats(NamedTuple):
    """The seats of one key of `bots` that is a pool."""

    key: str
    pool: Pool
    seats: Array
    members: list[Bot]
    drawn: Array  # (W,) each world's member


class Seating:
    """The bots of some worlds. The seats that they leave are the caller's `learners`.

    `playing` are those that now play in some world; they are either `compiled` or `callables`.
    """

    def __init__(
        self, settings: Settings, num_worlds: int, fixed: list[Bot], pools: list[PoolSeats]
    ) -> None:
        self._settings, self._num_worlds = settings, num_worlds
        self.fixed, self.pools = fixed, pools
        is_learner = np.ones(settings.n_seats, bool)
        for taken in (*fixed, *pools):
            is_learner[taken.seats] = False  # type: ignore[attr-defined]
        self.learners: Array = np.flatnonzero(is_learner).copy()
        self.agents = tuple(settings.seats[seat] for seat in self.learners)
        self.has_bots = not is_learner.all()
        taken_seats = np.flatnonzero(~is_learner).tolist()
        self.span = (taken_seats[0], taken_seats[-1] + 1) if taken_seats else (0, 0)
        """A range of seats that has all the bots'."""
        for place in pools:
            join(place.pool, self)
        self.follow_draws()

    @classmethod
    def of(cls, settings: Settings, num_worlds: int, bots: Bots | None) -> "Seating":
        """One bot for each distinct name or object in `bots`, and for each member of a pool."""
        groups: dict[object, tuple[str, list[int]]] = {}
        bots = checked_bots(settings, bots)
        for seat, key in enumerate(_keys_by_seat(settings, bots)):
            if (choice := bots.get(key)) is not None:
                group = ("pool", key) if isinstance(choice, Pool) else identity(choice)
                groups.setdefault(group, (key, []))[1].append(seat)
        for choice in bots.values():  # a misspelling is an error even if it has no seat
            if isinstance(choice, str) and choice not in groups:
                make_policy(choice, settings)

        fixed, pools = [], []
        for key, listed in groups.values():
            choice, seats = bots[key], np.array(listed, np.int64)
            if isinstance(choice, Pool):
                named = choice.members.items()
                members = [_member(*entry, seats, settings, num_worlds) for entry in named]
                pools.append(PoolSeats(key, choice, seats, members, np.zeros(num_worlds, np.int64)))
            else:
                fixed.append(Bot.of(choice, seats, settings, num_worlds))
        seating = cls(settings, num_worlds, fixed, pools)
        _check_own_memories(seating.bots)
        return seating

    def stored(self) -> dict[str, list[dict[str, Any]]]:
        """For a pickle: the bots and the pools, with their memories and draws."""
        pools = [
            place._asdict()
            | {"seats": place.seats.tolist(), "members": [bot.stored() for bot in place.members]}
            for place in self.pools
        ]
        return {"bots": [bot.stored() for bot in self.fixed], "pools": pools}

    @classmethod
    def from_stored(
        cls, settings: Settings, num_worlds: int, bots: Stored, pools: Stored
    ) -> "Seating":
        def restored(bots: Stored) -> list[Bot]:
            return [Bot.from_stored(bot, settings, num_worlds) for bot in bots]

        places = [
            PoolSeats(
                place["key"],
                place["pool"],
                np.array(place["seats"], np.int64),
                restored(place["members"]),
                np.array(place["drawn"]),
            )
            for place in pools
        ]
        return cls(settings, num_worlds, restored(bots), places)

    @property
    def bots(self) -> list[Bot]:
        """All of them, whether or not a world has drawn them."""
        return [*self.fixed, *(bot for place in self.pools for bot in place.members)]

    def make_members(self, pool: Pool, label: str, policy: Any) -> list[tuple[PoolSeats, Bot]]:
        made = [
            (place, _member(label, policy, place.seats, self._settings, self._num_worlds))
            for place in self.pools
            if place.pool is pool
        ]
        _check_own_memories([*self.bots, *(bot for _, bot in made)])
        for _, bot in made:
            bot.compile(self._settings)
        return made

    def admit(self, made: list[tuple[PoolSeats, Bot]]) -> None:
        for place, bot in made:
            place.members.append(bot)

    def notify_reset(self, restarted: Array) -> None:
        for bot in self.bots:
            bot.notify_reset(restarted)

    def begin(self, which: Array, clocks: Array) -> None:
        """Where the mask says that an episode has begun, draw from the pools and zero memories."""
        for bot in self.bots:
            if bot.memory is not None:
                bot.memory[which] = 0
        for place in self.pools:
            draws, keys = np.empty(self._num_worlds), _keys(self._settings)
            draw_for_episodes(clocks, keys.index(place.key), draws)
            ends = np.cumsum(list(place.pool.weights.values()))
            place.drawn[which] = np.searchsorted(ends / ends[-1], draws[which], side="right")
        if self.pools:
            self.follow_draws()

    def follow_draws(self) -> None:
        playing = list(self.fixed)
        for place in self.pools:
            for k, bot in enumerate(place.members):
                bot.plays = place.drawn == k
                if bot.plays.any():
                    playing.append(bot)
        self.playing = playing
        self.compiled = [bot for bot in playing if bot.is_compiled]
        self.callables = [bot for bot in playing if not bot.is_compiled]

    def ask(self, observations: Array, absent: Array | None, clocks: Array) -> list[Move]:
        """What each callable chooses, given every seat's observations."""
        return [bot.act(observations, self._settings, absent, clocks) for bot in self.callables]

    def line_up(self) -> dict[str, str]:
        """Each seat's policy or pool. Two different ones of one name are told apart by a number."""
        taken = [(bot.label, bot.seats) for bot in self.fixed]
        taken += [(place.pool.name, place.seats) for place in self.pools]
        labels: dict[int, str] = {}
        for label, (_, seats) in zip(numbered(label for label, _ in taken), taken, strict=True):
            labels |= dict.fromkeys(seats.tolist(), label)
        return {seat: labels.get(k, LEARNER) for k, seat in enumerate(self._settings.seats)}

    def members_in(self, world: int) -> dict[str, str]:
        """For the seats of the pools: the member that a world has drawn."""
        return {
            self._settings.seats[seat]: place.members[place.drawn[world]].label
            for place in self.pools
            for seat in place.seats
        }

    def holds(self) -> dict[str, int]:
        """The hold of each policy, by its label in `line_up` or in its pool."""
        members = {bot.label: bot.decides_every for place in self.pools for bot in place.members}
        labels = list(self.line_up().values())
        return members | {labels[bot.seats[0]]: bot.decides_every for bot in self.fixed}

    def draws(self) -> dict[str, Array]:
        """For an info: each pool's member in each world, (W,), under a name such as "pool_blue"."""
        return {f"pool_{place.key}": place.drawn.copy() for place in self.pools}


def _member(label: str, policy: Any, seats: Array, settings: Settings, num_worlds: int) -> Bot:
    bot = Bot.of(PolicySpec(policy, label=label), seats, settings, num_worlds)
    bot.plays = np.zeros(num_worlds, bool)
    return bot


def _check_own_memories(bots: list[Bot]) -> None:
    uses = Counter(id(bot.policy) for bot in bots)
    for bot in bots:
        if uses[id(bot.policy)] > 1 and bot.keeps_own_memory:
            raise UsageError(
                f"The policy {bot.label!r} keeps its own memory, so one instance cannot play "
                f"under two labels, or both in a pool and elsewhere. {OWN_INSTANCE}"
            )


def with_baselines(scenario: Scenario[Settings], bots: Bots | None) -> Bots:
    """`bots`, with the game's baseline in every seat that it leaves out."""
    given = checked_bots(scenario.settings, bots)
    return {**dict.fromkeys(scenario.settings.teams, scenario.baseline), **given}


def checked_bots(settings: Settings, bots: Bots | None) -> Bots:
    if bots is None:
        return {}
    if not isinstance(bots, Mapping):
        example = {next(iter(settings.teams)): "random"}
        raise UsageTypeError(f"bots must be a dict such as {example}, not {bots!r:.80}.")
    valid = dict.fromkeys(_keys(settings))
    for key in bots:
        if key not in valid:
            raise UsageError(unknown("seat", key, valid))
    return bots


def choices_by_seat(settings: Settings, bots: Bots) -> list[Any]:
    """What checked `bots` say of each seat."""
    return [bots.get(key) for key in _keys_by_seat(settings, bots)]


def _keys(settings: Settings) -> list[str]:
    return [*settings.teams, *settings.seats]


def _keys_by_seat(settings: Settings, bots: Bots) -> list[str]:
    return [seat if seat in bots else team_of(seat) for seat in settings.seats]
