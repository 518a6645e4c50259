"""The losses that judge a forecast, and how River's loss objects map to them."""

import math
import sys
from typing import Any, NamedTuple

from river_lanol._runtime.checks import check_number, shown
from river_lanol._runtime.compiling import kernel

SQUARED, PINBALL, LOG = range(3)
LARGEST = sys.float_info.max
LEAST_PROBABILITY = 1e-9
LARGEST_ERROR = 1e150  # its square is still a float


class Loss(NamedTuple):
    """`factor` times ½(ŷ−y)², the pinball loss at quantile `level`, or the log loss."""

    kind: int
    factor: float = 1.0
    level: float = 0.5


def read_loss(loss: Any, classifying: bool = False) -> Loss:
    """Return what a River loss object, or None for the default, stands for."""
    if loss is None:
        return Loss(LOG if classifying else SQUARED)
    from river.optim import losses

    if type(loss) is losses.Squared:
        return Loss(SQUARED, 2.0)
    if type(loss) is losses.Absolute:
        return Loss(PINBALL, 2.0)
    if type(loss) is losses.Quantile:
        check_number("The quantile's alpha", loss.alpha, 0, 1)
        return Loss(PINBALL, level=float(loss.alpha))
    if type(loss) is losses.Log and loss.weight_pos == loss.weight_neg == 1:
        return Loss(LOG)
    if type(loss) is losses.CrossEntropy and not loss.class_weight:
        return Loss(LOG)
    raise TypeError(
        "loss must be None or one of Squared(), Absolute(), Quantile(alpha), Log() and "
        f"CrossEntropy() from river.optim.losses, without class weights, not {shown(loss)}."
    )


@kernel
def bounded(value: float, limit: float) -> float:
    """Return `value` held within ±`limit`."""
    return limit if value > limit else -limit if value < -limit else value


@kernel
def judge(kind: int, level: float, forecast: float, y: float) -> tuple[float, float]:
    """Return the loss of `forecast`, and its derivative there."""
    error = bounded(forecast - y, LARGEST_ERROR)
    if kind == SQUARED:
        return 0.5 * error * error, error
    if kind == PINBALL:
        slope = 1.0 - level if error > 0.0 else -level
        return slope * error, slope
    probability = max(1.0 - abs(error), LEAST_PROBABILITY)
    return -math.log(probability), (1.0 - 2.0 * y) / probability
