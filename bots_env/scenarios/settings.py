"""Settings, each declared once. Validation, flags, docs and pickling follow from the fields."""

import dataclasses
import inspect
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

from bots_env.arrays import Array, make_record
from bots_env.errors import (
    UsageError,
    UsageTypeError,
    checked_truth,
    real_number,
    unknown,
    whole_number,
)
from bots_env.physics.placement import MAX_COVER
from bots_env.scenarios.actions import PLAIN_ACTIONS, ActionLayout
from bots_env.scenarios.layout import Layout

MAX_DISCS = 1_000_000
MAX_SLOTS = 256
MAX_CYCLES = 10**15
MIN_LENGTH, MAX_LENGTH = 0.001, 1_000_000
MIN_SHARE = 1e-9

Box = tuple[float, float, float, float]
"""(x0, y0, x1, y1)"""


def setting(
    default: Any,
    meaning: str,
    low: float = MIN_LENGTH,
    high: float = MAX_LENGTH,
    *,
    choices: tuple[str, ...] = (),
    optional: bool = False,
    step: int = 1,
    scales: bool = False,
) -> Any:
    """Declare a setting.

    Args:
        default: Its type is the setting's. For None, the annotation says `int` or `float`.
        meaning: For the command line's help.
        low: The least value of a number.
        high: The greatest.
        choices: The values of a setting that is text.
        optional: Whether it may be None, which kernels read as 0.
        step: A whole number must be a multiple of this.
        scales: Whether `Settings.scaled` changes it: a whole number as a count, and any other as
            the side of an area. A setting that adds discs always scales.
    """
    rules = {"range": (low, high), "choices": choices, "optional": optional, "step": step}
    return dataclasses.field(default=default, metadata={"help": meaning, "scales": scales, **rules})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(ABC):
    """What every game can set. A game's subclass adds its own, and says what follows from them."""

    width: float = setting(300.0, "Width of the arena", scales=True)
    height: float = setting(300.0, "Height of the arena", scales=True)
    radius: float = setting(5.0, "Radius of every disc")
    sight: float = setting(60.0, "Widest gap between two edges across which a disc is visible")
    max_speed: float = setting(4.0, "Speed limit of every disc, per cycle")
    max_acceleration: float = setting(1.0, "Strongest acceleration, per cycle per cycle", 0)
    max_cycles: int | None = setting(
        1000, "Cycles until truncation; None for no limit", 1, MAX_CYCLES, optional=True
    )
    continuous_actions: bool = setting(True, "Box actions if true, else Discrete")

    former_defaults: ClassVar[Mapping[str, Any]] = {}
    """The settings whose defaults have changed, with the values that older stored data means."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        """`n_red: int = 3` gives a setting another default, and keeps its range and meaning."""
        super().__init_subclass__(**keywords)
        for name in inspect.get_annotations(cls).keys() & cls.__dataclass_fields__.keys():
            value, old = vars(cls).get(name), cls.__dataclass_fields__[name]
            if name in vars(cls) and not isinstance(value, dataclasses.Field) and old.metadata:
                default = checked_value(old, value)
                setattr(cls, name, dataclasses.field(default=default, metadata=old.metadata))
            if name in vars(cls):  # a default of its own has not changed
                cls.former_defaults = {n: v for n, v in cls.former_defaults.items() if n != name}

    @property
    @abstractmethod
    def teams(self) -> dict[str, int]:
        """The size of each team, in the order of the discs."""

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """The named parts of an observation."""

    @property
    def action_layout(self) -> ActionLayout:
        """The numbers of an action. A game with numbers of its own overrides this."""
        return PLAIN_ACTIONS

    @property
    def action_shape(self) -> tuple[int, ...]:
        """The shape of one agent's action: (width,), or () if it is discrete."""
        return (self.action_layout.width,) if self.continuous_actions else ()

    @property
    def n_objects(self) -> int:
        """How many discs are not agents. They come after the agents."""
        return 0

    @property
    def object_counts(self) -> tuple[int, ...]:
        """If those are of several kinds whose numbers may vary: how many of each, in order."""
        return ()

    @property
    def objects_move(self) -> bool:
        """Whether those discs drift and collide like agents, or stand as obstacles."""
        return True

    @property
    def keep_clear(self) -> tuple[Box, ...]:
        """Boxes, apart from each other, in which only agents may start."""
        return ()

    @property
    def n_seats(self) -> int:
        return sum(self.teams.values())

    @property
    def n_discs(self) -> int:
        return self.n_seats + self.n_objects

    @property
    def n_movable(self) -> int:
        """The first so many discs move, and the others stand."""
        return self.n_discs if self.objects_move else self.n_seats

    @cached_property
    def seats(self) -> tuple[str, ...]:
        """The name of every agent, in the order of the discs."""
        return tuple(f"{team}_{k}" for team, size in self.teams.items() for k in range(size))

    def sight_of(self, team: str) -> float:
        """For the viewer: how far a team sees, if the game's `observe` shortens that."""
        return self.sight

    def scaled(self, k: float, /, **settings: Any) -> Self:
        """These settings with k times the discs and k times the area, so at the same density.

        Args:
            k: Any number over 0 that leaves each count whole.
            **settings: Applied after that, as they are.

        Raises:
            UsageError: A count would not be whole, or the result cannot be played.
        """
        k, values = real_number("scale", k, MIN_SHARE, MAX_DISCS), dataclasses.asdict(self)
        for name in self.scaled_names():
            if name in settings or values[name] is None:
                continue
            if not self.is_whole(name):
                values[name] *= math.sqrt(k)
            elif math.isclose(count := values[name] * k, round(count)):
                values[name] = round(count)
            else:
                raise UsageError(f"A scale of {k:g} would make {name} {count:g}. Give {name} too.")
        return self.from_dict(values | settings)

    def scaled_names(self) -> list[str]:
        """The settings that `scaled` changes.

        Raises:
            UsageError: None of them adds a disc.
        """
        fields = dataclasses.fields(self)
        counts = [field.name for field in fields if self._adds_discs(field.name)]
        if not counts:
            raise UsageError(f"{type(self).__name__} has no count of discs, so it cannot scale.")
        kinds = filter(dataclasses.is_dataclass, type(self).__mro__)  # a subclass may redeclare one
        marked = {
            f.name for kind in kinds for f in dataclasses.fields(kind) if f.metadata["scales"]
        }
        return [field.name for field in fields if field.name in {*marked, *counts}]

    def _adds_discs(self, name: str) -> bool:
        if type(value := getattr(self, name)) is not int:
            return False
        more = object.__new__(type(self))  # unchecked, for one more may be too many
        vars(more).update(dataclasses.asdict(self), **{name: value + 1})
        return more.n_discs > self.n_discs

    @classmethod
    def names(cls) -> tuple[str, ...]:
        """The name of each setting."""
        return tuple(field.name for field in dataclasses.fields(cls))

    @classmethod
    def is_whole(cls, name: str) -> bool:
        """Whether a setting is a whole number."""
        return _is_whole(cls.__dataclass_fields__[name])

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Like calling the class, but a misspelt name is answered with the nearest valid one."""
        names = cls.names()
        for name in values:
            if name not in names:
                raise UsageTypeError(cls.no_such_setting(name))
        return cls(**values)

    @classmethod
    def no_such_setting(cls, name: str, kind: str = "setting") -> str:
        """The message for a name that is not one of its settings."""
        if name in ("message_bits", "message_noise"):
            game = cls.__name__.removesuffix("Settings") or "This game"
            return f"{game} has no messages, so it takes no {name}."
        if name == "scale":
            return f"scale is not a setting. Pass those of {cls.__name__}().scaled(k)."
        return unknown(kind, name, cls.names())

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, checked_value(field, getattr(self, field.name)))
        self.check()

    def check(self) -> None:
        """Refuse combinations that cannot be played. An override calls this one too."""
        if self.n_seats == 0:
            sizes = " and ".join(f"n_{team}" for team in self.teams)
            raise UsageError(f"A world needs an agent, but {sizes} are 0.")
        if self.n_discs > MAX_DISCS:
            raise UsageError(f"A world holds at most {MAX_DISCS:,} discs, not {self.n_discs:,}.")
        for name, side in (("width", self.width), ("height", self.height)):
            if side <= 2 * self.radius:
                raise UsageError(f"{name} must be over 2 x radius = {2 * self.radius}, not {side}.")
        self._check_room()

    def _check_room(self) -> None:
        floor = self._floor_in((0, 0, self.width, self.height))
        open_floor = floor - sum(map(self._floor_in, self.keep_clear))
        capacity = 1 + self._fit_on(floor)
        if self.n_discs > capacity:
            raise UsageError(
                f"{self.n_discs:,} discs of radius {self.radius:g} are too many for an arena of "
                f"{self.width:g} x {self.height:g}: at most {capacity:,} fit, covering "
                f"{MAX_COVER:.0%} of it. Raise width and height, or lower radius or the numbers."
            )
        capacity = 1 + self._fit_on(open_floor) if open_floor >= floor / 10 else 0
        if self.n_objects > capacity:
            raise UsageError(
                f"The bases or depots leave room for {capacity:,} discs that must start outside "
                f"them, not {self.n_objects:,}. Raise width and height, or make those smaller."
            )

    def _floor_in(self, box: Box) -> float:
        """The area of a box in which a disc's centre can lie."""
        x0, y0, x1, y1 = box
        across = min(x1, self.width - self.radius) - max(x0, self.radius)
        down = min(y1, self.height - self.radius) - max(y0, self.radius)
        return max(across, 0) * max(down, 0)

    def _fit_on(self, floor: float) -> int:
        return int(MAX_COVER * floor / (math.pi * self.radius**2))

    def record(self) -> Array:
        """For kernels: one record of the settings. A choice becomes a flag, as `reward_dense`."""
        values: dict[str, Any] = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            for choice in field.metadata["choices"]:
                values[f"{field.name}_{choice}"] = value == choice
            if not field.metadata["choices"] and field.name != "max_cycles":  # the arena has that
                values[field.name] = kernel_value(field, value)
        return make_record(values)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_dict, (dataclasses.asdict(self),)


def team_of(seat: str) -> str:
    """The team of one of `Settings.seats`, such as "red" for "red_3"."""
    return seat.rpartition("_")[0]


def checked_value(field: dataclasses.Field[Any], value: object) -> object:
    name, rules = field.name, field.metadata
    if "range" not in rules:
        raise UsageTypeError(f"Declare the setting {name} with setting(default, meaning, ...).")
    if value is None and rules["optional"]:
        return None
    if isinstance(value, list) or hasattr(value, "high"):
        raise UsageTypeError(
            f"{name} takes one value, not {value!r:.80}. To draw from several, pass them in vary."
        )
    if rules["choices"]:
        if not isinstance(value, str) or value not in rules["choices"]:
            raise UsageError(unknown(name, value, rules["choices"]))
        return str(value)
    if isinstance(field.default, bool):
        return checked_truth(name, value)
    if not _is_whole(field):
        return real_number(name, value, *rules["range"])
    number = whole_number(name, value, *rules["range"])
    if number % rules["step"]:
        rule = "even" if rules["step"] == 2 else f"a multiple of {rules['step']}"
        raise UsageError(f"{name} must be {rule}, not {number:,}.")
    return number


def _is_whole(field: dataclasses.Field[Any]) -> bool:
    if field.default is None:
        return re.search(r"\bint\b", str(field.type)) is not None
    return isinstance(field.default, int)


def kernel_value(field: dataclasses.Field[Any], value: object) -> object:
    """A setting as kernels read it, with 0 for None."""
    if value is not None:
        return value
    if isinstance(field.default, bool):
        return False
    return 0 if _is_whole(field) else 0.0


def format_setting(value: object) -> str:
    """A value that was drawn, in few digits."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
