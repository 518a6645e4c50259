"""Whether rows come in an order: by the target, by a feature, or by time.

A column's *roughness* is von Neumann's ratio: the mean squared step from one row to the next,
over twice the variance. It is 1 in shuffled rows and near 0 in sorted ones.
"""

import numpy as np

from river_lanol._inputs.calendar import PLAIN
from river_lanol._inputs.columns import Inputs, holds_categories
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, real, size, table
from river_lanol._runtime.tables import Tables

_COUNT, _PREVIOUS, _MEAN, _SCATTER, _STEPS = range(5)
_MEMORY = 30_000.0  # rows
_LEAST_ROWS = 16
_LEAST_STEPS = 4.0
_SMOOTH_TARGET, _SORTED_TARGET = 0.8, 0.25
_SMOOTH_FEATURE, _SORTED_FEATURE = 0.3, 0.05
_RARE_TURNS = 0.05  # of a sorted target's steps, the share that go the other way


class Order(Tables):
    inputs = link(Inputs)
    columns = size()
    is_ordered = integer(at_most=1)  # the last rows are no fair sample of all
    is_shuffled = integer(at_most=1)  # at first, neither is known
    is_sorted = integer(at_most=1)  # so a change in the errors is no sign of a new law
    is_sorted_by_target = integer(at_most=1)
    rises = real()  # the share of the target's steps
    falls = real()
    moments = table(np.float64, "columns", 5)  # column 0 is the target


@kernel
def _follow(s: Order, column: int, step: float, deviation: float) -> None:
    s.moments[column, _COUNT] = count = min(s.moments[column, _COUNT], _MEMORY) + 1.0
    if count > 1.0:
        s.moments[column, _STEPS] += (step - s.moments[column, _STEPS]) / count
        s.moments[column, _SCATTER] += (deviation - s.moments[column, _SCATTER]) / count


@kernel
def _follow_number(s: Order, column: int, value: float) -> None:
    step, deviation = value - s.moments[column, _PREVIOUS], value - s.moments[column, _MEAN]
    _follow(s, column, step * step, 2.0 * deviation * deviation)
    s.moments[column, _MEAN] += deviation / s.moments[column, _COUNT]
    s.moments[column, _PREVIOUS] = value


@kernel
def _is_below(s: Order, column: int, roughness: float) -> bool:
    count = s.moments[column, _COUNT]
    margin = 1.0 + 8.0 / count  # against chance, while rows are few
    is_smooth = s.moments[column, _STEPS] * margin < roughness * s.moments[column, _SCATTER]
    return is_smooth and count >= _LEAST_ROWS  # type: ignore[no-any-return]


@kernel
def _follow_features(s: Order) -> None:
    inputs = s.inputs
    for column in range(1, inputs.n_columns):
        value = inputs.raw[column]
        _follow_number(s, column, int(value) % 61 if holds_categories(inputs, column) else value)
        if _is_below(s, column, _SMOOTH_FEATURE):
            s.is_ordered = 1
            is_date = inputs.role[inputs.slot_of[column]] != PLAIN
            s.is_sorted |= not is_date and _is_below(s, column, _SORTED_FEATURE)


@kernel
def follow_target(s: Order, y: float, class_share: float) -> bool:
    """Take in a number, with NaN for a share, or a class. Say whether targets come in long runs."""
    previous = s.moments[0, _PREVIOUS]
    if class_share == class_share:
        _follow(s, 0, 1.0 * (y != previous), 1.0 - class_share)
        s.moments[0, _PREVIOUS] = y
    else:
        _follow_number(s, 0, y)
        s.rises += ((y > previous) - s.rises) / s.moments[0, _COUNT]
        s.falls += ((y < previous) - s.falls) / s.moments[0, _COUNT]
    return _is_below(s, 0, _SORTED_TARGET)


@kernel
def follow_order(s: Order, y: float, with_features: bool) -> None:
    """Take in the current row, whose believed target is `y`."""
    inputs, share = s.inputs, np.nan
    if inputs.is_classifier:
        share = inputs.class_masses[int(y)] / max(inputs.all_mass, 1e-300)
    has_long_runs = follow_target(s, y, share)
    is_monotone = min(s.rises, s.falls) < _RARE_TURNS
    s.is_sorted = s.is_sorted_by_target = is_monotone and has_long_runs
    s.is_ordered = _is_below(s, 0, _SMOOTH_TARGET)
    if with_features:
        _follow_features(s)
    n_steps = s.moments[0, _COUNT] * (s.moments[0, _STEPS] if inputs.is_classifier else s.rises)
    s.is_shuffled = n_steps > _LEAST_STEPS and not s.is_ordered
