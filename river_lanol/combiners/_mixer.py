"""Every rule that weighs sleeping experts, for a net's path and for a user's forecasts alike.

The owner keeps one row for each expert. In a round it copies the awake rows into `hand`
(or has `fresh` write them), calls `weigh`, fills `forecasts`, calls `update` and copies them back.

    column    Hedge       FixedShare  AdaNormalHedge  FTRL  OMD    MLPoly  BOA
    STANDING  ln weight   weight      Σr              Σr    Σηr    Σr      Σ(r − ηr²)
    SPREAD                            Σ|r|                         Σr²     Σr²

Here r is the expert's regret in one round: the mean loss of those awake, less its own. A sleeper's
is 0, so its row needs no visit.
"""

import math
from typing import Any

import numpy as np

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, scratch, scratch_real, size
from river_lanol.combiners._losses import LARGEST, LOG, SQUARED, bounded, judge
from river_lanol.combiners._running import CLIP, HEAVIEST_ROW, RunningScale, track_scale
from river_lanol.combiners._sharing import reweigh

LEDGER = 4
STANDING, SPREAD, ROUNDS, PRIOR = range(LEDGER)
HEDGE, FIXED_SHARE, ADA_NORMAL, FTRL, OMD, ML_POLY, BOA = range(7)

_NO_WEIGHT = 1e-7
GRADIENT_STEP = 0.1
_YOUNG = 1000  # rounds
_HUGE = 1e100
_GREATEST_BEQUEST = 1e6  # or weight would compound without end as balls are recycled


class Mixer(RunningScale):
    """A rule, its running scale, and room for the experts that are awake."""

    awake = size()
    mix_rule = integer(at_most=BOA)
    mix_loss = integer(at_most=LOG)
    mix_level = real()  # of the pinball loss
    mix_gradient = integer(at_most=1)
    mix_rate = real()  # what losses are multiplied by; 0 where the scale is learned
    mix_share = real()
    mix_record = real()  # the largest scale so far
    mix_delay = scratch_real()  # rounds since the mix was issued
    mix_shrinkage = scratch_real()  # of the regrets, in the last round
    hand = scratch(np.float64, "awake", LEDGER)
    forecasts = scratch(np.float64, "awake")
    shares = scratch(np.float64, "awake")
    mix_losses = scratch(np.float64, "awake")
    mix_weights = scratch(np.float64, "awake")
    mix_priors = scratch(np.float64, "awake")
    mix_crowd = scratch(np.float64, 1)  # N in √(ln N / t), where that is more than those awake


@kernel
def fresh(s: Mixer, i: int, parent: int, prior: float) -> None:
    """Write a new expert into `hand[i]`. `parent` is its place in the parent ball, or -1."""
    rule = s.mix_rule
    standing = math.log(prior) if rule == HEDGE else prior if rule == FIXED_SHARE else 0.0
    spread = rounds = 0.0
    if parent >= 0 and s.mix_rate == 0.0:
        inherited = s.hand[parent, STANDING]
        if rule >= ML_POLY or rule == ADA_NORMAL:
            standing, spread, rounds = inherited, s.hand[parent, SPREAD], s.hand[parent, ROUNDS]
        elif rule == FTRL:  # its rate starts anew
            standing = inherited / math.sqrt(s.hand[parent, ROUNDS] + 1.0)
        else:
            standing = max(standing, bounded(inherited, _GREATEST_BEQUEST))
    s.hand[i, STANDING] = standing
    s.hand[i, SPREAD] = spread
    s.hand[i, ROUNDS] = rounds
    s.hand[i, PRIOR] = prior


@kernel
def _log_crowd(s: Mixer, n: int) -> float:
    return math.log(max(max(float(n), 2.0), s.mix_crowd[0]))


@kernel
def _boa_rate(spread: float) -> float:
    return 1.0 / math.sqrt(1.0 + 2.2 * spread)


@kernel
def weigh(s: Mixer, n: int) -> None:
    """Fill `shares[:n]` from `hand[:n]`. They sum to 1."""
    rule, total = s.mix_rule, 0.0
    if rule == FIXED_SHARE:
        for i in range(n):
            s.shares[i] = s.hand[i, STANDING]
            total += s.shares[i]
    else:
        # A weight is factor × exp(exponent), and the largest exponent is taken out.
        top, log_crowd = -math.inf, _log_crowd(s, n)
        for i in range(n):
            exponent, spread, factor = s.hand[i, STANDING], s.hand[i, SPREAD], s.hand[i, PRIOR]
            if rule == HEDGE:
                factor = 1.0
            elif rule == ADA_NORMAL:
                high, low = max(exponent + 1.0, 0.0), max(exponent - 1.0, 0.0)
                exponent = high * high / (3.0 * (spread + 1.0))
                factor *= -math.expm1(-min(high, 2.0) * (high + low) / (3.0 * (spread + 1.0)))
            elif rule == FTRL:
                exponent *= math.sqrt(log_crowd / (s.hand[i, ROUNDS] + 1.0))
            elif rule == ML_POLY:
                factor *= max(exponent, 0.0) / (1.0 + spread)
                exponent = 0.0
            elif rule == BOA:
                factor *= _boa_rate(spread)
                exponent *= _boa_rate(spread)
            s.mix_weights[i] = exponent
            s.shares[i] = factor
            top = max(top, exponent)
        for i in range(n):
            s.shares[i] *= math.exp(s.mix_weights[i] - top)
            total += s.shares[i]
    if not total > 0.0:
        total = 0.0
        for i in range(n):
            s.shares[i] = s.hand[i, PRIOR]
            total += s.shares[i]
    for i in range(n):
        s.shares[i] /= total


@kernel
def blend(s: Mixer, n: int) -> float:
    """Return the mean of `forecasts[:n]` under `shares`."""
    mean = 0.0
    for i in range(n):
        mean += s.shares[i] * s.forecasts[i]
    return bounded(mean, LARGEST)


@kernel
def shrink_regrets(s: Mixer, standings: Any, i: int) -> None:
    ratio = s.mix_shrinkage
    standings[i, STANDING] *= ratio
    standings[i, SPREAD] *= ratio if s.mix_rule == ADA_NORMAL else ratio * ratio


@kernel
def _follow_scale(s: Mixer, n: int) -> None:
    """When a young rule's scale sets a record, shrink the regrets counted in smaller ones.

    Later, a record is more often a few bad targets.
    """
    if s.mix_scale > s.mix_record and s.mix_updates < _YOUNG:
        s.mix_shrinkage, s.mix_record = s.mix_record / s.mix_scale, s.mix_scale
        for i in range(n):
            shrink_regrets(s, s.hand, i)


@kernel
def mean_loss(s: Mixer, n: int) -> float:
    mean = 0.0
    for i in range(n):
        mean += s.shares[i] * s.mix_losses[i]
    return mean


@kernel
def _spare_outsiders(s: Mixer, n: int) -> None:
    """Charge an expert that has no weight left no more than the mix.

    A calm start makes the scale tiny and every loss look huge. An unbounded deficit from such a
    spell could never be made up at the true scale.
    """
    mean = mean_loss(s, n)
    for i in range(n):
        is_ada_normal = s.mix_rule == ADA_NORMAL  # whose weights reach 0 almost at once
        if s.hand[i, STANDING] < -CLIP if is_ada_normal else s.shares[i] < _NO_WEIGHT:
            s.mix_losses[i] = min(s.mix_losses[i], mean)


@kernel
def update(s: Mixer, n: int, y: float, w: float) -> None:
    """Learn from `y`, given `hand`, `forecasts` and the `shares` that `weigh` left."""
    update_as_issued(s, n, y, w, blend(s, n))


@kernel
def update_as_issued(s: Mixer, n: int, y: float, w: float, mean: float) -> None:
    """Do as `update`, where the mix that was given out is `mean`. Regrets are against that."""
    rule, kind, is_exact = s.mix_rule, s.mix_loss, s.mix_rate > 0.0
    own_loss, slope = judge(kind, s.mix_level, mean, y)
    rate = s.mix_rate if is_exact else 1.0 if kind == LOG else 1.0 / track_scale(s, own_loss)
    is_likelihood = not is_exact and rule <= FIXED_SHARE
    if not is_exact and not is_likelihood and kind != LOG:
        _follow_scale(s, n)
    least = math.inf
    for i in range(n):
        if s.mix_gradient:
            loss = bounded(slope * bounded(s.forecasts[i] - mean, 1e150) * rate, _HUGE)
        else:
            loss, _ = judge(kind, s.mix_level, s.forecasts[i], y)
            loss = min(loss * rate, _HUGE)
            if is_likelihood and kind == SQUARED:  # a Gaussian at the mix's own squared error
                loss *= 0.5
        s.mix_losses[i] = loss
        least = min(least, loss)
    origin = 0.0 if s.mix_gradient else least
    step = GRADIENT_STEP if is_likelihood and s.mix_gradient else 1.0
    for i in range(n):
        limit = _HUGE if is_exact else CLIP
        if rule >= ML_POLY:
            # These slow an erratic expert down by its own spread, which a common limit would hide.
            limit *= math.sqrt(1.0 + s.hand[i, SPREAD] / (1.0 + s.hand[i, ROUNDS]))
        s.mix_losses[i] = step * bounded(s.mix_losses[i] - origin, limit)
    if not is_exact and rule != FIXED_SHARE and rule < ML_POLY:
        _spare_outsiders(s, n)
    is_late = s.mix_gradient and mean != blend(s, n)
    charge(s, n, w, 0.0 if is_late else mean_loss(s, n))


@kernel
def charge(s: Mixer, n: int, w: float, mean: float) -> None:
    """Apply the rule to `mix_losses[:n]`, beside which the mix has lost `mean`."""
    rule, w, least = s.mix_rule, min(w, HEAVIEST_ROW), math.inf
    for i in range(n):
        least = min(least, s.mix_losses[i])
    if rule == FIXED_SHARE:
        for i in range(n):
            s.mix_losses[i] = math.exp(max(w * (least - s.mix_losses[i]), -200.0))
            s.mix_weights[i] = s.hand[i, STANDING]
            s.mix_priors[i] = s.hand[i, PRIOR]
        share = s.mix_share if w == 1.0 else -math.expm1(w * math.log1p(-s.mix_share))
        reweigh(s.mix_weights, s.mix_losses, s.mix_priors, n, share)
        for i in range(n):
            s.hand[i, STANDING] = max(s.mix_weights[i], 1.0 / _HUGE)
    elif rule == HEDGE:
        _hedge(s, n, w, least)
    else:
        log_crowd = _log_crowd(s, n)
        for i in range(n):
            regret = mean - s.mix_losses[i]
            if rule == OMD:
                regret *= math.sqrt(log_crowd / (s.hand[i, ROUNDS] + 1.0))
            elif rule == ADA_NORMAL:
                s.hand[i, SPREAD] += w * abs(regret)
            elif rule >= ML_POLY:
                # Regrets that come within one wait have much in common, and so vary more in sum.
                s.hand[i, SPREAD] += w * regret * regret * math.sqrt(1.0 + s.mix_delay)
                if rule == BOA:
                    regret -= _boa_rate(s.hand[i, SPREAD]) * regret * regret
            s.hand[i, STANDING] += w * regret
            s.hand[i, ROUNDS] += w


@kernel
def _hedge(s: Mixer, n: int, w: float, least: float) -> None:
    # The leader's share gives the total from before: weight / total = share.
    old_top = top = -math.inf
    share = total = 0.0
    for i in range(n):
        old_top, share = max(old_top, s.hand[i, STANDING]), max(share, s.shares[i])
        s.hand[i, STANDING] -= w * (s.mix_losses[i] - least)
        top = max(top, s.hand[i, STANDING])
    for i in range(n):
        total += math.exp(s.hand[i, STANDING] - top)
    lost = (old_top - top) - math.log(total * share)
    for i in range(n):
        s.hand[i, STANDING] += lost
