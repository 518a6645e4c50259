"""The paper's master algorithm, as users meet it."""

from collections.abc import Collection, Hashable
from typing import Any

from river import base

from river_lanol._ensemble import arguments
from river_lanol._ensemble.arguments import DEFAULT_SIZE
from river_lanol._ensemble.estimators import Classifier, Regressor
from river_lanol._explain.mixins import ExplainedLearner
from river_lanol._learner.engine import SMALLEST_SIZE, LearnerEngine
from river_lanol._learner.river_experts import RiverExpertsEngine
from river_lanol._net.transformer import HierarchicalNet
from river_lanol._runtime.checks import last_step, shown
from river_lanol._runtime.saving import public
from river_lanol.combiners import Combiner, FixedShare
from river_lanol.experts import Frequency, Mean
from river_lanol.experts._dispatch import RIVER, Hosting


class _LocallyAdaptive(ExplainedLearner):
    _engine: LearnerEngine

    def _compose(
        self,
        net: HierarchicalNet | None,
        expert: Any,
        combiner: Combiner | None,
        max_size: float,
        nominal: Any,
        scalars: dict[str, Any],
    ) -> None:
        is_classifier = isinstance(self, Classifier)
        self.net = HierarchicalNet() if net is None else net
        self.expert = expert
        self.combiner = FixedShare() if combiner is None else combiner
        for name, part, kind, wanted in (
            ("net", self.net, HierarchicalNet, "a HierarchicalNet"),
            ("expert", expert, base.Classifier, "a River classifier")
            if is_classifier
            else ("expert", expert, base.Regressor, "a River regressor"),
            ("combiner", self.combiner, Combiner, "one of lanol.combiners"),
        ):
            if not isinstance(last_step(part) if name == "expert" else part, kind):
                raise TypeError(f"{name} must be {wanted}, not {shown(part)}.")
        self.max_size = arguments.check_max_size(max_size, SMALLEST_SIZE)
        self.nominal_attributes = arguments.read_nominal(nominal)
        self.net._check_nominal(self.nominal_attributes)

        scalars |= {"is_classifier": is_classifier, **self.combiner._path_scalars(is_classifier)}
        size = self.net.max_size if max_size == DEFAULT_SIZE else max_size
        names = [*(self.nominal_attributes or ()), *(self.net.nominal_attributes or ())]
        radius, depth, room = self.net.radius, self.net._depth, (scalars, size, names)
        # A user's subclass of a built-in expert may override its methods, so they must be called.
        if "_hosting" in vars(type(expert)):
            self._engine = LearnerEngine(radius, depth, expert._hosting(is_alone=False), *room)
        else:
            hosting = Hosting(RIVER, is_binary=is_classifier and not expert._multiclass)
            self._engine = RiverExpertsEngine(expert, radius, depth, hosting, *room)


@public("river_lanol")
class LocallyAdaptiveRegressor(_LocallyAdaptive, Regressor):
    """One net, an expert in each of its balls, and a combiner over the balls on a row's path.

    The defaults work on raw data. The three parts serve as recipes: they are not trained, and
    what they may have learned is not used.

    Parameters
    ----------
    net
        `HierarchicalNet()` by default.
    expert
        `experts.Mean()` by default, or any River regressor, of which each ball gets a copy.
    combiner
        `combiners.FixedShare()` by default. Any but `Ridge` will do.
    max_size
        The most memory that the model may use, in MiB. Left at 32, the net's own applies.
    nominal_attributes
        Features whose values are categories even if they are numbers. Text always is one.
    confidence_level
        How often an interval should hold the target.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.LocallyAdaptiveRegressor(expert=lanol.experts.Linear())
    >>> evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE())
    MAE: 0...

    References
    ----------
    Kuzborskij and Cesa-Bianchi, Locally-Adaptive Nonparametric Online Learning, NeurIPS 2020.
    """

    def __init__(
        self,
        net: HierarchicalNet | None = None,
        expert: base.Estimator | None = None,
        combiner: Combiner | None = None,
        max_size: float = DEFAULT_SIZE,
        nominal_attributes: Collection[Hashable] | None = None,
        confidence_level: float = 0.95,
    ) -> None:
        self.confidence_level = confidence_level
        scalars = {"miss_rate": arguments.miss_rate(confidence_level)}
        expert = Mean() if expert is None else expert
        self._compose(net, expert, combiner, max_size, nominal_attributes, scalars)


@public("river_lanol")
class LocallyAdaptiveClassifier(_LocallyAdaptive, Classifier):
    """One net, an expert in each of its balls, and a combiner over the balls on a row's path.

    It takes any number of classes, unless its expert is binary. The defaults work on raw data.
    The three parts serve as recipes: they are not trained.

    Parameters
    ----------
    net
        `HierarchicalNet()` by default.
    expert
        `experts.Frequency()` by default, or any River classifier, of which each ball gets a copy.
    combiner
        `combiners.FixedShare()` by default. Any but `Ridge` will do.
    max_size
        The most memory that the model may use, in MiB. Left at 32, the net's own applies.
    nominal_attributes
        Features whose values are categories even if they are numbers. Text always is one.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.LocallyAdaptiveClassifier()
    >>> evaluate.progressive_val_score(datasets.Bananas(), model, metrics.Accuracy())
    Accuracy: 8...%

    References
    ----------
    Kuzborskij and Cesa-Bianchi, Locally-Adaptive Nonparametric Online Learning, NeurIPS 2020.
    """

    def __init__(
        self,
        net: HierarchicalNet | None = None,
        expert: base.Estimator | None = None,
        combiner: Combiner | None = None,
        max_size: float = DEFAULT_SIZE,
        nominal_attributes: Collection[Hashable] | None = None,
    ) -> None:
        expert = Frequency() if expert is None else expert
        self._compose(net, expert, combiner, max_size, nominal_attributes, {})
