"""The errors of four pieces of advice at once."""

from typing import Any

from river_lanol._runtime.access import four, set_four
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import above, exp, maximum


@kernel
def measure_errors(advice: Any, errors: Any, at: int, n_classes: int, target: float) -> None:
    """Fill four columns of `errors` from those of `advice`, which has a row for each output.

    An error is the target less the advice or, given classes, one-hot less the probability.
    """
    top = four(advice, (0, at))
    if n_classes == 0:
        set_four(errors, (0, at), target - top)
        return
    for output in range(1, n_classes):
        top = maximum(top, four(advice, (output, at)))
    mass = top * 0.0
    for output in range(n_classes):
        odds = exp(four(advice, (output, at)) - top)
        odds *= above(odds, 1e-9)
        set_four(errors, (output, at), odds)
        mass += odds
    scale = -1.0 / mass
    for output in range(n_classes):
        set_four(
            errors, (output, at), four(errors, (output, at)) * scale + (output == target) * 1.0
        )
