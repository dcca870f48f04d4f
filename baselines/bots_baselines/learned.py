"""Playing a trained network from a policy file, without torch."""

import math
import os
from pathlib import Path

import numpy as np

from bots_baselines.policy_file import PolicyFile
from bots_env.batch.policy import Action, CompiledPolicy, Turn, submit
from bots_env.compilation import Array, Record, helper, kernel
from bots_env.errors import UsageError
from bots_env.games import game_of
from bots_env.physics.streams import uniform
from bots_env.physics.worlds import AX, AY, INTERACT
from bots_env.scenarios.settings import Settings

_SHIPPED = Path(__file__).parent / "policies"


class Learned(CompiledPolicy):
    """The network in `file`, or the one that ships for the game. It samples, as in training."""

    def __init__(
        self,
        settings: Settings,
        seed: int | None = None,
        *,
        file: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(settings, seed)
        self._name = "learned" if file is None else str(file)
        network = PolicyFile.load(_shipped_for(settings) if file is None else file, settings)
        layers = zip(network.biases, network.weights, strict=True)
        self._parameters = np.concatenate([part.ravel() for layer in layers for part in layer])
        self._widths = np.array([settings.layout.size, *map(len, network.biases)])
        self._spread = network.spread

    @property
    def name(self) -> str:
        return self._name

    def play(self, turn: Turn) -> None:
        scratch = np.empty((2, self._widths.max()), np.float32)
        _play(turn, self._parameters, self._widths, self._spread, scratch)


def _shipped_for(settings: Settings) -> Path:
    game = game_of(settings)
    if game is None:
        raise UsageError(f"No learned policy ships for {type(settings).__name__}.")
    return _SHIPPED / f"{game.name}.npz"


@kernel
def _play(turn: Turn, parameters: Array, widths: Array, spread: Array, scratch: Array) -> None:
    for w in turn.worlds:
        for seat in turn.seats:
            mean = _forward(turn.observations[w, seat], parameters, widths, scratch)
            stream = turn.streams[w, seat]
            ax = mean[AX] + spread[AX] * _normal(stream)
            ay = mean[AY] + spread[AY] * _normal(stream)
            submit(turn, w, seat, (ax, ay, mean[INTERACT] + spread[INTERACT] * _normal(stream)))


@helper
def _forward(seen: Array, parameters: Array, widths: Array, scratch: Array) -> Action:
    """The mean action. Each layer is its biases, then a row of weights for each input.

    This is no matrix product, because BLAS rounds differently at different batch sizes, and an
    episode must not depend on its batch. Most inputs are zero, and are skipped.
    """
    inputs, start = seen, 0
    for layer in range(len(widths) - 1):
        outputs, width = scratch[layer % 2], widths[layer + 1]
        for j in range(width):
            outputs[j] = parameters[start + j]
        for i in range(widths[layer]):
            start += width
            value, row = inputs[i], parameters[start : start + width]
            if value > 0 or (value < 0 and layer == 0):  # the ReLU of the layer before
                for j in range(len(row)):
                    outputs[j] += value * row[j]
        inputs, start = outputs, start + width
    return inputs[AX], inputs[AY], inputs[INTERACT]


@helper
def _normal(stream: Record) -> float:
    return math.sqrt(-2 * math.log(1 - uniform(stream))) * math.cos(math.tau * uniform(stream))
