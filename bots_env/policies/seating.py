"""Who plays each seat: the caller, or a bot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import PolicyError, UsageError, UsageTypeError, unknown
from bots_env.policies.actions import read_actions
from bots_env.policies.compiled import CompiledPolicy
from bots_env.policies.names import Policy, label_of, make_policy
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings

Bots: TypeAlias = Mapping[str, str | Policy | type | None]
"""A team or an agent, to a policy or to None for the caller. An agent's entry beats its team's."""

LineUp: TypeAlias = Bots | Callable[[Any], Bots] | None
"""The `bots` of an environment, or a function from the settings to them."""


@dataclass(frozen=True)
class Bot:
    """A policy and all the seats that it plays."""

    label: str
    policy: Any
    seats: Array

    @property
    def is_compiled(self) -> bool:
        """A subclass that changes `__call__` is played through that, like any other callable."""
        return type(self.policy).__call__ is CompiledPolicy.__call__

    def act(self, observations: Array, settings: Settings) -> tuple[Array, bool]:
        """Call the policy on its seats' observations; return checked actions, and if discrete."""
        shape = (len(observations), len(self.seats))
        seen = observations.take(self.seats, axis=1)
        try:
            given = self.policy(seen)
            discrete = not settings.continuous_actions and np.ndim(given) == len(shape)
        except Exception as error:
            what = f"The policy {self.label!r} failed on observations of shape {seen.shape}"
            raise PolicyError(what, error) from error

        def who(w: int, k: int) -> str:
            seat = settings.seats[self.seats[k]]
            return f"The action of the policy {self.label!r} for {seat} in world {w}"

        source = f"The actions of the policy {self.label!r}"
        # A copy, for the policy may reuse its array when it is asked for other seats.
        return read_actions(given, shape, not discrete, source, who).copy(), discrete

    def notify_reset(self, restarted: Array) -> None:
        if hasattr(self.policy, "reset"):
            try:
                self.policy.reset(restarted.copy())
            except Exception as error:
                raise PolicyError(f"The policy {self.label!r} failed to reset", error) from error


class Seating:
    """The bots of some worlds. The seats that they leave are the caller's `learners`."""

    def __init__(self, settings: Settings, bots: list[Bot]) -> None:
        self.bots = bots
        self.compiled = [bot for bot in bots if bot.is_compiled]
        self.callables = [bot for bot in bots if not bot.is_compiled]
        is_learner = np.ones(settings.n_seats, bool)
        for bot in bots:
            is_learner[bot.seats] = False
        self.learners: Array = np.flatnonzero(is_learner).copy()
        self.agents = tuple(settings.seats[seat] for seat in self.learners)

    def notify_reset(self, restarted: Array) -> None:
        for bot in self.bots:
            bot.notify_reset(restarted)


def with_baselines(scenario: Scenario[Any], bots: Bots | None) -> Bots:
    """`bots`, with the game's baseline in every seat that it leaves out."""
    choices_by_seat(scenario.settings, bots)  # refuses a bad `bots` before it is unpacked
    return {**dict.fromkeys(scenario.settings.teams, scenario.baseline), **(bots or {})}


def choices_by_seat(settings: Settings, bots: Bots | None) -> list[Any]:
    """What `bots` says of each seat."""
    if bots is None:
        return [None] * settings.n_seats
    if not isinstance(bots, Mapping):
        example = {next(iter(settings.teams)): "random"}
        raise UsageTypeError(f"bots must be a dict such as {example}, not {bots!r:.80}.")
    valid = dict.fromkeys([*settings.teams, *settings.seats])
    for key in bots:
        if key not in valid:
            raise UsageError(unknown("seat", key, valid))
    return [bots.get(seat, bots.get(seat.rpartition("_")[0])) for seat in settings.seats]


def seat_bots(settings: Settings, bots: Bots | None) -> list[Bot]:
    """One bot for each distinct name or object in `bots`."""
    seats: dict[object, list[int]] = {}
    choices = choices_by_seat(settings, bots)
    for seat, choice in enumerate(choices):
        if choice is not None:
            seats.setdefault(choice if isinstance(choice, str) else id(choice), []).append(seat)
    for choice in (bots or {}).values():  # a misspelling is an error even if it has no seat
        if isinstance(choice, str) and choice not in seats:
            make_policy(choice, settings)
    return [_make_bot(choices[own[0]], own, settings) for own in seats.values()]


def _make_bot(choice: Any, seats: list[int], settings: Settings) -> Bot:
    bot = Bot(label_of(choice), make_policy(choice, settings), np.array(seats, np.int64))
    if bot.is_compiled:
        bot.policy.check_can_play(settings)
    return bot
