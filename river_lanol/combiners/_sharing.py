"""The fixed-share update, for `FixedShare` and for the paths of a forest's nets."""

from typing import Any

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import total


@kernel
def reweigh(weights: Any, likelihoods: Any, priors: Any, n: int, share: float) -> None:
    """Multiply `n` awake weights by their likelihoods, and spread a share of them by prior.

    Their total stays as it was, which is what lets the other experts sleep. An entry is one
    expert's float, or a vector of the experts that one ball hosts. Likelihoods are positive.
    """
    before = after = prior = 0.0
    for i in range(n):
        before += total(weights[i])
        after += total(weights[i] * likelihoods[i])
        prior += total(priors[i])
    kept, spread = (1.0 - share) * before / after, share * before / prior
    for i in range(n):
        weights[i] = weights[i] * likelihoods[i] * kept + priors[i] * spread
