"""The paper's master algorithm, as users meet it."""

from collections.abc import Collection, Hashable
from typing import Any

from river import base

from river_lanol._ensemble import arguments
from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.classifier import Classifier
from river_lanol._ensemble.estimators import Compiled
from river_lanol._ensemble.member import Task
from river_lanol._ensemble.regressor import Regressor
from river_lanol._explain.mixins import ExplainedLearner
from river_lanol._net.member import SingleNet, hosting_of
from river_lanol._net.recipe import SMALLEST_SIZE, single_recipe
from river_lanol._runtime.checks import last_step, shown
from river_lanol._runtime.saving import public
from river_lanol._transformer import HierarchicalNet
from river_lanol.combiners import FixedShare
from river_lanol.combiners._compiled import runs_compiled
from river_lanol.combiners._losses import PINBALL
from river_lanol.experts import KNNClassifier, KNNRegressor
from river_lanol.radii import Adaptive


class LocallyAdaptive(ExplainedLearner, Compiled):
    def _compose(
        self,
        net: HierarchicalNet | None,
        expert: Any,
        combiner: base.Estimator | None,
        max_size: float | None,
        nominal: Any,
    ) -> None:
        is_classifier = isinstance(self, Classifier)
        self.net = (
            HierarchicalNet(Adaptive(max_children=6, beam=4), max_size=arguments.DEFAULT_SIZE)
            if net is None
            else net
        )
        self.expert = expert
        self.combiner = FixedShare() if combiner is None else combiner
        for name, part, kind, wanted in (
            ("net", self.net, HierarchicalNet, "a HierarchicalNet"),
            ("expert", expert, base.Classifier, "a River classifier")
            if is_classifier
            else ("expert", expert, base.Regressor, "a River regressor"),
            (
                "combiner",
                self.combiner,
                base.Regressor,
                "one of lanol.combiners, or any River regressor",
            ),
        ):
            if not isinstance(part if name == "net" else last_step(part), kind):
                raise TypeError(f"{name} must be {wanted}, not {shown(part)}.")
        if max_size is not None:
            arguments.check_max_size(max_size, SMALLEST_SIZE)
        self.max_size, self.nominal_attributes = (
            max_size,
            arguments.read_names("nominal_attributes", nominal),
        )
        self.net._check_nominal(self.nominal_attributes)
        self.net._check_is_recipe()
        self._answer_level()

    @property
    def _size(self) -> float:
        return self.max_size or self.net.max_size

    @property
    def _nominal(self) -> list[Hashable]:
        return [*(self.nominal_attributes or ()), *self.net._nominal]

    def _as_member(self, label: str | None = None) -> SingleNet:
        hosting = hosting_of(self.expert, isinstance(self, Classifier))
        return SingleNet(self.net._rule, self.net._depth, hosting, self.combiner, label)

    def _recipe(self, budget: int, learned: dict[str, Any] | None = None) -> Recipe:
        task = Task(isinstance(self, Classifier), budget)
        return single_recipe(self._as_member(), task, self._answer_level())

    def _answer_level(self) -> float:
        """Return the quantile to predict, or 0. A mix of means is none, whatever weighs them."""
        if not runs_compiled(self.combiner):
            return 0.5  # which leaves its answer as it is
        rule = self.combiner._path_scalars(isinstance(self, Classifier))
        return rule["mix_level"] if rule["mix_loss"] == PINBALL else 0.0

    @classmethod
    def _upgrade(cls, state: dict[str, Any]) -> dict[str, Any]:
        """In format 1, a `max_size` of 32 meant the net's."""
        is_own = state["params"]["max_size"] != 32
        return state if is_own else state | {"params": state["params"] | {"max_size": None}}


@public("river_lanol")
class LocallyAdaptiveRegressor(LocallyAdaptive, Regressor):
    """One net, an expert in each of its balls, and a combiner over the balls on a row's path.

    The defaults work on raw data. The three parts serve as recipes: they are not trained, and
    what they may have learned is not used.

    Parameters
    ----------
    net
        `HierarchicalNet(radii.Adaptive(max_children=6, beam=4), max_size=64)` by default.
    expert
        `experts.KNNRegressor()` by default, or any River regressor, of which each ball gets a copy.
    combiner
        `combiners.FixedShare()` by default. Any but `Ridge` and `Stacker` will do, and so will
        any River regressor over `{expert: advice}`.
    max_size
        The most memory that the model may use, in MiB. By default it is the net's.
    nominal_attributes
        Features whose values are categories even if they are numbers. Text always is one.
    confidence_level
        How often an interval should hold the target.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.LocallyAdaptiveRegressor()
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
        combiner: base.Estimator | None = None,
        max_size: float | None = None,
        nominal_attributes: Collection[Hashable] | None = None,
        confidence_level: float = 0.95,
    ) -> None:
        self.confidence_level = confidence_level
        expert = KNNRegressor() if expert is None else expert
        self._compose(net, expert, combiner, max_size, nominal_attributes)


@public("river_lanol")
class LocallyAdaptiveClassifier(LocallyAdaptive, Classifier):
    """One net, an expert in each of its balls, and a combiner over the balls on a row's path.

    It takes any number of classes, unless its expert is binary. The defaults work on raw data.
    The three parts serve as recipes: they are not trained.

    Parameters
    ----------
    net
        `HierarchicalNet(radii.Adaptive(max_children=6, beam=4), max_size=64)` by default.
    expert
        `experts.KNNClassifier()` by default, or any River classifier: each ball gets a copy.
    combiner
        `combiners.FixedShare()` by default. Any but `Ridge` and `Stacker` will do, and so will
        any River regressor over `{expert: advice}`.
    max_size
        The most memory that the model may use, in MiB. By default it is the net's.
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
        combiner: base.Estimator | None = None,
        max_size: float | None = None,
        nominal_attributes: Collection[Hashable] | None = None,
    ) -> None:
        expert = KNNClassifier() if expert is None else expert
        self._compose(net, expert, combiner, max_size, nominal_attributes)
