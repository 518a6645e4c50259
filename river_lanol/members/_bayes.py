"""Naive Bayes, which only counts, and so is quick to learn and blind to the order of rows.

One model has a Gaussian for each numeric column, and sees classes that differ in spread. The other
counts categories and words. Features are never really independent, so each model also learns how
far to temper its evidence.
"""

import math

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import MemberState
from river_lanol._ensemble.member import Member, Task
from river_lanol._inputs.calendar import PLAIN
from river_lanol._inputs.columns import holds_categories
from river_lanol._math.scalars import clamp, turn_of
from river_lanol._runtime.access import opener
from river_lanol._runtime.checks import check_number
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import integer, real, scratch, scratch_integer, size, table
from river_lanol._runtime.lanes import log, maximum, minimum, scramble, total
from river_lanol._runtime.saving import public
from river_lanol._runtime.tables import Elastic
from river_lanol._timing.pace import horizon, rehearsals

_GAUSSIAN, _COUNTS = range(2)
_MEAN, _VARIANCE, _PRECISION = range(3)
_LEAST_VARIANCE = 0.02
_PRIOR_ROWS = 4.0  # rows' worth of what holds over all classes
_MOST_SQUARE = 25.0  # from one feature
_LARGEST_EVIDENCE = 30.0
_TEMPER_MEMORY = 1000.0


class BayesState(MemberState):
    elastic = Elastic("cells", 0.04, 16, 2**16, grows=False, is_power_of_two=True, yields=True)

    columns = size()
    outputs = size()
    slots = size()
    cells = size()
    n_cells = integer(at_most="cells")  # 0 until there is something to count
    memory_rows = real()
    masses = table(np.float32, "outputs")
    log_masses = table(np.float32, "outputs")
    log_volumes = table(np.float32, "outputs")
    is_numeric = table(np.float32, "eights", 8)
    gaussians = table(np.float32, "outputs", 3, "eights", 8)
    counts = table(np.float32, "cells", "outputs", used="n_cells")
    counted = table(np.float32, "outputs")  # the rows of each class in `counts`
    tempers = table(np.float64, 2, 2)  # each model's factor, and its precision
    evidence = scratch(np.float64, 2, "outputs")
    shares = scratch(np.float64, "outputs")
    n_present = scratch_integer()
    present = scratch(np.int32, "slots")

    @property
    def eights(self) -> int:
        return int(self.columns) // 8

    def shrink(self, room: int) -> None:
        while self.n_cells > room:
            half = self.n_cells = self.n_cells // 2
            self.counts[:half] += self.counts[half : 2 * half]


_open = opener(BayesState)


@kernel
def _weigh_counts(s: BayesState) -> None:
    inputs, n, all_rows = s.inputs, 0, 1e-9
    for i in range(inputs.n_values):
        slot = int(inputs.row_slots[i])
        if inputs.is_category[slot] or inputs.rows_between[slot] > 1.5:
            code = inputs.row_values[i] if inputs.is_category[slot] else 0.0
            s.present[n] = scramble(inputs.name_code[slot], code) & (s.cells - 1)
            n += 1
    s.n_present = n
    for output in range(inputs.n_outputs):
        s.evidence[_COUNTS, output] = 0.0
        all_rows += s.counted[output]
    if s.n_cells == 0 or n == 0:
        return
    for output in range(inputs.n_outputs):
        # Each count shrinks to the class's share of all rows, so a rare word says little.
        share, product, logs = (s.counted[output] + 1e-3) / all_rows, 1.0, 0.0
        for i in range(n):
            product *= s.counts[s.present[i], output] / share + _PRIOR_ROWS
            if product > 1e200:
                product, logs = 1.0, logs + math.log(product)
        s.evidence[_COUNTS, output] = logs + math.log(product)


@kernel
def _advise(s: BayesState) -> None:
    inputs = s.inputs
    for output in range(inputs.n_outputs):
        squares = s.is_numeric[0] * 0.0
        for eight in range(len(s.is_numeric)):
            gap = inputs.z[eight] * s.is_numeric[eight] - s.gaussians[output, _MEAN, eight]
            squares += minimum(gap * gap * s.gaussians[output, _PRECISION, eight], _MOST_SQUARE)
        s.evidence[_GAUSSIAN, output] = -0.5 * (total(squares) + s.log_volumes[output])
    _weigh_counts(s)
    for model in range(2):
        top = -math.inf
        for output in range(inputs.n_outputs):
            top = max(top, s.evidence[model, output])
        for output in range(inputs.n_outputs):
            s.evidence[model, output] = (
                max(s.evidence[model, output] - top, -_LARGEST_EVIDENCE / s.tempers[model, 0])
                if s.age
                else 0.0
            )
            s.board.advice[output, s.first + model] = (
                s.log_masses[output] + s.tempers[model, 0] * s.evidence[model, output]
            )


@kernel
def _temper(s: BayesState, model: int) -> None:
    """Take a Newton step on the log loss, in the logarithm of the factor."""
    board, slope, mean, square = s.board, 0.0, 0.0, 0.0
    for output in range(s.inputs.n_outputs):
        said, error = (
            s.tempers[model, 0] * s.evidence[model, output],
            board.errors[output, s.first + model],
        )
        share = (output == board.target) - error
        slope, mean, square = (
            slope + error * said,
            mean + share * said,
            square + share * said * said,
        )
    precision = s.tempers[model, 1] * (1.0 - 1.0 / _TEMPER_MEMORY) + square - mean * mean + 0.01
    factor = s.tempers[model, 0] * math.exp(clamp(slope / precision, 0.1))
    s.tempers[model, 0], s.tempers[model, 1] = min(max(factor, 0.01), 1.5), precision


@kernel
def _learn(s: BayesState) -> None:
    inputs, label, w = s.inputs, int(s.board.target), s.board.w
    if rehearsals(s.timing) == 0:
        _temper(s, turn_of(s.age, 2) if s.n_present else _GAUSSIAN)
    if horizon(s.timing) < math.inf and s.age & 63 == 0:
        for output in range(inputs.n_outputs):
            s.masses[output] *= 1.0 - 64.0 / s.memory_rows
    mass = s.masses[label] = s.masses[label] + w
    volume, rate = 0.0, w / mass
    for eight in range(len(s.is_numeric)):
        mean, is_numeric = s.gaussians[label, _MEAN, eight], s.is_numeric[eight]
        gap = maximum(minimum(inputs.z[eight] * is_numeric - mean, 8.0), -8.0)
        variance = (s.gaussians[label, _VARIANCE, eight] + gap * gap * rate) * (1.0 - rate) + 1e-20
        s.gaussians[label, _MEAN, eight], s.gaussians[label, _VARIANCE, eight] = (
            mean + gap * rate,
            variance,
        )
        shrunk = (variance * mass + _PRIOR_ROWS) / (mass + _PRIOR_ROWS) + _LEAST_VARIANCE
        s.gaussians[label, _PRECISION, eight] = is_numeric / shrunk
        volume += total(log(shrunk) * is_numeric)
    s.log_volumes[label], s.log_masses[label] = volume, math.log1p(2.0 * mass)
    s.n_cells = s.cells if s.n_present else s.n_cells
    s.counted[label] += w
    for i in range(s.n_present):
        s.counts[s.present[i], label] += w


@kernel
def _reframe(s: BayesState) -> None:
    inputs = s.inputs
    for i in range(inputs.n_changes):
        eight, lane = inputs.changed[i] >> 3, inputs.changed[i] & 7
        ratio, shift = inputs.change_ratio[i], inputs.change_shift[i]
        for output in range(inputs.n_outputs):
            mean, variance = (
                s.gaussians[output, _MEAN, eight, lane],
                s.gaussians[output, _VARIANCE, eight, lane],
            )
            s.gaussians[output, _MEAN, eight, lane] = (
                clamp(mean * ratio + shift, 8.0) * s.is_numeric[eight, lane]
            )
            s.gaussians[output, _VARIANCE, eight, lane] = (
                min(variance * ratio * ratio, 16.0) if ratio else 1.0
            )


@kernel
def _mark_numeric(s: BayesState) -> None:
    inputs = s.inputs
    for column in range(1, inputs.n_columns):
        slot = inputs.slot_of[column]
        is_dense = inputs.role[slot] == PLAIN and inputs.rows_between[slot] <= 1.5
        s.is_numeric[column >> 3, column & 7] = is_dense and not holds_categories(inputs, column)


@kernel
def _begin(s: BayesState) -> None:
    for output in range(s.outputs):
        s.masses[output] = s.log_masses[output] = s.log_volumes[output] = s.counted[output] = 0.0
        for eight in range(len(s.is_numeric)):
            for moment in range(3):
                s.gaussians[output, moment, eight] = 0.0
        for cell in range(s.n_cells):
            s.counts[cell, output] = 0.0
    for model in range(2):
        s.tempers[model, 0], s.tempers[model, 1] = 0.5, 10.0
    for eight in range(len(s.is_numeric)):
        s.is_numeric[eight] = 0.0
    _mark_numeric(s)


@stage
def run_bayes(address: int, step: int, unused: int) -> None:
    s = _open(address)
    board = s.board
    if step == steps.ADVISE:
        _advise(s)
    elif step == steps.LEARN:
        _learn(s)
    elif step == steps.REFRAME:
        _reframe(s)
    elif step == steps.RESET:
        _begin(s)
    elif step == steps.REVIEW and board.is_rated:
        _mark_numeric(s)


@public("river_lanol.members")
class NaiveBayes(Member):
    """For a classifier: Gaussian naive Bayes on numbers, and counts of categories and words.

    A row moves its class's means, variances and counts. A class's logit is its log frequency plus
    t times the sum of the features' log likelihoods, where t follows the gradient of the log loss.

    Parameters
    ----------
    horizon
        About how many live rows the Gaussians cover. History counts in full.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestClassifier(members=[lanol.members.NaiveBayes()], seed=1)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy())
    Accuracy: 8...%

    References
    ----------
    Domingos and Pazzani, On the Optimality of the Simple Bayesian Classifier under Zero-One Loss,
    1997.
    """

    code = run_bayes
    uses_errors = True

    def __init__(self, horizon: float = 5000) -> None:
        check_number("horizon", horizon, 128.0, closed=True)
        self.horizon = horizon

    def advice(self, task: Task) -> dict[str, float]:
        return {"NaiveBayes": 0.05, "NaiveBayes counts": 0.05} if task.is_classifier else {}

    def new_state(self, task: Task) -> BayesState:
        return BayesState(memory_rows=self.horizon)
