"""Running means of the last targets, and of the errors that other members made on them."""

import math
from collections.abc import Sequence

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import ASLEEP, MemberState
from river_lanol._ensemble.member import Member, Task
from river_lanol._runtime.access import four, opener, set_four
from river_lanol._runtime.checks import read_numbers
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import integer, size, table
from river_lanol._runtime.lanes import log, maximum, minimum
from river_lanol._runtime.saving import public
from river_lanol._timing.pace import horizon

FULLEST_ADVICE = ("Nets on MLP", "Additive on MLP", "MLP", "Linear slow")  # the first that is there
_LEAST_SHARE = 0.05
_ERROR_GAIN = 1.5  # from an error in probability to a logit
_FULLEST, _PLAINEST = range(2)  # the bases


class RecentState(MemberState):
    """The means of the targets, then those of the errors, in one row of columns."""

    outputs = size()
    width = size()
    n_of_targets = integer(at_most="width")
    rates = table(np.float32, 1, "width")
    of_plainest = table(np.float32, 1, "width")  # its errors show a moving level most clearly
    of_target = table(np.float32, 1, "width")
    means = table(np.float32, "outputs", "width")


_open = opener(RecentState)


@kernel
def _advise(s: RecentState) -> None:
    board, is_classifier = s.board, s.inputs.is_classifier
    for output in range(s.inputs.n_outputs):
        for at in range(0, s.n_of_targets, 4):
            means = four(s.means, (output, at))
            means = log(maximum(means, 0.0) + _LEAST_SHARE) if is_classifier else means
            set_four(board.advice, (output, s.first + at), means)
        fullest = board.advice[output, s.bases[_FULLEST]]
        plainest = board.advice[output, s.bases[_PLAINEST]]
        for at in range(s.n_of_targets, s.n_advice, 4):
            means = four(s.means, (output, at))
            base = four(s.of_plainest, (0, at)) * (plainest - fullest) + fullest
            means = means * _ERROR_GAIN if is_classifier else means + base
            set_four(board.advice, (output, s.first + at), means)
    if horizon(s.timing) == math.inf:
        for at in range(s.n_advice):
            if s.rates[0, at]:  # only the mean of all rows is a fair guess at any row
                board.advice[0, s.first + at] = ASLEEP


@kernel
def _learn(s: RecentState) -> None:
    board, w, least_rate = s.board, min(s.board.w, 1.0), 1.0 / s.age
    for output in range(s.inputs.n_outputs):
        target = 1.0 * (output == board.target) if s.inputs.is_classifier else board.target
        fullest = board.errors[output, s.bases[_FULLEST]]
        plainest = board.errors[output, s.bases[_PLAINEST]]
        for at in range(0, s.n_advice, 4):
            rates, means = four(s.rates, (0, at)), four(s.means, (output, at))
            errors = four(s.of_plainest, (0, at)) * (plainest - fullest) + fullest
            is_target = four(s.of_target, (0, at))
            values = errors + is_target * (target - errors)
            rates = minimum(maximum(rates * w, least_rate * board.w), 1.0)
            set_four(s.means, (output, at), means + (values + 1e-20 - means) * rates)


@kernel
def _reframe(s: RecentState) -> None:
    inputs = s.inputs
    if inputs.changed[0] == 0:
        ratio, shift = inputs.change_ratio[0], inputs.change_shift[0]
        for at in range(s.n_advice):
            moved = s.means[0, at] * ratio + shift
            s.means[0, at] = moved if at < s.n_of_targets else s.means[0, at] * min(ratio, 2.0)


@stage
def run_recent(address: int, step: int, unused: int) -> None:
    s = _open(address)
    if step == steps.ADVISE:
        _advise(s)
    elif step == steps.LEARN:
        _learn(s)
    elif step == steps.REFRAME:
        _reframe(s)
    elif step == steps.RESET:
        for output in range(s.outputs):
            for at in range(s.width):
                s.means[output, at] = 0.0


@public("river_lanol.members")
class Recent(Member):
    """Running means of the last targets, and of the last errors of the members before it.

    It is what a forest has for a series whose level moves. In history, only an infinite horizon
    is heard. A mean m of values v moves by (v − m) / min(horizon, rows learned).

    Parameters
    ----------
    horizons
        One mean of the targets for each: about how many rows it covers.
    error_horizons
        The same for the errors of the fullest member before it.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestRegressor(members=[lanol.members.Recent()], seed=1)
    >>> evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE())
    MAE: 0.1...

    References
    ----------
    Brown, Statistical Forecasting for Inventory Control, 1959.
    """

    code = run_recent
    builds_on = (
        FULLEST_ADVICE,
        ("Additive", "Linear slow", "MLP"),
    )

    def __init__(
        self,
        horizons: Sequence[float] = (1, 3, 30, math.inf),
        error_horizons: Sequence[float] = (1, 6),
    ) -> None:
        self.horizons = read_numbers("horizons", horizons, 1.0, math.inf)
        self.error_horizons = read_numbers("error_horizons", error_horizons, 1.0, math.inf)

    def advice(self, task: Task) -> dict[str, float]:
        targets = [f"Recent targets {i}" for i in range(len(self.horizons))]
        errors = [f"Recent errors {i}" for i in range(len(self.error_horizons) + 1)]
        return dict.fromkeys(targets, 1e-4) | dict.fromkeys(errors, 0.0)

    def new_state(self, task: Task) -> RecentState:
        horizons = [*self.horizons, *self.error_horizons, 1]
        s = RecentState(width=len(horizons) + 3, n_of_targets=len(self.horizons))
        s.rates[0, : len(horizons)] = np.reciprocal(horizons, dtype=float)
        s.of_target[0, : len(self.horizons)] = s.of_plainest[0, len(horizons) - 1] = 1.0
        return s
