"""A small global network with two hidden layers, for smooth structure and interactions.

It answers with a running average of the weights that `replay` trains. A category has a hashed row
of the first layer.
"""

import math

import numpy as np

from river_lanol._forest.members import PERCEPTRON, SINGLES, uniform
from river_lanol._forest.memory import Memory
from river_lanol._inputs.columns import CATEGORY_STEP
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import maximum, minimum, sqrt, total
from river_lanol._runtime.tables import scratch, size, table

FIRST, SECOND = 64, 32  # units in the hidden layers
BIAS = FIRST  # the last row of the second layer
TRAINED, AVERAGED, SPARE = range(3)  # the copies of each weight
_SQUASH = 8.0  # inputs level off here, in standard deviations
LEAK = 0.05  # the second layer's slope below 0


class Perceptron(Memory):
    embeddings = size()  # the first layer's rows for categories, which come before the columns'
    first_layer = table(np.float32, "inputs", 3, FIRST)
    second_layer = table(np.float32, FIRST + 1, 3, SECOND)
    last_layer = table(np.float32, "outputs", 3, SECOND)
    last_bias = table(np.float32, "outputs", 3)
    squashed = scratch(np.float32, "columns_in_eights", 8)
    input_rows = scratch(np.int64, "columns")
    first_units = scratch(np.float32, 1, FIRST)
    second_units = scratch(np.float32, 1, SECOND)
    n_firing = scratch(np.int64, 1)
    firing = scratch(np.int64, FIRST)  # the first layer's units that are above 0
    logits = scratch(np.float32, "outputs")

    @property
    def inputs(self) -> int:
        return int(self.embeddings + self.columns)

    def verify(self) -> None:
        super().verify()
        if self.embeddings < 1:
            raise ValueError("the first layer has no row for categories")


@kernel
def _draw_input(s: Perceptron, row: int, deviation: float) -> None:
    for unit in range(FIRST):
        weight = (uniform(s) - 0.5) * math.sqrt(12.0) * deviation
        for copy in range(3):
            s.first_layer[row, copy, unit] = weight


@kernel
def begin_perceptron(s: Perceptron) -> None:
    deviation = 0.6 / math.sqrt(max(s.n_columns - 1, 1))
    for row in range(s.embeddings + s.n_columns):
        _draw_input(
            s, row, 0.4 if row == s.embeddings else deviation * (0.3 if row < s.embeddings else 1.0)
        )
    for unit in range(FIRST):
        for other in range(SECOND):
            weight = (uniform(s) - 0.5) * 0.5
            s.second_layer[unit, TRAINED, other] = s.second_layer[unit, AVERAGED, other] = weight
    for copy in range(2):
        s.second_layer[BIAS, copy] = 0.05
        s.last_layer[0, copy] = s.last_bias[0, copy] = 0.0


@kernel
def forward(s: Perceptron, at: int, copy: int) -> None:
    """Fill `logits` for a remembered row, or for the one in `z` if `at` is -1."""
    for eight in range(len(s.z)):
        z = s.z[eight] if at < 0 else s.past_rows[at, eight]
        s.squashed[eight] = z / sqrt(1.0 + z * z * (1.0 / _SQUASH**2))
    first = s.first_layer[s.embeddings, copy]
    s.input_rows[0], s.squashed[0, 0] = s.embeddings, 1.0
    for column in range(1, s.n_columns):
        row, eight, lane = s.embeddings + column, column >> 3, column & 7
        if s.is_category[s.slot_of[column]]:
            code = s.z[eight, lane] if at < 0 else s.past_rows[at, eight, lane]
            scattered = (int(code * (1.0 / CATEGORY_STEP)) + 7919 * column) * 40503 & 0xFFFF
            row, s.squashed[eight, lane] = scattered * s.embeddings >> 16, 1.0
        s.input_rows[column] = row
        first += s.first_layer[row, copy] * s.squashed[eight, lane]
    s.first_units[0] = first
    n_firing = 0
    for unit in range(FIRST):
        s.firing[n_firing] = unit
        n_firing += s.first_units[0, unit] > 0.0
    s.n_firing[0] = n_firing
    second = s.second_layer[BIAS, copy]
    for i in range(n_firing):
        second += s.second_layer[s.firing[i], copy] * s.first_units[0, s.firing[i]]
    second = s.second_units[0] = minimum(maximum(second, second * LEAK), 100.0)
    for output in range(s.n_outputs):
        s.logits[output] = total(s.last_layer[output, copy] * second) + s.last_bias[output, copy]


@kernel
def output_errors(s: Perceptron, at: int) -> float:
    """Turn `logits` into the errors on a remembered row, and return the size of the miss."""
    target = s.past_targets[at]
    if not s.is_classifier:
        s.logits[0] = target - s.logits[0]
        return float(abs(s.logits[0]))
    top, mass = s.logits[0], 0.0
    for output in range(s.n_outputs):
        top = max(top, s.logits[output])
    for output in range(s.n_outputs):
        below = s.logits[output] - top
        s.logits[output] = math.exp(below) if below > -6.0 else 0.0
        mass += s.logits[output]
    for output in range(s.n_outputs):
        s.logits[output] *= -1.0 / mass
    s.logits[int(target)] += 1.0
    return float(s.logits[int(target)])


@kernel
def advise_perceptron(s: Perceptron) -> None:
    forward(s, -1, AVERAGED)
    for output in range(s.n_outputs):
        s.members[output, SINGLES, PERCEPTRON] = s.logits[output]


@kernel
def reframe_perceptron(s: Perceptron, column: int, ratio: float, shift: float) -> None:
    row = s.embeddings + column
    if column and ratio == 0.0:  # a new feature must not upset a network that already works
        _draw_input(s, row, 0.6 / math.sqrt(s.n_columns * (1.0 + s.now / 10.0)))
    for copy in range(3):
        if column == 0:
            s.last_layer[0, copy] *= min(ratio, 2.0)
            s.last_bias[0, copy] = min(max(s.last_bias[0, copy] * ratio + shift, -10.0), 10.0)
        elif 0.5 < ratio < 2.0:
            s.first_layer[row, copy] *= 1.0 / max(ratio, 1.0)
            s.first_layer[s.embeddings, copy] -= s.first_layer[row, copy] * shift
