"""What the parts of a forest share: the table of their answers, and random numbers.

A member answers with a standardised target, or with a logit for each class. Members come in
groups of four, one to a lane. Throughout the forest, a constant that is a pair holds its value
for regression and its value for classification.
"""

import numpy as np

from river_lanol._inputs.columns import Columns
from river_lanol._math.outliers import tamed
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import Vector, above, exp, maximum
from river_lanol._runtime.tables import integer, real, scratch

N_GROUPS = 5
SINGLES, SUMS, NEIGHBOURS, RECENT_TARGETS, RECENT_ERRORS = range(N_GROUPS)
FINALISTS = N_GROUPS  # not members, but the last combiner's own mixes of them
NETS, SLOW_LINEAR, FAST_LINEAR, PERCEPTRON = range(4)  # the lanes of SINGLES
# The lanes of SUMS, by what each adds up. The first leaves the balls out.
WITHOUT_BALLS, ON_FAST_LINEAR, ON_SLOW_LINEAR, ON_PERCEPTRON = range(4)
RANDOM_MODULUS = 2**31 - 1


class Members(Columns):
    random_state = integer(at_most=RANDOM_MODULUS - 1)
    error_peak = real()  # a regressor's largest recent error
    members = scratch(np.float32, "outputs", N_GROUPS + 1, 4)
    errors = scratch(np.float32, "outputs", N_GROUPS + 1, 4)

    def set_up(self) -> None:
        """Fill the tables that never change. Each part extends this."""


@kernel
def uniform(s: Members) -> float:
    """Draw from (0, 1), by Lehmer's generator."""
    s.random_state = s.random_state * 48271 % RANDOM_MODULUS
    return s.random_state * (1.0 / RANDOM_MODULUS)  # type: ignore[no-any-return]


@kernel
def credible_target(s: Members, target: float, answer: float) -> float:
    """Pull in a regressor's target if its error is wild."""
    error, s.error_peak = tamed(target - answer, s.error_peak + 1e-5, float(s.now))
    return answer + error


@kernel
def measure_errors(s: Members, group: int, target: float) -> None:
    """Fill a group's `errors`: the target less the answer, or one-hot less the probability."""
    if not s.is_classifier:
        s.errors[0, group] = target - s.members[0, group]
        return
    top: Vector = s.members[0, group]
    for output in range(1, s.n_outputs):
        top = maximum(top, s.members[output, group])
    mass = top * 0.0
    for output in range(s.n_outputs):
        odds = exp(s.members[output, group] - top)
        s.errors[output, group] = odds = odds * above(odds, 1e-9)
        mass += odds
    scale = -1.0 / mass
    for output in range(s.n_outputs):
        s.errors[output, group] *= scale
    s.errors[int(target), group] += 1.0
