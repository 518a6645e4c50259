"""Running statistics that a few wild rounds cannot spoil, not even the very first."""

from river_lanol._math.outliers import tamed
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real
from river_lanol._runtime.tables import Tables
from river_lanol.combiners._losses import bounded

CLIP = 30.0  # in running scales: the most that one round can count for
HEAVIEST_ROW = 1e12  # a greater weight counts as this, so that sums stay finite
BELIEVED = 15.0  # running scales, even if no such loss has come before
SCALE_MEMORY = 200.0  # rounds
REVIEW = 32  # rounds
SURPRISES = 4  # between two reviews
SCALE_SLACK = 100.0


class RunningScale(Tables):
    """The typical loss of the mix."""

    mix_scale = real()
    mix_peak = real()  # the largest loss since the last review
    mix_recurring = real()  # the largest loss that has come often enough to be believed
    mix_surprises = integer()  # clipped losses since then
    mix_updates = integer()


@kernel
def track_scale(s: RunningScale, loss: float) -> float:
    """Take in the mix's loss in this round, and return the positive unit to count the round in."""
    s.mix_updates += 1
    if loss > CLIP * s.mix_scale:
        s.mix_surprises += 1
        if s.mix_surprises >= SURPRISES:  # the losses have really grown
            s.mix_scale = max(s.mix_scale, loss * (SURPRISES / REVIEW))
    if s.mix_scale > 0.0:
        believed, s.mix_recurring = tamed(
            loss, max(s.mix_recurring, BELIEVED * s.mix_scale), float(s.mix_updates)
        )
        step = 1.0 / min(float(s.mix_updates), SCALE_MEMORY)
        s.mix_scale += step * (believed - s.mix_scale)
    else:
        s.mix_scale = loss
    s.mix_peak = max(s.mix_peak, loss)
    if s.mix_updates % REVIEW == 0:
        # A mean would take thousands of rounds to forget a wild start, so it begins again. Later,
        # small losses are more often a calm spell, which must not make the rules jumpy.
        if s.mix_updates <= 2 * REVIEW and s.mix_scale > s.mix_peak:
            s.mix_scale, s.mix_recurring, s.mix_updates = s.mix_peak, 0.0, 0
        s.mix_scale = min(s.mix_scale, SCALE_SLACK * s.mix_peak)
        s.mix_peak, s.mix_surprises = 0.0, 0
    # In this unit, a large loss that recurs counts in full, and only a new record is scaled down.
    return max(max(s.mix_scale, max(loss, s.mix_recurring) / CLIP), 1e-300)


@kernel
def forget_scale(s: RunningScale) -> None:
    """Begin again, as before the first round."""
    s.mix_scale = s.mix_peak = s.mix_recurring = 0.0
    s.mix_surprises = s.mix_updates = 0


class RunningMean(Tables):
    """The mean target, which answers when every expert sleeps."""

    mean = real()
    mean_weight = real()
    mean_updates = integer()
    lowest = real()  # target since the last review
    highest = real()
    reach = real()  # how far from the mean a target can count; 0 for no limit


@kernel
def track_mean(s: RunningMean, y: float, w: float) -> None:
    """Take in a target."""
    y, w = bounded(y, 1e300), min(w, HEAVIEST_ROW)
    if s.mean_updates % REVIEW == 0:
        s.lowest = s.highest = y
    s.lowest, s.highest = min(s.lowest, y), max(s.highest, y)
    s.mean_updates += 1
    s.mean_weight += w
    s.mean += w / s.mean_weight * (bounded(y - s.mean, s.reach) if s.reach > 0.0 else y - s.mean)
    if s.mean_updates % REVIEW == 0:
        s.reach = CLIP * (s.highest - s.lowest)
        if 0.0 < s.reach < abs(y - s.mean):  # wild targets got in before there was a limit
            s.mean, s.mean_weight = y, w
