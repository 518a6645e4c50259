"""A small global network with two hidden layers, for smooth structure and interactions.

It trains on each new row and on a few remembered ones, and answers with a running average of
its weights. A category has a hashed row of the first layer to itself.
"""

import math

import numpy as np

from river_lanol._core.compiling import kernel
from river_lanol._core.lanes import above, maximum, minimum, sqrt, total
from river_lanol._core.tables import integer, real, scratch, size, table
from river_lanol._forest.members import PERCEPTRON, SINGLES, uniform
from river_lanol._forest.memory import Memory
from river_lanol._inputs.columns import CATEGORY_STEP

FIRST, SECOND = 64, 32  # units in the hidden layers
MAX_COLUMNS = 64  # the first layer's rows for categories come after these
TRAINED, AVERAGED = range(2)
_REPLAYS = 4.0
_RATE_R = 0.01
_RATE_C = 0.01
_RATE_HALF = 1000.0
_RATE_FLOOR = 0.15
_FIRST_RATE = 1.5
_LAST_RATE = 0.5
_AVERAGE_ROWS = 60.0
_SQUASH = 4.0
_INIT_FIRST = 0.7
_INIT_BIAS = 0.5
_INIT_SECOND = 0.15
_SOFT = 0.3
_DECAY = 0.01
_HUBER = 3.0
_ALARM = 1.6
_RECENCY = 1.0
_EMBED_RATE = 1.0
_ERROR_POWER = 0.5


class Perceptron(Memory):
    embeddings = size()
    n_inputs = integer(at_most="inputs")  # the embeddings count once there is a category
    replay_horizon = real()
    usual_miss = real()
    fresh_miss = real()
    settled_miss = real()
    first_layer = table(np.float32, "inputs", 2, FIRST, used="n_inputs")
    second_layer = table(np.float32, FIRST + 1, 2, SECOND)  # the last row is the bias
    last_layer = table(np.float32, "outputs", 2, SECOND)
    last_bias = table(np.float32, "outputs", 2)
    first_steps = table(np.float32, 1, FIRST)
    second_steps = table(np.float32, 1, SECOND)
    squashed = scratch(np.float32, "columns_in_eights", 8)
    input_rows = scratch(np.int64, "columns")
    first_units = scratch(np.float32, 2, FIRST)  # their values and their errors
    second_units = scratch(np.float32, 1, SECOND)
    firing = scratch(np.int64, FIRST + 2)  # the units above 0; the last entry counts them
    logits = scratch(np.float32, "outputs")

    @property
    def inputs(self) -> int:
        return MAX_COLUMNS + int(self.embeddings)

    def verify(self) -> None:
        super().verify()
        if self.columns > MAX_COLUMNS or self.embeddings < 1:
            raise ValueError("the first layer does not fit the columns")


@kernel
def begin_perceptron(s: Perceptron) -> None:
    s.n_inputs = max(s.n_inputs, MAX_COLUMNS)
    s.usual_miss, s.fresh_miss, s.settled_miss = 1.0, 1.0, 1.0
    scale = _INIT_FIRST / math.sqrt(max(s.n_columns - 1, 1))
    for unit in range(FIRST):
        for column in range(s.n_columns):
            weight = (uniform(s) - 0.5) * 3.46 * (scale if column else _INIT_BIAS)
            s.first_layer[column, TRAINED, unit] = s.first_layer[column, AVERAGED, unit] = weight
        for other in range(SECOND):
            weight = (uniform(s) - 0.5) * 3.46 * _INIT_SECOND
            s.second_layer[unit, TRAINED, other] = s.second_layer[unit, AVERAGED, other] = weight
    for copy in range(2):
        s.second_layer[FIRST, copy] = 0.05
        s.last_layer[0, copy] = s.last_bias[0, copy] = 0.0


@kernel
def _forward(s: Perceptron, at: int, copy: int) -> None:
    """Fill `logits` for a remembered row, or for the one in `z` if `at` is -1."""
    for eight in range(len(s.z)):
        z = s.z[eight] if at < 0 else s.past_rows[at, eight]
        s.squashed[eight] = z / sqrt(1.0 + z * z * (1.0 / _SQUASH**2))
    first = s.first_layer[0, copy]
    s.input_rows[0], s.squashed[0, 0] = 0, 1.0
    for column in range(1, s.n_columns):
        row = column
        if s.is_category[s.slot_of[column]]:
            code = (
                s.z[column >> 3, column & 7] if at < 0 else s.past_rows[at, column >> 3, column & 7]
            )
            row = MAX_COLUMNS + (abs(int(code / CATEGORY_STEP)) + 97 * column) % s.embeddings
            s.squashed[column >> 3, column & 7] = _EMBED_RATE
        s.input_rows[column] = row
        first += s.first_layer[row, copy] * s.squashed[column >> 3, column & 7]
    s.first_units[0] = first
    n_firing = 0
    for unit in range(FIRST):
        s.firing[n_firing] = unit
        n_firing += s.first_units[0, unit] > 0.0
    s.firing[FIRST + 1] = n_firing
    second = s.second_layer[FIRST, copy]
    for i in range(n_firing):
        second += s.second_layer[s.firing[i], copy] * s.first_units[0, s.firing[i]]
    second = s.second_units[0] = minimum(maximum(second, second * 0.05), 100.0)
    for output in range(s.n_outputs):
        s.logits[output] = total(s.last_layer[output, copy] * second) + s.last_bias[output, copy]


@kernel
def advise_perceptron(s: Perceptron) -> None:
    _forward(s, -1, AVERAGED)
    for output in range(s.n_outputs):
        s.members[output, SINGLES, PERCEPTRON] = s.logits[output]


@kernel
def _train(s: Perceptron, at: int, rate: float) -> None:
    """Take one step on a remembered row."""
    _forward(s, at, TRAINED)
    target = s.past_targets[at]
    if s.is_classifier:
        top, mass = s.logits[0], 0.0
        for output in range(s.n_outputs):
            top = max(top, s.logits[output])
        for output in range(s.n_outputs):
            below = s.logits[output] - top
            s.logits[output] = math.exp(below) if below > -7.0 else 0.0
            mass += s.logits[output]
        for output in range(s.n_outputs):
            s.logits[output] = 1.0 * (output == target) - s.logits[output] / mass
        if s.logits[int(target)] < 0.005:
            return
    else:
        limit = _HUBER * s.usual_miss + 1e-6
        error = min(max(target - s.logits[0], -limit), limit)
        s.usual_miss += (abs(error) - s.usual_miss) * 0.002
        s.logits[0] = error / (s.usual_miss + 1e-3) ** _ERROR_POWER
    rate *= min(s.past_weights[at], 4.0)
    second = s.second_units[0]
    second_error = second * 0.0
    last_rate = rate * _LAST_RATE / (1.0 + rate * _LAST_RATE * total(second * second))
    for output in range(s.n_outputs):
        error = s.logits[output]
        if error:
            second_error += s.last_layer[output, TRAINED] * error
            s.last_layer[output, TRAINED] += second * (error * last_rate)
            s.last_bias[output, TRAINED] += error * last_rate
    second_error *= above(second, 0.0) * 0.95 + 0.05
    steps = s.second_steps[0] = (
        s.second_steps[0] * 0.995 + second_error * second_error * 0.005 + 1e-20
    )
    second_step = second_error * rate / sqrt(steps + (total(steps) * (_SOFT / SECOND) + 1e-3))
    s.first_units[1] = 0.0
    for i in range(s.firing[FIRST + 1]):
        unit = s.firing[i]
        weights = s.second_layer[unit, TRAINED]
        s.first_units[1, unit] = total(weights * second_error)
        s.second_layer[unit, TRAINED] = weights + second_step * (s.first_units[0, unit] * 0.25)
    s.second_layer[FIRST, TRAINED] += second_step * 0.25
    first_error = s.first_units[1]
    sizes = s.first_steps[0] = s.first_steps[0] * 0.995 + first_error * first_error * 0.005 + 1e-20
    first_step = (
        first_error * (rate * _FIRST_RATE) / sqrt(sizes + (total(sizes) * (_SOFT / FIRST) + 1e-3))
    )
    first_step *= 1.0 / math.sqrt(max(s.n_columns / 10.0, 1.0))
    for column in range(s.n_columns):
        s.first_layer[s.input_rows[column], TRAINED] += (
            first_step * s.squashed[column >> 3, column & 7]
        )


@kernel
def learn_perceptron(s: Perceptron, miss: float) -> None:
    """Train on the row just remembered and on some before it. `miss` is the error made on it."""
    n = s.n_remembered
    s.fresh_miss += (miss - s.fresh_miss) * max(0.02, 1.0 / n)
    s.settled_miss += (miss - s.settled_miss) * max(0.002, 1.0 / n)
    # A jump in the error means drift: replay only what has come since.
    s.replay_horizon = min(s.replay_horizon + 1.0, n)
    if s.fresh_miss > _ALARM * s.settled_miss + 0.02 and s.replay_horizon > 50.0:
        s.replay_horizon *= 0.9
    rate = _RATE_C if s.is_classifier else _RATE_R
    rate *= max(1.0 / math.sqrt(1.0 + s.replay_horizon / _RATE_HALF), _RATE_FLOOR)
    for replay in range(int(_REPLAYS), -1, -1):
        at = s.next_place - 1
        if replay:
            at -= int(uniform(s) ** _RECENCY * min(s.replay_horizon, n))
        _train(s, at if at >= 0 else at + n, rate)
    follow, kept = max(1.0 / _AVERAGE_ROWS, 4.0 / (s.now + 4.0)), 1.0 - _DECAY * rate
    for column in range(s.n_columns):
        row = s.input_rows[column]
        if row >= MAX_COLUMNS:
            s.n_inputs = len(s.first_layer)
        weights = s.first_layer[row, TRAINED] = s.first_layer[row, TRAINED] * kept + 1e-20
        s.first_layer[row, AVERAGED] += (weights - s.first_layer[row, AVERAGED]) * follow
    for unit in range(FIRST + 1):
        weights = s.second_layer[unit, TRAINED] = s.second_layer[unit, TRAINED] * kept + 1e-20
        s.second_layer[unit, AVERAGED] += (weights - s.second_layer[unit, AVERAGED]) * follow
    for output in range(s.n_outputs):
        weights = s.last_layer[output, TRAINED] = s.last_layer[output, TRAINED] * kept + 1e-20
        s.last_layer[output, AVERAGED] += (weights - s.last_layer[output, AVERAGED]) * follow
        s.last_bias[output, AVERAGED] += (
            s.last_bias[output, TRAINED] - s.last_bias[output, AVERAGED]
        ) * follow


@kernel
def reframe_perceptron(s: Perceptron, column: int, ratio: float, shift: float) -> None:
    for copy in range(2):
        if column == 0:
            s.last_layer[0, copy] *= min(ratio, 2.0)
            s.last_bias[0, copy] = min(max(s.last_bias[0, copy] * ratio + shift, -10.0), 10.0)
        elif 0.5 < ratio < 2.0:
            s.first_layer[column, copy] *= 1.0 / max(ratio, 1.0)
            s.first_layer[0, copy] -= s.first_layer[column, copy] * shift
        elif ratio == 0.0 and s.now > 16:
            s.first_layer[column, copy] = 0.0
