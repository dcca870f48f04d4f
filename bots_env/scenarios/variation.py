"""Which settings vary, and over what: the checked form of `vary`."""

import dataclasses
import functools
import itertools
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from bots_env.errors import FixedError, UsageError, UsageTypeError
from bots_env.scenarios.settings import Settings, checked_value

MAX_CHOICES = 10_000
MAX_COMBINATIONS = 2**16  # of the ends of the ranges, each of which is checked

S = TypeVar("S", bound=Settings)


@dataclasses.dataclass(frozen=True)
class Between:
    """For `vary`: any value from `low` to `high`. A whole setting draws whole ones, ends included.

    Raises:
        UsageError: They are not numbers, or `low` is over `high`.
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        for end in (self.low, self.high):
            if isinstance(end, bool) or not isinstance(end, numbers.Real):
                raise UsageTypeError(f"Between takes two numbers, not {end!r:.80}.")
        if not self.low <= self.high:
            raise UsageError(f"Between takes the lower end first, not {self.low}, {self.high}.")


class Choices(tuple[Any, ...]):
    """A list of values that has been checked. Unlike a plain pair, it is not meant as a range."""


Range: TypeAlias = Between | Choices

Vary: TypeAlias = Mapping[str, Between | Sequence[Any]] | None
"""From a setting's name to a `Between`, or to a list of its values."""


class Variation(Mapping[str, Range]):
    """What `env.vary` gives: a read-only dict, whose lists are tuples."""

    def __init__(self, ranges: Mapping[str, Range]) -> None:
        self._ranges = dict(ranges)

    def __getitem__(self, name: str) -> Range:
        return self._ranges[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._ranges)

    def __len__(self) -> int:
        return len(self._ranges)

    def __repr__(self) -> str:
        return repr(self._ranges)

    def __or__(self, more: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **more}

    def __setitem__(self, name: str, value: Any) -> None:
        raise FixedError(f"Assign vary as a whole: env.vary |= {{{name!r}: {value!r:.80}}}.")

    def to_dict(self) -> dict[str, Any]:
        """For JSON: a list, or `{"low": ..., "high": ...}`, for each setting."""
        return {
            name: dataclasses.asdict(given) if isinstance(given, Between) else list(given)
            for name, given in self.items()
        }


@dataclasses.dataclass(frozen=True)
class Extent:
    """What the worlds of a variation can come to."""

    fewest: dict[str, int]  # in each team
    counts: frozenset[str]  # the varied settings that say how many discs there are
    motions: frozenset[str]  # those that say which of them move
    n_movable: int  # the most


def read_vary(plain: Settings, vary: Any) -> Variation:
    """Check each setting's range on its own."""
    if vary is None:
        return Variation({})
    if not isinstance(vary, Mapping):
        raise UsageTypeError(
            f'vary must be a dict such as {{"sight": Between(40, 90)}}, not {vary!r:.80}.'
        )
    fields = {field.name: field for field in dataclasses.fields(plain)}
    for name in vary:
        if name not in fields:
            raise UsageError(plain.no_such_setting(name, "setting to vary"))
        if name == "continuous_actions":
            raise UsageError("continuous_actions cannot vary, for it fixes the action space.")
    return Variation({name: _read_range(fields[name], given) for name, given in vary.items()})


def _read_range(field: dataclasses.Field[Any], given: Any) -> Range:
    name, check = field.name, functools.partial(checked_value, field)
    if isinstance(given, Between):
        if field.metadata["choices"] or isinstance(field.default, bool):
            raise UsageTypeError(f"{name} is no number, so vary takes a list of its values.")
        return Between(check(given.low), check(given.high))  # type: ignore[arg-type]
    listed = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(listed, list | tuple | range):
        raise UsageTypeError(
            f"To vary {name}, give a list of values or Between(low, high), not {given!r:.80}."
        )
    if not listed or listed[MAX_CHOICES:]:
        raise UsageError(f"To vary {name}, list from 1 to {MAX_CHOICES:,} values, or use Between.")
    if None in listed and field.metadata["optional"]:
        raise UsageError(f"{name} varies over numbers only, not None.")
    if type(given) is tuple and len(given) == 2 and type(check(given[0])) in (int, float):
        raise UsageTypeError(
            f"To vary {name}, give a range, Between{given}, or a list, {[*given]}."
        )
    return Choices(map(check, listed))


def extent_of(plain: Settings, variation: Variation) -> Extent:
    """Refuse a variation unless all its worlds can be played, in the arrays of the plain one.

    The ends of the ranges stand for all that lies between.
    """
    ends = {name: _ends(given) for name, given in variation.items()}
    if math.prod(map(len, ends.values())) > MAX_COMBINATIONS:
        raise UsageError(
            f"Too many settings vary: their ends may make {MAX_COMBINATIONS:,} combinations, "
            "as those of 16 ranges do."
        )
    counts = frozenset(name for name in ends if _is_count(plain, name, ends[name]))
    for name, own_ends in ends.items():
        for value in own_ends:
            _check_fits(plain, name, value, name in counts)
    fewest, n_movable = plain.teams, plain.n_movable
    for values in itertools.product(*ends.values()):
        own = with_values(plain, dict(zip(ends, values, strict=True)))
        try:
            own.check()
        except UsageError as error:
            drawn = ", ".join(map("{}={!r}".format, ends, values))
            raise UsageError(f"vary could draw {drawn}, which cannot be played: {error}") from None
        fewest = {team: min(size, fewest[team]) for team, size in own.teams.items()}
        n_movable = max(n_movable, movable_in(plain, own))
    motions = frozenset(
        name
        for name in ends
        for value in ends[name]
        if with_values(plain, {name: value}).n_movable != plain.n_movable
    )
    return Extent(fewest, counts, motions, n_movable)


def _ends(given: Range) -> list[Any]:
    values = (given.low, given.high) if isinstance(given, Between) else given
    return sorted({*values} if isinstance(values[0], str) else {min(values), max(values)})


def _is_count(plain: Settings, name: str, ends: list[Any]) -> bool:
    """A count that is held at its most is one all the same, as at the end of a curriculum."""
    value = getattr(plain, name)
    others = [*ends, value + 1] if type(value) is int else ends
    sizes = group_sizes(plain)
    return any(group_sizes(with_values(plain, {name: other})) != sizes for other in others)


def _check_fits(plain: Settings, name: str, value: Any, is_count: bool) -> None:
    own, most = with_values(plain, {name: value}), getattr(plain, name)
    pairs = zip(group_sizes(own), group_sizes(plain), strict=False)
    is_longer = name == "max_cycles" and most is not None and value > most
    if is_longer or any(size > room for size, room in pairs):
        raise UsageError(
            f"vary could draw {name}={value}, but the plain setting is the most, and is {most}. "
            f"Raise that too: {name}={value}, or --{name.replace('_', '-')} {value}."
        )
    is_alike = list(own.teams) == list(plain.teams) and len(own.keep_clear) == len(plain.keep_clear)
    if not is_alike or not (is_count or own.layout == plain.layout):
        raise UsageError(f"{name} cannot vary, for it changes the layout.")
    if own.action_layout != plain.action_layout:
        raise UsageError(f"{name} cannot vary, for it changes the action space.")


def with_values(plain: S, values: Mapping[str, Any]) -> S:
    """As `dataclasses.replace`, for values that have been checked, and many times as fast."""
    own = object.__new__(type(plain))
    vars(own).update({name: getattr(plain, name) for name in _names(type(plain))}, **values)
    return own


@functools.cache
def _names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind))


def group_sizes(settings: Settings) -> tuple[int, ...]:
    """How many discs each team has, and each kind of object."""
    objects = settings.object_counts
    return (*settings.teams.values(), *objects, settings.n_objects - sum(objects))


def movable_in(plain: Settings, own: Settings) -> int:
    """`n_movable` of a world with its `own` settings, whose discs lie as the plain ones do."""
    sizes, rooms = group_sizes(own), group_sizes(plain)
    left, count = own.n_movable, 0
    for size, room in zip(sizes, rooms, strict=True):
        if left <= 0:
            break
        left, count = left - size, count + (room if size <= left else left)
    return count
