"""The policy file: an .npz of a JSON header and a network's weights. It holds no pickle."""

import dataclasses
import io
import json
import os
from typing import Any

import numpy as np

from bots_env.authoring import ActionLayout, Array, Scenario, Settings
from bots_env.errors import UsageError
from bots_env.files import reading_arrays, replacing
from bots_env.registry import environment_id, ids_for

FORMAT_VERSION = 1
MAX_BYTES = 64 * 2**20
MAX_LAYERS = 16
N_OUTPUTS = ActionLayout().width
"""A policy file chooses `ax`, `ay` and `interact`. A game's extra actions are left at 0."""

_HEADER_TYPES = {"environment_id": str, "settings": dict, "layout": dict, "layers": int}


@dataclasses.dataclass(frozen=True, eq=False)
class PolicyFile:
    """A ReLU network from an observation to the mean action, and the spread about that mean."""

    environment_id: str
    settings: dict[str, object]  # those that it was trained with
    layout: dict[str, list[int]]  # each part's start and end
    weights: list[Array]  # (inputs, outputs) for each layer
    biases: list[Array]
    spread: Array  # (N_OUTPUTS,) standard deviations

    @classmethod
    def of(
        cls, scenario: Scenario[Settings], weights: list[Array], biases: list[Array], spread: Array
    ) -> "PolicyFile":
        values, layout = dataclasses.asdict(scenario.settings), _layout_of(scenario.settings)
        game = environment_id(type(scenario))
        if game not in _ids_of(scenario.settings):
            game = type(scenario.settings).__name__
        return cls(game, values, layout, weights, biases, spread)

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
        }
        arrays: dict[str, Any] = {"spread": self.spread}
        for k, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays |= {f"weights_{k}": weights, f"biases_{k}": biases}
        arrays = {name: np.asarray(array, np.float32) for name, array in arrays.items()}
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
        return policy

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Array]) -> "PolicyFile":
        header = json.loads(arrays["header"].item())
        if header["format_version"] != FORMAT_VERSION:
            raise UsageError(
                f"has format version {header['format_version']!r}, and this bots-env reads "
                f"{FORMAT_VERSION}: upgrade bots-env"
            )
        for key, kind in _HEADER_TYPES.items():
            if not isinstance(header[key], kind):
                raise ValueError(f"its header's {key} is not a {kind.__name__}")
        if not 1 <= header["layers"] <= MAX_LAYERS:
            raise UsageError(f"has {header['layers']} layers; 1 to {MAX_LAYERS} are allowed")

        def numbers(name: str) -> Array:
            with np.errstate(over="ignore"):
                values = arrays[name].astype(np.float32, order="C", casting="same_kind")
            if not np.isfinite(values).all():
                raise ValueError(f"{name} is not all finite float32")
            return values

        layers = range(header["layers"])
        return cls(
            header["environment_id"],
            header["settings"],
            header["layout"],
            [numbers(f"weights_{k}") for k in layers],
            [numbers(f"biases_{k}") for k in layers],
            numbers("spread"),
        )

    def _check_fits(self, settings: Settings) -> None:
        ids = _ids_of(settings)
        if self.environment_id not in ids:
            raise UsageError(f"plays {self.environment_id}, not {ids[0]}")
        slices = {name: slice(*ends) for name, ends in self.layout.items()}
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
        width = max(place.stop for place in slices.values())
        for k, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            if biases.ndim != 1 or not len(biases) or weights.shape != (width, len(biases)):
                raise ValueError(f"layer {k} has shape {weights.shape} but {width} inputs")
            width = len(biases)
        if width != N_OUTPUTS or self.spread.shape != (N_OUTPUTS,):
            raise ValueError(f"its network does not end in the {N_OUTPUTS} numbers of an action")


def _ids_of(settings: Settings) -> list[str]:
    """A policy is given only the settings, so an unregistered game goes by their class's name."""
    return [*ids_for(settings), type(settings).__name__]


def _layout_of(settings: Settings) -> dict[str, list[int]]:
    return {name: [place.start, place.stop] for name, place in settings.layout.slices.items()}
