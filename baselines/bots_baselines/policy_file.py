"""The policy file: an .npz of a JSON header and a network's weights. It holds no pickle."""

import dataclasses
import io
import json
import os
from typing import Any, NamedTuple

import numpy as np

from bots_env.authoring import ActionLayout, Array, Scenario, Settings
from bots_env.errors import UsageError
from bots_env.files import reading_arrays, replacing
from bots_env.registry import environment_id, ids_for

FORMAT_VERSION = 2
MAX_BYTES = 64 * 2**20
MAX_LAYERS = 16
MAX_HOLD = 1000

_HEADER_TYPES = {
    **{"environment_id": str, "settings": dict, "layout": dict, "layers": int},
    **{"extras": list, "discrete": bool, "memory": int, "hold": int},
}
_NOT_IN_VERSION_1 = {"extras": [], "discrete": False, "memory": 0, "hold": 1}


class Lstm(NamedTuple):
    """A memory of M numbers. Its four gates are in torch's order: input, forget, cell, output."""

    weights: Array  # (D + M, 4 M), for the observation and then its own last output
    biases: Array  # (4 M,)


@dataclasses.dataclass(frozen=True, eq=False)
class PolicyFile:
    """A network from an observation, through any LSTM and then ReLU layers, to an action.

    Its outputs are the mean of a continuous action, or the logits of the discrete ones.
    """

    environment_id: str
    settings: dict[str, object]  # those that it was trained with
    layout: dict[str, list[int]]  # each part's start and end
    weights: list[Array]  # (inputs, outputs) for each layer
    biases: list[Array]
    spread: Array | None  # the standard deviation of each output; None if they are logits
    actions: ActionLayout
    lstm: Lstm | None
    hold: int  # the cycles for which each action lasted in training

    @classmethod
    def of(
        cls,
        scenario: Scenario[Settings],
        weights: list[Array],
        biases: list[Array],
        spread: Array | None,
        lstm: Lstm | None = None,
        hold: int = 1,
    ) -> "PolicyFile":
        settings, game = scenario.settings, environment_id(type(scenario))
        if game not in _ids_of(settings):
            game = type(settings).__name__
        values, layout = dataclasses.asdict(settings), _layout_of(settings)
        return cls(
            game, values, layout, weights, biases, spread, settings.action_layout, lstm, hold
        )

    @property
    def memory(self) -> int:
        """The width of its LSTM, or 0."""
        return 0 if self.lstm is None else len(self.lstm.biases) // 4

    @property
    def arrays(self) -> dict[str, Array]:
        """All its numbers, under their names in the file."""
        arrays = {} if self.spread is None else {"spread": self.spread}
        if self.lstm is not None:
            arrays |= {"memory_weights": self.lstm.weights, "memory_biases": self.lstm.biases}
        for k, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays |= {f"weights_{k}": weights, f"biases_{k}": biases}
        return arrays

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as scratch:
            scratch.write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        """What its file holds."""
        header = {
            "format_version": FORMAT_VERSION,
            "environment_id": self.environment_id,
            "settings": self.settings,
            "layout": self.layout,
            "layers": len(self.weights),
            "extras": self.actions.extras,
            "discrete": self.spread is None,
            "memory": self.memory,
            "hold": self.hold,
        }
        arrays: dict[str, Any] = {n: np.asarray(a, np.float32) for n, a in self.arrays.items()}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, header=np.array(json.dumps(header)), **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, contents: bytes) -> "PolicyFile":
        """The reverse of `to_bytes`."""
        with np.load(io.BytesIO(contents), allow_pickle=False) as arrays:
            return cls._from_arrays(dict(arrays))

    @classmethod
    def load(cls, path: str | os.PathLike[str], settings: Settings) -> "PolicyFile":
        """Read a file, provided that it is whole and can play with `settings`."""
        with reading_arrays(path, "policy file", MAX_BYTES) as arrays:
            policy = cls._from_arrays(arrays)
            policy._check_fits(settings)
            policy._check_shapes()
        return policy

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Array]) -> "PolicyFile":
        header = json.loads(arrays["header"].item())
        if header["format_version"] == 1:
            header |= _NOT_IN_VERSION_1
        elif header["format_version"] != FORMAT_VERSION:
            raise UsageError(
                f"has format version {header['format_version']!r}, and this bots-env reads "
                f"up to {FORMAT_VERSION}: upgrade bots-env"
            )
        for key, kind in _HEADER_TYPES.items():
            if not isinstance(header[key], kind):
                raise ValueError(f"its header's {key} is not a {kind.__name__}")
        if not 1 <= header["layers"] <= MAX_LAYERS:
            raise UsageError(f"has {header['layers']} layers; 1 to {MAX_LAYERS} are allowed")
        if not 1 <= header["hold"] <= MAX_HOLD:
            raise UsageError(f"has a hold of {header['hold']}; 1 to {MAX_HOLD:,} are allowed")

        def numbers(name: str) -> Array:
            with np.errstate(over="ignore"):
                values = arrays[name].astype(np.float32, order="C", casting="same_kind")
            if not np.isfinite(values).all():
                raise ValueError(f"{name} is not all finite float32")
            return values

        layers, lstm = range(header["layers"]), None
        if header["memory"]:
            lstm = Lstm(numbers("memory_weights"), numbers("memory_biases"))
            if lstm.biases.shape != (4 * header["memory"],):
                raise ValueError(f"its memory_biases do not fit a memory of {header['memory']}")
        return cls(
            header["environment_id"],
            header["settings"],
            header["layout"],
            [numbers(f"weights_{k}") for k in layers],
            [numbers(f"biases_{k}") for k in layers],
            None if header["discrete"] else numbers("spread"),
            ActionLayout(tuple(header["extras"])),
            lstm,
            header["hold"],
        )

    def _check_fits(self, settings: Settings) -> None:
        ids = _ids_of(settings)
        if self.environment_id not in ids:
            raise UsageError(f"plays {self.environment_id}, not {ids[0]}")
        slices = {name: slice(*ends) for name, ends in self.layout.items()}
        bits, our_bits = self.settings.get("message_bits"), getattr(settings, "message_bits", 0)
        if bits and bits != our_bits:
            raise UsageError(f"needs message_bits={bits}, and this environment has {our_bits}")
        extras, our_extras = self.actions.extras, settings.action_layout.extras
        if extras != our_extras[: len(extras)]:
            raise UsageError(f"chooses the extras {extras}, and this environment has {our_extras}")
        if not settings.layout.serves(slices):
            if missing := [name for name in slices if name not in settings.layout.slices]:
                raise UsageError(f"observes {', '.join(missing)}, which this environment lacks")
            if self.settings.get("slots") == getattr(settings, "slots", None):
                ours = ", ".join(settings.layout.slices)
                raise UsageError(f"observes {', '.join(slices)}; but this environment has {ours}")
            raise UsageError(
                f"was trained on another observation layout (slots={self.settings.get('slots')}) "
                f"than this environment's (slots={getattr(settings, 'slots', None)})"
            )

    def _check_shapes(self) -> None:
        width = max(end for _, end in self.layout.values())
        if self.lstm is not None:
            if self.lstm.weights.shape != (width + self.memory, 4 * self.memory):
                raise ValueError(f"its memory_weights have shape {self.lstm.weights.shape}")
            width += self.memory
        for k, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            if biases.ndim != 1 or not len(biases) or weights.shape != (width, len(biases)):
                raise ValueError(f"layer {k} has shape {weights.shape} but {width} inputs")
            width = len(biases)
        wanted = self.actions.n_discrete if self.spread is None else self.actions.width
        if width != wanted or (self.spread is not None and self.spread.shape != (wanted,)):
            raise ValueError(f"its network does not end in the {wanted} numbers of an action")


def _ids_of(settings: Settings) -> list[str]:
    """A policy is given only the settings, so an unregistered game goes by their class's name."""
    return [*ids_for(settings), type(settings).__name__]


def _layout_of(settings: Settings) -> dict[str, list[int]]:
    return {name: [place.start, place.stop] for name, place in settings.layout.slices.items()}
