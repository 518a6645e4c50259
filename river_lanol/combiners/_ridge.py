"""Least squares on the experts' forecasts."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from river_lanol._math import least_squares
from river_lanol._runtime.access import opener
from river_lanol._runtime.checks import check_number
from river_lanol._runtime.compiling import entry, kernel
from river_lanol._runtime.fields import real, scratch, table
from river_lanol._runtime.saving import public
from river_lanol.combiners._base import Combiner, Priors
from river_lanol.combiners._losses import LARGEST, SQUARED, bounded
from river_lanol.combiners._panel import Panel, close_round, is_within, prior_mix, take_row
from river_lanol.combiners._review import review
from river_lanol.combiners._running import HEAVIEST_ROW, RunningScale, forget_scale, track_scale
from river_lanol.combiners._screen import screen

PRIOR_VARIANCE = 0.1  # of a weight, where l2 is not given
DRIFT = 1e-4  # the most that a round adds to the prediction's variance, in squared errors
FINEST = 1e-12  # the least noise, as a part of the experts' squared disagreement
_FAR = 1e100


class RidgePanel(Panel, RunningScale):
    """What is added to the prior weights, and its covariance."""

    most_experts = 1_000

    l2 = real()  # 0 where the scale is learned
    coefficients = table(np.float64, 1, 1, "chunks", 4)
    covariance = table(np.float64, 1, "awake", "chunks", 4)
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

    def seat(self, n: int) -> None:
        new = np.arange(self.n_experts, self.n_experts + n)
        self.covariance[0, new, new // 4, new % 4] = 1 / self.l2 if self.l2 else PRIOR_VARIANCE
        super().seat(n)


_open = opener(RidgePanel)


@kernel
def _round(s: RidgePanel, n: int, y: float, w: float) -> float:
    known, is_exact = s.n_experts, s.l2 > 0.0
    screen(s, n, True)
    centre, prior = prior_mix(s, n), 0.0
    for i in range(n):
        prior += s.played[i]
    origin = 0.0 if is_exact else centre
    on_centre = 1.0  # the weight that falls to the centre, and from there to those awake
    for slot in range(len(s.inputs) * 4):
        s.inputs[slot >> 2, slot & 3] = bounded(centre - origin, _FAR) if slot < known else 0.0
        on_centre += s.coefficients[0, 0, slot >> 2, slot & 3] if is_exact else 0.0
    for i in range(n):
        slot = s.slots[i]
        if s.played[i] > 0.0 and slot >= 0:
            s.inputs[slot >> 2, slot & 3] = bounded(s.row[i] - origin, _FAR)
            on_centre -= s.coefficients[0, 0, slot >> 2, slot & 3]
    for i in range(n):
        slot = s.slots[i]
        s.played[i] *= on_centre
        if s.admitted[i] == s.admitted[i] and slot >= 0:
            s.played[i] += s.coefficients[0, 0, slot >> 2, slot & 3]
    prediction = centre + least_squares.fitted(s.coefficients, 0, 0, s.inputs, known)
    prediction = bounded(prediction, LARGEST) if prior > 0.0 else s.mean
    if w > 0.0:
        if prior > 0.0:
            _fit(s, bounded(y - prediction, _FAR), min(w, HEAVIEST_ROW))
        if not is_exact and review(s, n, y, prediction, SQUARED, 0.5):
            _start_anew(s)
        close_round(s, n, y, w)
    return prediction


@kernel
def _start_anew(s: RidgePanel) -> None:
    forget_scale(s)
    for slot in range(s.n_experts):
        s.coefficients[0, 0, slot >> 2, slot & 3] = 0.0
        for other in range(s.n_experts):
            s.covariance[0, slot, other >> 2, other & 3] = PRIOR_VARIANCE if other == slot else 0.0


@kernel
def _fit(s: RidgePanel, error: float, w: float) -> None:
    known, noise = s.n_experts, 1.0
    length = doubt = 0.0
    for slot in range(known):
        square = s.inputs[slot >> 2, slot & 3] * s.inputs[slot >> 2, slot & 3]
        length += square
        doubt += square * abs(s.covariance[0, slot, slot >> 2, slot & 3])
    if s.l2 == 0.0:
        # A spell of perfect fits must not count as unbounded evidence.
        noise = scale = max(track_scale(s, error * error), FINEST * length)
        drift = DRIFT * scale / (scale + length)
        least_squares.loosen(s.covariance, 0, known, drift, PRIOR_VARIANCE)
    # A row that claims more precision than the covariance can hold would make it indefinite.
    noise = max(max(noise / w, 1e-13 * doubt), 1e-200)
    factor = least_squares.observe(s.covariance, 0, s.inputs, known, noise, s.gain)
    least_squares.correct(s.coefficients, 0, 0, s.gain, known, factor * error)


@entry
def _play(address: int, n: int, y: float, w: float, low: float, high: float) -> float:
    s = _open(address)
    return _round(s, n, y, w) if is_within(s, n, low, high) else math.nan


@entry
def _play_many(address: int, rows: Any, y: Any, w: Any, predictions: Any) -> None:
    s = _open(address)
    for t in range(len(rows)):
        take_row(s, rows, t)
        predictions[t] = _round(s, rows.shape[1], y[t], w[t])


RidgePanel.play, RidgePanel.play_many = staticmethod(_play), staticmethod(_play_many)


@public("river_lanol.combiners")
class Ridge(Combiner):
    """Online ridge regression on the forecasts, whose weights may be negative.

    With `l2`, the weights u minimise Σ (y − u·x)² + l2 ‖u − u₀‖² over the past rows, where u₀ is
    the priors scaled to sum to 1. A sleeper is taken to forecast the mean of those awake.

    By default the same recursion runs on the forecasts' distances from their mean, at the running
    scale of the error, so the weights sum to 1 and neither the unit nor the origin of y matters.
    Outliers count for less, and the weights may drift slowly.

    A row costs time in the square of the number of experts, of which it holds at most 1,000. It
    cannot work along a net's path or in a classifier.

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
        super().__init__(RidgePanel(awake=1, l2=float(l2 or 0)), priors)
