"""A small network with two hidden layers, for smooth structure and interactions.

It answers with a running average of the weights that `replay` trains. A category has a hashed row
of the first layer. A number has a row for its slope, and more at the *knots* of a piecewise linear
curve, which learn thresholds sooner than the units would.
"""

import math

import numpy as np

from river_lanol._ensemble.board import MemberState
from river_lanol._inputs.columns import CATEGORY_STEP, eights_in_use, holds_categories
from river_lanol._math.scalars import clamp, softmax, uniform
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, scratch, scratch_integer, size, table
from river_lanol._runtime.lanes import lowest_bit, maximum, minimum, positive_bits, sqrt, total
from river_lanol._store import Store

FIRST, SECOND = 64, 32  # units in the hidden layers
BIAS = FIRST  # the last row of the second layer
TRAINED, AVERAGED, SPARE = range(3)  # the copies of each weight
_SQUASH = 8.0  # inputs level off here, in standard deviations
KNOTS = 8
_KNOTS_PER_SPREAD = 1.5
_LAST_KNOT = (KNOTS - 1) / 2 - 1e-3  # from the middle; past it the curve is level
LEAK = 0.05  # the second layer's slope below 0


class Network(MemberState):
    store = link(Store)
    columns = size()
    outputs = size()
    most_columns = size()  # the first layer has a row for each, the bias first,
    embeddings = size()  # and then these for categories
    bent_columns = size()  # the most that have knots
    n_first_rows = integer(at_most="first_rows")
    first_layer = table(np.float32, "first_rows", 3, FIRST, used="n_first_rows")
    knots = table(np.float32, "knot_rows", 3, FIRST)
    second_layer = table(np.float32, FIRST + 1, 3, SECOND)
    last_layer = table(np.float32, "outputs", 3, SECOND)
    last_bias = table(np.float32, "outputs", 3)
    squashed = scratch(np.float32, "eights", 8)
    input_rows = scratch(np.int64, "columns")
    n_bent = scratch_integer()  # of the row's numbers, each of which lies
    lower_knots = scratch(np.int64, "columns")  # between this knot and the next,
    knot_shares = scratch(np.float32, "columns")  # so far along
    first_units = scratch(np.float32, 1, FIRST)
    second_units = scratch(np.float32, 1, SECOND)
    firing = scratch_integer()  # a bit for each of the first layer's units that is above 0
    logits = scratch(np.float32, "outputs")

    @property
    def eights(self) -> int:
        return int(self.columns) // 8

    @property
    def first_rows(self) -> int:
        return int(self.embeddings + self.most_columns)

    @property
    def knot_rows(self) -> int:
        return KNOTS * int(min(max(self.columns - 1, 0), self.bent_columns))

    def verify(self) -> None:
        if self.embeddings < 1 or not self.columns <= self.most_columns <= self.n_first_rows:
            raise ValueError("the first layer does not fit the columns")


@kernel
def _draw_input(s: Network, row: int, deviation: float) -> None:
    for unit in range(FIRST):
        weight = (uniform(s.board) - 0.5) * math.sqrt(12.0) * deviation
        for copy in range(3):
            s.first_layer[row, copy, unit] = weight


@kernel
def _straighten(s: Network, first_column: int, end: int) -> None:
    for row in range(KNOTS * (first_column - 1), min(KNOTS * (end - 1), len(s.knots))):
        for copy in range(3):
            s.knots[row, copy] = 0.0


@kernel
def _first_deviation(s: Network) -> float:
    return 0.6 / math.sqrt(max(s.inputs.n_columns - 1, 1))


@kernel
def meet_categories(s: Network) -> None:
    """Draw the rows for categories once there are any. Most of a new model's size is theirs."""
    for column in range(s.inputs.n_columns if s.n_first_rows == s.most_columns else 0):
        if holds_categories(s.inputs, column):
            s.n_first_rows = len(s.first_layer)
            for row in range(s.most_columns, s.n_first_rows):
                _draw_input(s, row, 0.3 * _first_deviation(s))
            return


@kernel
def begin_network(s: Network) -> None:
    _straighten(s, 1, s.columns)
    for row in range(s.inputs.n_columns):
        _draw_input(s, row, _first_deviation(s) if row else 0.4)
    for row in range(s.most_columns, s.n_first_rows):
        _draw_input(s, row, 0.3 * _first_deviation(s))
    for unit in range(FIRST):
        for other in range(SECOND):
            weight = (uniform(s.board) - 0.5) * 0.5
            s.second_layer[unit, TRAINED, other] = s.second_layer[unit, AVERAGED, other] = weight
    for copy in range(2):
        s.second_layer[BIAS, copy] = 0.05
        for output in range(s.outputs):
            s.last_layer[output, copy] = s.last_bias[output, copy] = 0.0


@kernel
def forward(s: Network, copy: int) -> None:
    """Fill `logits` for the current row."""
    inputs = s.inputs
    for eight in range(eights_in_use(inputs)):
        z = inputs.z[eight]
        s.squashed[eight] = z / sqrt(1.0 + z * z * (1.0 / _SQUASH**2.0))
    first = s.first_layer[0, copy]
    s.input_rows[0], s.squashed[0, 0], n_bent = 0, 1.0, 0
    for column in range(1, inputs.n_columns):
        row, eight, lane = column, column >> 3, column & 7
        if holds_categories(inputs, column):
            code = inputs.z[eight, lane]
            scattered = (int(code * (1.0 / CATEGORY_STEP)) + 7919 * column) * 40503 & 0xFFFF
            row, s.squashed[eight, lane] = s.most_columns + (scattered * s.embeddings >> 16), 1.0
        elif column <= s.bent_columns:
            place = clamp(s.squashed[eight, lane] * _KNOTS_PER_SPREAD, _LAST_KNOT) + (KNOTS - 1) / 2
            s.lower_knots[n_bent] = KNOTS * (column - 1) + int(place)
            s.knot_shares[n_bent] = place - int(place)
            n_bent += 1
        s.input_rows[column] = row
        first += s.first_layer[row, copy] * s.squashed[eight, lane]
    for i in range(n_bent):
        knot, share = s.lower_knots[i], s.knot_shares[i]
        first += s.knots[knot, copy] * (1.0 - share) + s.knots[knot + 1, copy] * share
    s.n_bent, s.first_units[0] = n_bent, first
    firing = s.firing = positive_bits(first)
    second = s.second_layer[BIAS, copy]
    while firing:
        unit, firing = lowest_bit(firing), firing & (firing - 1)
        second += s.second_layer[unit, copy] * s.first_units[0, unit]
    second = s.second_units[0] = minimum(maximum(second, second * LEAK), 100.0)
    for output in range(inputs.n_outputs):
        s.logits[output] = total(s.last_layer[output, copy] * second) + s.last_bias[output, copy]


@kernel
def output_errors(s: Network, target: float) -> float:
    """Turn `logits` into the errors, and return the size of the miss."""
    if not s.inputs.is_classifier:
        s.logits[0] = target - s.logits[0]
        return float(abs(s.logits[0]))
    softmax(s.logits, s.inputs.n_outputs, 6.0)
    for output in range(s.inputs.n_outputs):
        s.logits[output] = (output == target) - s.logits[output]
    return float(s.logits[int(target)])


@kernel
def reframe_network(s: Network, column: int, ratio: float, shift: float) -> None:
    if column and ratio == 0.0:  # a new feature must not upset a network that already works
        _draw_input(s, column, 0.6 / math.sqrt(s.inputs.n_columns * (1.0 + s.age / 10.0)))
        _straighten(s, column, column + 1)
    for copy in range(3):
        if column == 0:
            s.last_layer[0, copy] *= min(ratio, 2.0)
            s.last_bias[0, copy] = min(max(s.last_bias[0, copy] * ratio + shift, -10.0), 10.0)
        elif 0.5 < ratio < 2.0:
            s.first_layer[column, copy] *= 1.0 / max(ratio, 1.0)
            s.first_layer[0, copy] -= s.first_layer[column, copy] * shift
