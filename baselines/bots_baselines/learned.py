"""Playing a trained network from a policy file, without torch."""

import functools
import math
import os
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from bots_baselines.policy_file import PolicyFile
from bots_env.authoring import (
    AX,
    AY,
    INTERACT,
    Action,
    Array,
    CompiledPolicy,
    Record,
    Settings,
    helper,
    uniform,
    weighted_sum,
)
from bots_env.errors import UsageError
from bots_env.registry import ids_for

_SHIPPED = Path(__file__).parent / "policies"
_SPARE = 16  # numbers past the end of an array, for `weighted_sum`


@helper
def _sample(
    seen: Array,
    at: Record,
    settings: Record,
    stream: Record,
    parameters: Array,
    widths: Array,
    spread: Array,
    scratch: Array,
    rows: Array,
) -> Action:
    mean = _forward(seen, parameters, widths, scratch, rows)
    ax = mean[AX] + spread[AX] * _normal(stream)
    ay = mean[AY] + spread[AY] * _normal(stream)
    return ax, ay, mean[INTERACT] + spread[INTERACT] * _normal(stream)


@helper
def _forward(seen: Array, parameters: Array, widths: Array, scratch: Array, rows: Array) -> Action:
    """The mean action. Each layer is its biases, then a row of weights for each input.

    This is no matrix product, because BLAS rounds differently at different batch sizes, and an
    episode must not depend on its batch. Most inputs are zero, and are skipped.
    """
    inputs, outputs, values, start = seen, scratch[0], scratch[1], 0
    for layer in range(len(widths) - 1):
        width, count = widths[layer + 1], 0
        for i in range(widths[layer]):
            value, place = inputs[i], np.uint64(count)
            values[place], rows[place] = value, (1 + i) * width
            count += (value > 0) | (value < 0) & (layer == 0)  # the ReLU of the layer before
        weighted_sum(outputs, width, parameters[start:], rows, values, count)
        inputs, start = outputs, start + (1 + widths[layer]) * width
    return inputs[AX], inputs[AY], inputs[INTERACT]


@helper
def _normal(stream: Record) -> float:
    return math.sqrt(-2 * math.log(1 - uniform(stream))) * math.cos(math.tau * uniform(stream))


class Learned(CompiledPolicy):
    """A trained network. It samples its actions, as in training.

    Args:
        settings: Those of the game that it is to play.
        seed: For its random draws when you call it yourself.
        file: A policy file; by default the one that ships for the game.

    Raises:
        UsageError: The file is missing or damaged, or is for another game or layout.
    """

    shipped_as: ClassVar[str] = "learned"
    """The name of the network that it plays without a `file`."""

    decide = _sample
    _own_attributes = ("_name", "_parameters", "_widths", "_spread", "_padded")

    def __init__(
        self,
        settings: Settings,
        seed: int | None = None,
        *,
        file: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(settings, seed)
        path = shipped_file(self.shipped_as, settings) if file is None else file
        self._take(PolicyFile.load(path, settings), self.shipped_as if file is None else str(file))

    @classmethod
    def of(cls, network: PolicyFile, settings: Settings, name: str) -> Self:
        """From a network in memory that was made for these settings, such as a league's copy."""
        policy = cls.__new__(cls)
        CompiledPolicy.__init__(policy, settings)
        policy._take(network, name)
        return policy

    def _take(self, network: PolicyFile, name: str) -> None:
        self._name = name
        layers = zip(network.biases, network.weights, strict=True)
        self._parameters = np.concatenate([part.ravel() for layer in layers for part in layer])
        self._widths = np.array([len(network.weights[0]), *map(len, network.biases)])
        self._spread = network.spread

    @property
    def name(self) -> str:
        """The file as it was given, or else `shipped_as`."""
        return self._name

    def arguments(self) -> tuple[Array, ...]:
        """The network, and room for a layer's outputs and for those of its inputs that count."""
        room = self._widths.max() + _SPARE
        scratch, rows = np.empty((2, room), np.float32), np.empty(room, np.int64)
        return self._padded.view(), self._widths.copy(), self._spread.copy(), scratch, rows

    @functools.cached_property
    def _padded(self) -> Array:
        """The parameters, from the start of a cache line."""
        whole = np.zeros(len(self._parameters) + 2 * _SPARE, np.float32)
        padded = whole[-whole.ctypes.data % 64 // 4 :]
        padded[: len(self._parameters)] = self._parameters
        return padded

    def _stored_state(self) -> dict[str, Any]:
        return super()._stored_state() | {"network": _network_of(vars(self))}

    def _restore(
        self, settings: Settings, seed: int | None, generator: Any = None, network: Any = None
    ) -> None:
        super()._restore(settings, seed, generator)
        self._name = network["name"]
        self._parameters, self._widths, self._spread = (
            np.array(network[part]) for part in ("parameters", "widths", "spread")
        )

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return super()._from_version_1(attributes) | {"network": _network_of(attributes)}


class Champion(Learned):
    """The Gatherers network that leads by most, from a league."""

    shipped_as = "champion"


class Finisher(Learned):
    """The Gatherers network that most often takes all the food from a smaller team."""

    shipped_as = "finisher"


def _network_of(attributes: dict[str, Any]) -> dict[str, Any]:
    return {part: attributes[f"_{part}"] for part in ("name", "parameters", "widths", "spread")}


def shipped_names() -> list[str]:
    """Those of the networks that ship, for any game."""
    return sorted({path.parent.name for path in _SHIPPED.glob("*/*.npz")})


def shipped_file(name: str, settings: Settings) -> Path:
    """The policy file that ships under this name for the game of these settings."""
    for game_id in ids_for(settings):
        if (path := _SHIPPED / name / f"{game_id.removeprefix('bots/')}.npz").exists():
            return path
    raise UsageError(f"No {name} policy ships for {type(settings).__name__}.")
