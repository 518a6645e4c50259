"""How much of the target each feature explains by itself, measured test-then-train.

A feature sorts rows into eight bins, and each bin keeps the mean of a four-number signal: the
standardised target, or a fixed code for the class. The cost is thus the same for any number of
classes.
"""

import math

import numpy as np

from river_lanol._inputs.scales import Scales, per_slot
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import scratch, table
from river_lanol._runtime.lanes import total

BINS = 8
MEMORY = 2000.0  # rows
_BIN_MEMORY = _ABSENCE_MEMORY = 200.0


class Relevance(Scales):
    bin_means = per_slot(np.float32, BINS, 4)
    bin_masses = per_slot(np.float32, BINS)
    explained = per_slot()  # as of the feature's last row
    rated = per_slot()  # the weight of the rows that this sums over
    signal_mean = table(np.float32, 1, 4)
    signal = scratch(np.float32, 1, 4)


@kernel
def set_signal(s: Relevance, target: float, is_class: bool) -> None:
    """Prepare for `observe_bin`, from a standardised target or the index of a class."""
    s.signal[0] = 0.0
    if is_class:
        # The corners of a tetrahedron for the first four classes, scattered points after them.
        code = int(target) * 2654435761
        for lane in range(4):
            scattered = ((code >> (5 * lane + 9)) & 7) / 7.0 - 0.25
            s.signal[0, lane] = scattered if target >= 4.0 else 1.0 * (lane == target)
    else:
        s.signal[0, 0] = clamp(target, 4.0)
    s.signal[0] -= s.signal_mean[0]
    s.signal_mean[0] += s.signal[0] * (1.0 / min(s.now + 1.0, MEMORY))


@kernel
def relevance(s: Relevance, slot: int) -> float:
    """Return the feature's recent gain in squared error. It fades while the feature is absent."""
    return s.explained[slot] * MEMORY / (MEMORY + s.now - s.last_seen[slot])  # type: ignore[no-any-return]


@kernel
def missed_share(s: Relevance, slot: int) -> float:
    """Return the share of the target's variance that is lost if the feature is missing now.

    The usual error already allows for a feature that is often missing, or has been for a while.
    """
    presence = 1.0 / max(s.rows_between[slot], 1.0)
    if presence < 0.5 or s.explained[slot] <= 0.0:
        return 0.0
    novelty = presence * presence * math.exp((s.last_seen[slot] - s.now) / _ABSENCE_MEMORY)
    return min(s.explained[slot] / (s.rated[slot] + 1e-9), 1.0) * novelty


@kernel
def observe_bin(s: Relevance, slot: int, which: int, w: float) -> None:
    """Score the bin's guess at the signal, then move it."""
    signal, guess = s.signal[0], s.bin_means[slot, which]
    gain = total(guess * (signal + signal - guess))
    s.explained[slot] = s.explained[slot] * (1.0 - 1.0 / MEMORY) + gain * w
    s.rated[slot] = s.rated[slot] * (1.0 - 1.0 / MEMORY) + w
    mass = s.bin_masses[slot, which] = min(s.bin_masses[slot, which], _BIN_MEMORY) + w
    s.bin_means[slot, which] = guess + (signal - guess) * (w / (mass + 3.0))
