"""The rule of `Linear` and `Logistic`: one plane, corrected by each ball down the path.

Lane 0 of a ball's advice is the fit so far. Any other lanes are running means, which forget faster.
"""

import math

import numpy as np

from river_lanol._inputs.columns import Inputs
from river_lanol._inputs.regressors import read_regressors
from river_lanol._inputs.scales import TARGET, believed, widest_error
from river_lanol._math.outliers import LULL, WILD, least_noise, tamed
from river_lanol._math.scalars import followed_noise, softmax
from river_lanol._net import corrections, means, plane
from river_lanol._net.corrections import HIGH, LOW, Corrections
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import part, real, scratch

_FIRST_PEAK = 2.0  # standardised
_MARGIN, _FAR = 0.5, 1.5  # standardised
_LEAST_FREEDOM = 0.001
_LOGIT_CUTOFF = 12.0
_NEGLIGIBLE_ERROR = 1e-3  # in probability
_LEAST_BEND = 0.1  # of the log loss, over the error


class LocalFits(Corrections):
    plane = part(plane.Plane)
    fit_peak = real()  # the plane's largest recent error, which says what is wild in any ball
    fit_noise = real()  # its mean squared error
    # The plane's fit, then each level's: a standardised target, or each class's probability.
    fitted = scratch(np.float64, "n_mixed", "levels", "fitted_outputs")
    n_sound = scratch(np.int64, "n_mixed")  # how many of those come before a broken one


@kernel
def is_credible(inputs: Inputs, forecast: float) -> bool:
    """Say whether a forecast is near the range of all targets, and not wild beside the last."""
    width = inputs.highest - inputs.lowest
    is_near = inputs.lowest - width <= forecast <= inputs.highest + width
    return is_near and believed(inputs, TARGET, forecast) == forecast


@kernel
def _is_wild(s: LocalFits, net: int, place: int) -> bool:
    inputs = s.inputs
    fit = inputs.centre[TARGET] + inputs.spread[TARGET] * s.fitted[net, place, 0]
    return s.depth > 1 and not inputs.is_classifier and not is_credible(inputs, fit)


@kernel
def _note_fit(s: LocalFits, net: int, place: int) -> None:
    n, size = s.inputs.n_outputs, 0.0
    for output in range(n):
        s.errors[output] = s.sums[output]
        size += abs(s.sums[output])
    s.n_sound[net] += s.n_sound[net] == place and size <= WILD * n
    if s.inputs.is_classifier and n:
        softmax(s.errors, n, _LOGIT_CUTOFF)
    for output in range(n):
        s.fitted[net, place, output] = s.errors[output]


@kernel
def _read_point(s: LocalFits, net: int) -> float:
    """Read the row, and return how far it lies outside the rows so far, if one root has had them.

    A little way out, the plane too turns flat.
    """
    read_regressors(s.plane, s.inputs)
    root = s.roots[net] if s.depth > 1 and not s.inputs.is_euclidean else -1
    farthest = 0.0
    for column in range(s.plane.n):
        eight, lane = column >> 3, column & 7
        z = s.point[eight, lane] = s.plane.values[column >> 2, column & 3]
        if root >= 0:
            low, high = s.boxes[root, LOW, eight, lane], s.boxes[root, HIGH, eight, lane]
            s.plane.values[column >> 2, column & 3] = min(max(z, low - _MARGIN), high + _MARGIN)
            farthest = max(farthest, max(low - z, z - high))
    return farthest


@kernel
def advise_fits(s: LocalFits, net: int, n_awake: int) -> None:
    inputs, s.n_sound[net] = s.inputs, 0
    means.advise_means(s, net, n_awake)
    is_far = _read_point(s, net) > _FAR and s.horizon_priors[0, 1] > 0.0  # then the means answer
    plane.evaluate_plane(s.plane, inputs, s.sums)
    _note_fit(s, net, 0)
    for level in range(n_awake):
        if level < s.path_length[net]:
            corrections.add_correction(s, s.path[net, level])
        _note_fit(s, net, level + 1)
        for output in range(inputs.n_outputs):
            s.advice[net, level, output, 0] = s.fitted[net, level + 1, output]
        is_awake = s.n_sound[net] > level + 1
        if not inputs.is_classifier:
            fit = inputs.centre[TARGET] + inputs.spread[TARGET] * s.fitted[net, level + 1, 0]
            s.advice[net, level, 0, 0] = fit
            is_awake &= not _is_wild(s, net, level + 1) and (s.depth == 1 or not is_far)
        if not is_awake:
            s.advice[net, level, 0, 0] = math.nan


@kernel
def _measure(s: LocalFits, net: int, place: int) -> float:
    """Fill `errors` with what the steps above have left, and return the loss's curvature."""
    board, curvature = s.board, 1e-6
    if not s.inputs.is_classifier:
        error = board.credible - s.fitted[net, place, 0] - s.moved[0]
        peak = max(s.fit_peak, board.error_peak) + 1e-5
        if s.inputs.idle[TARGET] > LULL:  # errors between rare events say nothing of their size
            peak = max(peak, abs(error))
        s.errors[0], peak = tamed(error, peak, float(s.age))
        if place == 0:
            s.fit_peak = min(peak, widest_error(s.inputs))
            s.fit_noise = followed_noise(s.fit_noise, s.errors[0], board.w, float(s.age))
        return 1.0
    for output in range(s.inputs.n_outputs):
        p = s.fitted[net, place, output]
        error = (output == board.y) - p - s.moved[output] * p * (1.0 - p)
        size = min(abs(error), 1.0)
        s.errors[output] = math.copysign(size, error) if size > _NEGLIGIBLE_ERROR else 0.0
        curvature += size * max(1.0 - size, _LEAST_BEND)
    return curvature


@kernel
def _step_plane(s: LocalFits, w: float) -> None:
    n, curvature = s.inputs.n_outputs, _measure(s, 0, 0)
    shared = curvature * 2.0 / n if s.inputs.is_classifier else curvature  # by all classes
    reach = plane.step_plane(s.plane, s.errors, n, shared, w, s.freedom)
    for output in range(n):
        s.moved[output] = s.errors[output] * reach


@kernel
def _freedom(s: LocalFits) -> float:
    """Return how freely fits may move: 1, but far less where the error comes in rare events."""
    if s.inputs.is_classifier:
        return 1.0
    evenness = s.fit_noise / (least_noise(s.fit_peak) + 1e-12)
    return min(max(evenness * evenness, _LEAST_FREEDOM), 1.0)


@kernel
def learn_fits(s: LocalFits, net: int, w: float) -> None:
    """Step the plane and the corrections on the grown path. The first broken one starts anew."""
    inputs, n_sound = s.inputs, s.n_sound[net]
    for level in range(s.path_kept[net], s.path_length[net]):
        corrections.clear_correction(s, s.path[net, level])
        n_sound += n_sound == level + 1
        for output in range(inputs.n_outputs):
            s.fitted[net, level + 1, output] = s.fitted[net, level, output]
    for output in range(inputs.n_outputs):
        s.moved[output] = 0.0
    s.freedom = _freedom(s)
    if n_sound == 0:
        plane.clear_plane(s.plane)
    elif net == 0:
        _step_plane(s, w)
    corrections.prepare_steps(s)
    for level in range(min(s.path_length[net], n_sound)):
        corrections.widen_box(s, s.path[net, level])
        if _is_wild(s, net, level):  # no ball should learn to undo that
            break
        if level + 1 == n_sound or _is_wild(s, net, level + 1):
            corrections.clear_correction(s, s.path[net, level])
        elif level or inputs.is_euclidean:  # a lone root has the plane's rows
            corrections.step_correction(s, s.path[net, level], _measure(s, net, level + 1), w)


@kernel
def reframe_fits(s: LocalFits) -> None:
    inputs = s.inputs
    plane.reframe_plane(s.plane, inputs)
    for i in range(inputs.n_changes):
        ratio, shift = inputs.change_ratio[i], inputs.change_shift[i]
        corrections.reframe_corrections(s, inputs.changed[i], ratio, shift)


@kernel
def clear_fits(s: LocalFits) -> None:
    plane.clear_plane(s.plane)
    s.fit_peak, s.fit_noise = _FIRST_PEAK, 1.0
    for eight in range(len(s.point)):
        s.slope_gains[eight] = 0.0
