"""Members that know only the last few rows: their targets, and the errors made on them."""

import numpy as np

from river_lanol._core.compiling import kernel
from river_lanol._core.lanes import log, maximum, minimum
from river_lanol._core.tables import table
from river_lanol._forest.members import ON_PERCEPTRON, RECENT_ERRORS, RECENT_TARGETS, SUMS, Members

_LEAST_SHARE = 0.05
_ERROR_GAIN = 1.5  # from an error in probability to a logit


class Recency(Members):
    recent_rates = table(np.float32, 1, 4)
    recent_targets = table(np.float32, "outputs", 4)
    recent_errors = table(np.float32, "outputs", 4)

    def set_up(self) -> None:
        super().set_up()
        self.recent_rates[0] = 1.0, 0.5, 0.15, 0.02


@kernel
def begin_recency(s: Recency) -> None:
    s.recent_targets[0] = s.recent_errors[0] = 0.0


@kernel
def advise_recency(s: Recency) -> None:
    for output in range(s.n_outputs):
        targets, errors = s.recent_targets[output], s.recent_errors[output]
        if s.is_classifier:
            s.members[output, RECENT_TARGETS] = log(targets + _LEAST_SHARE)
            s.members[output, RECENT_ERRORS] = errors * _ERROR_GAIN
        else:
            s.members[0, RECENT_TARGETS] = targets
            s.members[0, RECENT_ERRORS] = errors + s.members[0, SUMS, ON_PERCEPTRON]


@kernel
def learn_recency(s: Recency, target: float, w: float) -> None:
    rates = s.recent_rates[0] * min(w, 1.0)
    for output in range(s.n_outputs):
        value = 1.0 * (output == target) if s.is_classifier else target
        error = s.errors[output, SUMS, ON_PERCEPTRON]
        s.recent_targets[output] += (value + 1e-20 - s.recent_targets[output]) * rates
        s.recent_errors[output] += (error + 1e-20 - s.recent_errors[output]) * rates


@kernel
def reframe_recency(s: Recency, ratio: float, shift: float) -> None:
    s.recent_targets[0] = minimum(maximum(s.recent_targets[0] * ratio + shift, -1e4), 1e4)
    s.recent_errors[0] *= min(ratio, 2.0)
