"""How the perceptron learns: from each new row and a few remembered ones, at per-unit rates."""

import math

import numpy as np

from river_lanol._forest.drift import AGE, CURRENT, Drift
from river_lanol._forest.members import uniform
from river_lanol._forest.memory import newest_place
from river_lanol._forest.perceptron import (
    AVERAGED,
    BIAS,
    FIRST,
    LEAK,
    SECOND,
    TRAINED,
    forward,
    output_errors,
)
from river_lanol._inputs.scales import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import Vector, above, sqrt, total
from river_lanol._runtime.tables import real, scratch, table

_REPLAYS = 2.0
_EARLY_REPLAYS = 12.0  # more, while a regime is young
_RATE = (0.01, 0.02)
_RATE_HALF_LIFE = 500.0  # rows
_LEAST_RATE = 0.15
_WEIGHT_DECAY = 0.012
_AVERAGED_ROWS = 50.0
_HUBER = 4.0  # in mean absolute errors, unless larger ones recur
_NEGLIGIBLE_MISS = 0.005  # in probability


class Replay(Drift):
    usual_miss = real()  # on replayed rows
    first_steps = table(np.float32, 1, FIRST)  # each unit's mean squared gradient
    second_steps = table(np.float32, 1, SECOND)
    first_rates = scratch(np.float32, 1, FIRST)
    second_rates = scratch(np.float32, 1, SECOND)
    first_errors = scratch(np.float32, 1, FIRST)


@kernel
def _temper_error(s: Replay, at: int) -> None:
    """Note a regressor's error in `logits`, then clip it and scale it to the usual one."""
    error = s.past_errors[at] = s.logits[0]
    limit = max(_HUBER * s.usual_miss, 0.5 * s.error_peak)
    error = clamp(error, limit)
    s.usual_miss += (abs(error) + 1e-6 - s.usual_miss) * 0.002
    s.logits[0] = error / math.sqrt(s.usual_miss + 1e-3)


@kernel
def _backward(s: Replay, rate: float) -> None:
    second = s.second_units[0]
    second_error = second * 0.0
    last_rate = rate / (1.5 + rate * total(second * second))
    for output in range(s.n_outputs):
        error = s.logits[output]
        if error:
            second_error += s.last_layer[output, TRAINED] * error
            s.last_layer[output, TRAINED] += second * (error * last_rate)
            s.last_bias[output, TRAINED] += error * last_rate
    second_error *= above(second, 0.0) * (1.0 - LEAK) + LEAK
    s.second_steps[0] += (second_error * second_error + 1e-18 - s.second_steps[0]) * 0.005
    second_step = second_error * s.second_rates[0] * rate
    s.first_errors[0] = 0.0
    for i in range(s.n_firing[0]):
        unit = s.firing[i]
        weights = s.second_layer[unit, TRAINED]
        s.first_errors[0, unit] = total(weights * second_error)
        s.second_layer[unit, TRAINED] = weights + second_step * s.first_units[0, unit]
    s.second_layer[BIAS, TRAINED] += second_step
    first_error = s.first_errors[0]
    s.first_steps[0] += (first_error * first_error + 1e-18 - s.first_steps[0]) * 0.005
    first_step = first_error * s.first_rates[0] * rate
    for column in range(s.n_columns):
        value = s.squashed[column >> 3, column & 7]
        s.first_layer[s.input_rows[column], TRAINED] += first_step * value


@kernel
def _unit_rates(steps: Vector, n_units: int) -> Vector:
    return 1.0 / sqrt(steps + (total(steps) * 0.3 / n_units + 1e-3))


@kernel
def _average(layer: Vector, row: int, kept: float, follow: float) -> None:
    # The tiny term keeps an idle weight clear of slow, subnormal floats.
    weights = layer[row, TRAINED] = layer[row, TRAINED] * kept + 1e-20
    layer[row, AVERAGED] += (weights - layer[row, AVERAGED]) * follow


@kernel
def replay(s: Replay) -> None:
    """Train on the row just remembered and on some before it."""
    n, age = s.n_remembered, s.regimes[CURRENT, AGE]
    if n == 1:
        s.usual_miss = 1.0
    slowing = 1.0 / math.sqrt(1.0 + age / _RATE_HALF_LIFE)
    rate = _RATE[s.is_classifier] * max(slowing, _LEAST_RATE)
    crowd = math.sqrt(max(s.n_columns / 10.0, 1.0))
    s.first_rates[0] = _unit_rates(s.first_steps[0], FIRST) * (1.5 / crowd)
    s.second_rates[0] = _unit_rates(s.second_steps[0], SECOND) * 0.25
    for turn in range(int(_REPLAYS + _EARLY_REPLAYS / (1.0 + age / 200.0)), -1, -1):
        at = newest_place(s) - (int(uniform(s) * s.replay_horizon) if turn else 0)
        at = at if at >= 0 else at + n
        forward(s, at, TRAINED)
        miss = output_errors(s, at)
        if not s.is_classifier:
            _temper_error(s, at)
        if miss > _NEGLIGIBLE_MISS or not s.is_classifier:
            _backward(s, rate * min(s.past_weights[at], 4.0))

    kept, follow = 1.0 - _WEIGHT_DECAY * rate, max(1.0 / _AVERAGED_ROWS, 4.0 / (age + 4.0))
    for column in range(s.n_columns):
        _average(s.first_layer, s.input_rows[column], kept, follow)
    for unit in range(s.now & 3, FIRST + 1, 4):  # the largest layer takes turns
        _average(s.second_layer, unit, 4.0 * kept - 3.0, min(4.0 * follow, 1.0))
    for output in range(s.n_outputs):
        _average(s.last_layer, output, kept, follow)
        _average(s.last_bias, output, 1.0, follow)
