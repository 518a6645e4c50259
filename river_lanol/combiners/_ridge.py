"""Least squares on the experts' forecasts."""

import numpy as np
from numpy.typing import NDArray

from river_lanol._math import least_squares
from river_lanol._runtime.access import opener
from river_lanol._runtime.checks import check_number
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import real, scratch, scratch_integer, table
from river_lanol._runtime.saving import public
from river_lanol.combiners._compiled import CompiledCombiner, Priors
from river_lanol.combiners._losses import LARGEST, bounded
from river_lanol.combiners._panel import MIX, RULE, UPDATE, Panel, prior_mix
from river_lanol.combiners._running import RunningScale, forget_scale, track_scale

PRIOR_VARIANCE = 0.1  # of a weight, where l2 is not given
DRIFT = 1e-4  # the most that a round adds to the prediction's variance, in squared errors
FINEST = 1e-12  # the least noise, as a part of the experts' squared disagreement
_FAR = 1e100


class RidgePanel(RunningScale, Panel):
    """What is added to the prior weights, and its covariance."""

    most_experts = 1_000

    l2 = real()  # 0 where the scale is learned
    coefficients = table(np.float64, 1, 1, "chunks", 4)
    covariance = table(np.float64, 1, "awake", "chunks", 4)
    is_anyone_awake = scratch_integer()
    inputs = scratch(np.float64, "chunks", 4)
    gain = scratch(np.float64, "chunks", 4)

    @property
    def chunks(self) -> int:
        return int(self.awake + 3) // 4

    def keep(self, slots: NDArray[np.intp]) -> None:
        n, square = len(slots), self.covariance.reshape(self.awake, -1)
        line = self.coefficients.reshape(-1)
        line[:n], square[:n, :n] = line[slots], square[np.ix_(slots, slots)]
        line[n:] = square[n:] = square[:, n:] = 0.0
        super().keep(slots)

    def add_experts(self, n: int) -> None:
        new = np.arange(self.n_experts, self.n_experts + n)
        self.covariance[0, new, new // 4, new % 4] = 1 / self.l2 if self.l2 else PRIOR_VARIANCE
        super().add_experts(n)


_open = opener(RidgePanel)


@kernel
def _mix(s: RidgePanel, n: int) -> None:
    known, is_exact = s.n_experts, s.l2 > 0.0
    centre, prior = prior_mix(s, n), 0.0
    for i in range(n):
        prior += s.rule_weights[i]
    origin = 0.0 if is_exact else centre
    on_centre = 1.0  # the weight that falls to the centre, and from there to those awake
    for slot in range(len(s.inputs) * 4):
        s.inputs[slot >> 2, slot & 3] = bounded(centre - origin, _FAR) if slot < known else 0.0
        on_centre += s.coefficients[0, 0, slot >> 2, slot & 3] if is_exact else 0.0
    for i in range(n):
        slot = s.slots[i]
        if s.rule_weights[i] > 0.0 and slot >= 0:
            s.inputs[slot >> 2, slot & 3] = bounded(s.row[i] - origin, _FAR)
            on_centre -= s.coefficients[0, 0, slot >> 2, slot & 3]
    for i in range(n):
        slot = s.slots[i]
        s.rule_weights[i] *= on_centre
        if s.admitted[i] == s.admitted[i] and slot >= 0:
            s.rule_weights[i] += s.coefficients[0, 0, slot >> 2, slot & 3]
    prediction = centre + least_squares.fitted(s.coefficients, 0, 0, s.inputs, known)
    s.mixes[0, RULE] = bounded(prediction, LARGEST) if prior > 0.0 else s.mean
    s.is_anyone_awake = prior > 0.0


@kernel
def _start_anew(s: RidgePanel) -> None:
    forget_scale(s)
    for slot in range(s.n_experts):
        s.coefficients[0, 0, slot >> 2, slot & 3] = 0.0
        for other in range(s.n_experts):
            s.covariance[0, slot, other >> 2, other & 3] = PRIOR_VARIANCE if other == slot else 0.0


@kernel
def _fit(s: RidgePanel, error: float, w: float) -> None:
    """The filter needs the error of today's weights, however late the label is."""
    known, noise = s.n_experts, 1.0
    length = variance = 0.0
    for slot in range(known):
        square = s.inputs[slot >> 2, slot & 3] * s.inputs[slot >> 2, slot & 3]
        length += square
        variance += square * abs(s.covariance[0, slot, slot >> 2, slot & 3])
    if s.l2 == 0.0:
        # A spell of perfect fits must not count as unbounded evidence.
        noise = scale = max(track_scale(s, error * error), FINEST * length)
        drift = DRIFT * scale / (scale + length)
        least_squares.loosen(s.covariance, 0, known, drift, PRIOR_VARIANCE)
    # A row that claims more precision than the covariance can hold would make it indefinite.
    noise = max(max(noise / w, 1e-13 * variance), 1e-200)
    factor = least_squares.observe(s.covariance, 0, s.inputs, known, noise, s.gain)
    least_squares.correct(s.coefficients, 0, 0, s.gain, known, factor * error)


@stage
def _rule(address: int, n: int, step: int) -> None:
    s = _open(address)
    if step == MIX:
        _mix(s, n)
    elif step != UPDATE:
        _start_anew(s)
    elif s.is_anyone_awake:
        _fit(s, bounded(s.target - s.mixes[0, RULE], _FAR), s.weight)


RidgePanel.rule = staticmethod(_rule)


@public("river_lanol.combiners")
class Ridge(CompiledCombiner):
    """Online ridge regression on the forecasts, whose weights may be negative.

    With `l2`, the weights u minimise Σ (y − u·x)² + l2 ‖u − u₀‖² over the past rows, where u₀ is
    the priors scaled to sum to 1. A sleeper is taken to forecast the mean of those awake.

    By default the same recursion runs on the forecasts' distances from their mean, at the running
    scale of the error, so the weights sum to 1 and neither the unit nor the origin of y matters.
    Outliers count for less, and the weights may drift slowly.

    A row costs time in the square of the number of experts, of which it holds at most 1,000. It
    cannot work along a net's path.

    Parameters
    ----------
    l2
        The penalty, in the squared unit of y.
    priors
        Initial weights by expert, relative to 1 for any that is not named.

    Examples
    --------
    Both experts are too high, which no positive weights could mend:

    >>> from river_lanol import combiners
    >>> model = combiners.Ridge()
    >>> for y in range(500):
    ...     model.learn_one({"near": y + 1, "far": y + 2}, y)
    >>> {name: round(weight, 2) for name, weight in model.weights.items()}
    {'far': -1.0, 'near': 2.0}

    References
    ----------
    [^1]: Azoury and Warmuth (2001). Relative Loss Bounds for On-Line Density Estimation with the
        Exponential Family of Distributions.
    """

    def __init__(self, l2: float | None = None, priors: Priors = None) -> None:
        if l2 is not None:
            check_number("l2", l2, 1e-50, 1e50, closed=True)
            self._rate = 1 / float(l2)
        self.l2 = l2
        super().__init__(RidgePanel(awake=1, notes=1, level=0.5, l2=float(l2 or 0)), priors)
