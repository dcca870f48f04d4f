"""The compiled arithmetic of a policy file: its memory, its layers and the draw of its action.

There is no matrix product here, because BLAS rounds differently at different batch sizes, and an
episode must not depend on its batch.
"""

import math
from typing import NamedTuple

import numpy as np

from bots_env.authoring import INTERACT, Array, Record, helper, uniform, weighted_sum

SPARE = 16
"""Numbers past the end of an array, for `weighted_sum`."""


class Network(NamedTuple):
    """Each layer, and the LSTM too, is its biases and then a row of weights for each input."""

    parameters: Array  # the ReLU layers
    widths: Array  # of their input, and of each one's output
    spread: Array  # (width,) of a continuous action
    choices: Array  # (outputs, width): the numbers of each discrete action; no rows if continuous
    lstm: Array  # empty if it has none
    n_observed: int
    hold: int


class Scratch(NamedTuple):
    """Room for one thread's work."""

    inputs: Array  # the observation, and then the LSTM's output
    outputs: Array  # of a layer
    values: Array  # those of its inputs that count
    rows: Array  # where the weights of each of those begin


@helper
def decide(
    seen: Array,
    at: Record,
    settings: Record,
    stream: Record,
    memory: Record | None,
    network: Network,
    scratch: Scratch,
    action: Array,
) -> Array:
    """`decide` for `Learned`. `action` is room for its result."""
    if memory is None:
        _choose(seen, stream, network, scratch, action)
    else:
        _choose_or_hold(seen, stream, memory, network, scratch, action)
    if len(network.choices):  # as for any discrete action, each cycle draws the strength
        action[INTERACT] *= 1 - uniform(stream)
    return action


@helper
def _choose_or_hold(
    seen: Array, stream: Record, memory: Record, network: Network, scratch: Scratch, action: Array
) -> None:
    """`memory.numbers` has the action that is being held, and then any LSTM's output and cells."""
    held, state = memory.numbers[: len(action)], memory.numbers[len(action) :]
    if memory.wait == 0:
        for i in range(network.n_observed):
            scratch.inputs[i] = seen[i]
        _remember(state, network, scratch)
        _choose(scratch.inputs, stream, network, scratch, held)
        memory.wait = network.hold
    memory.wait -= 1
    for j in range(len(action)):
        action[j] = held[j]


@helper
def _remember(state: Array, network: Network, scratch: Scratch) -> None:
    """One step of the LSTM, whose output joins the observation in `scratch.inputs`."""
    size, (inputs, gates, values, rows), count = len(state) // 2, scratch, 0
    for j in range(size):
        inputs[network.n_observed + j] = state[j]
    for i in range(network.n_observed + size):
        values[count], rows[count] = inputs[i], (1 + i) * 4 * size
        count += inputs[i] != 0
    weighted_sum(gates, 4 * size, network.lstm, rows, values, count)
    for j in range(size):
        kept = _sigmoid(gates[size + j]) * state[size + j]
        state[size + j] = kept + _sigmoid(gates[j]) * _tanh(gates[2 * size + j])
        state[j] = _sigmoid(gates[3 * size + j]) * _tanh(state[size + j])
        inputs[network.n_observed + j] = state[j]


@helper
def _sigmoid(x: np.float32) -> np.float32:
    return np.float32(np.float32(1) / (np.float32(1) + np.exp(-x)))


@helper
def _tanh(x: np.float32) -> np.float32:
    """The C library's is several times as slow as its `exp`."""
    return np.float32(2) * _sigmoid(np.float32(2) * x) - np.float32(1)


@helper
def _forward(inputs: Array, network: Network, scratch: Scratch) -> None:
    """Leave the last layer's outputs in `scratch`. Most inputs are zero, and are skipped."""
    widths, (_, outputs, values, rows), start = network.widths, scratch, 0
    for layer in range(len(widths) - 1):
        width, count = widths[layer + 1], 0
        for i in range(widths[layer]):
            value, place = inputs[i], np.uint64(count)
            values[place], rows[place] = value, (1 + i) * width
            count += (value > 0) | (value < 0) & (layer == 0)  # the ReLU of the layer before
        weighted_sum(outputs, width, network.parameters[start:], rows, values, count)
        inputs, start = outputs, start + (1 + widths[layer]) * width


@helper
def _choose(
    inputs: Array, stream: Record, network: Network, scratch: Scratch, action: Array
) -> None:
    _forward(inputs, network, scratch)
    outputs = scratch.outputs
    if len(network.choices):
        chosen = network.choices[_by_softmax(outputs[: len(network.choices)], stream)]
        for j in range(len(action)):
            action[j] = chosen[j]
    else:
        for j in range(len(action)):
            action[j] = outputs[j] + network.spread[j] * _normal(stream)


@helper
def _by_softmax(logits: Array, stream: Record) -> int:
    """Draw an index. The logits are overwritten."""
    highest, total = logits[0], 0.0
    for logit in logits:
        highest = max(highest, logit)
    for k in range(len(logits)):
        logits[k] = np.exp(logits[k] - highest)
        total += logits[k]
    rest, k = total * uniform(stream), 0
    while k < len(logits) - 1 and rest >= logits[k]:
        rest, k = rest - logits[k], k + 1
    return k


@helper
def _normal(stream: Record) -> float:
    return math.sqrt(-2 * math.log(1 - uniform(stream))) * math.cos(math.tau * uniform(stream))
