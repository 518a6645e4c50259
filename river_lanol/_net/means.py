"""The rule of `Mean` and `Frequency`: a running mean of the target, or of its one-hot code.

A ball hosts up to four such experts, one in each lane, which forget at different speeds.
"""

import numpy as np

from river_lanol._net.balls import MASS, Balls, per_ball
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import real, scratch, size, table
from river_lanol._runtime.lanes import filled, minimum


class Means(Balls):
    n_mixed = size()  # the first nets have experts
    lean = real()  # how many rows' worth of its parent's advice a ball starts with
    prior_mean = real()  # a fresh ball's advice when it does not lean
    horizons = table(np.float64, 1, 4)  # the most rows that each lane remembers
    horizon_priors = table(np.float64, 1, 4)  # each lane's prior weight; 0 if it is not in use
    means = per_ball(np.float64, "outputs", 4)
    advice = scratch(np.float64, "n_mixed", "depth", "outputs", 4)

    def verify(self) -> None:
        super().verify()
        if not 1 <= self.n_mixed <= self.nets:
            raise ValueError("n_mixed does not fit the nets")


@kernel
def advise_means(s: Means, net: int, n_awake: int) -> None:
    """Fill the net's `advice`. Balls past the stored path are fresh."""
    base = filled(
        s.horizons[0], 1.0 / s.inputs.n_outputs if s.inputs.is_classifier else s.prior_mean
    )
    length = s.path_length[net]
    for level in range(length):
        ball = s.path[net, level]
        mass = minimum(s.horizons[0], s.tally[ball, MASS])
        shrinkage = s.lean / (mass + s.lean) if level or s.inputs.is_classifier else mass * 0.0
        for output in range(s.inputs.n_outputs):
            mean, parent = s.means[ball, output], base
            if level:
                parent = s.advice[net, level - 1, output]
            s.advice[net, level, output] = mean + (parent - mean) * shrinkage
    for level in range(length, n_awake):
        for output in range(s.inputs.n_outputs):
            s.advice[net, level, output] = base
            if level and s.lean:
                s.advice[net, level, output] = s.advice[net, level - 1, output]


@kernel
def learn_means(s: Means, net: int, y: float, w: float) -> None:
    """Move the means along the net's grown path, whose masses already count this row."""
    for level in range(s.path_length[net]):
        ball = s.path[net, level]
        if level >= s.path_kept[net]:
            for output in range(s.outputs):
                s.means[ball, output] = 0.0
        rate = w / minimum(s.horizons[0] + (w - 1.0), s.tally[ball, MASS])
        if s.inputs.is_classifier:
            # The tiny term keeps a forgotten class clear of slow, subnormal floats.
            for output in range(s.inputs.n_outputs):
                s.means[ball, output] = s.means[ball, output] * (1.0 - rate) + 1e-30
            s.means[ball, int(y)] += rate
        else:
            s.means[ball, 0] += (y - s.means[ball, 0]) * rate
