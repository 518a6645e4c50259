"""A self-scaling combiner's second account: the long-run average of its rule's weights.

A rule follows the latest rounds, which may be a quiet night, a few bad targets, or news that is
stale by the time a late label brings it. Nothing can tell that at the time. So the answer blends
the rule's mix with that of its averaged weights, and gradient steps on the answers as they were
issued find the blend. A round counts in the average by how much the experts disagreed.
"""

import math

from river_lanol._runtime.compiling import kernel
from river_lanol.combiners._losses import LARGEST, LOG, bounded, judge
from river_lanol.combiners._panel import ANSWER, AVERAGE, RULE, Panel
from river_lanol.combiners._screen import COUNT, LOSSES, negligible_error, recent

_MEMORY = 4000.0  # rounds
_STEP = 0.02
_FAR_BEHIND = 2.0  # the best expert: such weights are not worth keeping
_SLOWEST = 50.0  # how many times more slowly the blend moves in a calm
_FAR = 1e100


@kernel
def blend_accounts(s: Panel, n: int, share: float) -> None:
    """Fill `played` and `mixes`. The weight that sleepers leave over goes by the rule's weights."""
    mass = gap = 0.0
    for i in range(n):
        is_heard = s.admitted[i] == s.admitted[i] and s.slots[i] >= 0
        s.played[i] = s.averages[s.slots[i]] if is_heard else 0.0
        mass += s.played[i]
    excess = max(mass, 1.0)
    for i in range(n):
        change = (s.played[i] - mass * s.rule_weights[i]) / excess
        s.played[i] = s.rule_weights[i] + share * change
        if change != 0.0:
            gap += change * bounded(s.row[i] - s.mixes[0, RULE], _FAR)
    s.mixes[0, AVERAGE] = bounded(s.mixes[0, RULE] + gap, LARGEST)
    s.mixes[0, ANSWER] = bounded(s.mixes[0, RULE] + share * gap, LARGEST)


@kernel
def _add_weights(s: Panel, n: int, w: float) -> None:
    disagreement = 0.0
    for i in range(n):
        if s.admitted[i] == s.admitted[i]:
            gap = bounded(s.row[i] - s.mixes[0, RULE], _FAR)
            disagreement += w * gap * gap
    if disagreement > 0.0:
        s.averaged_mass += disagreement - s.averaged_mass / min(1.0 + 0.25 * s.clock, _MEMORY)
        rate = disagreement / s.averaged_mass
        for i in range(n):
            if s.row[i] == s.row[i]:
                s.averages[s.slots[i]] += (s.rule_weights[i] - s.averages[s.slots[i]]) * rate


@kernel
def update_average(s: Panel, n: int, y: float, w: float, has_restarted: bool) -> None:
    """Take in the rule's weights, and judge the blend. The review has had this round."""
    if s.lag < _FAR_BEHIND:
        _add_weights(s, n, w)
    usual = scale = w
    if s.loss != LOG:
        usual = recent(s.mix_errors, 0, LOSSES) / max(recent(s.mix_errors, 0, COUNT), 1.0)
        # Between rare spikes of the target, the calm must not decide. A smaller unit must.
        negligible = w * judge(s.loss, s.level, negligible_error(s), 0.0)[0]
        scale = max(usual, negligible if s.is_idle else min(negligible, _SLOWEST * usual)) + 1e-300
    if has_restarted:  # a blend that was set on a far larger scale could never move again
        s.average_share *= usual / scale
    _, slope = judge(s.loss, s.level, s.issued[0, ANSWER], y)
    gap = bounded(s.issued[0, RULE] - s.issued[0, AVERAGE], _FAR)
    if s.loss != LOG:  # or accounts that lie far apart would make the blend jitter
        scale += 0.5 * w * judge(s.loss, s.level, gap, 0.0)[0]
    step = bounded(w * slope * gap, 1e300)
    s.average_share += step * _STEP / (math.sqrt(1.0 + s.delay) * scale)
    s.average_share = min(max(s.average_share, 0.0), 1.0)
