"""The forests, as users meet them."""

from collections.abc import Collection, Hashable
from typing import Any

from river_lanol._ensemble import arguments
from river_lanol._ensemble.estimators import Classifier, Regressor
from river_lanol._explain.mixins import ExplainedForest
from river_lanol._forest.engine import SMALLEST_SIZE, ForestEngine
from river_lanol._runtime.checks import check_integer
from river_lanol._runtime.saving import public

N_NETS = 4


class _NetForest(ExplainedForest):
    _engine: ForestEngine

    def _set_up(
        self, n_nets: int, max_size: float, nominal: Any, seed: int | None, miss_rate: float | None
    ) -> None:
        self.max_size = arguments.check_max_size(max_size, SMALLEST_SIZE)
        check_integer("n_nets", n_nets, 1, min(int(64 * max_size), 1000))
        if seed is not None:
            check_integer("seed", seed, -(2**128), 2**128)
        self.n_nets, self.seed = n_nets, seed
        self.nominal_attributes = arguments.read_nominal(nominal)
        self._engine = ForestEngine(
            n_nets, max_size, self.nominal_attributes or (), seed and int(seed), miss_rate
        )


@public("river_lanol")
class NetForestRegressor(_NetForest, Regressor):
    """The regressor to try first.

    Nets of balls on different features, a search among recent rows and a few global models
    each predict, and a last combiner learns how far to trust each. It needs no tuning and no
    preprocessing: it takes unscaled numbers, text, dates, missing values and late features.

    Parameters
    ----------
    n_nets
        How many nets there are. Each draws one to four features.
    max_size
        The most memory that the model may use, in MiB. There it recycles its least used balls.
    nominal_attributes
        Features whose values are categories even if they are numbers. Text always is one.
    seed
        Fixes the random draws.
    confidence_level
        How often an interval should hold the target.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestRegressor(seed=1)
    >>> evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE())
    MAE: 0.1...
    """

    def __init__(
        self,
        n_nets: int = N_NETS,
        max_size: float = arguments.DEFAULT_SIZE,
        nominal_attributes: Collection[Hashable] | None = None,
        seed: int | None = None,
        confidence_level: float = 0.95,
    ) -> None:
        self.confidence_level = confidence_level
        miss_rate = arguments.miss_rate(confidence_level)
        self._set_up(n_nets, max_size, nominal_attributes, seed, miss_rate)


@public("river_lanol")
class NetForestClassifier(_NetForest, Classifier):
    """The classifier to try first, for any number of classes.

    Nets of balls on different features, a search among recent rows and a few global models
    each predict, and a last combiner learns how far to trust each. It needs no tuning and no
    preprocessing: it takes unscaled numbers, text, dates, missing values and late features.

    Parameters
    ----------
    n_nets
        How many nets there are. Each draws one to four features.
    max_size
        The most memory that the model may use, in MiB. There it recycles its least used balls.
    nominal_attributes
        Features whose values are categories even if they are numbers. Text always is one.
    seed
        Fixes the random draws.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestClassifier(seed=1)
    >>> evaluate.progressive_val_score(datasets.ImageSegments(), model, metrics.Accuracy())
    Accuracy: 9...%
    """

    def __init__(
        self,
        n_nets: int = N_NETS,
        max_size: float = arguments.DEFAULT_SIZE,
        nominal_attributes: Collection[Hashable] | None = None,
        seed: int | None = None,
    ) -> None:
        self._set_up(n_nets, max_size, nominal_attributes, seed, None)
