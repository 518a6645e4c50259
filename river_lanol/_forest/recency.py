"""Members that know only the last few rows: their targets, and the errors made on them."""

import numpy as np

from river_lanol._forest import members
from river_lanol._forest.members import RECENT_ERRORS, RECENT_TARGETS, SUMS, Members
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import Vector, log, maximum, minimum
from river_lanol._runtime.tables import table

_LEAST_SHARE = 0.05
_ERROR_GAIN = 1.5  # from an error in probability to a logit


class Recency(Members):
    target_rates = table(np.float32, 1, 4)
    error_rates = table(np.float32, 1, 4)
    # Which lanes correct the plainest sum. Its errors show a moving level the most clearly.
    corrects_plainest = table(np.float32, 1, 4)
    recent_targets = table(np.float32, "outputs", 4)
    recent_errors = table(np.float32, "outputs", 4)

    def set_up(self) -> None:
        super().set_up()
        self.target_rates[0] = 1.0, 0.5, 0.15, 0.02
        self.error_rates[0], self.corrects_plainest[0] = (1.0, 0.5, 0.1, 1.0), (0, 0, 0, 1)


@kernel
def begin_recency(s: Recency) -> None:
    s.recent_targets[0] = s.recent_errors[0] = 0.0


@kernel
def _corrected(s: Recency, sums: Vector) -> Vector:
    """Pick, for each lane, the value of the sum that it corrects."""
    plainest, fullest = sums[members.WITHOUT_BALLS], sums[members.ON_PERCEPTRON]
    return fullest + s.corrects_plainest[0] * (plainest - fullest)


@kernel
def advise_recency(s: Recency) -> None:
    for output in range(s.n_outputs):
        targets, errors = s.recent_targets[output], s.recent_errors[output]
        if s.is_classifier:
            s.members[output, RECENT_TARGETS] = log(targets + _LEAST_SHARE)
            s.members[output, RECENT_ERRORS] = errors * _ERROR_GAIN
        else:
            s.members[0, RECENT_TARGETS] = targets
            s.members[0, RECENT_ERRORS] = errors + _corrected(s, s.members[0, SUMS])


@kernel
def learn_recency(s: Recency, target: float, w: float) -> None:
    target_rates, error_rates = s.target_rates[0] * min(w, 1.0), s.error_rates[0] * min(w, 1.0)
    for output in range(s.n_outputs):
        value = 1.0 * (output == target) if s.is_classifier else target
        errors = _corrected(s, s.errors[output, SUMS])
        s.recent_targets[output] += (value + 1e-20 - s.recent_targets[output]) * target_rates
        s.recent_errors[output] += (errors + 1e-20 - s.recent_errors[output]) * error_rates


@kernel
def reframe_recency(s: Recency, ratio: float, shift: float) -> None:
    s.recent_targets[0] = minimum(maximum(s.recent_targets[0] * ratio + shift, -1e4), 1e4)
    s.recent_errors[0] *= min(ratio, 2.0)
