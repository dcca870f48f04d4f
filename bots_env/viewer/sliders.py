"""Which settings the viewer's panel offers, and over what ranges."""

import dataclasses
import math

from bots_env.scenarios.settings import Settings

_LENGTHS = ("sight", "max_speed")
_HEADROOM = 4  # a slider reaches this many times the value at the start
_LEAST_COUNT = 20


@dataclasses.dataclass(frozen=True)
class SliderRange:
    """A number from `low` to `high`, rounded to `digits` after the point."""

    name: str
    low: float
    high: float
    digits: int

    def snapped(self, value: float) -> float:
        return min(max(round(value, self.digits), self.low), self.high)


def slider_ranges(settings: Settings) -> list[SliderRange]:
    """Every count, which is a whole number named `n_...`, then sight and speed."""
    counts, lengths = [], []
    for field in dataclasses.fields(settings):
        value, (low, high) = getattr(settings, field.name), field.metadata["range"]
        if field.name.startswith("n_") and type(value) is int:
            top = min(max(_HEADROOM * value, _LEAST_COUNT), math.floor(high))
            counts.append(SliderRange(field.name, math.ceil(low), top, 0))
        elif field.name in _LENGTHS:
            top = min(_HEADROOM * value, high)
            digits = 2 - math.floor(math.log10(top))
            lengths.append(
                SliderRange(field.name, min(max(low, 10.0**-digits), value), top, digits)
            )
    return [limits for limits in counts + lengths if limits.low < limits.high]


def checkbox_settings(settings: Settings) -> list[str]:
    """The game's own settings that are true or false."""
    shared = {field.name for field in dataclasses.fields(Settings)}
    own = [field.name for field in dataclasses.fields(settings) if field.name not in shared]
    return [name for name in own if isinstance(getattr(settings, name), bool)]


def caption(name: str) -> str:
    return name.removeprefix("n_").replace("_", " ").capitalize()
