"""How the network learns: from each new row and a few stored ones, at per-unit rates."""

import math

import numpy as np

from river_lanol._ensemble.alarm import AGE
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._math.scalars import clamp, is_skipped, turn_of, uniform
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import real, scratch, table
from river_lanol._runtime.lanes import Vector, above, lowest_bit, sqrt, total
from river_lanol._store import recall
from river_lanol._store.log import first_since
from river_lanol._timing.pace import horizon, pace, rehearsals
from river_lanol.members._mlp.network import (
    AVERAGED,
    BIAS,
    FIRST,
    KNOTS,
    LEAK,
    SECOND,
    TRAINED,
    forward,
    output_errors,
)
from river_lanol.members._mlp.spare import Spare

_EARLY_REPLAYS = 12.0  # more, while a regime is young
_REPLAYS_PER_REHEARSAL = 5.0  # in ordered history, whose last rows are otherwise seldom drawn
_SETTLED_AGE = 2000.0  # rows
_RECENT_ROWS = 2**14  # those replayed while questions come, since the law may move slowly
_RATE_HALF_LIFE = 500.0  # rows
_LEAST_RATE = 0.15
_WEIGHT_DECAY, _LEAST_DECAY = 0.012, 0.004
_AVERAGED_ROWS = 50.0
_LEAST_FOLLOW = 0.05  # of that pace, when labels are late
_HUBER = 4.0  # in mean absolute errors, unless larger ones recur
_HEAVY, _HEAVIEST = 1.5, 64.0  # weights, over the usual one
_NEGLIGIBLE_MISS = 0.005  # in probability


class Replay(Spare):
    replays = real()
    learning_rate = real()
    usual_miss = real()  # on replayed rows
    first_steps = table(np.float32, 1, FIRST)  # each unit's mean squared gradient
    second_steps = table(np.float32, 1, SECOND)
    first_rates = scratch(np.float32, 1, FIRST)
    second_rates = scratch(np.float32, 1, SECOND)
    first_errors = scratch(np.float32, 1, FIRST)


@kernel
def _temper_error(s: Replay) -> None:
    """Clip a regressor's error in `logits`, and scale it to the usual one."""
    error = clamp(float(s.logits[0]), max(_HUBER * s.usual_miss, 0.5 * s.board.error_peak))
    s.usual_miss += (abs(error) + 1e-6 - s.usual_miss) * 0.002
    s.logits[0] = error / math.sqrt(s.usual_miss + 1e-3)


@kernel
def _backward(s: Replay, rate: float, w: float) -> None:
    second = s.second_units[0]
    second_error = second * 0.0
    # The weight stays out of the damping, or the last layer would fit the unweighted rows.
    last_rate, rate = w * rate / (1.5 + rate * total(second * second)), w * rate
    for output in range(s.inputs.n_outputs):
        error = s.logits[output]
        if abs(error) > 1e-9:
            second_error += s.last_layer[output, TRAINED] * error
            s.last_layer[output, TRAINED] += second * (error * last_rate)
            s.last_bias[output, TRAINED] += error * last_rate
    second_error *= above(second, 0.0) * (1.0 - LEAK) + LEAK
    s.second_steps[0] += (second_error * second_error + 1e-18 - s.second_steps[0]) * 0.005
    second_step = second_error * s.second_rates[0] * rate
    s.first_errors[0] = 0.0
    firing = s.firing
    while firing:
        unit, firing = lowest_bit(firing), firing & (firing - 1)
        weights = s.second_layer[unit, TRAINED]
        s.first_errors[0, unit] = total(weights * second_error)
        s.second_layer[unit, TRAINED] = weights + second_step * s.first_units[0, unit]
    s.second_layer[BIAS, TRAINED] += second_step
    first_error = s.first_errors[0]
    s.first_steps[0] += (first_error * first_error + 1e-18 - s.first_steps[0]) * 0.005
    first_step = first_error * s.first_rates[0] * rate
    for column in range(s.inputs.n_columns):
        value = s.squashed[column >> 3, column & 7]
        s.first_layer[s.input_rows[column], TRAINED] += first_step * value
    for i in range(s.n_bent):
        knot, share = s.lower_knots[i], s.knot_shares[i]
        s.knots[knot, TRAINED] += first_step * (1.0 - share)
        s.knots[knot + 1, TRAINED] += first_step * share


@kernel
def _unit_rates(steps: Vector, n_units: int) -> Vector:
    return 1.0 / sqrt(steps + (total(steps) * 0.3 / n_units + 1e-3))


@kernel
def _average(layer: Vector, row: int, kept: float, follow: float, n_turns: float) -> None:
    """Decay and average a row of weights, whose turn comes once in `n_turns` rows."""
    kept, follow = 1.0 - (1.0 - kept) * n_turns, min(follow * n_turns, 1.0)
    # The tiny term keeps an idle weight clear of slow, subnormal floats.
    weights = layer[row, TRAINED] = layer[row, TRAINED] * kept + 1e-20
    layer[row, AVERAGED] += (weights - layer[row, AVERAGED]) * follow


@kernel
def _train(s: Replay, target: float, w: float, rate: float) -> None:
    """Step on the current row. A heavy one takes several steps, since one would overshoot."""
    w = min(w, _HEAVIEST)
    while w > 0.0:
        forward(s, TRAINED)
        miss = output_errors(s, target)
        if not s.inputs.is_classifier:
            _temper_error(s)
        if miss > _NEGLIGIBLE_MISS or not s.inputs.is_classifier:
            _backward(s, rate, min(w, _HEAVY))
        w -= _HEAVY


@kernel
def _replay_rows(s: Replay, n_replays: int, rate: float) -> None:
    """Train on stored rows of the present law, and then make the newest the current one again."""
    board, inputs, store = s.board, s.inputs, s.store
    n_rows = store.n_rows - first_since(store, inputs.now - board.alarm.regime_rows)
    if horizon(s.timing) < math.inf:
        n_rows = min(n_rows, _RECENT_ROWS)
    for _ in range(n_replays):
        row = store.n_rows - 1 - int(uniform(board) * n_rows)
        if store.row_draws[row] >= board.holdout.share:
            recall(store, row)
            y = store.row_targets[row]
            target = y if inputs.is_classifier else standardised(inputs, TARGET, y)
            _train(s, target, store.row_weights[row] / inputs.usual_weight, rate)
    recall(store, board.place)


@kernel
def replay(s: Replay) -> None:
    """Train on some stored rows, and last on the newest unless rows are ordered history."""
    board, inputs, age = s.board, s.inputs, s.board.alarm.regime[0, AGE]
    n_rehearsals, is_timely = rehearsals(s.timing), horizon(s.timing) < math.inf
    rate = s.learning_rate * max(1.0 / math.sqrt(1.0 + age / _RATE_HALF_LIFE), _LEAST_RATE)
    crowd = math.sqrt(max(inputs.n_columns / 10.0, 1.0))
    s.first_rates[0] = _unit_rates(s.first_steps[0], FIRST) * (1.5 / crowd)
    s.second_rates[0] = _unit_rates(s.second_steps[0], SECOND) * 0.25
    n_replays = s.replays + _EARLY_REPLAYS / (1.0 + age / 200.0)
    if age > _SETTLED_AGE and is_timely:  # then it gains little from the last replay
        n_replays -= is_skipped(s.age)
    n_replays += _REPLAYS_PER_REHEARSAL * n_rehearsals
    if board.place >= 0:
        _replay_rows(s, int(n_replays) + (n_rehearsals > 0), rate)
    if n_rehearsals == 0 and not board.is_held:
        _train(s, board.target, board.w, rate)

    kept = 1.0 - rate * (_WEIGHT_DECAY if is_timely else _LEAST_DECAY)
    follow = max(pace(s.timing), _LEAST_FOLLOW) if is_timely else 1.0
    follow = max(follow / _AVERAGED_ROWS, 4.0 / (age + 4.0))
    for column in range(turn_of(inputs.now, 4), inputs.n_columns, 4):
        _average(s.first_layer, s.input_rows[column], kept, follow, 4.0)
    for row in range(inputs.now & 15, min(KNOTS * (inputs.n_columns - 1), len(s.knots)), 16):
        _average(s.knots, row, kept, follow, 16.0)
    for unit in range(inputs.now & 3, FIRST + 1, 4):
        _average(s.second_layer, unit, kept, follow, 4.0)
    for output in range(inputs.n_outputs):
        _average(s.last_layer, output, kept, follow, 1.0)
        _average(s.last_bias, output, 1.0, follow, 1.0)
