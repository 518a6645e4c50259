"""The forests' last combiner, for forecasts from anywhere."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from river_lanol._math.outliers import WILD
from river_lanol._math.scalars import clamp
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import entry, kernel
from river_lanol._runtime.fields import part, scratch, size
from river_lanol._runtime.saving import public
from river_lanol.combiners import _stacking
from river_lanol.combiners._base import Combiner, Priors
from river_lanol.combiners._losses import LARGEST, LARGEST_ERROR, SQUARED, bounded
from river_lanol.combiners._panel import Panel, close_round, is_within, prior_mix, take_row
from river_lanol.combiners._review import review
from river_lanol.combiners._running import HEAVIEST_ROW, RunningScale, forget_scale, track_scale
from river_lanol.combiners._screen import screen
from river_lanol.combiners._stacking import Stack

_UNIT = 3.0  # in RMS errors: what stands in for the spread of the target
_WIDEST_PRIOR = 1e12  # the stack's priors have single precision


class StackerPanel(Panel, RunningScale):
    """A stack whose pieces are the experts' slots."""

    most_experts = 1_000

    chunks = size()
    stack = part(Stack)
    advice = scratch(np.float32, 1, "pieces")

    @property
    def pieces(self) -> int:
        return 4 * int(self.chunks)

    def resized(self, **sizes: int) -> Self:
        return super().resized(**sizes, chunks=-(-sizes.get("awake", self.awake) // 4))

    def keep(self, slots: NDArray[np.intp]) -> None:
        self.stack.keep(slots)
        super().keep(slots)

    def seat(self, n: int) -> None:
        self.stack.seat(self.n_experts, [1.0] * n)
        super().seat(n)

    def played_weights(self, n: int) -> NDArray[np.float64]:
        if not self.stack.awake_prior:
            return super().played_weights(n)
        slots = self.slots[:n]
        return np.where(slots >= 0, self.stack.weights(self.stack.awake.ravel())[slots], 0.0)


_open = opener(StackerPanel)


@kernel
def _round(s: StackerPanel, n: int, y: float, w: float) -> float:
    stack, reach = s.stack, 1e-150
    screen(s, n, True)
    centre = prior_mix(s, n)
    for i in range(n):
        if s.played[i] > 0.0:
            reach = max(reach, abs(bounded(s.row[i] - centre, LARGEST_ERROR)))
    # No admitted expert may look wild, however small the errors have been.
    unit = max(_UNIT * math.sqrt(s.mix_scale), 2.0 * reach / WILD)
    for piece in range(4 * s.chunks):
        s.advice[0, piece] = WILD
    for i in range(n):
        slot = s.slots[i]
        if s.played[i] > 0.0 and slot >= 0:
            s.advice[0, slot] = bounded(s.row[i] - centre, LARGEST_ERROR) / unit
            if w > 0.0 and s.last_awake[slot] == 0:
                prior = min(max(s.row_priors[i], 1.0 / _WIDEST_PRIOR), _WIDEST_PRIOR)
                stack.priors[slot >> 2, slot & 3] = stack.merits[slot >> 2, slot & 3] = prior
    _stacking.mix(stack, s.advice, 0, 1)
    prediction = bounded(centre + unit * stack.pooled[0], LARGEST)
    if w > 0.0:
        if stack.awake_prior > 0.0:
            _fit(s, bounded(y - prediction, LARGEST_ERROR), unit, min(w, HEAVIEST_ROW))
        if review(s, n, y, prediction, SQUARED, 0.5):
            forget_scale(s)
            _stacking.begin(stack)
        close_round(s, n, y, w)
    return prediction


@kernel
def _fit(s: StackerPanel, error: float, unit: float, w: float) -> None:
    stack, has_unit = s.stack, s.mix_scale > 0.0
    track_scale(s, error * error)
    if has_unit:
        peak = min(math.sqrt(s.mix_recurring) / unit, WILD)
        target = stack.pooled[0] + clamp(error / unit, peak)
        _stacking.judge_finalists(stack, stack.values, 4 * s.chunks, 1, target, w, peak)
        _stacking.learn(stack, 1, target, w, peak)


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


StackerPanel.play, StackerPanel.play_many = staticmethod(_play), staticmethod(_play_many)


@public("river_lanol.combiners")
class Stacker(Combiner):
    """The rule that mixes a forest's members, for forecasts from anywhere.

    A Kalman filter learns weights that sum to 1 and may be negative, as in `Ridge`. Fixed share
    then blends that mix with a cautious version of it and with the best single experts, over the
    long run and of late. So it loses little while many weights are still being learned.

    A row costs time in the square of the number of experts, of which it holds at most 1,000. It
    cannot work along a net's path or in an `AggregatedClassifier`.

    Parameters
    ----------
    priors
        Initial weights by expert, relative to 1 for any that is not named.

    Examples
    --------
    >>> from river_lanol import combiners
    >>> model = combiners.Stacker()
    >>> for y in range(500):
    ...     model.learn_one({"high": y + 1, "low": y - 3}, y)
    >>> {name: round(weight, 2) for name, weight in model.weights.items()}
    {'high': 0.75, 'low': 0.25}
    """

    def __init__(self, priors: Priors = None) -> None:
        panel = StackerPanel(
            awake=1, chunks=1, outputs=1, is_screened=1, **_stacking.settings(False)
        )
        panel.stack.set_up([])
        super().__init__(panel, priors)
