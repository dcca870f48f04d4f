"""Playing a trained network from a policy file, without torch."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from bots_baselines.network import SPARE, Network, Scratch, decide
from bots_baselines.policy_file import MAX_HOLD, PolicyFile
from bots_env.authoring import Array, CompiledPolicy, Settings
from bots_env.errors import UsageError, whole_number
from bots_env.registry import ids_for

_SHIPPED = Path(__file__).parent / "policies"


class Learned(CompiledPolicy):
    """A trained network. It samples its actions, as in training.

    If it has memory and you call it yourself, pass all its agents in one call for each cycle, and
    call `forget` when an episode begins.

    Args:
        settings: Those of the game that it is to play.
        seed: For its random draws when you call it yourself.
        file: A policy file; by default the one that ships for the game.
        hold: The cycles for which each action lasts. By default that is 1, but a network with
            memory keeps the hold that it was trained with, because its memory counts decisions.

    Raises:
        UsageError: The file is missing or damaged, or is for another game or layout.
    """

    shipped_as: ClassVar[str] = "learned"
    """The name of the network that it plays without a `file`."""

    decide = decide
    _own_attributes = (
        *("_name", "_parameters", "_widths", "_spread", "_choices", "_lstm", "_hold"),
        *("_network", "memory_type"),
    )

    def __init__(
        self,
        settings: Settings,
        seed: int | None = None,
        *,
        file: str | os.PathLike[str] | None = None,
        hold: int | None = None,
    ) -> None:
        super().__init__(settings, seed)
        path = shipped_file(self.shipped_as, settings) if file is None else file
        hold = None if hold is None else whole_number("hold", hold, 1, MAX_HOLD)
        name = self.shipped_as if file is None else str(file)
        self._take(PolicyFile.load(path, settings), name, hold)

    @classmethod
    def of(cls, network: PolicyFile, settings: Settings, name: str) -> Self:
        """From a network in memory that was made for these settings, such as a league's copy."""
        policy = cls.__new__(cls)
        CompiledPolicy.__init__(policy, settings)
        policy._take(network, name, None)
        return policy

    def _take(self, file: PolicyFile, name: str, hold: int | None) -> None:
        actions = file.actions
        network = {
            "name": name,
            "parameters": _flattened(zip(file.weights, file.biases, strict=True)),
            "widths": [len(file.weights[0]), *map(len, file.biases)],
            "spread": np.zeros(actions.width, np.float32) if file.spread is None else file.spread,
        }
        self._keep(
            network,
            actions.from_discrete(np.arange(actions.n_discrete)) if file.spread is None else None,
            None if file.lstm is None else np.vstack([file.lstm.biases, file.lstm.weights]),
            hold or (file.hold if file.memory else 1),
        )

    def _keep(
        self, network: dict[str, Any], choices: Array | None, lstm: Array | None, hold: int
    ) -> None:
        self._name: str = network["name"]
        self._parameters, self._widths, self._spread = (
            np.array(network[part]) for part in ("parameters", "widths", "spread")
        )
        self._choices, self._lstm, self._hold = choices, lstm, hold
        if lstm is not None or hold > 1:
            size = len(self._spread) + (0 if lstm is None else lstm.shape[1] // 2)
            vars(self)["memory_type"] = (("numbers", "f4", size), ("wait", "i4"))

    @property
    def name(self) -> str:
        """The file as it was given, or else `shipped_as`."""
        return self._name

    @property
    def decides_every(self) -> int:
        """Its hold."""
        return self._hold

    def arguments(self) -> tuple[Any, ...]:
        """The network and room for its work, after a None where `decide` gets no memory."""
        room = max(self._widths.max(), 0 if self._lstm is None else self._lstm.shape[1]) + SPARE
        inputs, outputs, values = np.empty((3, room), np.float32)
        scratch = Scratch(inputs, outputs, values, np.empty(room, np.int64))
        rest = (self._network, scratch, np.empty_like(self._spread))
        return (None, *rest) if self.memory_type is None else rest

    @functools.cached_property
    def _network(self) -> Network:
        nothing = np.zeros((0, 0), np.float32)
        lstm = nothing if self._lstm is None else self._lstm
        return Network(
            _aligned(self._parameters),
            self._widths,
            self._spread,
            nothing if self._choices is None else np.array(self._choices),
            _aligned(lstm.ravel()),
            n_observed=int(self._widths[0]) - lstm.shape[1] // 4,
            hold=self._hold,
        )

    def _stored_state(self) -> dict[str, Any]:
        more = {"choices": self._choices, "lstm": self._lstm, "hold": self._hold}
        return super()._stored_state() | {"network": _network_of(vars(self)), **more}

    def _restore(
        self,
        settings: Settings,
        seed: int | None,
        generator: Any = None,
        network: Any = None,
        choices: Array | None = None,
        lstm: Array | None = None,
        hold: int = 1,
    ) -> None:
        super()._restore(settings, seed, generator)
        self._keep(network, choices, lstm, hold)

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


def _flattened(layers: Iterable[tuple[Array, Array]]) -> Array:
    return np.concatenate(
        [part for weights, biases in layers for part in (biases, weights.ravel())]
    )


def _aligned(numbers: Array) -> Array:
    """A copy that begins a cache line, and has room to spare."""
    whole = np.zeros(len(numbers) + 2 * SPARE, np.float32)
    aligned: Array = whole[-whole.ctypes.data % 64 // 4 :]
    aligned[: len(numbers)] = numbers
    return aligned


def shipped_names() -> list[str]:
    """Those of the networks that ship, for any game."""
    return sorted({path.parent.name for path in _SHIPPED.glob("*/*.npz")})


def shipped_file(name: str, settings: Settings) -> Path:
    """The policy file that ships under this name for the game of these settings."""
    for game_id in ids_for(settings):
        if (path := _SHIPPED / name / f"{game_id.removeprefix('bots/')}.npz").exists():
            return path
    raise UsageError(f"No {name} policy ships for {type(settings).__name__}.")
