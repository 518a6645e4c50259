"""A forest's metric: a weighted L1 distance, which a member may improve by its gradient.

A weight is a feature's relevance times a learned factor, which also sees interactions. A row's
age is one more feature, in column 0, so that the search forgets as fast as the stream drifts.
The nets draw their features and their metrics from the same weights.
"""

import math

import numpy as np

from river_lanol._inputs.columns import Inputs
from river_lanol._inputs.scales import COLLAPSED_RATIO
from river_lanol._runtime.compiling import call_stage, kernel
from river_lanol._runtime.fields import integer, link, scratch, size, table
from river_lanol._runtime.lanes import maximum, minimum, sqrt, total
from river_lanol._runtime.tables import Tables
from river_lanol._store import WEIGH, Store
from river_lanol._timing.pace import Timing

_AGE_WEIGHT = 2e-5  # of one row, at first
_RELEVANCE_POWER, _LATE_POWER = 0.4, 0.7  # late labels teach the factors less
_IMPORTANCE_POWER = 1.5
_FACTOR_RATE = 0.033
_FACTOR_DECAY = 0.0006
_SETTLING = 3500.0  # rows of one law, after which the steps shrink
_AGE_FACTOR_AFTER_DRIFT = 4.5  # a logarithm
_AGE_RATE = 0.03
_STEP_MEMORY = 200.0  # rows


class Metric(Tables):
    inputs = link(Inputs)
    timing = link(Timing)
    store = link(Store)
    columns = size()
    n_steps = integer()
    log_factors = table(np.float32, "eights", 8)
    spare_factors = table(np.float32, "eights", 8)  # from before the last alarm
    weights = table(np.float32, "eights", 8)  # sums to 1, age aside
    squared_gradients = table(np.float32, "eights", 8)  # the mean squared gradient
    gradient = scratch(np.float32, "eights", 8)

    @property
    def eights(self) -> int:
        return int(self.columns) // 8


@kernel
def _mend(s: Metric) -> None:
    for eight in range(len(s.inputs.z)):
        if not abs(total(s.log_factors[eight] + s.squared_gradients[eight])) < math.inf:
            s.log_factors[eight] = s.squared_gradients[eight] = 0.0


@kernel
def set_metric(s: Metric) -> None:
    """Join the columns' merits with what is learned, and set their importance to match."""
    mass, best = 1e-30, 1e-30
    _mend(s)
    power = _LATE_POWER if s.timing.usual_delay > 1.0 else _RELEVANCE_POWER
    for eight in range(len(s.inputs.z)):
        s.weights[eight] = 0.0
    s.weights[0, 0] = _AGE_WEIGHT * np.exp(s.log_factors[0, 0])
    for column in range(1, s.inputs.n_columns):
        learned = np.exp(s.log_factors[column >> 3, column & 7])
        weight = s.inputs.importance[column] = learned * s.inputs.merit[column] ** power
        mass, best = mass + weight, max(best, weight)
    for column in range(1, s.inputs.n_columns):
        s.weights[column >> 3, column & 7] = s.inputs.importance[column] / mass
        s.inputs.importance[column] = (s.inputs.importance[column] / best) ** _IMPORTANCE_POWER
    # In history, a row's age says nothing of the rows that will be asked about.
    s.store.weights[0] = 0.0 if s.timing.is_history else s.weights[0, 0]
    for column in range(1, s.inputs.n_columns):
        s.store.weights[column] = s.weights[column >> 3, column & 7]
    call_stage(s.store.code, s.store.own_address, WEIGH, 0)


@kernel
def meet_columns(s: Metric) -> None:
    """Forget the factor of a column that has a new feature, or one that was spoiled until now."""
    for i in range(s.inputs.n_changes):
        column, ratio = s.inputs.changed[i], s.inputs.change_ratio[i]
        if column and not 0.0 < ratio <= COLLAPSED_RATIO:
            s.log_factors[column >> 3, column & 7] = 0.0


@kernel
def follow_drift(s: Metric, severity: float) -> None:
    """Even out the features, and put a price on age."""
    age_factor = max(s.log_factors[0, 0], _AGE_FACTOR_AFTER_DRIFT)
    for eight in range(len(s.inputs.z)):
        s.spare_factors[eight] = s.log_factors[eight]
        s.log_factors[eight] *= 1.0 - severity
    s.log_factors[0, 0] = age_factor


@kernel
def follow_return(s: Metric) -> None:
    """Take back the factors of the law before, as after a burst of bad labels."""
    for eight in range(len(s.inputs.z)):
        s.log_factors[eight], s.spare_factors[eight] = s.spare_factors[eight], s.log_factors[eight]


@kernel
def step_metric(s: Metric, w: float) -> None:
    """Step down `gradient`, the loss's gradient in the weights, at a rate for each."""
    along, usual = 0.0, 0.0
    for eight in range(len(s.inputs.z)):
        s.gradient[eight] *= s.weights[eight]
        along += total(s.gradient[eight])
    by_age, age_factor = s.gradient[0, 0], s.log_factors[0, 0]
    s.n_steps += 1
    pace = 1.0 / math.sqrt(1.0 + (s.inputs.now - s.store.regime_start) / _SETTLING)
    rate = min(w, 1.0) / min(s.n_steps + 6.0, _STEP_MEMORY)
    for eight in range(len(s.inputs.z)):
        # The weights are scaled to sum to 1, so raising them all changes nothing.
        gradient = s.gradient[eight] - s.weights[eight] * (along - by_age)
        s.gradient[eight] = gradient
        s.squared_gradients[eight] += (
            gradient * gradient + 1e-20 - s.squared_gradients[eight]
        ) * rate
        usual += total(s.squared_gradients[eight])
    for eight in range(len(s.inputs.z)):
        size = sqrt(s.squared_gradients[eight] + (0.3 * usual / s.inputs.n_columns + 1e-20))
        step = minimum(maximum(s.gradient[eight] / size, -8.0), 8.0) * min(w, 4.0)
        moved = (
            s.log_factors[eight] * (1.0 - _FACTOR_DECAY * pace * pace) - step * _FACTOR_RATE * pace
        )
        s.log_factors[eight] = minimum(maximum(moved, -6.0), 6.0)
    age_step = min(max(by_age / np.sqrt(s.squared_gradients[0, 0] + 1e-20), -20.0), 20.0) * min(
        w, 4.0
    )
    s.log_factors[0, 0] = min(max(age_factor - age_step * _AGE_RATE, -10.0), 8.0)
