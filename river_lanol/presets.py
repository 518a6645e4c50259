"""The three learners of Kuzborskij and Cesa-Bianchi (2020), exactly.

Their guarantees assume inputs in the unit ball, and hold until the model reaches `max_size`
(in MiB). They read an absent feature as 0, and refuse text and targets outside their range.
"""

import math
from collections.abc import Sequence

from river_lanol import combiners, experts, radii
from river_lanol._ensemble.arguments import DEFAULT_SIZE
from river_lanol._learners.single import LocallyAdaptiveClassifier, LocallyAdaptiveRegressor
from river_lanol._transformer import HierarchicalNet

__all__ = ["local_dimension", "local_lipschitz", "local_loss"]


def _hedge_over_means(radius: radii.Scheduled, max_size: float) -> LocallyAdaptiveRegressor:
    mean = experts.Mean(lean=0, horizons=[math.inf], target_range=(0, 1))
    return LocallyAdaptiveRegressor(
        HierarchicalNet(radius), mean, combiners.Hedge(eta=0.5), max_size
    )


def local_lipschitz(
    constants: Sequence[float], dim: float, max_size: float = DEFAULT_SIZE
) -> LocallyAdaptiveRegressor:
    """Adapt to the local Lipschitz constant, among L_1 < … < L_D. Targets are in [0, 1].

    Examples
    --------
    >>> import river_lanol as lanol
    >>> model = lanol.presets.local_lipschitz((1, 4), dim=1)
    >>> for x, y in [(0, 1), (0.1, 0), (0.45, 1), (0.9, 0)]:
    ...     model.learn_one({"x": x}, y)
    >>> round(model.predict_one({"x": 0.12}), 6)
    0.583333
    """
    return _hedge_over_means(radii.LocalLipschitz(constants, dim), max_size)


def local_dimension(
    dims: Sequence[float], lipschitz: float, max_size: float = DEFAULT_SIZE
) -> LocallyAdaptiveRegressor:
    """Adapt to the local dimension, among d_1 > … > d_D. Targets are in [0, 1]."""
    return _hedge_over_means(radii.LocalDimension(dims, lipschitz), max_size)


def local_loss(
    exponents: Sequence[float], lipschitz: float, dim: float, max_size: float = DEFAULT_SIZE
) -> LocallyAdaptiveClassifier:
    """Adapt to the local growth of the loss, among t^(a_1), …, t^(a_D). Labels are binary."""
    from river.optim.losses import Absolute  # importing it loads much of SciPy

    return LocallyAdaptiveClassifier(
        HierarchicalNet(radii.LocalLoss(exponents, lipschitz, dim)),
        experts.SelfConfident(),
        combiners.AdaNormalHedge(loss_range=1.0, loss=Absolute()),
        max_size,
    )
