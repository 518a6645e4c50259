"""The forests' last combiner, for forecasts from anywhere."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from river_lanol._math.outliers import WILD
from river_lanol._math.scalars import clamp
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import part, scratch, scratch_real, size
from river_lanol._runtime.saving import public
from river_lanol.combiners import _stacking
from river_lanol.combiners._compiled import CompiledCombiner, Priors
from river_lanol.combiners._losses import LARGEST, LARGEST_ERROR, bounded
from river_lanol.combiners._panel import MIX, PARTS, RULE, UPDATE, Panel, prior_mix
from river_lanol.combiners._running import RunningScale, forget_scale, track_scale
from river_lanol.combiners._stacking import Stack

_UNIT = 3.0  # in RMS errors: what stands in for the spread of the target
_WIDEST_PRIOR = 1e12  # the stack's priors have single precision


class StackerPanel(RunningScale, Panel):
    """A stack whose pieces are the experts' slots."""

    most_experts = 1_000

    chunks = size()
    stack = part(Stack)
    advice = scratch(np.float32, 1, "pieces")
    candidates = scratch(np.float32, 1, 4)  # as they were issued
    centre = scratch_real()
    unit = scratch_real()

    @property
    def pieces(self) -> int:
        return 4 * int(self.chunks)

    def resized(self, **sizes: int) -> Self:
        return super().resized(**sizes, chunks=-(-sizes.get("awake", self.awake) // 4))

    def keep(self, slots: NDArray[np.intp]) -> None:
        self.stack.keep(slots)
        super().keep(slots)

    def add_experts(self, n: int) -> None:
        self.stack.add_pieces(self.n_experts, [1.0] * n)
        super().add_experts(n)


_open = opener(StackerPanel)


@kernel
def _mix(s: StackerPanel, n: int) -> None:
    stack, reach = s.stack, 1e-150
    centre = prior_mix(s, n)
    for i in range(n):
        if s.rule_weights[i] > 0.0:
            reach = max(reach, abs(bounded(s.row[i] - centre, LARGEST_ERROR)))
    # No admitted expert may look wild, however small the errors have been.
    unit = max(_UNIT * math.sqrt(s.mix_scale), 2.0 * reach / WILD)
    for piece in range(4 * s.chunks):
        s.advice[0, piece] = WILD
    for i in range(n):
        slot = s.slots[i]
        if s.rule_weights[i] > 0.0 and slot >= 0:
            s.advice[0, slot] = bounded(s.row[i] - centre, LARGEST_ERROR) / unit
            if s.weight > 0.0 and s.last_awake[slot] == 0:
                prior = min(max(s.row_priors[i], 1.0 / _WIDEST_PRIOR), _WIDEST_PRIOR)
                stack.priors[slot >> 2, slot & 3] = stack.merits[slot >> 2, slot & 3] = prior
    _stacking.mix(stack, s.advice, 0, 1)
    s.centre, s.unit, s.mixes[0, RULE] = (
        centre,
        unit,
        bounded(centre + unit * stack.pooled[0], LARGEST),
    )
    for i in range(4):
        s.mixes[0, PARTS + i] = bounded(centre + unit * stack.values[0, 4 * s.chunks + i], LARGEST)
    if stack.awake_prior > 0.0:
        for i in range(n):
            s.rule_weights[i] = _stacking.weight_of(stack, s.slots[i]) if s.slots[i] >= 0 else 0.0


@kernel
def _fit(s: StackerPanel, error: float) -> None:
    stack, has_unit = s.stack, s.mix_scale > 0.0
    track_scale(s, error * error)
    if has_unit:
        peak = min(math.sqrt(s.mix_recurring) / s.unit, WILD)
        target = stack.pooled[0] + clamp(error / s.unit, peak)
        for i in range(4):
            s.candidates[0, i] = clamp((s.issued[0, PARTS + i] - s.centre) / s.unit, WILD)
        _stacking.judge_candidates(stack, s.candidates, 0, 1, target, s.weight, peak)
        _stacking.learn(stack, 1, target, s.weight, peak)


@stage
def _rule(address: int, n: int, step: int) -> None:
    s = _open(address)
    if step == MIX:
        _mix(s, n)
    elif step != UPDATE:
        forget_scale(s)
        _stacking.begin(s.stack)
    elif s.stack.awake_prior > 0.0:
        _fit(s, bounded(s.target - s.mixes[0, RULE], LARGEST_ERROR))


StackerPanel.rule = staticmethod(_rule)


@public("river_lanol.combiners")
class Stacker(CompiledCombiner):
    """The rule that mixes a forest's members, for forecasts from anywhere.

    A Kalman filter learns weights that sum to 1 and may be negative, as in `Ridge`. Fixed share
    then blends that mix with a cautious version of it and with the best single experts, over the
    long run and of late. So it loses little while many weights are still being learned.

    A row costs time in the square of the number of experts, of which it holds at most 1,000. It
    cannot work along a net's path.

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
            awake=1,
            notes=1,
            level=0.5,
            chunks=1,
            outputs=1,
            is_screened=1,
            **_stacking.settings(False),
        )
        panel.stack.set_up([])
        super().__init__(panel, priors)
